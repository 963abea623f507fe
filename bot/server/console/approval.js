// Sees a change through the gate.

import { api, path } from "./api.js";
import { button, h } from "./dom.js";
import { t } from "./words.js";

/** @param {string} question @param {string} yes @param {string} [detail] @returns {Promise<boolean>} */
export function confirmed(question, yes, detail) {
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    {},
    h("p", {}, question),
    detail && h("pre", {}, detail),
    h(
      "div",
      "controls",
      button(t("Cancel"), () => dialog.close()),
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

/**
 * A request without its heading, and without the last line, which says how to approve in a chat.
 * @param {string} request
 */
export function callsOf(request) {
  return request.split("\n").slice(1, -1).join("\n");
}

/**
 * Asks if the change needs approval, and gives what came of it.
 * @param {Promise<{text: string, approval: string | null}>} request
 * @returns {Promise<string>}
 */
export async function throughTheGate(request) {
  const { text, approval } = await request;
  if (approval === null) return text;
  // The person has just filled in the arguments, so the warnings are what is new to them.
  const warnings = text.split("\n").filter((line) => line.startsWith("⚠"));
  const question = warnings.join("\n") || callsOf(text);
  const address = path`/api/approvals/${approval}`;
  if (await confirmed(t("This needs your approval."), t("Approve"), question)) {
    return (await api("POST", address)).answer;
  }
  await api("DELETE", address);
  throw new Error(t("Nothing was changed."));
}
