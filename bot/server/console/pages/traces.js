// What became of each message, and why.

import { get, path, query } from "../api.js";
import { badge, button, fill, h, heading, moment } from "../dom.js";
import { Filter } from "../filter.js";
import { TEST_GROUP, chatName, readChats } from "../names.js";
import { PAGE_ROWS, Pager } from "../pager.js";
import { t } from "../words.js";

/**
 * @typedef {{
 *   id: string, sessionId: string | null, user: string, name: string, time: string, text: string, own: boolean,
 *   answers: string[], addressed: boolean,
 *   outcome: keyof typeof TONES, errorId: string | null, steps: string[]
 * }} Trace
 */

const TONES = /** @type {const} */ ({
  answered: "good",
  command: "good",
  silent: "warn",
  ignored: "",
  merged: "",
  stopped: "warn",
  refused: "warn",
  failed: "bad",
  undelivered: "bad",
  unconfirmed: "warn",
  running: "warn",
});
/** The server reads only so far for one request. */
const REQUESTS_FOR_A_PAGE = 10;

/** @param {Trace} trace */
export const outcomeBadge = ({ outcome }) => badge(t(outcome), TONES[outcome]);

/**
 * @param {Record<string, string | null>} filter @param {string | number | null} before
 * @returns {Promise<{traces: Trace[], next: string | null}>}
 */
export async function searchTraces(filter, before) {
  const traces = [];
  for (let request = 1; ; request++) {
    const page = await get(
      `/api/traces${query({ ...filter, before, limit: PAGE_ROWS - traces.length })}`,
    );
    traces.push(...page.traces);
    const isEnough = traces.length >= PAGE_ROWS || request === REQUESTS_FOR_A_PAGE;
    if (page.next === null || isEnough) return { traces, next: page.next };
    before = page.next;
  }
}

/** @param {Trace} trace @param {string} words */
function traceRow(trace, words) {
  const { id, sessionId, user, name, time, text, errorId, steps } = trace;
  const where = sessionId === null ? "API" : chatName(sessionId);
  const summary = h(
    "summary",
    {},
    h(
      "div",
      "main",
      h(
        "div",
        "line",
        h("span", "name", name || user),
        h("span", "sub", `${where} · ${moment(time)}`),
      ),
      h("div", "glimpse", text),
    ),
    outcomeBadge(trace),
  );
  const isMeant = [id, errorId].includes(words.replace(/^#/, ""));
  return h(
    "li",
    {},
    h(
      "details",
      { className: "trace", open: isMeant },
      summary,
      h(
        "ol",
        "steps",
        steps.map((it) => h("li", {}, it)),
      ),
      h(
        "div",
        "line sub",
        h("span", {}, `#${id}`),
        errorId && h("span", {}, t("error {id}", { id: errorId })),
        h("a", { href: path`#/people/${user}` }, user),
        sessionId && h("a", { href: path`#/chat/${sessionId}` }, t("Open the chat")),
      ),
    ),
  );
}

/** @type {import("../app.js").Page} */
export async function traces(root, { parameters }) {
  const filter = new Filter(parameters, () => pager.load());
  const pager = new Pager(async (before) => {
    const [words, sessionId, user, outcome] = ["query", "chat", "user", "outcome"].map((it) =>
      filter.get(it),
    );
    const found = await searchTraces(
      { query: words, sessionId, user, outcome, ...filter.period },
      before,
    );
    return { rows: found.traces.map((it) => traceRow(it, words)), next: found.next };
  }, t("There are no such messages."));
  const ids = new Set([filter.get("chat"), TEST_GROUP, ...(await readChats()).map((it) => it.id)]);
  ids.delete("");
  const outcomes = /** @type {(keyof typeof TONES)[]} */ (Object.keys(TONES));
  const controls = h(
    "div",
    "controls filters",
    filter.box("query", t("Words, a name, or an error's id")),
    filter.box("user", t("A person's id")),
    filter.menu("chat", t("Chat"), [
      ["", t("All chats")],
      ...[...ids].map((id) => /** @type {const} */ ([id, chatName(id)])),
    ]),
    filter.menu("outcome", t("Outcome"), [
      ["", t("All outcomes")],
      ...outcomes.map((it) => /** @type {const} */ ([it, t(it)])),
    ]),
    filter.days(),
  );
  await pager.load();
  fill(
    root,
    heading(
      t("Traces"),
      button(t("Refresh"), () => pager.load()),
    ),
    h("section", "card", controls, pager.element),
  );
}
