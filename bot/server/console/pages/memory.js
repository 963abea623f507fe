// What each chat remembers.

import { api, get, path, query } from "../api.js";
import { confirmed } from "../dialog.js";
import { badge, button, empty, fill, h, heading, moment, row, toast } from "../dom.js";
import { Filter } from "../filter.js";
import { chatName, isOnPlatform, readChats } from "../names.js";
import { PAGE_ROWS, Pager, counted } from "../pager.js";
import { t } from "../words.js";
import { documents } from "./documents.js";
import { amounts } from "./people.js";

/** @typedef {{id: number, kind: "message" | "fact" | "preference", user: string, name: string | null, text: string, time: string}} Memory */

/** The most that the server gives or forgets for one request. */
const BATCH = 1000;
const KINDS = /** @type {const} */ (["fact", "preference", "message"]);

/** @param {URLSearchParams} parameters */
async function memories(parameters) {
  /** @type {[{sessions: {sessionId: string}[]}, unknown]} */
  const [{ sessions }] = await Promise.all([get("/api/memory"), readChats()]);
  const chats = [
    ...new Set([parameters.get("chat") ?? [], sessions.map((it) => it.sessionId)].flat()),
  ];
  if (chats.length === 0) return [empty(t("Nothing is remembered yet."))];
  const filter = new Filter(parameters, () => pager.load());
  const chat = () => filter.get("chat") || chats[0];
  const narrowing = () => ({
    query: filter.get("query"),
    user: filter.get("user"),
    kind: filter.get("kind"),
    ...filter.period,
  });
  /** @param {string} of @param {object} by @param {string | number | null} offset @param {number} limit @returns {Promise<{items: Memory[], total: number}>} */
  const read = (of, by, offset, limit) =>
    get(path`/api/console/memories/${of}` + query({ ...by, offset, limit }));

  /** @param {string} from @param {object[]} requests */
  async function forget(from, requests) {
    let count = 0;
    try {
      for (const which of requests)
        count += (await api("POST", path`/api/memory/${from}/forget`, which)).erased;
      toast(t("Erased: {count}", { count }));
    } finally {
      await pager.load();
    }
  }

  /** With a filter, it erases what the dialog has counted, and nothing that comes later. */
  async function forgetFound() {
    const [from, by] = [chat(), narrowing()];
    /** @type {number[][]} */
    const batches = [];
    for (let offset = 0, total = 1; offset < total; offset += BATCH) {
      const part = await read(from, by, offset, BATCH);
      batches.push(part.items.map((it) => it.id));
      total = part.total;
    }
    const values = { count: new Set(batches.flat()).size, chat: chatName(from) };
    if (values.count === 0) return toast(t("Nothing was found."));
    const isAll = Object.values(by).every((it) => !it);
    const question = isAll
      ? t("Erase all {count} facts and messages of {chat}?", values)
      : t("Erase the {count} that the filter finds in {chat}?", values);
    const also = isAll
      ? t("The chat's log and its history go too.")
      : t("All that was derived from them goes too.");
    const sizes =
      isAll &&
      isOnPlatform(from) &&
      amounts([await get(path`/api/console/chats/${from}/kept`)]).join("\n");
    if (await confirmed(question, t("Forget"), also, sizes))
      await forget(from, isAll ? [{ all: true }] : batches.map((ids) => ({ ids })));
  }

  /** @param {string} from @param {Memory} memory */
  const toRow = (from, { id, kind, user, name, text, time }) =>
    row(
      [
        h("div", "text", text),
        h(
          "div",
          "line sub",
          badge(t(kind)),
          h("a", { href: path`#/people/${user}` }, name ?? user),
          moment(time),
        ),
      ],
      button(t("Forget"), async () => {
        if (await confirmed(t("Erase this, and all that was derived from it?"), t("Forget"), text))
          await forget(from, [{ ids: [id] }]);
      }),
    );

  const forgetter = button("", forgetFound, "danger");
  const pager = new Pager(async (offset) => {
    const [from, by] = [chat(), narrowing()];
    forgetter.textContent = Object.values(by).some(Boolean)
      ? t("Forget what is found")
      : t("Forget the whole chat");
    return counted(await read(from, by, offset, PAGE_ROWS), offset, (it) => toRow(from, it));
  }, t("Nothing was found."));
  await pager.load();
  const controls = [
    filter.menu(
      "chat",
      t("Chat"),
      chats.map((id) => [id, chatName(id)]),
    ),
    filter.box("query", t("Search")),
    filter.box("user", t("A person's id")),
    filter.menu("kind", t("Kind"), [
      ["", t("All kinds")],
      ...KINDS.map((it) => /** @type {const} */ ([it, t(it)])),
    ]),
    ...filter.days(),
    forgetter,
  ];
  return [h("div", "controls filters", controls), pager.element];
}

/** @type {import("../app.js").Page} */
export async function memory(root, { item, parameters }) {
  const isDocuments = item === "documents";
  const tabs = [
    h("a", { href: "#/memory", ariaCurrent: isDocuments ? null : "page" }, t("Facts and messages")),
    h(
      "a",
      { href: "#/memory/documents", ariaCurrent: isDocuments ? "page" : null },
      t("Documents"),
    ),
  ];
  const body = isDocuments ? await documents() : await memories(parameters);
  fill(root, heading(t("Memory")), h("div", "tabs", tabs), h("section", "card", body));
}
