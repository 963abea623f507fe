// Connections, and what the bot has done and cost.

import { get } from "../api.js";
import { columns, ranking } from "../chart.js";
import { badge, card, count, fill, h, heading, repeat, select } from "../dom.js";
import { chatName, readGroups } from "../names.js";
import { mcpState, modelState, platformState, stateRow, stateView } from "../state.js";
import { language, t } from "../words.js";

/**
 * @typedef {{account: string, messages: number, input: number, cached: number, output: number, cost: number}} Spent
 * @typedef {{date: string, accounts: Spent[]}} Day
 * @typedef {import("../state.js").State} State
 */

/** @param {Spent[]} rows @param {(row: Spent) => number} pick */
const sum = (rows, pick) => rows.reduce((total, row) => total + pick(row), 0);

/** @param {Spent[]} rows */
const overall = (rows) => rows.filter((it) => it.account === "overall");

/** @param {string} date */
const short = (date) =>
  new Date(`${date}T12:00`).toLocaleDateString(language, { month: "short", day: "numeric" });

/** @param {State} state */
function connections(state) {
  const { platforms, scriptsLive, scriptsFailed } = state;
  const minutes = Math.floor(state.uptimeSeconds / 60);
  return [
    state.hasSettingsFault &&
      stateRow(t("Settings"), [
        h("a", { href: "#/settings" }, badge(t("the latest edit is not in force"), "bad")),
      ]),
    modelState(state),
    ...platforms.map(platformState),
    platforms.length === 0 &&
      stateRow(t("Channel"), [h("a", { href: "#/set-up" }, badge(t("not set up"), "warn"))]),
    ...state.mcpServers.map(mcpState),
    stateRow(t("Scripts"), [
      badge(`${scriptsLive} ${t("live")}`, "good"),
      scriptsFailed > 0 &&
        h("a", { href: "#/scripts" }, badge(`${scriptsFailed} ${t("failed")}`, "bad")),
    ]),
    stateRow(t("Running for"), [
      t("{hours} h {minutes} min", { hours: Math.floor(minutes / 60), minutes: minutes % 60 }),
    ]),
  ];
}

/** @param {Day[]} days @param {(rows: Spent[]) => number} measure @param {(value: number) => string} format */
function chart(days, measure, format) {
  const all = days.flatMap((day) => day.accounts);
  const groups = [...Map.groupBy(all, (it) => it.account)].filter(([it]) =>
    it.startsWith("group:"),
  );
  return [
    h("div", "figure", format(measure(overall(all)))),
    columns(
      days.map((day) => ({ label: short(day.date), value: measure(overall(day.accounts)) })),
      format,
    ),
    h("h3", {}, t("By group")),
    ...ranking(
      groups.map(([id, rows]) => ({ label: chatName(id), value: measure(rows) })),
      format,
    ),
  ];
}

/** @param {Day[]} days @param {State} state */
function costs(days, { currency, modelsWithoutPrice }) {
  /** @param {Spent[]} rows */
  const measure = (rows) => sum(rows, (it) => it.cost);
  const bars = chart(
    days,
    measure,
    (cost) => currency + cost.toFixed(cost > 0 && cost < 1 ? 3 : 2),
  );
  if (modelsWithoutPrice.length === 0) return bars;
  const note = t("No price is set for {models}, so that cost is not counted.", {
    models: modelsWithoutPrice.join(", "),
  });
  const isUnknown = measure(days.flatMap((day) => day.accounts)) === 0;
  return [
    ...(isUnknown ? [h("div", "figure", t("unknown"))] : bars),
    h("p", "note", note, " ", h("a", { href: "#/settings/budgets" }, t("Set a price"))),
  ];
}

/** @param {Day[]} days @param {State} state */
const charts = (days, state) => [
  card(
    t("Messages"),
    chart(days, (rows) => sum(rows, (it) => it.messages), count),
  ),
  card(
    t("Tokens"),
    chart(days, (rows) => sum(rows, (it) => it.input + it.output), count),
  ),
  card(
    t("Cache hits"),
    chart(
      days,
      (rows) => sum(rows, (it) => it.cached) / (sum(rows, (it) => it.input) || 1),
      (share) => `${Math.round(100 * share)}%`,
    ),
  ),
  card(t("Cost"), costs(days, state)),
];

/** @type {import("../app.js").Page} */
export async function overview(root, { signal }) {
  const [panel, grid] = [h("section", "card state"), h("div", "grid")];
  const readState = stateView(panel, connections);
  const periods = ["7", "14", "30", "90"].map(
    (days) => /** @type {const} */ ([days, t("{days} days", { days })]),
  );
  const period = select(t("Period"), periods, "14", () => (fill(grid), refresh()));
  async function refresh() {
    const asked = period.value;
    const [state, { days }] = await Promise.all([readState(), get(`/api/usage?days=${asked}`)]);
    if (asked === period.value) fill(grid, charts(days, state));
  }
  await readGroups();
  await refresh();
  fill(root, heading(t("Overview"), period), panel, grid);
  repeat(signal, 3000, readState);
  repeat(signal, 15_000, refresh);
}
