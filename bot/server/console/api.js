// Talks to the server. The key is no cookie, so no other site or port can have it sent.

import { language, t } from "./words.js";

const KEY = "vicky-key";

export const hasKey = () => localStorage.getItem(KEY) !== null;

/** @param {string | null} key */
export function setKey(key) {
  if (key === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, key);
}

/** A request that has failed. Its status is 0 if no answer came. */
export class Failure extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof Failure && error.status === status;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** What is wrong with a model's server. @param {string} code */
export const modelTrouble = (code) =>
  ({
    key_refused: t("The server has refused the key."),
    no_credit: t("The account has no credit left."),
    unknown_model: t("The server has no such model."),
    unreachable: t("The model's server cannot be reached."),
    no_tools: t("This model cannot use tools."),
    model_failed: t("The model has failed."),
  })[code];

/**
 * The server words what an operator meets in the console's language, and the rest in English.
 * @param {{code: string, message: string}} error
 */
function wording({ code, message }) {
  const general = {
    not_found: t("It is not there, or no longer."),
    invalid_request: t("The request is not valid."),
    forbidden: t("That is not allowed."),
    too_large: t("It is too large."),
    rate_limited: t("That was too much at once. Try again soon."),
    budget_exhausted: t("Today's budget is used up."),
    refused: t("That cannot be done."),
    unavailable: t("Something has gone wrong on the server."),
  }[code];
  const needsTranslation = language !== "en" && !/\p{Script=Han}/u.test(message);
  const lead = modelTrouble(code) ?? (needsTranslation ? general : undefined);
  return lead ? `${lead}\n${message}` : message;
}

/**
 * Makes a path in which each value stays one part.
 * @param {TemplateStringsArray} parts @param {...(string | number)} values
 */
export const path = (parts, ...values) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** A query of the values that are not empty. @param {Record<string, string | number | null>} values */
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value !== "" && value !== null);
  return `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @param {boolean} isOffline */
const showOffline = (isOffline) => document.documentElement.classList.toggle("offline", isOffline);

/** @param {string} address @param {RequestInit} init @param {Record<string, string>} [headers] */
async function send(address, init, headers = {}) {
  const key = localStorage.getItem(KEY);
  // A relative address also works under a proxy's prefix.
  const response = await fetch(`.${address}`, {
    ...init,
    headers: { ...headers, authorization: `Bearer ${key}`, "x-vicky-language": language },
  }).catch(() => init.signal?.throwIfAborted());
  const body = response?.ok ? null : await response?.json().catch(() => null);
  // A proxy answers for a server that is down.
  const isOffline = !response || (response.status > 500 && !body?.error);
  showOffline(isOffline);
  if (isOffline) throw new Failure(t("Vicky cannot be reached."), 0);
  if (response.ok) return response;
  const isKeyRefused = response.status === 401 && address !== "/api/console/sign-in";
  if (isKeyRefused && key !== null && key === localStorage.getItem(KEY)) {
    setKey(null);
    dispatchEvent(new Event("hashchange"));
  }
  const message = body?.error ? wording(body.error) : `HTTP ${response.status}`;
  throw new Failure(message, response.status);
}

/** @param {string} method @param {string} address @param {object} [body] @returns {Promise<any>} */
export async function api(method, address, body) {
  const content = body instanceof FormData ? body : JSON.stringify(body);
  return (await send(address, body ? { method, body: content } : { method })).json();
}

/** @param {string} address */
export const get = (address) => api("GET", address);

/** @param {string} address */
export const download = async (address) => (await send(address, {})).blob();

/**
 * Hands over a session's events until `signal` aborts, and resumes after any break.
 * @param {string} address @param {AbortSignal} signal
 * @param {(event: {type: string, delta?: string}) => void} take
 */
export async function follow(address, signal, take) {
  while (!signal.aborted) {
    try {
      const response = await send(address, { signal });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) if (line.startsWith("data:")) take(JSON.parse(line.slice(5)));
      }
    } catch (error) {
      if (hasStatus(error, 404)) return;
    }
    take({ type: "gap" });
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}
