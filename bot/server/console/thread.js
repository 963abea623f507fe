// The messages of one of the console's own chats, or of the test group, as the server keeps them.

import { get, path, query } from "./api.js";
import { ApprovalCard } from "./approval.js";
import { badge, button, h, moment } from "./dom.js";
import { render } from "./markdown.js";
import { chatName } from "./names.js";
import { PAGE_ROWS } from "./pager.js";
import { t } from "./words.js";

/**
 * @typedef {{name: string, isPicture: boolean, url: string | null}} File
 * @typedef {{
 *   id: number, kind: string, name: string, text: string, isMarkdown: boolean, quote: string | null, files: File[],
 *   to: string | null, arguments: unknown, hasFailed: boolean, code: string | null,
 *   usage: {input: number, cached: number, output: number} | null
 * }} Item
 * @typedef {{item: Item, element: HTMLElement, card?: ApprovalCard}} Entry
 */

/** How the result of a call that waits for approval begins. */
const AWAITS_APPROVAL = /^(Error: not run yet|Not run yet|尚未执行)/;
const ERROR_ID = /(?:error|错误)\D{0,8}?\b([0-9a-f]{6})\b/i;
const NEAR_END_PIXELS = 40;

/** A link to the cause of the error whose id is in a message. @param {string} text */
export function causeLink(text) {
  const id = ERROR_ID.exec(text)?.[1];
  return id && h("a", { href: path`#/traces?query=${id}` }, t("Show the cause"));
}

/** A box that follows the end of what it holds, until the reader scrolls away. @param {HTMLElement} content */
export function following(content) {
  const box = h("div", { className: "thread", role: "log" }, content);
  let [isFollowing, top] = [true, 0];
  box.onscroll = () => {
    const isAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PIXELS;
    // A picture that loads moves the end away, and that is no wish of the reader's.
    if (isAtEnd || box.scrollTop < top) isFollowing = isAtEnd;
    top = box.scrollTop;
  };
  const observer = new ResizeObserver(() => isFollowing && box.scrollTo(0, box.scrollHeight));
  observer.observe(content);
  observer.observe(box);
  return box;
}

/** @param {Item} item */
function callOf({ name, arguments: given, text, hasFailed }) {
  const state = AWAITS_APPROVAL.test(text)
    ? badge(t("asks first"), "warn")
    : hasFailed
      ? badge(t("failed"), "bad")
      : badge(t("done"), "good");
  return h(
    "details",
    "call",
    h("summary", {}, h("code", {}, name), h("span", "glimpse", JSON.stringify(given)), state),
    h("pre", {}, JSON.stringify(given, null, 2)),
    text && h("pre", {}, text),
  );
}

/** @param {Item} item */
function endOf({ hasFailed, usage }) {
  const tokens =
    usage && usage.input > 0 && t("Tokens: {input} in ({cached} cached), {output} out", usage);
  const text = [hasFailed && t("Stopped."), tokens].filter(Boolean).join(" ");
  return h("p", { className: "note", hidden: text === "" }, text);
}

export class Thread {
  #list = h("div", "messages");
  #earlier = button(t("Show earlier messages"), () => this.#readEarlier());
  #written = h("div", "bubble");
  #writing = h("div", { className: "message writing", hidden: true }, this.#written);
  /** @type {Map<number, Entry>} */
  #entries = new Map();
  /** @type {Promise<unknown>} */
  #reading = Promise.resolve();
  isBusy = false;
  #id;
  #onQuote;

  /** @param {string} id @param {string} hint @param {(item: Item) => void} [onQuote] */
  constructor(id, hint, onQuote) {
    this.#id = id;
    this.#onQuote = onQuote;
    this.#earlier.hidden = true;
    this.element = following(
      h("div", "messages", h("p", "empty", hint), this.#earlier, this.#list, this.#writing),
    );
  }

  get length() {
    return [...this.#entries.values()].filter(({ item }) => !["end", "call"].includes(item.kind))
      .length;
  }

  get hasMore() {
    return !this.#earlier.hidden;
  }

  /** Shows more of what the model is writing, or with null, nothing. @param {string | null} text */
  stream(text) {
    if (text === null) this.#written.replaceChildren();
    else this.#written.append(text);
    this.#writing.hidden = text === null;
  }

  /** One reading runs at a time, so that an older answer cannot undo a newer one. @param {() => Promise<void>} work */
  #inTurn(work) {
    const next = this.#reading.then(work);
    this.#reading = next.catch(() => {});
    return next;
  }

  /** @param {number | null} before @returns {Promise<{items: Item[], hasMore: boolean, busy: boolean}>} */
  #page(before) {
    return get(path`/api/console/chats/${this.#id}` + query({ before, limit: PAGE_ROWS }));
  }

  #readEarlier() {
    return this.#inTurn(async () => {
      const { items, hasMore } = await this.#page(Math.min(...this.#entries.keys()));
      this.#earlier.hidden = !hasMore;
      await this.#add(items);
    });
  }

  refresh() {
    return this.#inTurn(async () => {
      const { items, hasMore, busy } = await this.#page(null);
      const oldest = items.at(-1)?.id ?? 0;
      // What is older stays only if nothing is missing between it and this page.
      const keepsOlder = hasMore && this.#entries.has(oldest);
      const now = new Map(items.map((item) => [item.id, JSON.stringify(item)]));
      for (const [id, { item, element }] of this.#entries) {
        if ((keepsOlder && id < oldest) || now.get(id) === JSON.stringify(item)) continue;
        element.remove();
        this.#entries.delete(id);
      }
      if (!keepsOlder) this.#earlier.hidden = !hasMore;
      this.isBusy = busy;
      await this.#add(items);
    });
  }

  /** @param {Item[]} items Newest first. */
  async #add(items) {
    const fresh = items.filter((item) => !this.#entries.has(item.id)).toReversed();
    for (const item of fresh) this.#entries.set(item.id, this.#entry(item));
    const entries = [...this.#entries.values()].toSorted((a, b) => a.item.id - b.item.id);
    /** @type {HTMLElement | null} */
    let next = null;
    for (const { element } of entries.toReversed()) {
      if (element.parentElement !== this.#list) this.#list.insertBefore(element, next);
      next = element;
    }
    const bubbles = fresh.flatMap(
      (item) =>
        (item.isMarkdown && this.#entries.get(item.id)?.element.querySelector("div.bubble")) || [],
    );
    await render(/** @type {HTMLElement[]} */ (bubbles));
    const cards = entries.flatMap(({ card }) => (card && !card.isOver ? [card] : []));
    if (cards.length === 0) return;
    /** @type {{approvals: {code: string}[]}} */
    const { approvals } = await get("/api/approvals");
    await Promise.all(cards.map((card) => card.update(approvals.map((it) => it.code))));
  }

  /** @param {Item} item @returns {Entry} */
  #entry(item) {
    if (item.kind === "call") return { item, element: callOf(item) };
    if (item.kind === "end") return { item, element: endOf(item) };
    if (item.kind !== "approval") return { item, element: this.#message(item) };
    const card = new ApprovalCard(item.code ?? "", item.text);
    return { item, element: card.element, card };
  }

  /** @param {Item} item */
  #message(item) {
    const { id, kind, name, text, to, quote } = item;
    const place =
      to &&
      (kind === "held"
        ? t("Not sent to {chat}", { chat: chatName(to) })
        : t("In private to {name}", { name: to }));
    const quoted = quote && this.#entries.get(Number(quote))?.item;
    const canQuote = this.#onQuote && !to;
    // An id is a time in microseconds, except in chats from before threads were kept.
    const time = id > 1e12 && moment(new Date(id / 1000).toJSON());
    return h(
      "div",
      `message ${kind}`,
      h(
        "div",
        "line",
        h("span", "speaker", name),
        place && badge(place, "warn"),
        h("span", "sub", time),
        canQuote && button(t("Quote"), () => this.#onQuote?.(item), "quiet"),
        canQuote &&
          kind === "user" &&
          h(
            "a",
            { className: "sub", href: path`#/traces?chat=${this.#id}&query=${id}` },
            t("Trace"),
          ),
      ),
      quote &&
        h(
          "div",
          "quote glimpse",
          quoted ? `${quoted.name}: ${quoted.text}` : t("An earlier message"),
        ),
      text && h("div", "bubble", text),
      item.files.map((file, index) => this.#file(item, file, index)),
      kind !== "user" && causeLink(text),
    );
  }

  /** @param {Item} item @param {File} file @param {number} index */
  #file(item, { name, isPicture, url }, index) {
    if (url !== null) return h("p", "note", t("A picture from {url}", { url }));
    const read = async () =>
      (await get(path`/api/console/chats/${this.#id}/file?item=${item.id}&index=${index}`)).data;
    if (!isPicture) {
      return button(name, async () =>
        h("a", {
          href: `data:application/octet-stream;base64,${await read()}`,
          download: name,
        }).click(),
      );
    }
    const picture = h("img", { alt: name });
    read().then(
      (data) => (picture.src = `data:image/png;base64,${data}`),
      () => picture.replaceWith(h("p", "note", t("The picture cannot be loaded."))),
    );
    return picture;
  }
}
