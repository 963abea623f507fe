// Shows what waits for approval, and passes on the decision.

import { api, get, messageOf, path } from "./api.js";
import { confirmed } from "./dialog.js";
import { badge, button, fill, h, problem } from "./dom.js";
import { t } from "./words.js";

/** @typedef {{file: string, hunks: {sign: string, number: number, text: string}[][]}} Diff */

/**
 * A request without its heading, and without the last line, which says how to approve in a chat.
 * @param {string} request
 */
const callsOf = (request) => request.split("\n").slice(1, -1);

/** @param {Diff} diff */
function diffView({ file, hunks }) {
  const lines = hunks.map((hunk) =>
    h(
      "div",
      "hunk",
      hunk.map(({ sign, number, text }) =>
        h(
          sign === "+" ? "ins" : sign === "-" ? "del" : "div",
          {},
          h("span", {}, `${number} ${sign}`),
          text,
        ),
      ),
    ),
  );
  return h(
    "div",
    {},
    h("code", "name", file),
    h("div", "diff", lines.length > 0 ? lines : t("The text stays the same.")),
  );
}

/** The warnings come first, so that no long script can push them out of view. @param {string} code @param {string} request */
async function details(code, request) {
  /** @type {{diffs: Diff[]}} */
  const { diffs } = await get(path`/api/console/approvals/${code}`);
  const lines = callsOf(request);
  const warnings = lines.filter((line) => line.startsWith("⚠"));
  const whole = h("pre", {}, lines.join("\n"));
  return [
    ...warnings.map((line) => h("p", "warning", line)),
    ...diffs.map(diffView),
    diffs.length > 0 ? h("details", {}, h("summary", {}, t("The whole request")), whole) : whole,
  ];
}

/**
 * Asks if the change needs approval, and gives what came of it.
 * @param {Promise<{text: string, approval: string | null}>} request
 * @returns {Promise<string>}
 */
export async function withApproval(request) {
  const { text, approval } = await request;
  if (approval === null) return text;
  const address = path`/api/approvals/${approval}`;
  if (
    await confirmed(t("This needs your approval."), t("Approve"), await details(approval, text))
  ) {
    return (await api("POST", address)).answer;
  }
  await api("DELETE", address);
  throw new Error(t("Nothing was changed."));
}

/** A request in a chat. */
export class ApprovalCard {
  #body = h("div", "stack");
  #controls = h("div", "controls");
  #failure = h("div");
  element = h(
    "div",
    "approval",
    h("strong", {}, t("This needs your approval.")),
    this.#body,
    this.#failure,
    this.#controls,
  );
  /** @type {"unknown" | "waiting" | "sending" | "over"} */
  #state = "unknown";
  #code;
  #request;

  /** @param {string} code @param {string} request */
  constructor(code, request) {
    this.#code = code;
    this.#request = request;
    fill(this.#body, h("pre", {}, callsOf(request).join("\n")));
  }

  get isOver() {
    return this.#state === "over";
  }

  /** @param {string[]} waiting The codes that the server still takes. */
  async update(waiting) {
    if (this.#state === "sending" || this.isOver) return;
    if (!waiting.includes(this.#code)) return this.#end(badge(t("no longer waits")));
    if (this.#state === "waiting") return;
    fill(this.#body, await details(this.#code, this.#request));
    this.#offer();
  }

  #offer() {
    this.#state = "waiting";
    fill(
      this.#controls,
      button(t("Decline"), () => this.#decide(false)),
      button(t("Approve"), () => this.#decide(true), "primary"),
    );
  }

  /** @param {HTMLElement} verdict */
  #end(verdict) {
    this.#state = "over";
    this.element.classList.add("over");
    fill(this.#controls, verdict);
  }

  /** @param {boolean} isApproved */
  async #decide(isApproved) {
    this.#state = "sending";
    fill(this.#failure);
    fill(this.#controls, badge(t("sending"), "warn"));
    try {
      await api(isApproved ? "POST" : "DELETE", path`/api/approvals/${this.#code}`);
      this.#end(isApproved ? badge(t("approved"), "good") : badge(t("declined")));
    } catch (error) {
      fill(this.#failure, problem(messageOf(error)));
      this.#offer();
    }
  }
}
