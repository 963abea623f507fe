// The groups, and what differs in each.

import { hasStatus, path } from "../api.js";
import { confirmed } from "../dialog.js";
import {
  badge,
  button,
  card,
  fill,
  h,
  heading,
  moment,
  reload,
  row,
  searchBox,
  toggle,
} from "../dom.js";
import { keep, kept } from "../drafts.js";
import { faultNotice } from "../forms/consequences.js";
import { readSettings, saveValues, valueAt } from "../forms/edits.js";
import { Form, countValues, readSchema } from "../forms/form.js";
import { TEST_GROUP, chatName, readGroups } from "../names.js";
import { Pager, sliced } from "../pager.js";
import { t } from "../words.js";

/** @typedef {import("../names.js").Group} Group @typedef {import("../forms/edits.js").View} View */

const TEST_ID = "0";
const NOT_COPIED = ["enabled", "moderators", "paused", "pausedScripts", "moderatorPersona"];
const FIRST_KEYS = ["enabled", "agentMd", "persona", "model", "mode", "memory"];

/** A list of the groups, each with its switch. @param {() => void} [onChange] */
export async function groupList(onChange) {
  /** @type {[Group[], View]} */
  let [all, view] = await Promise.all([readGroups(), readSettings()]);
  let words = "";

  /** @param {Group} group @param {boolean} isAdmitted */
  async function admit(group, isAdmitted) {
    try {
      // An admin's switch has the last word, also over a moderator's.
      view = await saveValues(view, [
        [["groups", group.id, "enabled"], isAdmitted],
        [["groups", group.id, "paused"], null],
      ]);
    } catch (error) {
      if (hasStatus(error, 409)) await load();
      throw error;
    }
    group.admitted = isAdmitted;
    onChange?.();
  }

  /** @param {Group} group */
  function toRow(group) {
    const { id, name, admitted, lastMessage } = group;
    const { enabled: _, paused, ...own } = valueAt(view.values, ["groups", id]) ?? {};
    const notes = [
      name && id,
      lastMessage && t("last message {time}", { time: moment(lastMessage) }),
    ];
    return row(
      [
        h(
          "div",
          "line",
          h(
            "a",
            { className: "name", href: path`#/groups/${id}` },
            name ?? chatName(`group:${id}`),
          ),
          paused && badge(t("paused by a moderator"), "warn"),
          countValues(own) > 0 && badge(t("{count} set", { count: countValues(own) })),
        ),
        h("div", "sub", notes.filter(Boolean).join(" · ")),
      ],
      toggle(t("Admit {group}", { group: name ?? id }), admitted, (isOn) => admit(group, isOn)),
    );
  }

  const real = () => all.filter((it) => it.id !== TEST_ID);
  const found = () =>
    real().filter((it) => `${it.id} ${it.name ?? ""}`.toLowerCase().includes(words.toLowerCase()));
  const pager = new Pager(
    async (offset) => sliced(found(), offset, toRow),
    t("No group was found. Connect a channel, and invite the bot to a group."),
  );
  async function load() {
    [all, view] = await Promise.all([readGroups(), readSettings()]);
    await pager.load();
    onChange?.();
  }
  await pager.load();
  const search = searchBox(t("Name or id"), (text) => ((words = text), pager.load()));
  const header = h("div", "title note", h("span", {}, t("Group")), h("span", {}, t("Admitted")));
  return {
    element: h(
      "div",
      "stack",
      h("div", "controls filters", search, button(t("Refresh"), load)),
      h("div", {}, header, pager.element),
    ),
    load,
    hasAdmitted: () => real().some((it) => it.admitted),
  };
}

/** The key in the settings of each built-in platform. */
const SECTIONS = new Map([
  ["qq", "oneBot"],
  ["qqbot", "qqBot"],
  ["telegram", "telegram"],
  ["satori", "satori"],
]);

/** The changes that take a group off its platform's whitelist. @param {View} view @param {string} id @returns {[string[], unknown][]} */
function delisting({ values }, id) {
  const [, platform, own] = /^(?:([a-z]+):)?(.*)$/s.exec(id) ?? [];
  const builtIn = SECTIONS.get(platform ?? "qq");
  const section = builtIn ? [builtIn] : ["adapters", platform];
  const listed = [valueAt(values, [...section, "groupWhitelist"]) ?? []].flat();
  const others = listed.filter((it) => ![own, id].includes(String(it).trim()));
  return others.length < listed.length ? [[[...section, "groupWhitelist"], others]] : [];
}

/** @param {View} view @param {string} id */
async function remove(view, id) {
  const [own, unlisted] = [valueAt(view.values, ["groups", id]), delisting(view, id)];
  const losses = [
    t("Its own settings go: {count}.", { count: countValues(own) }),
    unlisted.length > 0 && t("It leaves the whitelist."),
    t(
      "Its messages and memories stay. It is still listed while the bot is in it, and still heard if the whitelist is *.",
    ),
  ];
  if (
    !(await confirmed(t("Remove {name}?", { name: chatName(`group:${id}`) }), t("Remove"), losses))
  )
    return;
  await saveValues(view, [[["groups", id], null], ...unlisted]);
  keep(`settings:group:${id}`, null);
  location.hash = "/groups";
}

/** @param {string} id */
async function copyToTestGroup(id) {
  const view = await readSettings();
  const old = countValues(valueAt(view.values, ["groups", TEST_ID]));
  const question = t(
    "Replace the test group's own settings ({count}) with this group's saved ones?",
    { count: old },
  );
  if (old > 0 && !(await confirmed(question, t("Replace")))) return;
  const own = Object.entries(valueAt(view.values, ["groups", id]) ?? {}).filter(
    ([key]) => !NOT_COPIED.includes(key),
  );
  await saveValues(view, [[["groups", TEST_ID], own.length > 0 ? Object.fromEntries(own) : null]]);
  location.hash = path`/chat/${TEST_GROUP}`;
}

/** What a moderator has set. @param {View} view @param {string} id */
function moderatorsChoices(view, id) {
  const titles = {
    paused: t("The bot is paused"),
    moderatorPersona: t("Added to the persona"),
    pausedScripts: t("Paused scripts"),
  };
  const rows = Object.entries(titles).flatMap(([key, title]) => {
    const value = valueAt(view.values, ["groups", id, key]);
    const text = typeof value === "string" ? value : Object.keys(value ?? {}).join(", ");
    async function reset() {
      if (!(await confirmed(t("Take back what a moderator has set?"), t("Reset"), title, text)))
        return;
      await saveValues(view, [[["groups", id, key], null]]);
      reload();
    }
    return value === null
      ? []
      : [row([h("div", "name", title), h("div", "sub", text)], button(t("Reset"), reset))];
  });
  return rows.length > 0 && card(t("Set by a moderator"), h("ul", "rows", rows));
}

/** @param {HTMLElement} root @param {string} id */
async function group(root, id) {
  const [view, schema] = await Promise.all([readSettings(), readSchema(), readGroups()]);
  const keys =
    /** @type {import("../forms/controls.js").Schema} */ (schema.groups.additionalProperties)
      .properties ?? {};
  const order = [...new Set([...FIRST_KEYS, "wake", ...Object.keys(keys)])];
  const form = new Form(`group:${id}`, view, (it) => [
    moderatorsChoices(it.edits.view, id),
    h(
      "section",
      "card fields",
      h("p", "note", t("What is not set here is as in the general settings.")),
      order.map((key) => it.field(["groups", id, key], keys[key])),
    ),
  ]);
  const chat = `group:${id}`;
  fill(
    root,
    heading(
      chatName(chat),
      h("a", { href: path`#/chat/${chat}` }, t("Open the chat")),
      id !== TEST_ID && button(t("Copy to the test group"), () => copyToTestGroup(id)),
      id !== TEST_ID && button(t("Remove"), () => remove(form.edits.view, id), "danger"),
    ),
    form.element,
  );
}

/** @type {import("../app.js").Page} */
export async function groups(root, { item }) {
  if (item) return group(root, item);
  const id = kept(
    "group:id",
    h("input", { placeholder: t("A group's id"), ariaLabel: t("A group's id") }),
  );
  const open = button(t("Open"), () => {
    const typed = id.value.normalize("NFKC").trim();
    if (!/^(\d+|[a-z]+:.+)$/.test(typed))
      throw new Error(t("Give a QQ group's number, or an id such as telegram:-100123."));
    id.forget();
    location.hash = path`/groups/${typed}`;
  });
  fill(
    root,
    heading(t("Groups"), id, open),
    faultNotice(await readSettings()),
    h("section", "card", (await groupList()).element),
  );
}
