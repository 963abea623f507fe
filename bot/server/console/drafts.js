// Keeps what has been typed and not yet saved, through a change of page, a reload or a new sign-in.

const PREFIX = "vicky-draft:";

/** Drafts that are not in the browser's storage. @type {Map<string, unknown>} */
const inMemory = new Map();

/** @param {string} name @returns {any} Null if there is none. */
export const draft = (name) =>
  inMemory.get(name) ?? JSON.parse(sessionStorage.getItem(PREFIX + name) ?? "null");

/**
 * A draft with a secret stays out of the storage, which the browser may write to disk.
 * @param {string} name @param {unknown} value Null removes it.
 */
export function keep(name, value, { isSecret = false } = {}) {
  inMemory.delete(name);
  sessionStorage.removeItem(PREFIX + name);
  if (value === null) return;
  if (isSecret) return void inMemory.set(name, value);
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    inMemory.set(name, value);
  }
}

/**
 * Gives a box its draft, and keeps what is typed there. `forget` ends the draft once it is saved.
 * @template {HTMLInputElement | HTMLTextAreaElement} Box
 * @param {string} name @param {Box} box
 */
export function kept(name, box) {
  const [first, isSecret] = [box.value, box.type === "password"];
  box.value = draft(name) ?? first;
  box.addEventListener("input", () =>
    keep(name, box.value === first ? null : box.value, { isSecret }),
  );
  return Object.assign(box, { forget: () => keep(name, null) });
}

export const countDrafts = () =>
  inMemory.size + Object.keys(sessionStorage).filter((name) => name.startsWith(PREFIX)).length;

export function dropDrafts() {
  inMemory.clear();
  for (const name of Object.keys(sessionStorage)) {
    if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
}

addEventListener("beforeunload", (event) => inMemory.size > 0 && event.preventDefault());
