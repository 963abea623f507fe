// A chat of a platform, as the chat log has it.

import { path } from "../api.js";
import { button, h, moment, repeat } from "../dom.js";
import { causeLink, following } from "../thread.js";
import { t } from "../words.js";
import { outcomeBadge, searchTraces } from "./traces.js";

/** @param {string} chat @param {import("./traces.js").Trace} trace @param {import("./traces.js").Trace[]} page */
function message(chat, trace, page) {
  const questions = page.filter((it) => trace.answers.includes(it.id));
  const { id, own, name, user, time, text, outcome } = trace;
  const isPlain = own ? outcome === "answered" || outcome === "ignored" : outcome === "ignored";
  return h(
    "div",
    `message ${own ? "own" : "other"}`,
    h(
      "div",
      "line",
      own
        ? h("span", "speaker", "Vicky")
        : h("a", { className: "speaker", href: path`#/people/${user}` }, name || user),
      trace.addressed && !own && h("span", "sub", "→ Vicky"),
      h("span", "sub", moment(time)),
      !isPlain && h("a", { href: path`#/traces?chat=${chat}&query=${id}` }, outcomeBadge(trace)),
    ),
    questions.map((it) => h("div", "quote glimpse", `${it.name || it.user}: ${it.text}`)),
    h("div", "bubble", text),
    own && causeLink(text),
  );
}

/** @param {string} id @param {AbortSignal} signal @returns {Promise<import("./own-chat.js").Talk>} */
export async function chatLog(id, signal) {
  const [older, latest] = [h("div", "messages"), h("div", "messages")];
  /** @param {string | null} before */
  const read = (before) => searchTraces({ sessionId: id, withOwn: "true" }, before);
  /** @param {import("./traces.js").Trace[]} traces */
  const messages = (traces) => traces.toReversed().map((trace) => message(id, trace, traces));
  /** @type {string | null} */
  let before = null;
  let shown = "";
  const earlier = button(t("Show earlier messages"), async () => {
    const { traces, next } = await read(before);
    older.prepend(...messages(traces));
    [before, earlier.hidden, paused.hidden] = [next, next === null, false];
  });
  const paused = button(t("Show the latest"), async () => {
    older.replaceChildren();
    [paused.hidden, shown] = [true, ""];
    await refresh();
  });
  paused.hidden = true;
  // New messages would push others out of the latest page, and leave a gap above it.
  async function refresh() {
    const { traces, next } = await read(null);
    if (!paused.hidden || earlier.disabled || shown === JSON.stringify(traces)) return;
    [before, earlier.hidden, shown] = [next, next === null, JSON.stringify(traces)];
    latest.replaceChildren(...messages(traces));
  }
  await refresh();
  repeat(signal, 2000, refresh);
  const hint = h("p", "empty", t("This is the chat log, which keeps each message for a few days."));
  return {
    controls: [
      h("a", { href: path`#/traces?chat=${id}` }, t("Search")),
      id.startsWith("group:") &&
        h("a", { href: path`#/groups/${id.slice("group:".length)}` }, t("Settings")),
    ],
    parts: [following(h("div", "messages", hint, earlier, older, latest, paused))],
  };
}
