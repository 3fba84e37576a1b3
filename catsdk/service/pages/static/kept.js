// A value that survives a reload of this tab, and goes with the tab.
// A browser may forbid storage, as some do in frames; the value then lasts until the reload.

export class Kept {
  #name;
  #value = null;

  constructor(name) {
    this.#name = `catsdk ${name}`;
    try {
      this.#value = JSON.parse(sessionStorage.getItem(this.#name));
    } catch {}
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    this.#value = value;
    try {
      if (value === null) sessionStorage.removeItem(this.#name);
      else sessionStorage.setItem(this.#name, JSON.stringify(value));
    } catch {}
  }
}
