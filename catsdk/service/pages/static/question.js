// One question's form.

import { content } from "./content.js";
import { button, element, paragraph } from "./dom.js";

const LONGEST_RESPONSE = 10000;
const HINTS = {
  single: "Choose one answer.",
  multiple: "Choose all that apply.",
  number: "Type a number. A decimal or a fraction such as 3/4 is fine.",
  text: "Type your answer.",
};

export class Question {
  #item;
  #inputs;
  #fields;
  #next = element("button", { className: "primary" });
  #error = element("p", { id: "error", className: "error", role: "alert" });

  /** `draft` is a response to begin with. `onDraft` and `onAnswer` get the response. */
  constructor(item, draft, { onDraft, onAnswer, onSkip }) {
    this.#item = item;
    const choosing = item.options.length > 0;
    this.#inputs = choosing ? item.options.map((o) => this.#tick(o, draft)) : [typing(draft)];
    const labelled = (input, place) => {
      const { text, media } = item.options[place];
      return element("label", { className: "option" }, input, content(text, media));
    };
    // The second click of a double click would land on the next question's button.
    const skip = button("Skip", (event) => event.detail < 2 && onSkip(), "quiet");
    this.#fields = element(
      "fieldset",
      { "aria-labelledby": "stem", "aria-describedby": "hint" },
      element("p", { id: "hint", className: "hint" }, HINTS[item.kind]),
      choosing ? this.#inputs.map(labelled) : this.#inputs,
      this.#error,
      element("div", { className: "actions" }, this.#next, skip),
    );
    const oninput = () => {
      this.#complain("");
      onDraft(this.#response());
    };
    const onsubmit = (event) => {
      event.preventDefault();
      const response = this.#response();
      if ([response].flat().join("").trim()) onAnswer(response);
      else this.refuse(`${choosing ? "Choose" : "Type"} an answer first, or skip this question.`);
    };
    const stem = content(item.stem, item.media, { id: "stem" });
    this.form = element("form", { className: "card", oninput, onsubmit }, stem, this.#fields);
    this.sending = false;
  }

  get id() {
    return this.#item.id;
  }

  /** An answer on its way may have been stored already, so it cannot be changed. */
  set sending(sending) {
    this.#fields.disabled = sending;
    this.#next.textContent = sending ? "Saving…" : "Next";
  }

  refuse(reason) {
    this.sending = false;
    this.#complain(reason);
    this.#inputs[0].focus();
  }

  #complain(reason) {
    this.#error.textContent = reason;
    for (const input of this.#inputs) input.setAttribute("aria-invalid", Boolean(reason));
  }

  #tick(option, draft) {
    const type = this.#item.kind === "multiple" ? "checkbox" : "radio";
    return element("input", { type, name: "answer", checked: [draft].flat().includes(option.id) });
  }

  #response() {
    const { kind, options } = this.#item;
    if (!options.length) return this.#inputs[0].value;
    const ticked = options.filter((_, place) => this.#inputs[place].checked).map(({ id }) => id);
    return kind === "multiple" ? ticked : (ticked[0] ?? "");
  }
}

export function passage({ text, media }) {
  const properties = { className: "card passage", tabIndex: 0, "aria-label": "Passage" };
  const caption = paragraph("Use this to answer the question", "hint");
  return element("section", properties, caption, content(text, media));
}

// Numbers are typed as text too, as a phone's number pad has no minus sign or slash.
function typing(draft) {
  return element("input", {
    type: "text",
    value: draft ?? "",
    dir: "auto",
    maxLength: LONGEST_RESPONSE,
    autocomplete: "off",
    autocapitalize: "off",
    autocorrect: false,
    spellcheck: false,
    "aria-label": "Your answer",
    "aria-describedby": "hint error",
  });
}
