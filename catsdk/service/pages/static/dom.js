// Building a page from nodes. A string only ever becomes text.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `properties` are set as they are named in the DOM; one with a hyphen is an attribute. */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...present(children));
  return node;
}

export const paragraph = (text, className = "") => element("p", { className }, text);

export const heading = (text) => element("h1", { tabIndex: -1 }, text);

export function button(label, onclick, className = "") {
  return element("button", { type: "button", onclick, className }, label);
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

/** Move a screen reader and the keyboard to the top of what has just been drawn. */
export function announcePage() {
  const title = document.querySelector("h1");
  document.title = title.textContent;
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
