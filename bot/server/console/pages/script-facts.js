// What the server knows of a script: its state, its log and its settings.

import { get, path } from "../api.js";
import { badge, empty, fill, h, moment } from "../dom.js";
import { readSettings } from "../forms/edits.js";
import { Form } from "../forms/form.js";
import { following } from "../thread.js";
import { t } from "../words.js";

/**
 * @typedef {{
 *   name: string, file: string, live: boolean, trusted: boolean, offers: string[],
 *   permissions: Record<string, string[] | boolean>, settings: Record<string, import("../forms/controls.js").Schema>,
 *   error: string | null, lastFailure: string | null
 * }} Script
 */

/** @returns {Promise<Script[]>} */
export const readScripts = async () => (await get("/api/catalog/scripts")).scripts;

/** @param {Script} script */
export function stateBadge({ live, error }) {
  if (error) return badge(live ? t("old version runs") : t("failed"), live ? "warn" : "bad");
  return live ? badge(t("live"), "good") : badge(t("off"));
}

/** @param {Script} script */
export const permissionBadges = (script) =>
  Object.entries(script.permissions).map(([name, it]) =>
    badge(Array.isArray(it) ? `${name}: ${it.join(", ")}` : name, "warn"),
  );

/** @param {Script} script */
export function facts(script) {
  const granted = permissionBadges(script);
  return [
    h("div", "line", stateBadge(script), !script.trusted && badge(t("confined"))),
    h("h3", {}, t("Offers")),
    h(
      "div",
      "line",
      script.offers.length > 0 ? script.offers.map((it) => h("code", {}, it)) : t("none"),
    ),
    h("h3", {}, t("Permissions")),
    h("div", "line", granted.length > 0 ? granted : t("none")),
    ...[script.error, script.lastFailure].map((it) => it && h("pre", "problem", it)),
  ];
}

/** `read` gives whether there is news. It takes all lines each time, because their numbers start again with the program. @param {string} name */
export function scriptLog(name) {
  const lines = h("div");
  let shown = "";
  async function read() {
    /** @type {{lines: {time: string, problem: boolean, text: string}[]}} */
    const log = await get(path`/api/scripts/${name}/log`);
    if (shown === JSON.stringify(log)) return false;
    shown = JSON.stringify(log);
    const rows = log.lines.map((it) =>
      h("div", it.problem ? "problem" : "", h("time", {}, moment(it.time)), it.text),
    );
    fill(lines, rows.length > 0 ? rows : empty(t("It has logged nothing lately.")));
    return true;
  }
  return { element: Object.assign(following(lines), { className: "log" }), read };
}

/** A form for the settings that a script declares, or else for any. @param {Script} script @param {() => unknown} onSaved */
export async function scriptSettings({ name, settings }, onSaved) {
  const place = ["scripts", "settings", name];
  /** @param {Form} form */
  const parts = (form) =>
    Object.keys(settings).length > 0
      ? [h("h2", {}, t("Settings")), ...form.keys(place, { properties: settings })]
      : [form.fold("settings", [h("span", "name", t("Settings"))], () => form.entries(place, {}))];
  /** @param {Form} form */
  const layout = (form) => [h("section", "card fields", parts(form))];
  return new Form(`script:${name}`, await readSettings(), layout, onSaved);
}
