// What the operator is told before and after a form is saved.

import { confirmed } from "../dialog.js";
import { h, problem } from "../dom.js";
import { t } from "../words.js";
import { isHidden } from "./controls.js";
import { isObject } from "./edits.js";

/** @typedef {import("./edits.js").Change} Change @typedef {import("./edits.js").View} View */

const MOVES_CONSOLE = ["console", "server", "server.listen"];
/** The days that are kept while a key is not set. */
const RETENTION = new Map([
  ["retention.historyDays", Infinity],
  ["retention.chatLogDays", 3],
]);

/** @param {import("./edits.js").Path} path @param {unknown} value */
export const asLine = (path, value) =>
  `${path.join(".")}: ${value === null ? t("Not set") : JSON.stringify(value)}`;

/** A line for each value within. @param {import("./edits.js").Path} path @param {any} value @returns {string[]} */
const linesOf = (path, value) =>
  isObject(value) && Object.keys(value).length > 0
    ? Object.entries(value).flatMap(([key, it]) => linesOf([...path, key], it))
    : [asLine(path, value)];

/** @param {Change} change */
function keepsLess({ path, value, seen }) {
  const usual = RETENTION.get(path.join("."));
  return usual !== undefined && (value ?? usual) < (seen ?? usual);
}

/** Asks about each kind of change that cannot simply be undone. @param {Change[]} changes */
export async function maySave(changes) {
  const removed = changes.filter(
    (it) => it.value === null && (isObject(it.seen) || isHidden(it.seen)),
  );
  const moves = changes.filter((it) => MOVES_CONSOLE.includes(it.path.join(".")));
  /** @type {[string, string[]][]} */
  const questions = [
    [t("Saving removes these for good."), removed.flatMap((it) => linesOf(it.path, it.seen))],
    [
      t(
        "This can move or close the console. Then run `vicky console` on the server for a new link.",
      ),
      moves.map((it) => asLine(it.path, it.value)),
    ],
    [
      t(
        "In every chat, all that is older than this many days will be deleted for good, within a day.",
      ),
      changes
        .filter(keepsLess)
        .map((it) => asLine(it.path, it.value ?? RETENTION.get(it.path.join(".")))),
    ],
  ];
  for (const [question, lines] of questions) {
    if (lines.length > 0 && !(await confirmed(question, t("Save"), h("pre", {}, lines.join("\n")))))
      return false;
  }
  return true;
}

/** Whether the files cannot even be parsed, so that no value is known. @param {View} view */
export const isUnreadable = (view) => view.fault !== null && view.sources.length === 0;

/** @param {View} view */
export const faultNotice = (view) =>
  view.fault !== null &&
  h(
    "div",
    "card",
    problem(t("The files have a fault, so the earlier settings stay in force.")),
    h("pre", {}, view.fault),
    isUnreadable(view) &&
      h("p", "note", t("Correct the file on the server. Until then, nothing can be changed here.")),
  );
