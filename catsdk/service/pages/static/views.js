// What the console shows. Each view reads the JSON API with `get`, and gives {title, parts, live}.

import { element, paragraph } from "./dom.js";

const PAGE = 50;

const address = (...names) => names.map(encodeURIComponent).join("/");
const link = (text, ...names) => element("a", { href: `#${address(...names)}` }, text);
const long = (text) => element("span", { className: "long" }, text);
const label = ({ name, version }) => `${name}@${version}`;
const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const reportLink = (bank) => link("Report", "report", label(bank));

/** `columns` maps each heading to what draws a row's cell. */
function table(name, rows, columns) {
  if (!rows.length) return paragraph(`There are no ${name.toLowerCase()}.`, "card hint");
  const headings = Object.keys(columns).map((text) => element("th", { scope: "col" }, text));
  const cells = (row, place) =>
    Object.values(columns).map((cell) => element("td", {}, cell(row, place)));
  const body = rows.map((row, place) => element("tr", {}, cells(row, place)));
  return element(
    "section",
    { className: "card table", tabIndex: 0, "aria-label": name },
    element(
      "table",
      {},
      element("thead", {}, element("tr", {}, headings)),
      element("tbody", {}, body),
    ),
  );
}

const SESSION = {
  Session: ({ id }) => link(id.slice(-8), "session", id),
  Examinee: ({ examinee_id }) => long(examinee_id ?? "anonymous"),
  Design: ({ design, design_version }) => `${design}@${design_version}`,
  Started: ({ started }) => when(started),
};
const RESULT = {
  Items: ({ result }) => result.item_ids.length,
  Ability: ({ result }) => `${result.theta.toFixed(2)} ± ${result.se.toFixed(2)}`,
  Score: ({ result }) => result.scaled,
  Level: ({ result }) => result.level,
  Ended: ({ result }) =>
    [result.stop_reason, ...result.flags, ...(result.complete ? [] : ["incomplete"])].join(", "),
};
const VERSION = {
  Items: ({ items }) => items,
  Scale: ({ scale }) => scale,
  Saved: ({ created }) => when(created),
  Note: ({ note }) => long(note),
  Checks: reportLink,
};

const sessions = (section, title, finished, columns) => async (get, after) => {
  const query = { finished, newest_first: true, limit: PAGE, ...(after && { after }) };
  const page = await get("sessions", query);
  const older = page.next && link("Older sessions", section, page.next);
  const note = paragraph("Those of this key's client, newest first. This updates itself.", "hint");
  return { title, parts: [note, table(title, page.sessions, columns), older], live: true };
};

export const views = {
  live: sessions("live", "Live sessions", false, {
    ...SESSION,
    Bank: ({ bank, bank_version }) => `${bank}@${bank_version}`,
  }),

  results: sessions("results", "Results", true, { ...SESSION, ...RESULT }),

  async session(get, id) {
    const log = await get(address("sessions", id, "log"));
    const result = log.stop_reason && (await get(address("sessions", id, "result")));
    const steps = table("Items", log.steps, {
      "#": (_, place) => place + 1,
      Item: ({ item_id, pretest }) => long(pretest ? `${item_id} (pretest)` : item_id),
      Outcome: ({ outcome }) => outcome,
      Response: ({ response }) => long([response].flat().join(", ")),
      "Score as given": ({ score }) => score,
      Seconds: ({ asked_at, answered_at }) => answered_at && (answered_at - asked_at).toFixed(1),
    });
    const standing = result
      ? table("Result", [{ result }], RESULT)
      : paragraph("It is still open.");
    return { title: `Session ${id}`, parts: [standing, steps], live: !result };
  },

  async banks(get, name) {
    if (!name) {
      const columns = { Bank: (bank) => link(label(bank), "banks", bank.name), ...VERSION };
      return { title: "Banks", parts: table("Banks", await get("banks"), columns) };
    }
    const versions = (await get(address("banks", name, "versions"))).reverse();
    const columns = {
      Version: ({ version }) => version,
      Changes: (v) => `${v.added} added, ${v.changed} changed, ${v.removed} removed`,
      ...VERSION,
    };
    return { title: `Versions of ${name}`, parts: table("Versions", versions, columns) };
  },

  async report(get, name) {
    const src = URL.createObjectURL(await get(address("banks", name, "report")));
    const title = `Report on ${name}`;
    const save = element("a", { href: src, download: `${name}.html` }, "Save it as a file");
    const note = paragraph(["From the sessions of this key's client. ", save], "hint");
    return { title, parts: [note, element("iframe", { sandbox: "", src, title })] };
  },

  async designs(get) {
    const set = (options) => Object.entries(options).filter(([, value]) => value !== null);
    const rule = ([name, value]) =>
      `${name} ${typeof value === "object" ? Object.values(value).join(", ") : value}`;
    const parts = table("Designs", await get("designs"), {
      Design: label,
      Bank: ({ bank, bank_version }) =>
        link(bank_version ? `${bank}@${bank_version}` : bank, "banks", bank),
      Selector: ({ keys }) => keys.selector.name,
      Stop: ({ keys }) => long(set(keys.stop).map(rule).join("; ")),
      Saved: VERSION.Saved,
      Note: VERSION.Note,
    });
    return { title: "Designs", parts };
  },
};
