// The guide from an empty folder to an answer in a group.

import { api, path } from "../api.js";
import { confirmed } from "../dialog.js";
import { badge, button, empty, fill, h, heading, labelled, repeat, row, select } from "../dom.js";
import { faultNotice, isUnreadable } from "../forms/consequences.js";
import { readSettings, saveValues } from "../forms/edits.js";
import { isOnline, modelState, platformState, stateView } from "../state.js";
import { t } from "../words.js";
import { groupList } from "./groups.js";
import { channelForm } from "./set-up-channel.js";
import { modelForm } from "./set-up-model.js";

/** @typedef {import("../state.js").State} State */

/** @param {string} title @param {...import("../dom.js").Child} parts */
function step(title, ...parts) {
  const mark = h("span");
  return {
    element: h(
      "section",
      { className: "card step", ariaLabel: title },
      h("div", "title", h("h2", {}, title), mark),
      parts,
    ),
    /** @param {boolean} isDone */
    show: (isDone) => fill(mark, isDone ? badge(t("done"), "good") : badge(t("to do"), "warn")),
  };
}

/** @param {() => Promise<unknown>} refresh */
function pairing(refresh) {
  const [code, list] = [h("div", "stack"), h("ul", "rows")];
  let shown = "";
  async function makeCode() {
    const made = await api("POST", "/api/console/admins");
    fill(
      code,
      h("p", {}, t("Send this to the bot in a private chat. It works once, for ten minutes.")),
      h("pre", "code", `/pair ${made.code}`),
    );
  }
  /** @param {string} id */
  async function unpair(id) {
    if (!(await confirmed(t("Take the admin's role from {id}?", { id }), t("Remove")))) return;
    await api("DELETE", path`/api/console/admins/${id}`);
    await refresh();
  }
  /** @param {State} state */
  function show({ platforms, pairedAdmins }) {
    const admins = platforms.flatMap(({ name, title, admins: ids }) =>
      [...new Set(ids)].map((own) => ({ title, id: name === "qq" ? own : `${name}:${own}` })),
    );
    if (shown === JSON.stringify([admins, pairedAdmins])) return;
    shown = JSON.stringify([admins, pairedAdmins]);
    // A code that has made an admin is used up.
    fill(code);
    const rows = admins.map(({ title, id }) =>
      row(
        [h("div", "line", h("span", "name", id), badge(title))],
        pairedAdmins.includes(id)
          ? button(t("Remove"), () => unpair(id))
          : h("a", { href: "#/settings/channels" }, t("in the settings")),
      ),
    );
    fill(list, rows.length > 0 ? rows : empty(t("There is no admin yet.")));
  }
  const about = h(
    "p",
    "note",
    t("An admin is heard in every chat, and can change settings and run tools from there."),
  );
  return {
    parts: [about, list, h("div", "controls", button(t("Make a pairing code"), makeCode)), code],
    show,
  };
}

/** @param {string} saved */
function languageMenu(saved) {
  const label = t("The bot's language");
  const menu = select(
    label,
    [
      ["zh-CN", "中文"],
      ["en", "English"],
    ],
    saved,
    async (chosen) => {
      menu.value = saved;
      await saveValues(await readSettings(), [[["language"], chosen]]);
      menu.value = saved = chosen;
    },
  );
  return labelled(label, menu);
}

/** @type {import("../app.js").Page} */
export async function setUp(root, { signal }) {
  const view = await readSettings();
  if (isUnreadable(view)) return fill(root, heading(t("Set-up")), faultNotice(view));
  const [ofModel, ofChannels] = [h("div"), h("div")];
  const admins = pairing(refresh);
  const groups = await groupList(showProgress);
  const steps = [
    step(t("1. Choose a model"), ofModel, modelForm(view, refresh)),
    step(t("2. Connect a channel"), ofChannels, channelForm(view, refresh)),
    step(t("3. Pair an admin"), ...admins.parts),
    step(
      t("4. Admit a group"),
      h(
        "p",
        "note",
        t("The bot answers only in the groups that you admit. Mention it there to try it."),
      ),
      groups.element,
    ),
  ];
  const readState = stateView(ofChannels, (state) => state.platforms.map(platformState));
  let accounts = "";
  function showProgress() {
    steps[3].show(groups.hasAdmitted());
  }
  async function refresh() {
    const state = await readState();
    fill(ofModel, state.model !== null && modelState(state));
    admins.show(state);
    steps[0].show(
      state.model !== null && state.failingModels.every((it) => it.name !== state.model),
    );
    steps[1].show(state.platforms.some(isOnline));
    steps[2].show(state.platforms.some((it) => it.admins.length > 0));
    // An account that comes online brings its groups.
    const [before, now] = [accounts, JSON.stringify(state.platforms.map((it) => it.accounts))];
    if (before !== "" && before !== now) await groups.load();
    accounts = now;
    showProgress();
  }
  await refresh();
  repeat(signal, 1500, refresh);
  const trial = h("a", { href: "#/chat/group%3A0" }, t("Try it in the test group"));
  fill(
    root,
    heading(t("Set-up"), languageMenu(view.values.language ?? "zh-CN"), trial),
    faultNotice(view),
    steps.map((it) => it.element),
  );
}
