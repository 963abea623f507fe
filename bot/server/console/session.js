// Signing in and out.

import { api, get, hasStatus, setKey } from "./api.js";
import { confirmed } from "./dialog.js";
import { countDrafts, dropDrafts } from "./drafts.js";
import { setLanguage, t } from "./words.js";

/** What can end the key, and do nothing else. */
const ID = "vicky-key-id";
/** The id of a key that this browser has given up, while the server has yet to learn of it. */
const ENDED = "vicky-ended-key";

/** A link that could not be tried yet stays in the address. @param {string} token */
export async function signIn(token) {
  try {
    const { key, id } = await api("POST", "/api/console/sign-in", { token });
    setKey(key);
    localStorage.setItem(ID, id);
  } catch (error) {
    if (hasStatus(error, 401)) history.replaceState(null, "", "#/");
    throw error;
  }
  history.replaceState(null, "", "#/");
  setLanguage((await get("/v1/info")).language, { isDefault: true });
}

/** Tells the server of a sign-out that it has missed. @returns {Promise<boolean>} Whether it knows. */
export async function finishSignOut() {
  const id = localStorage.getItem(ENDED);
  if (id === null) return true;
  try {
    await api("POST", "/api/console/sign-out", { id });
    localStorage.removeItem(ENDED);
    return true;
  } catch {
    return false;
  }
}

export async function signOut() {
  const question = t(
    "Sign out, and lose what is typed and not saved? Places with such input: {count}.",
    { count: countDrafts() },
  );
  if (countDrafts() > 0 && !(await confirmed(question, t("Sign out")))) return;
  const id = localStorage.getItem(ID);
  if (id === null) await api("POST", "/api/console/sign-out", {}).catch(() => {});
  else localStorage.setItem(ENDED, id);
  localStorage.removeItem(ID);
  setKey(null);
  dropDrafts();
}
