// Asks before something is done.

import { button, h } from "./dom.js";
import { t } from "./words.js";

/**
 * @param {string} question @param {string} yes
 * @param {...(import("./dom.js").Child | import("./dom.js").Child[])} details
 * @returns {Promise<boolean>}
 */
export function confirmed(question, yes, ...details) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {},
    h("p", "name", question),
    details.flat().map((it) => (typeof it === "string" && it ? h("p", "text", it) : it)),
    h(
      "div",
      "controls",
      Object.assign(
        button(t("Cancel"), () => dialog.close()),
        { autofocus: true },
      ),
      button(yes, () => dialog.close("yes"), "primary"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
