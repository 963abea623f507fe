// The console's words. The English is the key, so the type checker finds any that lacks its Chinese.

import { CHINESE } from "./chinese.js";

const CHOSEN = "vicky-language";
const OF_THE_BOT = "vicky-bot-language";

const pick = () =>
  (
    localStorage.getItem(CHOSEN) ??
    localStorage.getItem(OF_THE_BOT) ??
    navigator.language
  ).startsWith("zh")
    ? "zh-CN"
    : "en";

export let language = pick();

/** @param {string} tag */
export function setLanguage(tag, { isDefault = false } = {}) {
  localStorage.setItem(isDefault ? OF_THE_BOT : CHOSEN, tag);
  language = pick();
}

/**
 * @param {keyof typeof CHINESE} english
 * @param {Record<string, string | number>} [values] What stands for each `{name}`.
 */
export const t = (english, values = {}) =>
  (language === "en" ? english : CHINESE[english]).replace(/\{(\w+)\}/g, (_, name) =>
    values[name].toLocaleString(language),
  );
