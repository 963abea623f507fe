// A text area with line numbers, in which Tab indents. After Escape, Tab moves on.

import { fill, h } from "./dom.js";

/** The height of a line, as in the style sheet. */
const LINE_PIXELS = 20;

/** @param {string} label @param {string} text */
export function editor(label, text) {
  const area = h("textarea", {
    value: text,
    ariaLabel: label,
    spellcheck: false,
    wrap: "off",
    autocapitalize: "off",
  });
  const numbers = h("div", { className: "numbers", ariaHidden: "true" });
  const markers = h("div", "markers");
  /** @param {number} lines */
  const countTo = (lines) => Array.from({ length: lines }, (_, index) => index + 1).join("\n");
  const number = () => (numbers.textContent = countTo(area.value.split("\n").length));
  function scroll() {
    numbers.scrollTop = area.scrollTop;
    markers.style.translate = `0 ${-area.scrollTop}px`;
  }

  /** Marks lines until the next edit, and brings the first into view. @param {number[]} lines */
  function mark(lines) {
    const bands = lines.map((line) => {
      const band = h("div", "marker");
      band.dataset.line = String(line);
      band.style.top = `${(line - 1) * LINE_PIXELS}px`;
      return band;
    });
    fill(markers, bands);
    if (lines.length > 0) area.scrollTop = (lines[0] - 3) * LINE_PIXELS;
    scroll();
  }

  /** @param {string} other */
  function setText(other) {
    area.value = other;
    number();
  }

  let isEscaped = false;
  area.addEventListener("input", () => (number(), mark([])));
  area.onscroll = scroll;
  area.onkeydown = (event) => {
    if (event.key === "Tab" && !event.shiftKey && !isEscaped) {
      event.preventDefault();
      // No other way of inserting can be undone.
      document.execCommand("insertText", false, "  ");
    }
    isEscaped = event.key === "Escape";
  };
  number();
  return { element: h("div", "editor", numbers, area, markers), area, mark, setText };
}
