// Builds elements. A string is always text, never markup.

import { hasStatus, messageOf } from "./api.js";
import { language } from "./words.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] A string is the class.
 * @param {...(Child | Child[])} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...(Child | Child[])} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().flatMap((it) => (it ? [it] : [])));
}

/** @param {string} text @param {"info" | "error"} [kind] */
export function toast(text, kind = "info") {
  const note = h(
    "div",
    { className: `toast ${kind}`, role: kind === "error" ? "alert" : "status" },
    text,
  );
  document.querySelector(".toast")?.remove();
  document.body.append(note);
  setTimeout(() => note.remove(), kind === "error" ? 8000 : 3000);
}

/** @param {unknown} error */
export function report(error) {
  if (!(error instanceof DOMException && error.name === "AbortError")) {
    toast(messageOf(error), "error");
  }
}

/**
 * It is disabled while its action runs, and shows any failure.
 * @param {string} label @param {() => unknown} action @param {string} [className]
 */
export function button(label, action, className = "") {
  const element = h("button", { type: "button", className }, label);
  element.onclick = async () => {
    element.disabled = true;
    await (async () => action())().catch(report);
    element.disabled = false;
  };
  return element;
}

/**
 * @param {string} label
 * @param {(readonly [string, string])[]} choices Each value, with its text.
 * @param {string} value
 * @param {(value: string) => unknown} change
 */
export function select(label, choices, value, change) {
  const options = choices.map(([it, text]) =>
    h("option", { value: it, selected: it === value }, text),
  );
  const element = h("select", { ariaLabel: label, title: label }, options);
  element.onchange = () => (async () => change(element.value))().catch(report);
  return element;
}

/**
 * It shows the new state only once the change has succeeded.
 * @param {string} label @param {boolean} checked @param {(on: boolean) => Promise<unknown>} change
 */
export function toggle(label, checked, change) {
  const element = h("input", { type: "checkbox", role: "switch", ariaLabel: label, checked });
  element.onchange = async () => {
    const wanted = element.checked;
    Object.assign(element, { checked: !wanted, disabled: true });
    await change(wanted).then(() => (element.checked = wanted), report);
    element.disabled = false;
  };
  return element;
}

/** @param {string} placeholder @param {(text: string) => unknown} search */
export function searchBox(placeholder, search, value = "") {
  const box = h("input", { type: "search", placeholder, ariaLabel: placeholder, value });
  let timer = 0;
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => (async () => search(box.value.trim()))().catch(report), 250);
  };
  return box;
}

/** @param {string} text @param {"good" | "bad" | "warn" | ""} [tone] */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {string} text */
export const empty = (text) => h("p", "empty", text);

/** @param {string} text */
export const problem = (text) => h("p", { className: "problem", role: "alert" }, text);

/** @param {string} text */
export const success = (text) => h("p", { className: "success", role: "status" }, text);

/** @param {string} text @param {...(Child | Child[])} control */
export const labelled = (text, ...control) =>
  h("label", "labelled", h("span", {}, text), ...control);

/** A row of a list. @param {(Child | Child[])[]} lines @param {...(Child | Child[])} controls */
export const row = (lines, ...controls) => h("li", {}, h("div", "main", ...lines), ...controls);

/** Shows the page anew. */
export const reload = () => dispatchEvent(new Event("hashchange"));

/** @param {string} title @param {...(Child | Child[])} controls */
export const heading = (title, ...controls) =>
  h("header", "heading", h("h1", {}, title), h("div", "controls", ...controls));

/** @param {string} title @param {...(Child | Child[])} children */
export const card = (title, ...children) => h("section", "card", h("h2", {}, title), ...children);

/** @param {number} number */
export const count = (number) =>
  number.toLocaleString(language, {
    notation: number < 1e4 ? "standard" : "compact",
    maximumFractionDigits: 1,
  });

/** @param {string} time */
export function moment(time) {
  const date = new Date(time);
  const clock = date.toLocaleTimeString(language, { hour12: false });
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday
    ? clock
    : `${date.toLocaleDateString(language, { month: "short", day: "numeric" })} ${clock}`;
}

/**
 * Runs `work` again and again while the page is in view. The banner tells of a server that is down.
 * @param {AbortSignal} signal @param {number} pauseMs @param {() => Promise<unknown>} work
 */
export function repeat(signal, pauseMs, work) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden)
      await work().catch((error) => hasStatus(error, 0) || signal.aborted || report(error));
    repeat(signal, pauseMs, work);
  }, pauseMs);
}
