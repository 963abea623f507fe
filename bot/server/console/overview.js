// Connections, and what the bot has done and cost.

import { get } from "./api.js";
import { columns, ranking } from "./chart.js";
import { badge, card, count, fill, h, heading, repeat, select } from "./dom.js";
import { chatName, language, t } from "./words.js";

/**
 * @typedef {{account: string, messages: number, input: number, cached: number, output: number, cost: number}} Spent
 * @typedef {{date: string, accounts: Spent[]}} Day
 * @typedef {{qq: boolean, accounts: {id: string, online: boolean}[], telegram: boolean | null, scriptsLive: number, scriptsFailed: number, currency: string, uptimeSeconds: number}} Status
 */

/** @param {Spent[]} rows @param {(row: Spent) => number} pick */
const sum = (rows, pick) => rows.reduce((total, row) => total + pick(row), 0);

/** @param {string} currency @returns {[string, (rows: Spent[]) => number, (value: number) => string][]} */
const measures = (currency) => [
  [t("Messages"), (rows) => sum(rows, (it) => it.messages), count],
  [t("Tokens"), (rows) => sum(rows, (it) => it.input + it.output), count],
  [
    t("Cache hits"),
    (rows) => sum(rows, (it) => it.cached) / (sum(rows, (it) => it.input) || 1),
    (share) => `${Math.round(100 * share)}%`,
  ],
  [
    t("Cost"),
    (rows) => sum(rows, (it) => it.cost),
    (cost) => currency + cost.toFixed(cost > 0 && cost < 1 ? 3 : 2),
  ],
];

/** @param {Status} status */
function connections({ qq, accounts, telegram, scriptsLive, scriptsFailed, uptimeSeconds }) {
  const logins = accounts.map(({ id, online }) =>
    badge(`${id} · ${online ? t("online") : t("logged out")}`, online ? "good" : "bad"),
  );
  const none = qq ? badge(t("not connected"), "bad") : badge(t("not configured"));
  const minutes = Math.floor(uptimeSeconds / 60);
  /** @param {string} label @param {...import("./dom.js").Child} parts */
  const item = (label, ...parts) => h("div", {}, h("span", "label", label), parts);
  return [
    item("QQ", ...(logins.length > 0 ? logins : [none])),
    telegram !== null &&
      item("Telegram", telegram ? badge(t("online"), "good") : badge(t("not connected"), "bad")),
    item(
      t("Scripts"),
      badge(`${scriptsLive} ${t("live")}`, "good"),
      scriptsFailed > 0 &&
        h("a", { href: "#/scripts" }, badge(`${scriptsFailed} ${t("failed")}`, "bad")),
    ),
    item(t("Running for"), `${Math.floor(minutes / 60)} ${t("h")} ${minutes % 60} ${t("min")}`),
  ];
}

/** @param {Day[]} days @param {string} currency */
function charts(days, currency) {
  const all = days.flatMap((day) => day.accounts);
  const groups = [...Map.groupBy(all, (it) => it.account)].filter(([it]) =>
    it.startsWith("group:"),
  );
  /** @param {Spent[]} rows */
  const overall = (rows) => rows.filter((it) => it.account === "overall");
  /** @param {string} date */
  const short = (date) =>
    new Date(`${date}T12:00`).toLocaleDateString(language, { month: "short", day: "numeric" });
  return measures(currency).map(([title, measure, format]) =>
    card(
      title,
      h("div", "figure", format(measure(overall(all)))),
      columns(
        days.map((day) => ({ label: short(day.date), value: measure(overall(day.accounts)) })),
        format,
      ),
      h("h3", {}, t("By group")),
      ranking(
        groups.map(([id, rows]) => ({ label: chatName(id), value: measure(rows) })),
        format,
      ),
    ),
  );
}

/** @type {import("./app.js").Page} */
export async function overview(root, signal) {
  const [state, grid] = [h("section", "card state"), h("div", "grid")];
  let period = "14";
  async function refresh() {
    /** @type {[Status, {days: Day[]}]} */
    const [status, { days }] = await Promise.all([
      get("/api/status"),
      get(`/api/usage?days=${period}`),
    ]);
    fill(state, connections(status));
    fill(grid, charts(days, status.currency));
  }
  const periods = ["7", "14", "30", "90"].map(
    (it) => /** @type {const} */ ([it, `${it} ${t("days")}`]),
  );
  const choice = select(t("Period"), periods, period, (days) => {
    period = days;
    return refresh();
  });
  await refresh();
  fill(root, heading(t("Overview"), choice), state, grid);
  repeat(signal, 10_000, refresh);
}
