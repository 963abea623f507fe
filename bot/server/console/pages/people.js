// What is kept of each person, and erasing it.

import { api, get, path, query } from "../api.js";
import { confirmed } from "../dialog.js";
import { button, empty, fill, h, heading, row, success } from "../dom.js";
import { Filter } from "../filter.js";
import { chatName, readChats } from "../names.js";
import { PAGE_ROWS, Pager, counted } from "../pager.js";
import { t } from "../words.js";

/**
 * @typedef {{logged: number, inHistory: number, remembered: number, facts: number}} Kept
 * @typedef {{id: string, names: string[], chats: Record<string, Kept>}} Person
 */

/** @param {Person} person */
const title = ({ id, names }) => (names.length > 0 ? `${names.join(" / ")} (${id})` : id);

/** @param {Kept[]} all */
export function amounts(all) {
  /** @param {keyof Kept} key */
  const sum = (key) => ({ count: all.reduce((total, it) => total + it[key], 0) });
  return [
    t("Messages in the chat log: {count}", sum("logged")),
    t("Messages in the model's history: {count}", sum("inHistory")),
    t("Messages in memory: {count}", sum("remembered")),
    t("Facts and preferences: {count}", sum("facts")),
  ];
}

/** @param {HTMLElement} root @param {string} id */
async function person(root, id) {
  const address = path`/api/console/people/${id}`;
  /** @param {Person} found @param {string} [news] */
  function show(found, news) {
    const rows = Object.entries(found.chats).map(([chat, kept]) =>
      row([
        h("div", "name", chatName(chat)),
        h("div", "sub", amounts([kept]).join("\n")),
        h(
          "div",
          "line",
          h("a", { href: `#/traces${query({ chat, user: id })}` }, t("Messages")),
          h("a", { href: `#/memory${query({ chat, user: id })}` }, t("Memory")),
        ),
      ]),
    );
    fill(
      root,
      heading(title(found), rows.length > 0 && button(t("Erase everything"), erase, "danger")),
      h(
        "section",
        "card",
        news && success(news),
        rows.length > 0 ? h("ul", "rows", rows) : empty(t("Nothing is kept of this person.")),
      ),
    );
  }
  async function erase() {
    /** @type {Person} */
    const now = await get(address);
    const chats = Object.values(now.chats);
    const question = t("Erase {name} for good, from all chats ({count})?", {
      name: title(now),
      count: chats.length,
    });
    const also = t("The bot's answers to them and their reminders go too.");
    if (!(await confirmed(question, t("Erase"), amounts(chats).join("\n"), also))) return;
    show(await api("DELETE", address), t("{name} is erased.", { name: title(now) }));
  }
  show((await Promise.all([get(address), readChats()]))[0]);
}

/** @param {Person} found */
function personRow(found) {
  const chats = Object.keys(found.chats);
  return row([
    h("a", { className: "name", href: path`#/people/${found.id}` }, title(found)),
    h("div", "sub", chats.map(chatName).join(" · ")),
  ]);
}

/** @type {import("../app.js").Page} */
export async function people(root, { item, parameters }) {
  if (item) return person(root, item);
  const filter = new Filter(parameters, () => pager.load());
  const pager = new Pager(
    async (offset) =>
      counted(
        await get(
          `/api/console/people${query({ query: filter.get("query"), offset, limit: PAGE_ROWS })}`,
        ),
        offset,
        personRow,
      ),
    t("Nobody was found."),
  );
  await readChats();
  pager.load();
  fill(
    root,
    heading(t("People")),
    h(
      "section",
      "card",
      h("div", "controls filters", filter.box("query", t("Name or id"))),
      pager.element,
    ),
  );
}
