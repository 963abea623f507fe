// The settings, in sections.

import { api, messageOf } from "../api.js";
import {
  button,
  card,
  fill,
  h,
  heading,
  labelled,
  problem,
  repeat,
  select,
  success,
} from "../dom.js";
import { readSettings } from "../forms/edits.js";
import { Form, readSchema } from "../forms/form.js";
import { mcpState, modelState, platformState, stateView } from "../state.js";
import { t } from "../words.js";
import { personas } from "./personas.js";
import { switches } from "./switches.js";

/**
 * `main` has the keys that stand first. Each key of `whole` has a card, and those of `more` are folded.
 * @typedef {{
 *   main: string[], whole: string[], more: string[],
 *   state?: (state: import("../state.js").State) => HTMLElement[]
 * }} Section
 */

/** @param {string} text */
const keys = (text) => text.split(" ");

/** @type {Record<string, Section>} */
const SECTIONS = {
  models: {
    main: keys("provider baseUrl apiKey model reasoningEffort"),
    whole: ["models"],
    more: keys(
      "fallback backgroundModel api temperature maxTokens vision streaming proxy replayReasoning recoverToolCalls headers extraBody llmTimeoutMs llmMaxRetries fallbackCooldownMs transcription",
    ),
    state: (state) => [modelState(state)],
  },
  channels: {
    main: keys("oneBot qqBot telegram satori server"),
    whole: [],
    more: keys("console bridge adapters"),
    state: (state) => state.platforms.map(platformState),
  },
  behaviour: {
    main: keys("mode agentMd language timezone approval"),
    whole: keys("wake replies"),
    more: keys(
      "modes maxSteps noProgressLimit maxMemoryRounds maxContextLength maxUnseenMessages steering followUp",
    ),
  },
  budgets: { main: ["currency"], whole: keys("prices limits"), more: [] },
  mcp: {
    main: [],
    whole: ["mcpServers"],
    more: [],
    state: (state) => state.mcpServers.map(mcpState),
  },
  storage: {
    main: [],
    whole: keys("retention memory"),
    more: keys("knowledge embedding rerank searchTimeoutMs database"),
  },
};
const TABS = /** @type {const} */ ([
  ["models", "Models"],
  ["channels", "Channels"],
  ["personas", "Personas"],
  ["behaviour", "Behaviour"],
  ["budgets", "Budgets and prices"],
  ["tools", "Tools"],
  ["skills", "Skills"],
  ["mcp", "MCP servers"],
  ["storage", "Memory and retention"],
  ["other", "Other"],
]);

/** Any key that no section and no page has, so that a new one cannot be missed. @param {string[]} all @returns {Section} */
function rest(all) {
  const placed = Object.values(SECTIONS).flatMap(({ main, whole, more }) => [
    ...main,
    ...whole,
    ...more,
  ]);
  return {
    main: all.filter((key) => key !== "groups" && !placed.includes(key)),
    whole: [],
    more: [],
  };
}

/** @param {string[]} models */
function modelTest(models) {
  const verdict = h("div");
  const menu = select(
    t("A saved model"),
    models.map((it) => [it, it]),
    models[0],
    () => fill(verdict),
  );
  async function test() {
    const model = menu.value;
    fill(verdict, h("p", "note", t("Asking the server…")));
    const trial = api("POST", "/api/console/model/test", { model });
    fill(
      verdict,
      await trial.then(
        () => success(t("{model} has answered.", { model })),
        (error) => problem(messageOf(error)),
      ),
    );
  }
  return h(
    "section",
    "card",
    h("div", "controls", labelled(t("A saved model"), menu), button(t("Test"), test)),
    verdict,
  );
}

/** @param {string} tab @param {AbortSignal} signal */
async function section(tab, signal) {
  const [view, schema] = await Promise.all([readSettings(), readSchema()]);
  const { main, whole, more, state } = SECTIONS[tab] ?? rest(Object.keys(schema));
  const panel = h("section", "card state");
  const refresh = state ? stateView(panel, state) : async () => {};
  await refresh();
  repeat(signal, 2000, refresh);
  /** @param {Form} form */
  function layout(form) {
    const { warnings, isNode } = form.edits.view;
    /** @param {string[]} names */
    const fields = (names) => names.map((key) => form.field([key], schema[key]));
    return [
      isNode &&
        h(
          "p",
          "warning",
          t("Each node has files of its own. Only groups and switches are changed for all nodes."),
        ),
      warnings.length > 0 &&
        h(
          "section",
          "card",
          warnings.map((it) => h("p", "warning", it)),
        ),
      tab === "models" && modelTest(form.edits.view.choices.model),
      tab === "channels" &&
        h(
          "p",
          "note",
          t("Paired admins and admitted groups count besides the lists here."),
          " ",
          h("a", { href: "#/set-up" }, t("Set-up")),
        ),
      main.length > 0 && h("section", "card fields", fields(main)),
      ...whole.map((key) =>
        Object.assign(card(schema[key].title ?? key, form.contents([key], schema[key])), {
          className: "card fields",
        }),
      ),
      more.length > 0 &&
        h(
          "section",
          "card fields",
          form.fold("more", [h("span", "name", t("More settings"))], () => fields(more)),
        ),
    ];
  }
  return [panel, new Form(tab, view, layout, refresh).element];
}

/** @type {import("../app.js").Page} */
export async function settings(root, { signal, item, parameters }) {
  const [tab] = TABS.find(([id]) => id === item) ?? TABS[0];
  const links = TABS.map(([id, name]) =>
    h("a", { href: `#/settings/${id}`, ariaCurrent: id === tab ? "page" : null }, t(name)),
  );
  const body =
    tab === "personas"
      ? await personas(parameters)
      : tab === "tools" || tab === "skills"
        ? await switches(tab)
        : await section(tab, signal);
  fill(root, heading(t("Settings")), h("div", "tabs", links), body);
}
