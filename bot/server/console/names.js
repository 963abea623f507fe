// What the chats are called.

import { get } from "./api.js";
import { t } from "./words.js";

export const TEST_GROUP = "group:0";

/** @typedef {{id: string, name: string | null, admitted: boolean, lastMessage: string | null}} Group */
/** @typedef {{id: string, name: string | null, time: string | null}} Chat */

/** @type {Map<string, string>} */
const names = new Map();

/** @param {string} id @param {string | null} name */
export function noteName(id, name) {
  if (name) names.set(id, name);
}

/** @returns {Promise<Group[]>} */
export async function readGroups() {
  /** @type {{groups: Group[]}} */
  const { groups } = await get("/api/console/groups");
  for (const { id, name } of groups) noteName(`group:${id}`, name);
  return groups;
}

/** The latest chats, as many as the server gives at once. @returns {Promise<Chat[]>} */
export async function readChats() {
  const [{ items }] = await Promise.all([get("/api/console/chats?limit=1000"), readGroups()]);
  for (const { id, name } of items) noteName(id, name);
  return items;
}

/** Whether it is a chat of a platform, and not one of the console's own. @param {string} id */
export const isOnPlatform = (id) => /^(group|private):/.test(id);

/** Two groups may have one name, so the id always follows. @param {string} id */
export function chatName(id) {
  if (id === TEST_GROUP) return t("Test group");
  const [name, own] = [names.get(id), id.replace(/^\w+:/, "")];
  if (id.startsWith("group:")) return name ? `${name} (${own})` : t("Group {id}", { id: own });
  if (id.startsWith("private:"))
    return t("Private: {name}", { name: name ? `${name} (${own})` : own });
  return name ?? id;
}
