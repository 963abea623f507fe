// The scripts, and one of them in an editor.

import { api, get, path } from "./api.js";
import { confirmed, throughTheGate } from "./approval.js";
import {
  badge,
  button,
  card,
  empty,
  fill,
  h,
  heading,
  moment,
  repeat,
  toast,
  toggle,
} from "./dom.js";
import { editor } from "./editor.js";
import { t } from "./words.js";

/**
 * @typedef {{name: string, file: string, live: boolean, isolated: boolean, trusted: boolean, offers: string[], permissions: Record<string, string[] | boolean>, error: string | null, lastFailure: string | null}} Script
 * @typedef {{version: number, savedAt: string, by: string, current: boolean}} Version
 * @typedef {{file: string, source: string, editable: boolean, transcript: string | null, versions: Version[]}} Source
 */

/** No script's name starts with a dot. */
const NEW = ".new";
const KEPT_LINES = 300;
/** @type {Source} */
const FIRST = {
  file: "",
  source: 'vicky.command({\n  name: "ping",\n  execute: (ctx, text) => `pong ${text}`,\n});\n',
  transcript: "alice: /ping 1\nbot: pong 1\n",
  editable: true,
  versions: [],
};

/** Edits outlast a look at another page. @type {Map<string, string>} */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @returns {Promise<Script[]>} */
const all = async () => (await get("/api/catalog/scripts")).scripts;

/** @param {Script} script */
function state({ live, error }) {
  if (error) return badge(live ? t("old version runs") : t("failed"), live ? "warn" : "bad");
  return live ? badge(t("live"), "good") : badge(t("off"));
}

/** @param {Script} script */
const permissions = (script) =>
  Object.entries(script.permissions).map(([name, it]) =>
    badge(Array.isArray(it) ? `${name}: ${it.join(", ")}` : name, "warn"),
  );

/** @param {Script} script @param {() => Promise<unknown>} refresh */
const power = ({ name, live }, refresh) =>
  toggle(name, live, (on) =>
    throughTheGate(api("PUT", path`/api/scripts/${name}/state`, { live: on })).then(refresh),
  );

/** @param {HTMLElement} root */
async function list(root) {
  const rows = (await all()).map((script) =>
    h(
      "li",
      {},
      h(
        "div",
        "main",
        h(
          "div",
          "line",
          h("a", { className: "name", href: path`#/scripts/${script.name}` }, script.file),
          state(script),
          permissions(script),
        ),
        h("div", "sub", script.offers.join("  ")),
        h("div", "sub problem", (script.error ?? script.lastFailure)?.split("\n")[0]),
      ),
      power(script, () => list(root)),
    ),
  );
  const add = button(t("New script"), () => (location.hash = `/scripts/${NEW}`), "primary");
  fill(
    root,
    heading(t("Scripts"), add),
    h(
      "section",
      "card",
      rows.length > 0 ? h("ul", "rows", rows) : empty(t("There are no scripts yet.")),
    ),
  );
}

/** @param {Script} script */
function facts(script) {
  const granted = permissions(script);
  return [
    h("div", "line", state(script), !script.trusted && badge(t("confined"))),
    h("h3", {}, t("Offers")),
    h(
      "div",
      "line",
      script.offers.length > 0 ? script.offers.map((it) => h("code", {}, it)) : t("none"),
    ),
    h("h3", {}, t("Permissions")),
    h("div", "line", granted.length > 0 ? granted : t("none")),
    ...[script.error, script.lastFailure].map((it) => it && h("pre", "problem", it)),
  ];
}

/** @param {string} name @param {AbortSignal} signal @param {() => Promise<unknown>} onNews */
async function liveLog(name, signal, onNews) {
  const log = h("div", { className: "log", role: "log" });
  let after = 0;
  async function read() {
    /** @type {{lines: {number: number, time: string, problem: boolean, text: string}[]}} */
    const { lines } = await get(path`/api/scripts/${name}/log?after=${after}`);
    if (lines.length === 0) return;
    after = lines[lines.length - 1].number;
    log.append(
      ...lines.map((it) =>
        h("div", it.problem ? "problem" : "", h("time", {}, moment(it.time)), it.text),
      ),
    );
    while (log.children.length > KEPT_LINES) log.firstChild?.remove();
    log.scrollTop = log.scrollHeight;
    await onNews();
  }
  await read();
  repeat(signal, 1000, read);
  return log;
}

/** @param {HTMLElement} root @param {AbortSignal} signal @param {string} name */
async function edit(root, signal, name) {
  const [isNew, base] = [name === NEW, path`/api/scripts/${name}`];
  /** @type {Source} */
  let saved = isNew ? FIRST : await get(base);
  const code = editor(t("Source"), drafts.get(name) ?? saved.source);
  const test = editor(t("Transcript"), saved.transcript ?? "");
  const file = h("input", { value: saved.file, placeholder: "ping.ts", ariaLabel: t("File name") });
  const [about, versions, verdict] = [
    h("div"),
    h("ul", "rows"),
    h("pre", { hidden: true, role: "status" }),
  ];
  code.area.readOnly = !saved.editable;
  test.area.placeholder = FIRST.transcript ?? "";
  code.area.addEventListener("input", () =>
    code.area.value === saved.source ? drafts.delete(name) : drafts.set(name, code.area.value),
  );

  /** @param {Version} earlier */
  async function rollBack({ version }) {
    if (drafts.has(name) && !(await confirmed(t("Discard your edits?"), t("Roll back")))) return;
    toast(await throughTheGate(api("POST", `${base}/rollback`, { version })));
    drafts.delete(name);
    await refresh();
  }
  async function refresh() {
    const script = (await all()).find((it) => it.name === name);
    saved = await get(base);
    if (!drafts.has(name) && code.area.value !== saved.source) {
      code.area.value = saved.source;
      code.area.dispatchEvent(new Event("input"));
    }
    const rows = saved.versions.map((it) =>
      h(
        "li",
        {},
        h("div", "main", `v${it.version}`, h("div", "sub", `${moment(it.savedAt)} · ${it.by}`)),
        it.current ? badge(t("current")) : button(t("Roll back"), () => rollBack(it)),
      ),
    );
    fill(about, script && facts(script));
    fill(versions, rows.length > 0 ? rows : empty(t("Versions appear here once it is saved.")));
  }
  /** @param {() => Promise<[boolean, string]>} work Gives whether it went well, and what to show. */
  async function judge(work) {
    const [isGood, text] = await work().catch((error) => [false, error.message]);
    Object.assign(verdict, {
      hidden: false,
      className: isGood ? "success" : "problem",
      textContent: text,
    });
    verdict.scrollIntoView({ block: "nearest" });
  }
  function fileName() {
    if (!/.\.(js|ts|lua)$/i.test(file.value.trim()))
      throw new Error(t("Give a file name that ends in .js, .ts or .lua."));
    return file.value.trim();
  }
  const save = () =>
    judge(async () => {
      const stem = fileName().replace(/\.\w+$/, "");
      if (isNew && (await all()).some((it) => it.name === stem))
        throw new Error(t("There is a script of that name already."));
      const source = code.area.value;
      const text = await throughTheGate(api("PUT", path`/api/scripts/${fileName()}`, { source }));
      if (code.area.value === source) drafts.delete(name);
      if (isNew) location.hash = path`/scripts/${stem}`;
      else await refresh();
      return [true, text];
    });
  const play = () =>
    judge(async () => {
      const isDraft = isNew || drafts.has(name);
      const trial = { transcript: test.area.value, source: isDraft ? code.area.value : null };
      /** @type {{passed: boolean, cases: {title: string, line: number | null, failure: string | null}[]}} */
      const { passed, cases } = await api(
        "POST",
        path`/api/scripts/${isDraft ? fileName() : name}/test`,
        trial,
      );
      const lines = cases.map((it) =>
        it.failure
          ? `✗ ${it.title} (${t("line")} ${it.line})\n${it.failure}`
          : `✓ ${it.title || t("passed")}`,
      );
      return [passed, lines.join("\n")];
    });
  async function remove() {
    if (!(await confirmed(t("Delete this script?"), t("Delete")))) return;
    await throughTheGate(api("DELETE", base));
    drafts.delete(name);
    location.hash = "/scripts";
  }

  const saver = button(t("Save"), save, "primary");
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saver.click();
  };
  addEventListener("keydown", onKey, { signal });
  if (!isNew) await refresh();
  const side =
    !isNew &&
    h(
      "div",
      "stack",
      card(t("State"), about),
      card(t("Log"), await liveLog(name, signal, refresh)),
      card(t("Versions"), versions),
    );
  const note =
    !saved.editable &&
    h("p", "note", t("A script that is a folder can be changed only on the server."));
  fill(
    root,
    heading(
      isNew ? t("New script") : saved.file,
      isNew && file,
      !isNew && saved.editable && button(t("Delete"), remove, "danger"),
      button(t("Test"), play),
      saved.editable && saver,
    ),
    h(
      "div",
      side ? "split" : "",
      h(
        "div",
        "stack",
        h("section", "card source", note, code.element, verdict),
        card(t("Transcript"), test.element),
      ),
      side,
    ),
  );
}

/** @type {import("./app.js").Page} */
export const scripts = (root, signal, name) => (name ? edit(root, signal, name) : list(root));
