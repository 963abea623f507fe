// The frame around the pages: navigation, language and theme.

import { get, hasKey, hasStatus, messageOf } from "./api.js";
import { button, fill, h, problem, reload, repeat } from "./dom.js";
import { chat } from "./pages/chat.js";
import { groups } from "./pages/groups.js";
import { memory } from "./pages/memory.js";
import { overview } from "./pages/overview.js";
import { people } from "./pages/people.js";
import { scripts } from "./pages/scripts.js";
import { settings } from "./pages/settings.js";
import { setUp } from "./pages/set-up.js";
import { traces } from "./pages/traces.js";
import { finishSignOut, signIn, signOut } from "./session.js";
import { readState } from "./state.js";
import { language, setLanguage, t } from "./words.js";

/**
 * `signal` aborts when the page is left. The address is `#/PAGE/ITEM?PARAMETERS`.
 * @typedef {{signal: AbortSignal, item: string | undefined, parameters: URLSearchParams}} Visit
 * Fills `root`, which gets the event `shown` once it is in the document.
 * @typedef {(root: HTMLElement, visit: Visit) => Promise<void>} Page
 */

const THEME = "vicky-theme";
const SVG = "http://www.w3.org/2000/svg";
const PAGES = /** @type {const} */ ([
  ["overview", "Overview", overview, "M5 20V11M12 20V4M19 20v-6"],
  ["set-up", "Set-up", setUp, "m4 7 2 2 4-4M4 17l2 2 4-4M14 7h6m-6 10h6"],
  ["chat", "Chat", chat, "M4 5h16v11H10l-4 4v-4H4z"],
  ["groups", "Groups", groups, "M9 4 7 20M17 4l-2 16M4 9h17M3 15h17"],
  ["people", "People", people, "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8M4 21a8 6 0 0 1 16 0"],
  ["traces", "Traces", traces, "M3 12h4l3-8 4 16 3-8h4"],
  ["scripts", "Scripts", scripts, "m8 7-5 5 5 5m8-10 5 5-5 5M13.500 5l-3 14"],
  ["memory", "Memory", memory, "M6 3h12v18l-6-4-6 4z"],
  ["settings", "Settings", settings, "M4 7h16M4 17h16M9 4v6m6 4v6"],
]);

let visit = new AbortController();

/** @param {string} outline */
function icon(outline) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", outline);
  return svg;
}

const brand = () => h("div", "brand", h("img", { src: "console/icon.svg", alt: "" }), "Vicky");

/** @param {string} label @param {() => unknown} change */
const choice = (label, change) => button(label, async () => (await change(), reload()), "quiet");

function preferences() {
  const isDark =
    (localStorage.getItem(THEME) ??
      (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "")) === "dark";
  return h(
    "div",
    "preferences",
    choice(language === "en" ? "中文" : "English", () =>
      setLanguage(language === "en" ? "zh-CN" : "en"),
    ),
    choice(isDark ? t("Light") : t("Dark"), () =>
      localStorage.setItem(THEME, isDark ? "light" : "dark"),
    ),
    hasKey() && choice(t("Sign out"), signOut),
  );
}

/** @param {AbortSignal} signal @param {unknown} failure Why a link has not worked, or null. */
async function showSignIn(signal, failure) {
  const isSpent = hasStatus(failure, 401);
  const pending = h(
    "p",
    "note",
    t("This browser is signed out. Vicky ends its key as soon as it can be reached from here."),
  );
  const tell = async () => (pending.hidden = await finishSignOut());
  await tell();
  if (signal.aborted) return;
  repeat(signal, 2000, tell);
  const advice =
    failure !== null && !isSpent
      ? [problem(messageOf(failure)), button(t("Try again"), reload, "primary")]
      : [
          isSpent && problem(t("That link is used or has expired.")),
          h("p", {}, t("Run this on the server, and open the link that it prints:")),
          h("pre", {}, "vicky console"),
        ];
  document.title = "Vicky";
  fill(document.body, h("div", "card sign-in", brand(), advice, pending, preferences()));
}

/** Until the bot can answer in a chat, the guide is the first page. */
async function firstPage() {
  const state = await readState().catch(() => null);
  return state && (state.model === null || state.platforms.length === 0) ? "set-up" : "overview";
}

/** @param {string} current */
function navigation(current) {
  const links = PAGES.map(([id, name, , outline]) =>
    h(
      "a",
      { href: `#/${id}`, ariaCurrent: id === current ? "page" : null },
      icon(outline),
      t(name),
    ),
  );
  const frame = h("aside");
  const menu = button(
    t("Menu"),
    () => (menu.ariaExpanded = String(frame.classList.toggle("open"))),
    "menu",
  );
  menu.ariaExpanded = "false";
  fill(
    frame,
    brand(),
    menu,
    h("nav", { onclick: () => frame.classList.remove("open") }, links),
    preferences(),
  );
  return frame;
}

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const failure =
    token === null
      ? null
      : await signIn(token).then(
          () => null,
          (error) => error,
        );
  document.documentElement.lang = language;
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
  if (!hasKey()) return showSignIn(signal, failure);
  finishSignOut();
  const [place, parameters] = location.hash.split("?");
  let [, wanted, item] = place.split("/");
  if (!wanted) {
    wanted = await firstPage();
    if (signal.aborted) return;
    history.replaceState(null, "", `#/${wanted}`);
  }
  const [current, title, page] = PAGES.find(([id]) => id === wanted) ?? PAGES[0];
  const root = h("main", current);
  try {
    await page(root, {
      signal,
      item: item ? decodeURIComponent(item) : undefined,
      parameters: new URLSearchParams(parameters),
    });
  } catch (error) {
    if (hasStatus(error, 0)) repeat(signal, 2000, () => get("/healthz").then(reload));
    fill(
      root,
      h("section", "card", problem(messageOf(error)), h("div", {}, button(t("Try again"), reload))),
    );
  }
  if (signal.aborted) return;
  document.title = `${t(title)} · Vicky`;
  const banner = h("p", "banner", t("Vicky cannot be reached. What you see may be out of date."));
  fill(document.body, navigation(current), h("div", "content", banner, root));
  root.dispatchEvent(new Event("shown"));
  // Any request tells whether the server is there.
  repeat(signal, 5000, () => get("/healthz").catch(() => {}));
}

// The first click may have put another control under the pointer, or ended before the second.
addEventListener(
  "click",
  (event) => {
    const isControl =
      event.target instanceof Element && event.target.closest("button, a, label, [type=checkbox]");
    if (event.detail < 2 || !isControl) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener("hashchange", show);
await show();
