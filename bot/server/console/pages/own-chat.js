// A chat in which the operator talks to the bot as an admin.

import { api, download, follow, get, path } from "../api.js";
import { composer } from "../composer.js";
import { confirmed } from "../dialog.js";
import { button, h, reload, repeat, report, select } from "../dom.js";
import { chatName, noteName } from "../names.js";
import { Thread } from "../thread.js";
import { t } from "../words.js";

/** @typedef {{controls: import("../dom.js").Child[], parts: import("../dom.js").Child[]}} Talk */

export const NEW = "new";
const NAME_CHARS = 40;

/** @param {string} id */
function open(id) {
  location.hash = path`/chat/${id}`;
}

/** @param {Thread} thread */
const size = (thread) =>
  thread.hasMore
    ? t("It has more than {count} messages.", { count: thread.length })
    : t("Messages in it: {count}.", { count: thread.length });

/** @param {string} id @param {Thread} thread */
export const clearButton = (id, thread) =>
  button(t("Clear"), async () => {
    const note = t("The bot starts afresh here. What it has put into long-term memory stays.");
    if (
      !(await confirmed(t("Clear {chat}?", { chat: chatName(id) }), t("Clear"), size(thread), note))
    )
      return;
    await api("POST", path`/api/sessions/${id}/clear`);
    reload();
  });

/** @param {string} id @param {Thread} thread */
function actions(id, thread) {
  const base = path`/api/sessions/${id}`;
  async function save() {
    const href = URL.createObjectURL(await download(`${base}/export`));
    h("a", { href, download: "session.html" }).click();
    URL.revokeObjectURL(href);
  }
  async function remove() {
    const question = t("Delete {chat} for good, with its memories and reminders?", {
      chat: chatName(id),
    });
    if (!(await confirmed(question, t("Delete"), size(thread)))) return;
    await api("DELETE", base);
    open(NEW);
  }
  return [
    clearButton(id, thread),
    button(t("Export"), save),
    button(t("Delete"), remove, "danger"),
  ];
}

/** @param {string[]} models @param {string} model @param {(model: string) => Promise<unknown>} change */
function modelMenu(models, model, change) {
  const names = [...new Set([...models, model])];
  const menu = select(
    t("Model"),
    names.map((it) => [it, it]),
    model,
    async (chosen) => {
      menu.value = model;
      await change(chosen);
      menu.value = model = chosen;
    },
  );
  return menu;
}

/** The chat is made with its first message, and opened only once that has been taken. @param {string[]} models @returns {Talk} */
function newChat(models) {
  let [model, id] = [models[0], ""];
  /** @param {string} message */
  async function say(message) {
    if (message.trim() === "") return false;
    const name = [...message.trim()].slice(0, NAME_CHARS).join("");
    id ||= (await api("POST", "/api/sessions", { name, model })).sessionId;
    await api("POST", path`/api/sessions/${id}/prompt`, { message });
    return true;
  }
  return {
    controls: [modelMenu(models, model, async (chosen) => (model = chosen))],
    parts: [
      h("div", "thread", h("p", "empty", t("You speak as an admin here."))),
      composer(NEW, say, () => open(id)),
    ],
  };
}

/** @param {string} id @param {AbortSignal} signal @returns {Promise<Talk>} */
export async function ownChat(id, signal) {
  const { models } = await get("/api/models");
  if (id === NEW) return newChat(models);
  const base = path`/api/sessions/${id}`;
  const thread = new Thread(id, t("You speak as an admin here."));
  const stop = button(t("Stop"), () => api("POST", `${base}/abort`), "danger");
  const refresh = () => thread.refresh().then(() => (stop.hidden = !thread.isBusy));
  const [state] = await Promise.all([get(`${base}/state`), refresh()]);
  noteName(id, state.name);

  /** @param {string} message */
  async function say(message) {
    if (message.trim() === "") return false;
    await api("POST", `${base}/${thread.isBusy ? "steer" : "prompt"}`, { message });
    return true;
  }
  repeat(signal, 1000, refresh);
  follow(`${base}/events`, signal, ({ type, delta }) => {
    if (type === "text") thread.stream(delta ?? "");
    else if (type === "deleted") open(NEW);
    else if (["message_end", "done", "resumed", "gap"].includes(type)) {
      thread.stream(null);
      refresh().catch(() => {});
    }
  });
  return {
    controls: [
      modelMenu(models, state.model, (model) => api("POST", `${base}/model`, { model })),
      ...actions(id, thread),
    ],
    parts: [thread.element, composer(id, say, () => refresh().catch(report), stop)],
  };
}
