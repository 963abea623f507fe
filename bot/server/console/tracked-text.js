// An editor whose text follows the server's until it is edited. It knows which version an edit began from.

import { draft, keep } from "./drafts.js";
import { editor } from "./editor.js";

/** A text area has only `\n`. @param {string | null} text */
export const plain = (text) => (text ?? "").replace(/\r\n?/g, "\n");

export class TrackedText {
  /** It is called when `isEdited` may have changed. */
  onChange = () => {};
  #name;
  #saved = "";
  /** @type {string | null} */
  version = null;

  /** @param {string} name What its draft is kept under. @param {string} label */
  constructor(name, label) {
    this.#name = name;
    const earlier = draft(name);
    this.editor = editor(label, earlier?.text ?? "");
    this.version = earlier?.version ?? null;
    this.#saved = earlier?.saved ?? "";
    this.editor.area.addEventListener("input", () => this.#keep());
  }

  get text() {
    return this.editor.area.value;
  }

  get isEdited() {
    return this.text !== this.#saved;
  }

  #keep() {
    keep(
      this.#name,
      this.isEdited ? { text: this.text, version: this.version, saved: this.#saved } : null,
    );
    this.onChange();
  }

  /** Counts the edit as made to this version. @param {string | null} text @param {string | null} version */
  rebase(text, version) {
    [this.#saved, this.version] = [plain(text), version];
    this.#keep();
  }

  /** @param {string | null} text @param {string | null} version */
  follow(text, version) {
    if (this.isEdited && this.text !== plain(text)) return;
    if (this.text !== plain(text)) this.editor.setText(plain(text));
    this.rebase(text, version);
  }

  discard() {
    this.editor.setText(this.#saved);
    this.#keep();
  }
}
