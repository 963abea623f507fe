// A form for some of the settings, made from their JSON Schema.

import { get, hasStatus, messageOf } from "../api.js";
import { confirmed } from "../dialog.js";
import { badge, button, fill, h, problem, success } from "../dom.js";
import { kept } from "../drafts.js";
import { t } from "../words.js";
import { asLine, faultNotice, isUnreadable, maySave } from "./consequences.js";
import { allows, control, suggest } from "./controls.js";
import { Edits, isObject } from "./edits.js";

/** @typedef {import("./controls.js").Schema} Schema @typedef {import("./edits.js").Path} Path */
/** @typedef {import("../dom.js").Child} Child */

/** The list of the server's `choices` that has the names for a map's entries, by the map's key. */
const ENTRY_NAMES = new Map(
  Object.entries({
    tools: "tools",
    skills: "skills",
    scripts: "scripts",
    knowledge: "knowledge",
    prices: "model",
  }),
);

let fields = 0;

/** @returns {Promise<Record<string, Schema>>} */
export const readSchema = async () => (await get("/api/console/schema")).properties;

/** A description, with its code marked and without the links, which lead into the manual. @param {Schema} schema */
function description({ description: text }) {
  if (!text) return null;
  const parts = text.replace(/\[([^\]]*)\]\([^)]*\)/g, "$1").split("`");
  return h(
    "p",
    "sub",
    parts.map((part, index) => (index % 2 === 1 ? h("code", {}, part) : part)),
  );
}

/** @param {any} value @returns {number} */
export const countValues = (value) =>
  isObject(value)
    ? Object.values(value).reduce((sum, it) => sum + countValues(it), 0)
    : Number(value !== null);

export class Form {
  #body = h("div", "stack");
  #bar = h("div", "save-bar");
  #verdict = h("div", "verdict");
  element = h("div", "form stack", this.#body, this.#bar);
  /** The sections that are unfolded. @type {Set<string>} */
  #open = new Set();
  #count = h("span", "note");
  #save = button(t("Save"), () => this.submit(), "primary");
  #discard = button(t("Discard"), () => this.#reset());
  #layout;
  #onSaved;

  /**
   * @param {string} name What its draft is kept under. @param {import("./edits.js").View} view
   * @param {(form: Form) => Child[]} layout @param {() => unknown} [onSaved]
   */
  constructor(name, view, layout, onSaved) {
    this.edits = new Edits(name, view);
    this.#layout = layout;
    this.#onSaved = onSaved;
    for (const { path } of this.edits.changes) {
      this.#open.add("more");
      path.forEach((_, index) => this.#open.add(path.slice(0, index + 1).join(".")));
    }
    fill(this.#bar, this.#verdict, h("div", "controls", this.#count, this.#discard, this.#save));
    this.#draw();
  }

  #draw() {
    const { view } = this.edits;
    fill(this.#body, faultNotice(view), !isUnreadable(view) && this.#layout(this));
    this.#showCount();
  }

  #showCount() {
    const count = this.edits.changes.length;
    this.#count.textContent = count > 0 ? t("Unsaved changes: {count}", { count }) : "";
    this.#bar.classList.toggle("unchanged", count === 0);
  }

  /** @param {Path} path @param {unknown} value */
  #set(path, value) {
    this.edits.set(path, value);
    this.#verdict.querySelector(".success")?.remove();
    this.#showCount();
  }

  /** @param {Path} path @param {unknown} value */
  #restructure(path, value) {
    this.#set(path, value);
    this.#draw();
  }

  async #reset() {
    const keys = this.edits.changes.map((it) => it.path.join("."));
    if (!(await confirmed(t("Discard these unsaved changes?"), t("Discard"), keys.join("\n"))))
      return;
    await this.edits.discard();
    fill(this.#verdict);
    this.#draw();
  }

  /** Saves, and shows what came of it. Gives whether it has saved. */
  async submit() {
    if (!(await maySave(this.edits.changes))) return false;
    fill(this.#verdict);
    try {
      await this.edits.save();
    } catch (error) {
      fill(this.#verdict, problem(messageOf(error)));
      if (hasStatus(error, 409)) await this.#showConflicts();
      return false;
    }
    const restart = t(
      "Saved. The new database is used from the next start, which fails if it cannot be reached.",
    );
    fill(
      this.#verdict,
      success(this.edits.view.needsRestart ? restart : t("Saved, and in force.")),
    );
    this.#draw();
    await this.#onSaved?.();
    return true;
  }

  async #showConflicts() {
    const others = (await this.edits.rebase()).map(({ path, seen }) => asLine(path, seen));
    const advice = t(
      "This is what is saved now. Your input is still in the form. Save again to replace it.",
    );
    this.#verdict.append(h("p", "note", advice), h("pre", {}, others.join("\n")));
    this.#draw();
  }

  /** Where a value comes from, and a way back to the default. @param {Path} path */
  #origin(path) {
    const source = this.edits.sourceOf(path);
    const canReset = this.edits.get(path) !== null && !source?.startsWith("$");
    const known = this.edits.view.choices[ENTRY_NAMES.get(String(path.at(-2))) ?? ""];
    const isUnknown =
      path[0] === "groups" && known && ![...known, "*"].includes(String(path.at(-1)));
    return [
      isUnknown && badge(t("nothing has this name"), "bad"),
      this.edits.isChanged(path)
        ? badge(t("not saved"), "warn")
        : badge(
            source === "chat" ? t("set in a chat") : (source ?? t("default")),
            source ? "good" : "",
          ),
      canReset && button(t("Reset"), () => this.#restructure(path, null), "quiet"),
    ];
  }

  /** Some keys take a name that the schema cannot know. @param {Path} path @param {Schema} schema @returns {Schema} */
  #withChoices(path, schema) {
    if (path[0] === "scripts") return schema;
    const list = new Map([
      ["mode", "mode"],
      ["agentMd", "agentMd"],
      ["backgroundModel", "model"],
    ]).get(String(path.at(-1)));
    return list && allows(schema, "string")
      ? { ...schema, enum: this.edits.view.choices[list] }
      : schema;
  }

  /** @param {Path} path @param {Schema} schema @param {string} title */
  #value(path, schema, title) {
    const [key, origin] = [String(path.at(-1)), h("div", "origin", this.#origin(path))];
    /** @param {unknown} value */
    const set = (value) => (this.#set(path, value), fill(origin, this.#origin(path)));
    const input = control({
      key,
      schema: this.#withChoices(path, schema),
      value: this.edits.get(path),
      set,
    });
    Object.assign(input, {
      id: `field-${++fields}`,
      name: path.join("."),
      disabled: this.edits.sourceOf(path)?.startsWith("$"),
    });
    const isGroupsModel =
      path[0] === "groups" && key === "model" && input instanceof HTMLInputElement;
    return h(
      "div",
      "field",
      h(
        "div",
        {},
        h("label", { htmlFor: input.id }, title),
        title !== key && h("code", "key", key),
        description(schema),
      ),
      h(
        "div",
        "input",
        input,
        isGroupsModel && suggest(input, this.edits.view.choices.model),
        origin,
      ),
    );
  }

  /** A part that can be unfolded. @param {string} name @param {Child[]} summary @param {() => Child[]} content */
  fold(name, summary, content) {
    const element = h(
      "details",
      { className: "fold", open: this.#open.has(name) },
      h("summary", {}, summary),
    );
    // The settings have hundreds of keys, so only what is unfolded is built.
    const build = () => element.children.length === 1 && element.append(h("div", {}, content()));
    element.ontoggle = () =>
      element.open ? (this.#open.add(name), build()) : this.#open.delete(name);
    if (element.open) build();
    return element;
  }

  /** @param {Path} path @param {unknown} value */
  #add(path, value) {
    this.#open.add(path.join("."));
    this.#restructure(path, value);
  }

  /** The fields of an object. @param {Path} path @param {Schema} schema @returns {Child[]} */
  keys(path, schema) {
    const known = schema.properties ?? {};
    return Object.keys(known).map((key) => this.field([...path, key], known[key]));
  }

  /** The entries of an object whose keys are the operator's own. @param {Path} path @param {Schema} schema @returns {Child[]} */
  entries(path, schema) {
    const entry =
      typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};
    const isGroup = allows(entry, "object");
    const rows = Object.keys(this.edits.get(path) ?? {}).map((name) =>
      isGroup
        ? this.#section([...path, name], entry, name, true)
        : this.#value([...path, name], entry, name),
    );
    const name = kept(
      `entry:${path.join(".")}`,
      h("input", {
        placeholder: t("Name"),
        ariaLabel: t("Name of a new entry in {key}", { key: path.join(".") }),
      }),
    );
    const add = button(t("Add"), () => {
      const place = [...path, name.value.trim()];
      if (name.value.trim() === "") throw new Error(t("Give it a name first."));
      if (this.edits.get(place) !== null) throw new Error(t("There is one of that name already."));
      name.forget();
      this.#add(place, isGroup ? {} : allows(entry, "boolean") ? true : "");
    });
    name.onkeydown = (event) =>
      event.key === "Enter" && !event.isComposing ? add.click() : undefined;
    const known = this.edits.view.choices[ENTRY_NAMES.get(String(path.at(-1))) ?? ""];
    return [...rows, h("div", "controls add", name, known && suggest(name, known), add)];
  }

  /** @param {Path} path @param {Schema} item @returns {Child[]} */
  #items(path, item) {
    /** @type {unknown[]} */
    const items = [this.edits.get(path) ?? []].flat();
    const rows = items.map((_, index) =>
      h(
        "div",
        "item",
        this.keys([...path, index], item),
        button(
          t("Remove"),
          () => this.#restructure(path, this.edits.get(path).toSpliced(index, 1)),
          "danger",
        ),
      ),
    );
    return [
      ...rows,
      h(
        "div",
        "controls add",
        button(t("Add"), () => this.#add(path, [...(this.edits.get(path) ?? []), {}])),
      ),
    ];
  }

  /** What an object or a list holds. @param {Path} path @param {Schema} schema @returns {Child[]} */
  contents(path, schema, isRemovable = allows(schema, "null") && schema.properties !== undefined) {
    if (isRemovable && this.edits.get(path) === null) {
      return [
        description(schema),
        h(
          "div",
          "controls add",
          button(t("Switch on"), () => this.#add(path, {})),
        ),
      ];
    }
    const parts = schema.items
      ? this.#items(path, schema.items)
      : schema.properties
        ? this.keys(path, schema)
        : this.entries(path, schema);
    const remove =
      isRemovable &&
      button(
        t("Remove {name}", { name: String(path.at(-1)) }),
        () => this.#restructure(path, null),
        "danger",
      );
    return [description(schema), ...parts, remove && h("div", "controls add", remove)];
  }

  /** @param {Path} path @param {Schema} schema @param {string} title @param {boolean} [isRemovable] */
  #section(path, schema, title, isRemovable) {
    const [key, count] = [String(path.at(-1)), countValues(this.edits.get(path))];
    const summary = [
      h("span", "name", title),
      title !== key && h("code", "key", key),
      this.edits.isChanged(path)
        ? badge(t("not saved"), "warn")
        : count > 0 && badge(t("{count} set", { count })),
    ];
    return this.fold(path.join("."), summary, () => this.contents(path, schema, isRemovable));
  }

  /** @param {Path} path @param {Schema} schema */
  field(path, schema) {
    const title = schema.title ?? String(path.at(-1));
    const hasParts = allows(schema, "object") || schema.items?.properties !== undefined;
    return hasParts ? this.#section(path, schema, title) : this.#value(path, schema, title);
  }
}
