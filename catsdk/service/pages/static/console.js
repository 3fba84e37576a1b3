// The console: signing in, and keeping the view that the address names on the screen.

import { announcePage, byId, element, fill, heading, paragraph } from "./dom.js";
import { Kept } from "./kept.js";
import { views } from "./views.js";

const REFRESH_SECONDS = 5;

const key = new Kept("console key");
let visit = 0;
let nextRefresh;

class Unwelcome extends Error {}

addEventListener("hashchange", open);
byId("leave").onclick = () => signOut();
open();

async function get(path, query = {}) {
  const reply = await fetch(`v1/${path}?${new URLSearchParams(query)}`, {
    headers: { Authorization: `Bearer ${encodeURIComponent(key.value)}` },
  });
  if (reply.ok) return path.endsWith("/report") ? reply.blob() : reply.json();
  const { detail } = await reply.json();
  throw new ([401, 403].includes(reply.status) ? Unwelcome : Error)(detail);
}

function open() {
  // Only a token, which expires, is taken from the address. A lasting key must be typed.
  if (location.hash.startsWith("#catsdk_token_")) {
    key.value = location.hash.slice(1);
    history.replaceState(null, "", "#live");
  }
  clearTimeout(nextRefresh);
  visit++;
  byId("nav").hidden = !key.value;
  if (!key.value) return askForKey();
  const [section, ...names] = (location.hash.slice(1) || "live").split("/");
  for (const link of byId("nav").querySelectorAll("a")) {
    link.setAttribute("aria-current", link.hash === `#${section}`);
  }
  fill(byId("view"), paragraph("Loading…", "hint"));
  draw(Object.hasOwn(views, section) ? views[section] : views.live, names, true);
}

async function draw(view, names, first) {
  const mine = visit;
  let live = !first;
  try {
    if (first) await get("designs"); // sessions alone would open to a `deliver` key too
    const page = await view(get, ...names.map(decodeURIComponent));
    if (mine !== visit) return;
    live = page.live;
    byId("trouble").textContent = "";
    const fresh = element("div", {}, heading(page.title), page.parts);
    if (first || fresh.textContent !== byId("view").textContent) replaceView(fresh, first);
  } catch (error) {
    if (mine !== visit) return;
    if (error instanceof Unwelcome) return signOut(`That key was refused: ${error.message}.`);
    byId("trouble").textContent = `This could not be loaded: ${error.message}.`;
    if (first) fill(byId("view"));
  }
  if (live) nextRefresh = setTimeout(draw, 1000 * REFRESH_SECONDS, view, names, false);
}

function replaceView(fresh, first) {
  const focused = document.activeElement.href;
  fill(byId("view"), fresh);
  if (first) announcePage();
  else [...fresh.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
}

function signOut(reason = "") {
  key.value = null;
  open();
  byId("trouble").textContent = reason;
}

function askForKey() {
  const input = element("input", { id: "key", type: "password", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    key.value = input.value.trim();
    open();
  };
  const form = element(
    "form",
    { className: "card", onsubmit },
    heading("Sign in"),
    paragraph("Use a key with the scope manage. It is kept until this tab is closed.", "hint"),
    element("label", { htmlFor: "key" }, "Key"),
    input,
    element("div", { className: "actions" }, element("button", { className: "primary" }, "Open")),
  );
  fill(byId("view"), form);
  announcePage();
}
