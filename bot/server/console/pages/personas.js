// The persona files, and an editor for one.

import { api, get, hasStatus, messageOf, path } from "../api.js";
import { confirmed } from "../dialog.js";
import { badge, button, fill, h, problem, reload, select, success } from "../dom.js";
import { draft, keep, kept } from "../drafts.js";
import { readSettings, saveValues } from "../forms/edits.js";
import { chatName, readGroups } from "../names.js";
import { t } from "../words.js";

/** @typedef {{file: string, text: string, isGeneral: boolean, groups: string[]}} Persona */

const ADDRESS = "/api/console/personas";
/** No persona's name starts with a dot. */
const NEW = ".new";

/** @returns {Promise<Persona[]>} */
const readAll = async () => (await get(ADDRESS)).personas;

/** @param {string} file */
function open(file) {
  location.hash = path`/settings/personas?file=${file}`;
}

/** @param {Persona} persona */
function actions(persona) {
  const { file, isGeneral, groups } = persona;
  async function remove() {
    const { text } = persona;
    const size = t("Characters in it: {count}.", { count: [...text].length });
    if (!(await confirmed(t("Delete {name} for good?", { name: file }), t("Delete"), size))) return;
    await api("POST", ADDRESS, { file, text: null, seen: text });
    keep(`persona:${file}`, null);
    open("");
  }
  const useEverywhere = async () => (
    await saveValues(await readSettings(), [[["agentMd"], file]]),
    reload()
  );
  return [
    !isGeneral && button(t("Make it the general one"), useEverywhere),
    !isGeneral && groups.length === 0 && button(t("Delete"), remove, "danger"),
  ];
}

/** @param {URLSearchParams} parameters */
export async function personas(parameters) {
  const [all] = await Promise.all([readAll(), readGroups()]);
  const wanted = parameters.get("file");
  const persona =
    wanted === NEW
      ? undefined
      : (all.find((it) => it.file === wanted) ?? all.find((it) => it.isGeneral) ?? all[0]);
  const draftName = `persona:${persona?.file ?? NEW}`;
  /** @type {{text: string, seen: string | null}} */
  const edit = draft(draftName) ?? { text: persona?.text ?? "", seen: persona?.text ?? null };
  const area = h("textarea", { className: "prose", value: edit.text, ariaLabel: t("Persona") });
  const name = kept(
    "persona:name",
    h("input", { placeholder: "pirate.md", ariaLabel: t("File name") }),
  );
  const verdict = h("div", "stack");
  async function discard() {
    const question = t("Discard your unsaved edits to {name}?", {
      name: persona?.file ?? t("Persona"),
    });
    if (!(await confirmed(question, t("Discard")))) return;
    keep(draftName, null);
    reload();
  }
  function noteEdit() {
    edit.text = area.value;
    const isChanged = edit.text !== (edit.seen ?? "");
    keep(draftName, isChanged ? edit : null);
    fill(
      verdict,
      isChanged &&
        h("div", "line", badge(t("not saved"), "warn"), button(t("Discard"), discard, "quiet")),
    );
  }
  area.oninput = noteEdit;
  noteEdit();

  /** @param {string} file */
  async function showConflict(file) {
    edit.seen = (await readAll()).find((it) => it.file === file)?.text ?? null;
    keep(draftName, edit);
    const advice = t(
      "This is what is saved now. Your input is still in the form. Save again to replace it.",
    );
    verdict.append(h("p", "note", advice), h("pre", {}, edit.seen ?? t("Not set")));
  }

  async function save() {
    const [file, text] = [
      persona?.file ?? name.value.trim().replace(/(\.md)?$/i, ".md"),
      area.value,
    ];
    if (!persona && all.some((it) => it.file === file))
      return fill(verdict, problem(t("There is one of that name already.")));
    if (text.trim() === "" && edit.seen?.trim()) {
      const size = t("Characters in it: {count}.", { count: [...edit.seen].length });
      if (
        !(await confirmed(
          t("Empty {name}? Its text cannot be brought back.", { name: file }),
          t("Save"),
          size,
        ))
      )
        return;
    }
    try {
      /** @type {{personas: Persona[]}} */
      const saved = await api("POST", ADDRESS, { file, text, seen: edit.seen });
      edit.seen = saved.personas.find((it) => it.file === file)?.text ?? text;
    } catch (error) {
      fill(verdict, problem(messageOf(error)));
      return persona && hasStatus(error, 409) && showConflict(file);
    }
    if (area.value === text) area.value = edit.seen;
    noteEdit();
    if (persona) {
      persona.text = edit.seen;
      return verdict.prepend(success(t("Saved, and in force.")));
    }
    name.forget();
    keep(draftName, null);
    open(file);
  }

  const files = all.map((it) => /** @type {const} */ ([it.file, it.file]));
  const users = [
    persona?.isGeneral && t("all chats that have no other"),
    ...(persona?.groups ?? []).map((id) => chatName(`group:${id}`)),
  ].filter(Boolean);
  return [
    h(
      "section",
      "card",
      h(
        "div",
        "controls",
        select(t("File"), [...files, [NEW, t("New persona…")]], persona?.file ?? NEW, open),
        !persona && name,
      ),
      h(
        "p",
        "note",
        users.length > 0
          ? t("It is used by: {chats}", { chats: users.join(", ") })
          : t("No chat uses it yet. Choose it in a group's settings."),
      ),
      area,
      verdict,
      h("div", "controls", button(t("Save"), save, "primary"), persona && actions(persona)),
    ),
  ];
}
