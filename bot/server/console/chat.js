// Talking to the bot, as an admin or as a member of the test group.

import { api, download, follow, get, path } from "./api.js";
import { callsOf, confirmed } from "./approval.js";
import { button, fill, h, heading, report, select } from "./dom.js";
import { Thread } from "./thread.js";
import { TEST_GROUP, t } from "./words.js";

const NEW = "new";
const NAME_CHARS = 40;

/** What was typed for a session that is being made. @type {string | null} */
let opening = null;

/** @param {string} id */
function open(id) {
  location.hash = path`/chat/${id}`;
}

const reload = () => dispatchEvent(new Event("hashchange"));

/** @param {(text: string) => Promise<unknown>} say @param {...HTMLElement} buttons */
function composer(say, ...buttons) {
  const box = h("textarea", {
    rows: 1,
    placeholder: t("Say something, or /help"),
    ariaLabel: t("Message"),
  });
  const send = button(
    t("Send"),
    async () => {
      const text = box.value;
      if (text.trim() === "") return;
      await say(text);
      if (box.value === text) box.value = "";
    },
    "primary",
  );
  box.onkeydown = (event) => {
    // Enter also ends the choice of Chinese characters.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229)
      return;
    event.preventDefault();
    send.click();
  };
  return h("div", "composer", box, buttons, send);
}

/** @param {string} id */
function actions(id) {
  const base = path`/api/sessions/${id}`;
  const save = async () => {
    const href = URL.createObjectURL(await download(`${base}/export`));
    h("a", { href, download: "session.html" }).click();
    URL.revokeObjectURL(href);
  };
  const remove = async () => {
    if (!(await confirmed(t("Delete this chat for good?"), t("Delete")))) return;
    await api("DELETE", base);
    open(NEW);
  };
  const clear = button(t("Clear"), () => api("POST", `${base}/clear`).then(reload));
  return [
    clear,
    button(t("Export"), save),
    id !== TEST_GROUP && button(t("Delete"), remove, "danger"),
  ];
}

/** @param {Thread} thread @param {string} id @returns {Promise<string>} Its model. */
async function recall(thread, id) {
  const base = path`/api/sessions/${id}`;
  /** @type {[{busy: boolean, model: string}, {messages: import("./thread.js").Message[]}, {approvals: {code: string, sessionId: string, toolName: string, arguments: unknown, text: string}[]}]} */
  const [state, { messages }, { approvals }] = await Promise.all([
    get(`${base}/state`),
    get(`${base}/messages`),
    get("/api/approvals"),
  ]);
  // The events tell the running turn from its start.
  const running = state.busy ? messages.findLastIndex((it) => it.role === "user") : -1;
  const isOpen = messages.slice(running + 1).every((it) => it.role !== "assistant" || it.toolCalls);
  await thread.load(running >= 0 && isOpen ? messages.slice(0, running) : messages);
  // The calls of one step share a code and a text. A request from version 0.1.0 has no text.
  const waiting = approvals.filter((call) => call.sessionId === id && !state.busy);
  for (const call of new Map(waiting.map((each) => [each.code, each])).values()) {
    const text = callsOf(call.text) || `${call.toolName} ${JSON.stringify(call.arguments)}`;
    thread.ask(call.code, text);
  }
  return state.model;
}

/** @type {import("./app.js").Page} */
export async function chat(root, signal, id = NEW) {
  /** @type {[{sessions: {sessionId: string, name: string | null}[]}, {models: string[]}]} */
  const [{ sessions }, { models }] = await Promise.all([get("/api/sessions"), get("/api/models")]);
  const [base, isTest] = [path`/api/sessions/${id}`, id === TEST_GROUP];
  const nickname = h("input", { value: t("Member"), maxLength: 64, ariaLabel: t("Nickname") });
  const addressed = h("input", { type: "checkbox", checked: true });
  const thread = new Thread(
    (code, isApproved, name) =>
      isTest
        ? api("POST", `${base}/prompt`, { message: `/approve ${code}`, as: { name } })
        : api(isApproved ? "POST" : "DELETE", path`/api/approvals/${code}`),
    !isTest,
  );
  let model = id === NEW ? models[0] : await recall(thread, id);

  /** @param {string} message */
  async function say(message) {
    if (id === NEW) {
      const name = [...message.trim()].slice(0, NAME_CHARS).join("");
      const { sessionId } = await api("POST", "/api/sessions", { name, model });
      opening = message;
      return open(sessionId);
    }
    const member = isTest ? { name: nickname.value, addressed: addressed.checked } : undefined;
    await api("POST", `${base}/${thread.running.size > 0 ? "steer" : "prompt"}`, {
      message,
      as: member,
    });
  }

  const stop = button(t("Stop"), () => api("POST", `${base}/abort`), "danger");
  stop.hidden = true;
  const named = sessions.map(
    (it) => /** @type {const} */ ([it.sessionId, it.name || it.sessionId]),
  );
  const chats = select(
    t("Chat"),
    [[NEW, t("New chat")], [TEST_GROUP, t("Test group")], ...named],
    id,
    open,
  );
  const switcher = select(
    t("Model"),
    models.map((it) => [it, it]),
    model,
    (chosen) => {
      model = chosen;
      return id !== NEW && api("POST", `${base}/model`, { model });
    },
  );
  const hint = isTest
    ? t("You play a member here. Nothing goes to QQ.")
    : t("You speak as an admin here.");
  thread.element.prepend(h("p", "empty", hint));
  const role =
    isTest &&
    h(
      "div",
      "role",
      h("label", {}, t("Nickname"), nickname),
      h("label", {}, addressed, t("@ the bot")),
    );
  fill(
    root,
    heading(t("Chat"), chats, switcher, id !== NEW && actions(id)),
    h("section", "card talk", thread.element, role, composer(say, stop)),
  );
  root.addEventListener("shown", () => {
    thread.element.scrollTop = thread.element.scrollHeight;
    if (matchMedia("(pointer: fine)").matches) root.querySelector("textarea")?.focus();
  });
  if (id === NEW) return;

  const first = opening;
  opening = null;
  follow(`${base}/events`, signal, first !== null, (event) => {
    if (event.type === "gap") reload();
    if (event.type === "deleted") open(NEW);
    thread.take(event);
    stop.hidden = thread.running.size === 0;
  });
  if (first !== null) await say(first).catch(report);
}
