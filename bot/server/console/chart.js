// Bars, made of plain elements so that they fit any width.

import { empty, h } from "./dom.js";
import { t } from "./words.js";

const RANKED = 5;

/** @typedef {{label: string, value: number}} Point */

/** @param {Point[]} points @param {(value: number) => string} format */
export function columns(points, format) {
  const top = Math.max(...points.map((it) => it.value));
  const bars = points.map(({ label, value }) => {
    const bar = h("div", "bar");
    bar.style.height = `${top > 0 ? (100 * value) / top : 0}%`;
    const title = `${label}: ${format(value)}`;
    return h("div", { className: "column", title, role: "img", ariaLabel: title }, bar);
  });
  const ends = [points[0], points.at(-1)].map((it) => h("span", {}, it?.label));
  return h(
    "div",
    "chart",
    h("div", "scale", format(top)),
    h("div", "columns", bars),
    h("div", "axis", ends),
  );
}

/** @param {Point[]} points @param {(value: number) => string} format */
export function ranking(points, format) {
  const all = points.filter((it) => it.value > 0).toSorted((a, b) => b.value - a.value);
  const first = all.slice(0, RANKED);
  const rows = first.flatMap(({ label, value }) => {
    const bar = h("div", "bar");
    bar.style.width = `${(100 * value) / first[0].value}%`;
    return [h("span", {}, label), h("div", "track", bar), h("span", "number", format(value))];
  });
  if (rows.length === 0) return [empty(t("No group has any yet."))];
  const cut = t("These are the top {shown} of {total} groups.", {
    shown: RANKED,
    total: all.length,
  });
  return [h("div", "ranking", rows), all.length > RANKED && h("p", "note", cut)];
}
