// The control for one value, chosen by its JSON Schema.

import { h } from "../dom.js";
import { t } from "../words.js";

/**
 * @typedef {{
 *   type?: string | string[], title?: string, description?: string, default?: any, enum?: any[], secret?: boolean,
 *   properties?: Record<string, Schema>, additionalProperties?: Schema | boolean, items?: Schema, anyOf?: Schema[]
 * }} Schema
 * @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control
 * @typedef {{key: string, schema: Schema, value: any, set: (value: unknown) => void}} Spot
 */

const SECRET_NAME = /(key|token|secret|password)$/i;
const LONG_TEXTS = ["persona", "instructions"];

let lists = 0;

/** @param {Schema} schema @param {string} type */
export const allows = (schema, type) => [schema.type].flat().includes(type);

/** Whether it stands for a secret that the server keeps back. @param {unknown} value */
export const isHidden = (value) => typeof value === "string" && value.startsWith("(hidden ");

/** @param {HTMLInputElement} box @param {string[]} suggestions */
export function suggest(box, suggestions) {
  const list = h(
    "datalist",
    { id: `list-${++lists}` },
    suggestions.map((value) => h("option", { value })),
  );
  box.setAttribute("list", list.id);
  return list;
}

/** A text that is no number stays, and the server says what is wrong with it. @param {string} text */
function readNumber(text) {
  const plain = text.normalize("NFKC").trim().replace(/。/, ".");
  const digits = /^[1-9]\d{0,2}(,\d{3})+$/.test(plain) ? plain.replaceAll(",", "") : plain;
  const isExact =
    /^-?(\d+\.?\d*|\.\d+)$/.test(digits) && Math.abs(Number(digits)) <= Number.MAX_SAFE_INTEGER;
  return isExact ? Number(digits) : text;
}

/** @param {string} text */
function readJson(text) {
  try {
    const value = JSON.parse(text);
    return Number.isInteger(value) && !Number.isSafeInteger(value) ? text : value;
  } catch {
    return text;
  }
}

/** @param {Spot} spot @param {[unknown, string][]} choices */
function menu({ schema, value, set }, choices) {
  const usual = choices.find(([it]) => it === schema.default)?.[1];
  /** @type {[unknown, string][]} */
  const all = [[null, usual ? t("Default ({value})", { value: usual }) : t("Not set")], ...choices];
  if (all.every(([it]) => it !== value)) all.push([value, String(value)]);
  const element = h(
    "select",
    {},
    all.map(([it, text]) => h("option", { selected: it === value }, text)),
  );
  element.onchange = () => set(all[element.selectedIndex][0]);
  return element;
}

/** @param {Spot} spot */
function lines({ schema, value, set }) {
  const items = schema.items ?? { type: schema.anyOf ? "integer" : "string" };
  const hasNumbers = allows(items, "integer") || allows(items, "number");
  const text = [value ?? []].flat().join("\n");
  const usual = [schema.default ?? []].flat().join(", ");
  const area = h("textarea", {
    value: text,
    rows: 2,
    spellcheck: false,
    placeholder: usual || t("One on each line"),
    title: t("One on each line"),
  });
  area.oninput = () => {
    // Words may hold spaces and commas. Ids cannot.
    const parts = area.value
      .split(hasNumbers ? /[\s,，、]+/ : "\n")
      .map((it) => it.trim())
      .filter(Boolean);
    if (schema.anyOf && /^(true|false)$/.test(parts.join())) return set(parts[0] === "true");
    if (area.value === text) return set(value);
    const asEmpty = Array.isArray(value) ? [] : null;
    set(parts.length > 0 ? parts.map((it) => (hasNumbers ? readNumber(it) : it)) : asEmpty);
  };
  return area;
}

/** @param {Spot} spot */
function box({ key, schema, value, set }) {
  const isText = allows(schema, "string");
  const isNumber = !isText && (allows(schema, "integer") || allows(schema, "number"));
  const isSecret = isHidden(value) || schema.secret === true || (isText && SECRET_NAME.test(key));
  /** @param {any} it */
  const show = (it) =>
    typeof it === "string" && (isText || isNumber || readJson(it) === it) ? it : JSON.stringify(it);
  const usual = isText && typeof schema.default !== "string" ? "" : show(schema.default ?? "");
  const hasLines = [value, schema.default].some(
    (it) => typeof it === "string" && it.includes("\n"),
  );
  const element =
    LONG_TEXTS.includes(key) || hasLines
      ? h("textarea", { rows: 3 })
      : h("input", { type: isSecret && !String(value).startsWith("${") ? "password" : "text" });
  Object.assign(element, {
    value: value === null || isHidden(value) ? "" : show(value),
    placeholder: isHidden(value) ? t("Saved and hidden. Type to replace it.") : usual,
    autocomplete: isSecret ? "new-password" : "off",
    inputMode: isNumber ? "decimal" : "",
    spellcheck: false,
  });
  element.oninput = () => {
    const text = element.value.trim();
    if (text === "") set(isHidden(value) ? value : null);
    else set(isText ? text : isNumber ? readNumber(text) : readJson(text));
  };
  return element;
}

/** @param {Spot} spot @returns {Control} */
export function control(spot) {
  const { schema, value, set } = spot;
  if (schema.enum)
    return menu(
      spot,
      schema.enum.filter((it) => it !== null).map((it) => [it, String(it)]),
    );
  const hasDefault = typeof schema.default === "boolean";
  if (allows(schema, "boolean") && hasDefault && typeof value !== "string") {
    const element = h("input", {
      type: "checkbox",
      role: "switch",
      checked: value ?? schema.default,
    });
    element.onchange = () =>
      set(value === null && element.checked === schema.default ? null : element.checked);
    return element;
  }
  if (allows(schema, "boolean"))
    return menu(spot, [
      [true, t("On")],
      [false, t("Off")],
    ]);
  const isList = allows(schema, "array") && (!allows(schema, "string") || Array.isArray(value));
  return isList || schema.anyOf ? lines(spot) : box(spot);
}
