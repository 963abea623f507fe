// Shows what a model wrote. The server parses it, and the elements are built here.

import { api } from "./api.js";

/** @typedef {{type: "open", tag: string, href: string | null, start?: number | null} | {type: "text", text: string} | {type: "close"}} Token */

const TAGS = new Set("a blockquote code del em h4 hr li ol p pre strong table td tr ul".split(" "));
const BATCH_CHARS = 200_000;

/** @param {HTMLElement} root @param {Token[]} tokens */
function build(root, tokens) {
  root.replaceChildren();
  root.classList.add("markdown");
  let parent = root;
  for (const token of tokens) {
    if (token.type === "text") {
      parent.append(token.text);
    } else if (token.type === "close") {
      parent = parent === root ? root : (parent.parentElement ?? root);
    } else {
      parent = parent.appendChild(document.createElement(TAGS.has(token.tag) ? token.tag : "span"));
      if (parent instanceof HTMLOListElement && typeof token.start === "number")
        parent.start = token.start;
      if (parent instanceof HTMLAnchorElement && token.href) {
        Object.assign(parent, { href: token.href, target: "_blank", rel: "noopener noreferrer" });
      }
    }
  }
}

/**
 * Turns the text of each element into Markdown. If that fails, the text stays.
 * @param {HTMLElement[]} elements
 */
export async function render(elements) {
  let chars = 0;
  const newest = elements
    .toReversed()
    .filter((it) => (chars += it.textContent.length) < BATCH_CHARS);
  if (newest.length === 0) return;
  const texts = newest.map((it) => it.textContent);
  /** @type {{texts: Token[][]} | null} */
  const parsed = await api("POST", "/api/console/markdown", { texts }).catch(() => null);
  if (parsed) newest.forEach((element, index) => build(element, parsed.texts[index]));
}
