// What works, and why the rest does not.

import { get, modelTrouble } from "./api.js";
import { badge, h, moment } from "./dom.js";
import { t } from "./words.js";

/**
 * @typedef {{kind: "token" | "unreachable" | "lost" | "other", account: string | null, detail: string}} Problem
 * @typedef {{name: string, title: string, accounts: {id: string, online: boolean}[], problems: Problem[], admins: string[]}} Platform
 * @typedef {{name: string, tools: number | null, problem: string | null}} McpServer
 * @typedef {{
 *   platforms: Platform[], model: string | null, modelsWithoutPrice: string[], mcpServers: McpServer[],
 *   failingModels: {name: string, code: string, detail: string, time: string}[], pairedAdmins: string[],
 *   hasSettingsFault: boolean, scriptsLive: number, scriptsFailed: number, currency: string, uptimeSeconds: number
 * }} State
 */

/** @returns {Promise<State>} */
export const readState = () => get("/api/console/state");

/** @param {string} label @param {import("./dom.js").Child[]} badges @param {HTMLElement[]} [causes] */
export const stateRow = (label, badges, causes = []) =>
  h(
    "div",
    "state-row",
    h("span", "label", label),
    h("div", "main", h("div", "line", badges), causes),
  );

/** @param {string} text @param {string} detail */
const cause = (text, detail) =>
  h("div", "cause", h("div", "problem", text), h("div", "sub", detail));

/** @param {Problem} problem */
function linkCause({ kind, account, detail }) {
  const text = {
    token: t("The token was refused. Check the token or secret in the settings."),
    unreachable: t("Nothing answers at that address."),
    lost: t("The connection was lost."),
    other: t("The connection has failed."),
  }[kind];
  return cause(account ? `${account}: ${text}` : text, detail);
}

/** @param {Platform} platform */
export const isOnline = (platform) => platform.accounts.some((account) => account.online);

/** @param {Platform} platform */
export function platformState({ title, accounts, problems }) {
  const logins = accounts.map(({ id, online }) =>
    badge(`${id} · ${online ? t("online") : t("logged out")}`, online ? "good" : "bad"),
  );
  const lost = new Set(problems.flatMap(({ account }) => account ?? []));
  for (const { id } of accounts) lost.delete(id);
  const badges = [
    ...logins,
    ...[...lost].map((id) => badge(`${id} · ${t("not connected")}`, "bad")),
  ];
  const none =
    problems.length > 0
      ? badge(t("not connected"), "bad")
      : badge(t("waiting for a connection"), "warn");
  return stateRow(title, badges.length > 0 ? badges : [none], problems.map(linkCause));
}

/** @param {State} state */
export function modelState({ model, failingModels }) {
  const isFailing = failingModels.some((it) => it.name === model);
  return stateRow(
    t("Model"),
    [
      model === null
        ? h("a", { href: "#/set-up" }, badge(t("not set up"), "bad"))
        : badge(model, isFailing ? "bad" : "good"),
    ],
    failingModels.map((it) =>
      cause(`${it.name}: ${modelTrouble(it.code)}`, `${moment(it.time)} · ${it.detail}`),
    ),
  );
}

/** @param {McpServer} server */
export function mcpState({ name, tools, problem }) {
  if (problem !== null)
    return stateRow(`MCP · ${name}`, [badge(t("failed"), "bad")], [h("div", "sub", problem)]);
  return stateRow(`MCP · ${name}`, [
    tools === null
      ? badge(t("connecting"), "warn")
      : badge(t("Tools: {count}", { count: tools }), "good"),
  ]);
}

/**
 * Keeps an element in step with the state. While that cannot be read, it claims nothing.
 * @param {HTMLElement} element @param {(state: State) => import("./dom.js").Child[]} describe
 * @returns {() => Promise<State>} What reads the state again.
 */
export function stateView(element, describe) {
  /** @param {import("./dom.js").Child[]} parts */
  function show(parts) {
    const next = /** @type {HTMLElement} */ (element.cloneNode());
    next.append(...parts.flatMap((part) => part || []));
    // Someone may be selecting a cause, to copy it.
    if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
  }
  return async () => {
    try {
      const state = await readState();
      show(describe(state));
      return state;
    } catch (error) {
      show([stateRow("Vicky", [badge(t("state unknown"), "bad")])]);
      throw error;
    }
  };
}
