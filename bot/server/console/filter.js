// What narrows a list. It stands in the address, so that a reload or a link keeps it.

import { query } from "./api.js";
import { h, labelled, searchBox, select } from "./dom.js";
import { t } from "./words.js";

export class Filter {
  #values;
  #onChange;

  /** @param {URLSearchParams} parameters @param {() => unknown} onChange */
  constructor(parameters, onChange) {
    this.#values = Object.fromEntries(parameters);
    this.#onChange = onChange;
    this.page = location.hash.split("?")[0];
  }

  /** @param {string} name */
  get(name) {
    return this.#values[name] ?? "";
  }

  /** @param {string} name @param {string} value */
  set(name, value) {
    // A search box reports a moment after the last key, when the page may have been left.
    if (location.hash.split("?")[0] !== this.page) return;
    this.#values[name] = value;
    history.replaceState(null, "", this.page + query(this.#values));
    return this.#onChange();
  }

  /** @param {string} name @param {string} placeholder */
  box(name, placeholder) {
    return searchBox(placeholder, (text) => this.set(name, text), this.get(name));
  }

  /** @param {string} name @param {string} label @param {(readonly [string, string])[]} choices */
  menu(name, label, choices) {
    return select(label, choices, this.get(name), (value) => this.set(name, value));
  }

  days() {
    return [
      ["from", t("From")],
      ["to", t("To")],
    ].map(([name, label]) => {
      const day = h("input", { type: "date", value: this.get(name), max: "9999-12-31" });
      day.onchange = () => this.set(name, day.value);
      return labelled(label, day);
    });
  }

  /** The chosen days as the server takes them, by the browser's clock. */
  get period() {
    /** @param {string} name @param {string} time */
    const at = (name, time) =>
      this.get(name) ? new Date(`${this.get(name)}T${time}`).toJSON() : null;
    return { since: at("from", "00:00"), until: at("to", "24:00") };
  }
}
