// One script in an editor, with its transcript.

import { api, get, hasStatus, messageOf, path } from "../api.js";
import { withApproval } from "../approval.js";
import { confirmed } from "../dialog.js";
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
  row,
  toast,
} from "../dom.js";
import { kept } from "../drafts.js";
import { TrackedText, plain } from "../tracked-text.js";
import { t } from "../words.js";
import { facts, readScripts, scriptLog, scriptSettings } from "./script-facts.js";

/**
 * @typedef {{version: number, savedAt: string, by: string, current: boolean}} Version
 * @typedef {{file: string, source: string, fingerprint: string, editable: boolean, transcript: string | null, versions: Version[]}} Saved
 */

/** No script's name starts with a dot. */
export const NEW = ".new";
/** @type {Saved} */
const FIRST = {
  file: "",
  source: 'vicky.command({\n  name: "ping",\n  execute: (ctx, text) => `pong ${text}`,\n});\n',
  fingerprint: "",
  transcript: "alice: /ping 1\nbot: pong 1\n",
  editable: true,
  versions: [],
};

/** The lines of a file that an error names. @param {string} error @param {string} file */
const linesOf = (error, file) => [
  ...new Set(
    error
      .split(`${file}:`)
      .slice(1)
      .map((rest) => parseInt(rest))
      .filter((line) => line > 0),
  ),
];

class ScriptEditor {
  about = h("div");
  versions = h("ul", "rows");
  settings = h("div");
  verdict = h("pre", { hidden: true, role: "status" });
  /** Says that the editor does not show what runs. */
  unsaved = h(
    "div",
    "line",
    badge(t("not saved"), "warn"),
    button(t("Discard"), () => this.#discard(), "quiet"),
  );
  /** @type {import("../forms/form.js").Form | null} */
  #form = null;
  /** @type {import("./script-facts.js").Script | undefined} */
  script;
  #declared = "";
  #error = "";
  saved = FIRST;

  /** @param {string} name */
  constructor(name) {
    this.name = name;
    this.code = new TrackedText(`script:${name}`, t("Source"));
    this.test = new TrackedText(`transcript:${name}`, t("Transcript"));
    this.code.onChange = this.test.onChange = () => {
      this.unsaved.hidden = !this.code.isEdited && !this.test.isEdited;
    };
    this.test.editor.area.placeholder = FIRST.transcript ?? "";
    this.file = kept(
      "script:file",
      h("input", { placeholder: "ping.ts", ariaLabel: t("File name") }),
    );
  }

  async refresh() {
    const { name } = this;
    if (name !== NEW) this.saved = await get(path`/api/scripts/${name}`);
    const { source, fingerprint, transcript, versions, file } = this.saved;
    this.code.follow(source, fingerprint);
    this.test.follow(transcript, name === NEW ? null : transcript);
    const script = (await readScripts()).find((it) => it.name === name);
    this.script = script;
    this.code.onChange();
    if (!script) return;
    fill(this.about, facts(script));
    fill(
      this.versions,
      versions.length > 0
        ? versions.map((it) => this.#versionRow(it))
        : empty(t("Versions appear here once it is saved.")),
    );
    const error = script.error ?? script.lastFailure ?? "";
    if (error !== this.#error && !this.code.isEdited) this.code.editor.mark(linesOf(error, file));
    this.#error = error;
    if (this.#declared === JSON.stringify(script.settings)) return;
    this.#form = await scriptSettings(script, () => this.refresh());
    fill(this.settings, this.#form.element);
    this.#declared = JSON.stringify(script.settings);
  }

  async #discard() {
    const question = t("Discard your unsaved edits to {name}?", {
      name: this.saved.file || t("New script"),
    });
    if (!(await confirmed(question, t("Discard")))) return;
    for (const text of [this.code, this.test]) text.discard();
    this.verdict.hidden = true;
    await this.refresh();
  }

  /** @param {Version} version */
  #versionRow({ version, savedAt, by, current }) {
    const rollBack = async () => {
      if (
        this.code.isEdited &&
        !(await confirmed(
          t("Discard your unsaved edits to {name}?", { name: this.saved.file }),
          t("Roll back"),
        ))
      )
        return;
      toast(await withApproval(api("POST", path`/api/scripts/${this.name}/rollback`, { version })));
      this.code.discard();
      await this.refresh();
    };
    return row(
      [`v${version}`, h("div", "sub", `${moment(savedAt)} · ${by}`)],
      current ? badge(t("current")) : button(t("Roll back"), rollBack),
    );
  }

  #fileName() {
    const file = this.name === NEW ? this.file.value.trim() : this.saved.file;
    if (!/.\.(js|ts|lua)$/i.test(file))
      throw new Error(t("Give a file name that ends in .js, .ts or .lua."));
    return file;
  }

  /** Shows what came of the work, and marks the lines that a failure names. @param {() => Promise<string>} work */
  async judge(work) {
    this.verdict.hidden = true;
    const [isGood, text] = await work().then(
      (it) => /** @type {const} */ ([true, it]),
      (error) => /** @type {const} */ ([false, messageOf(error)]),
    );
    Object.assign(this.verdict, {
      hidden: false,
      className: isGood ? "success" : "problem",
      textContent: text,
    });
    this.code.editor.mark(isGood ? [] : linesOf(text, this.saved.file || this.file.value.trim()));
    this.verdict.scrollIntoView({ block: "nearest" });
  }

  /**
   * Saves, and asks first if that would replace a version that the edit has not seen.
   * @param {TrackedText} tracked @param {(saved: Saved) => [string | null, string | null]} pick Gives a text and its version.
   * @param {() => Promise<string>} save
   */
  async #saveOver(tracked, pick, save) {
    try {
      return await save();
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      if (this.name === NEW)
        throw new Error(t("There is one of that name already."), { cause: error });
      const [text, version] = pick(await get(path`/api/scripts/${this.name}`));
      const question = t(
        "It has been changed elsewhere since you opened it. Replace this newer version with yours?",
      );
      if (!(await confirmed(question, t("Replace"), h("pre", {}, text)))) throw error;
      tracked.rebase(text, version);
      return save();
    }
  }

  async #saveSource() {
    const [address, source] = [path`/api/scripts/${this.#fileName()}`, this.code.text];
    const isOff = this.script?.live === false && this.script.error === null;
    const answer = await withApproval(
      api("PUT", address, { source, replaces: this.code.version, live: !isOff }),
    );
    // A call that is approved can still fail.
    /** @type {Saved | null} */
    const now = await get(address).catch((error) =>
      hasStatus(error, 404) ? null : Promise.reject(error),
    );
    if (now === null || plain(now.source) !== source) throw new Error(answer);
    this.code.rebase(source, now.fingerprint);
    return answer;
  }

  async #saveTranscript() {
    const [address, text] = [this.name === NEW ? this.#fileName() : this.name, this.test.text];
    await api("PUT", path`/api/console/transcripts/${address}`, { text, seen: this.test.version });
    this.test.rebase(text, text.trim() === "" ? null : text);
    return t("The transcript is saved.");
  }

  async save() {
    const isNew = this.name === NEW;
    const news = [];
    if (this.#form?.edits.changes.length) {
      if (!(await this.#form.submit())) throw new Error(t("Nothing was changed."));
      news.push(t("The settings are saved."));
    }
    if (isNew || this.code.isEdited)
      news.push(
        await this.#saveOver(
          this.code,
          (it) => [it.source, it.fingerprint],
          () => this.#saveSource(),
        ),
      );
    const hasTranscript = this.test.isEdited || (isNew && this.test.text.trim() !== "");
    if (hasTranscript)
      news.push(
        await this.#saveOver(
          this.test,
          (it) => [it.transcript, it.transcript],
          () => this.#saveTranscript(),
        ),
      );
    if (isNew) {
      location.hash = path`/scripts/${this.#fileName().replace(/\.\w+$/, "")}`;
      this.file.forget();
    } else await this.refresh();
    return news.join("\n") || t("Nothing was changed.");
  }

  async play() {
    const isDraft = this.name === NEW || this.code.isEdited;
    const trial = { transcript: this.test.text, source: isDraft ? this.code.text : null };
    this.test.editor.mark([]);
    /** @type {{passed: boolean, cases: {title: string, line: number | null, failure: string | null}[]}} */
    const { passed, cases } = await api(
      "POST",
      path`/api/scripts/${isDraft ? this.#fileName() : this.name}/test`,
      trial,
    );
    this.test.editor.mark(cases.flatMap((it) => it.line ?? []));
    const lines = cases.map((it) =>
      it.failure
        ? `✗ ${it.title} (${t("line {line}", { line: it.line ?? 1 })})\n${it.failure}`
        : `✓ ${it.title || t("passed")}`,
    );
    if (!passed) throw new Error(lines.join("\n"));
    return lines.join("\n");
  }

  async remove() {
    const size = t("Lines in it: {count}. You can bring it back from the list of scripts.", {
      count: this.saved.source.trimEnd().split("\n").length,
    });
    if (
      !(await confirmed(
        t("Delete {name}?", { name: this.saved.file }),
        t("Delete"),
        size,
        t("Its settings, with any key among them, and its stored data stay."),
      ))
    )
      return;
    const answer = await withApproval(api("DELETE", path`/api/scripts/${this.name}`));
    if ((await readScripts()).some((it) => it.name === this.name)) throw new Error(answer);
    for (const text of [this.code, this.test]) text.discard();
    location.hash = "/scripts";
  }
}

/** @param {HTMLElement} root @param {AbortSignal} signal @param {string} name */
export async function scriptEditor(root, signal, name) {
  const [page, isNew, log] = [new ScriptEditor(name), name === NEW, scriptLog(name)];
  await page.refresh();
  const { editable, file } = page.saved;
  page.code.editor.area.readOnly = !editable;
  const save = button(t("Save"), () => page.judge(() => page.save()), "primary");
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save.click();
  }
  addEventListener("keydown", onKey, { signal });
  if (!isNew) {
    await log.read();
    // What is read during a save could be older than what that brings.
    repeat(signal, 1500, async () => !save.disabled && (await log.read()) && page.refresh());
  }
  const side =
    !isNew &&
    h(
      "div",
      "stack",
      card(t("State"), page.about),
      card(t("Log"), log.element),
      card(t("Versions"), page.versions),
    );
  const note = editable
    ? page.script?.trusted &&
      h("p", "note", t("Saving it here confines it to the permissions that it declares."))
    : h("p", "note", t("A script that is a folder can be changed only on the server."));
  fill(
    root,
    heading(
      isNew ? t("New script") : file,
      page.unsaved,
      isNew && page.file,
      !isNew && editable && button(t("Delete"), () => page.remove(), "danger"),
      button(t("Test"), () => page.judge(() => page.play())),
      save,
    ),
    h(
      "div",
      side ? "split" : "",
      h(
        "div",
        "stack",
        page.settings,
        h("section", "card source", note, page.code.editor.element, page.verdict),
        card(t("Transcript"), page.test.editor.element),
      ),
      side,
    ),
  );
}
