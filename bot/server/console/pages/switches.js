// The switches of the tools and of the skills.

import { get, hasStatus } from "../api.js";
import { badge, empty, fill, h, row, searchBox, toggle } from "../dom.js";
import { readSettings, saveValues } from "../forms/edits.js";
import { t } from "../words.js";

/**
 * @typedef {{
 *   name: string, description: string, group: string | null, forAdmins: boolean, risky: boolean, on: boolean,
 *   needs: "chat" | "qq" | "memory" | "documents" | null
 * }} Switch
 */

/** @param {"tools" | "skills"} kind */
export async function switches(kind) {
  let [view, { [kind]: all }] = await Promise.all([
    readSettings(),
    /** @type {Promise<Record<string, Switch[]>>} */ (get("/api/console/switches")),
  ]);
  const [key, list] = [kind === "tools" ? "toolStates" : "skillStates", h("ul", "rows")];
  const needs = {
    chat: t("needs a channel"),
    qq: t("needs QQ"),
    memory: t("needs memory"),
    documents: t("needs documents"),
  };

  /** @param {Switch} it */
  function toRow(it) {
    const origin = h("span");
    function showOrigin() {
      const source = view.sources.find(
        ({ path }) => path[0] === key && path[1] === it.name,
      )?.source;
      fill(origin, source && badge(source === "chat" ? t("set in a chat") : source, "good"));
    }
    /** @param {boolean} isOn */
    async function change(isOn) {
      view = await saveValues(view, [[[key, it.name], isOn]]).catch(async (error) => {
        if (hasStatus(error, 409)) view = await readSettings();
        throw error;
      });
      it.on = isOn;
      showOrigin();
    }
    showOrigin();
    const marks = [
      it.group && badge(it.group),
      it.forAdmins && badge(t("admins")),
      it.risky && badge(t("risky"), "warn"),
      it.needs && badge(needs[it.needs], "warn"),
    ];
    return row(
      [
        h("div", "line", h("code", "name", it.name), marks, origin),
        h("div", "sub", it.description.split("\n")[0]),
      ],
      toggle(it.name, it.on, change),
    );
  }

  /** @param {string} words */
  function show(words) {
    const found = all.filter((it) =>
      `${it.name} ${it.group ?? ""} ${it.description}`.toLowerCase().includes(words.toLowerCase()),
    );
    fill(list, found.length > 0 ? found.map(toRow) : empty(t("Nothing was found.")));
  }
  show("");
  const note = h("p", "note", t("These switches hold in every chat that has none of its own."));
  return [
    h("section", "card", note, h("div", "controls filters", searchBox(t("Search"), show)), list),
  ];
}
