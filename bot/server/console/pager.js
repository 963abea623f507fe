// A list that is read a page at a time, and says when it is cut.

import { messageOf } from "./api.js";
import { button, empty, fill, h, problem } from "./dom.js";
import { t } from "./words.js";

export const PAGE_ROWS = 50;

/**
 * `next` is what to ask with for the following page, or null after the last.
 * @typedef {{rows: HTMLElement[], next: string | number | null, total?: number}} Part
 */

/**
 * A page of a list whose length is known.
 * @template Item
 * @param {{items: Item[], total: number}} part @param {string | number | null} offset
 * @param {(item: Item) => HTMLElement} toRow @returns {Part}
 */
export function counted({ items, total }, offset, toRow) {
  const end = Number(offset) + items.length;
  return { rows: items.map(toRow), next: end < total && items.length > 0 ? end : null, total };
}

/**
 * A page of a list that is already here.
 * @template Item
 * @param {Item[]} all @param {string | number | null} offset @param {(item: Item) => HTMLElement} toRow
 */
export function sliced(all, offset, toRow) {
  const items = all.slice(Number(offset), Number(offset) + PAGE_ROWS);
  return counted({ items, total: all.length }, offset, toRow);
}

export class Pager {
  #rows = h("ul", "rows");
  #footer = h("div", "footer");
  element = h("div", "pager", this.#rows, this.#footer);
  /** An answer to an earlier question is dropped. */
  #round = 0;
  #read;
  #none;

  /** @param {(from: string | number | null) => Promise<Part>} read @param {string} none */
  constructor(read, none) {
    this.#read = read;
    this.#none = none;
  }

  /** Starts again. The old rows go at once, because they belong to another question. */
  load() {
    fill(this.#rows);
    return this.#more(null);
  }

  /** @param {string | number | null} from */
  async #more(from) {
    const round = ++this.#round;
    fill(this.#footer, empty(t("Loading…")));
    try {
      const { rows, next, total } = await this.#read(from);
      if (round !== this.#round) return;
      this.#rows.append(...rows);
      const shown = this.#rows.children.length;
      if (next === null) return fill(this.#footer, shown === 0 && empty(this.#none));
      const cut =
        total === undefined
          ? t("Showing {shown}. There may be older ones.", { shown })
          : t("Showing {shown} of {total}.", { shown, total });
      fill(
        this.#footer,
        h("span", "note", cut),
        button(t("Show more"), () => this.#more(next)),
      );
    } catch (error) {
      if (round !== this.#round) return;
      fill(
        this.#footer,
        problem(messageOf(error)),
        button(t("Try again"), () => this.#more(from)),
      );
    }
  }
}
