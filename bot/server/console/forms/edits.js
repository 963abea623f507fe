// The settings as the server has them, and the changes that have not been saved yet.

import { api, get } from "../api.js";
import { draft, keep } from "../drafts.js";

/**
 * @typedef {(string | number)[]} Path
 * @typedef {{path: Path, value: any, seen: any}} Change
 * @typedef {{id: string, name: string, baseUrl: string, needsKey: boolean, model: string | null}} Provider
 * @typedef {{
 *   values: Record<string, any>, sources: {path: string[], source: string}[], choices: Record<string, string[]>,
 *   providers: Provider[], warnings: string[], fault: string | null, needsRestart: boolean, isNode: boolean
 * }} View
 */

/** More than the server hides, because a draft that matches is only kept with more care. */
const MAY_BE_SECRET =
  /key|token"|secret|password|cookie|authorization|headers|env|args|webhook|settings|database|url|proxy/i;

/** @returns {Promise<View>} */
export const readSettings = () => get("/api/console/settings");

/** @param {any} value */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {any} root @param {Path} path @returns {any} Null if it is not set. */
export const valueAt = (root, path) =>
  path.reduce(
    (value, key) => (value !== null && Object.hasOwn(value, key) ? value[key] : null),
    root,
  ) ?? null;

/** @param {any} a @param {any} b */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Saves values at once, unless one of them has changed since `view` was read.
 * @param {View} view @param {[Path, unknown][]} values @returns {Promise<View>}
 */
export function saveValues(view, values) {
  const changes = values.map(([path, value]) => ({
    path,
    value,
    seen: valueAt(view.values, path),
  }));
  return api("POST", "/api/console/settings", { changes });
}

/** @param {any} root @param {Path} path @param {unknown} value */
function setAt(root, [key, ...rest], value) {
  if (rest.length === 0 && value === null) return void delete root[key];
  const old = valueAt(root, [key]);
  if (rest.length > 0 && typeof old === "object" && old !== null) return setAt(old, rest, value);
  if (value === null) return;
  // A name that someone types could be `__proto__`.
  const own = rest.length > 0 ? {} : structuredClone(value);
  Object.defineProperty(root, key, {
    value: own,
    enumerable: true,
    writable: true,
    configurable: true,
  });
  if (rest.length > 0) setAt(own, rest, value);
}

/** @param {any} seen @param {any} value @param {Path} path @returns {Change[]} */
function differences(seen, value, path) {
  if (isSame(seen, value)) return [];
  const hasParts =
    isObject(value) && (isObject(seen) || (seen === null && Object.keys(value).length > 0));
  if (!hasParts) return [{ path, value, seen }];
  return Object.keys({ ...seen, ...value }).flatMap((key) =>
    differences(valueAt(seen, [key]), valueAt(value, [key]), [...path, key]),
  );
}

export class Edits {
  /** The values that the changes were made to. @type {Record<string, any>} */
  #seen = {};
  /** @type {Record<string, any>} */
  #values = {};
  /** The objects that were added on purpose, and so stay while they are empty. @type {Set<string>} */
  #added = new Set();
  #name;

  /** @param {string} name What its draft is kept under. @param {View} view */
  constructor(name, view) {
    this.#name = `settings:${name}`;
    this.view = view;
    this.#start(view, draft(this.#name) ?? []);
  }

  /** @param {View} view @param {Change[]} changes */
  #start(view, changes) {
    this.view = view;
    [this.#seen, this.#values] = [structuredClone(view.values), structuredClone(view.values)];
    for (const { path, value, seen } of changes.filter(
      (it) => !isSame(it.value, valueAt(view.values, it.path)),
    )) {
      setAt(this.#seen, path, seen);
      setAt(this.#values, path, value);
    }
    this.#keep();
  }

  #keep() {
    const { changes } = this;
    const isSecret = MAY_BE_SECRET.test(JSON.stringify(changes));
    keep(this.#name, changes.length > 0 ? changes : null, { isSecret });
  }

  /** @returns {Change[]} */
  get changes() {
    return structuredClone(differences(this.#seen, this.#values, []));
  }

  /** @param {Path} path */
  get(path) {
    return valueAt(this.#values, path);
  }

  /** @param {Path} path */
  isChanged(path) {
    return !isSame(valueAt(this.#seen, path), this.get(path));
  }

  /** The file, the variable or the chat that has set a value. @param {Path} path */
  sourceOf(path) {
    if (valueAt(this.view.values, path) === null) return null;
    /** @param {Path} other */
    const overlaps = (other) =>
      other.every((key, index) => index >= path.length || key === path[index]);
    return this.view.sources.find((it) => overlaps(it.path))?.source ?? null;
  }

  /** @param {Path} path @param {unknown} value Null asks for the default. */
  set(path, value) {
    setAt(this.#values, path, value);
    if (isObject(value)) this.#added.add(JSON.stringify(path));
    for (
      let parent = path.slice(0, -1);
      value === null && parent.length > 0;
      parent = parent.slice(0, -1)
    ) {
      const isNeeded =
        valueAt(this.#seen, parent) !== null || this.#added.has(JSON.stringify(parent));
      if (isNeeded || typeof parent.at(-1) === "number" || !isSame(this.get(parent), {})) break;
      setAt(this.#values, parent, null);
    }
    this.#keep();
  }

  async discard() {
    this.#start(await readSettings(), []);
  }

  /** What is typed while it saves stays as a further change. */
  async save() {
    const [changes, sent] = [this.changes, structuredClone(this.#values)];
    /** @type {View} */
    const view = await api("POST", "/api/console/settings", { changes });
    const later = differences(sent, this.#values, []);
    this.#start(
      view,
      later.map((it) => ({ ...it, seen: valueAt(view.values, it.path) })),
    );
  }

  /** Lays the changes over the settings as they are now. Gives those that someone else has made there. */
  async rebase() {
    const view = await readSettings();
    const old = this.changes;
    const now = old.map((it) => ({ ...it, seen: valueAt(view.values, it.path) }));
    this.#start(view, now);
    return now.filter((it, index) => !isSame(it.seen, old[index].seen));
  }
}
