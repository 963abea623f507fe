// The list of chats beside one of them.

import { get, path, query } from "../api.js";
import { fill, h, heading, moment, searchBox } from "../dom.js";
import { TEST_GROUP, chatName, isOnPlatform, noteName, readGroups } from "../names.js";
import { PAGE_ROWS, Pager, counted } from "../pager.js";
import { t } from "../words.js";
import { chatLog } from "./chat-log.js";
import { NEW, ownChat } from "./own-chat.js";
import { testGroup } from "./test-group.js";

/** It lasts from one chat to the next. */
let words = "";

/** @param {string | undefined} current */
async function list(current) {
  /** @param {string} id @param {string} name @param {string | null} note */
  const link = (id, name, note) =>
    h(
      "li",
      {},
      h(
        "a",
        { href: path`#/chat/${id}`, ariaCurrent: id === current ? "page" : null },
        h("div", "glimpse", name),
        note && h("div", "sub", note),
      ),
    );
  /** @param {import("../names.js").Chat} it */
  function toRow({ id, name, time }) {
    noteName(id, name);
    const place = isOnPlatform(id) ? t("read only") : t("in the console");
    return link(id, chatName(id), [place, time && moment(time)].filter(Boolean).join(" · "));
  }
  const pager = new Pager(
    async (offset) =>
      counted(
        await get(`/api/console/chats${query({ query: words, offset, limit: PAGE_ROWS })}`),
        offset,
        toRow,
      ),
    t("There are no other chats."),
  );
  await Promise.all([pager.load(), readGroups()]);
  return h(
    "section",
    "card chats",
    h("ul", "rows", link(NEW, t("New chat"), null), link(TEST_GROUP, t("Test group"), null)),
    searchBox(t("Search the chats"), (text) => ((words = text), pager.load()), words),
    pager.element,
  );
}

/** @type {import("../app.js").Page} */
export async function chat(root, { signal, item }) {
  const id = item ?? NEW;
  const chats = await list(id);
  const open = id === TEST_GROUP ? testGroup : isOnPlatform(id) ? chatLog : ownChat;
  const { controls, parts } = await open(id, signal);
  const back = h("a", { className: "back", href: "#/chat" }, `‹ ${t("Chats")}`);
  const title = h(
    "div",
    "title",
    back,
    h("h2", "glimpse", id === NEW ? t("New chat") : chatName(id)),
    h("div", "controls", controls),
  );
  // A phone has room for only one of the two.
  root.classList.toggle("chosen", item !== undefined);
  fill(
    root,
    heading(t("Chat")),
    h("div", "beside", chats, h("section", "card talk", title, parts)),
  );
  root.addEventListener("shown", () => {
    if (matchMedia("(pointer: fine)").matches) root.querySelector("textarea")?.focus();
  });
}
