// The messages of one chat, as they were stored and as they arrive.

import { callsOf } from "./approval.js";
import { badge, button, fill, h } from "./dom.js";
import { render } from "./markdown.js";
import { t } from "./words.js";

/** How the result of a call that waits for approval begins, in events and in the history. */
const AWAITS_APPROVAL = /^(Error: not run yet|Not run yet|尚未执行)/;

/**
 * @typedef {{toolCallId: string, toolName: string, arguments: unknown, result?: string, isError?: boolean}} ToolCall
 * @typedef {{role: string, content: string, hidden: boolean, name?: string, toolCalls?: ToolCall[]}} Message
 * @typedef {{type: "image" | "file", data: string, name?: string} | {type: "image_url", url: string}} Attachment
 * @typedef {{status: string, answer: string, usage: {input: number, cached: number, output: number}}} Run
 * @typedef {{runId?: string} & (
 *   {type: "agent_start", message: string, name: string} | {type: "message_start", role: string}
 *   | {type: "text", delta: string} | {type: "message_end", text: string, final: boolean, attachments?: Attachment[]}
 *   | {type: "tool_start" | "tool_end"} & ToolCall | {type: "tool_progress", toolCallId: string, text: string}
 *   | {type: "approval_needed", code: string, text: string} | {type: "error", error: {message: string}}
 *   | {type: "done", run: Run} | {type: "gap" | "resumed" | "deleted" | "turn_start" | "turn_end"}
 * )} RunEvent
 */

/** @param {Attachment} attachment */
function attachmentOf(attachment) {
  if (attachment.type === "image_url") return h("p", "note", attachment.url);
  if (attachment.type === "image")
    return h("img", { src: `data:image/png;base64,${attachment.data}`, alt: "" });
  const name = attachment.name ?? "";
  return h(
    "a",
    { href: `data:application/octet-stream;base64,${attachment.data}`, download: name },
    name,
  );
}

export class Thread {
  element = h("div", { className: "thread", role: "log" });
  /** @type {Map<string | undefined, {bubble: HTMLElement, role: string}>} */
  #writing = new Map();
  /** @type {Map<string, {element: HTMLDetailsElement, call: ToolCall}>} */
  #calls = new Map();
  /** @type {Map<string | undefined, string>} The speaker of each run that is under way. */
  running = new Map();
  #decide;
  #canDecline;

  /** @param {(code: string, isApproved: boolean, speaker: string | undefined) => Promise<unknown>} decide @param {boolean} canDecline */
  constructor(decide, canDecline) {
    this.#canDecline = canDecline;
    this.#decide = decide;
  }

  /** Follows the end, unless the reader has scrolled away. @param {() => unknown} change */
  async #grow(change) {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    await change();
    if (scrollHeight - scrollTop - clientHeight < 80)
      this.element.scrollTop = this.element.scrollHeight;
  }

  /** @param {string} role @param {string} text @param {string} [name] */
  #bubble(role, text, name) {
    const bubble = h("div", "bubble", text);
    this.element.append(h("div", `message ${role}`, name && h("span", "speaker", name), bubble));
    return bubble;
  }

  /** @param {HTMLDetailsElement} element @param {ToolCall} call */
  #describe(element, { toolName, arguments: given, result, isError }) {
    const state =
      isError === undefined
        ? badge(t("running"), "warn")
        : AWAITS_APPROVAL.test(result ?? "")
          ? badge(t("asks first"), "warn")
          : isError
            ? badge(t("failed"), "bad")
            : badge(t("done"), "good");
    fill(
      element,
      h("summary", {}, h("code", {}, toolName), h("span", "glimpse", JSON.stringify(given)), state),
      h("pre", {}, JSON.stringify(given, null, 2)),
      result && h("pre", {}, result),
    );
  }

  /** @param {ToolCall} call */
  #call(call) {
    const element = this.element.appendChild(h("details", "call"));
    this.#describe(element, call);
    return element;
  }

  /** @param {Message[]} messages */
  async load(messages) {
    const answers = [];
    for (const { role, content, hidden, name, toolCalls } of messages.filter(
      (it) => it.role !== "program",
    )) {
      const bubble =
        content &&
        this.#bubble(
          hidden ? `${role} aside` : role,
          content,
          role === "summary" ? t("Summary") : name,
        );
      if (bubble && role === "assistant") answers.push(bubble);
      toolCalls?.forEach((call) => this.#call(call));
    }
    await render(answers);
  }

  /** @param {string} code @param {string} text @param {string} [speaker] */
  ask(code, text, speaker) {
    /** @param {boolean} isApproved */
    const decide = (isApproved) => {
      fill(controls, isApproved ? badge(t("approved"), "good") : badge(t("declined")));
      return this.#decide(code, isApproved, speaker);
    };
    const controls = h(
      "div",
      "controls",
      this.#canDecline && button(t("Decline"), () => decide(false)),
      button(t("Approve"), () => decide(true), "primary"),
    );
    this.element.append(
      h(
        "div",
        "approval",
        h("strong", {}, t("This needs your approval.")),
        h("pre", {}, text),
        controls,
      ),
    );
  }

  /** @param {Run} run */
  #end({ status, answer, usage }) {
    const tokens = `${usage.input} ${t("in")} (${usage.cached} ${t("cached")}) · ${usage.output} ${t("out")}`;
    const isSilent = status === "completed" && answer === "";
    const notes = [
      status === "aborted" && t("Stopped."),
      isSilent && t("The bot said nothing."),
      usage.input > 0 && tokens,
    ].filter(Boolean);
    if (notes.length > 0) this.element.append(h("p", "note", notes.join(" ")));
  }

  /** @param {RunEvent} event */
  take(event) {
    return this.#grow(() => this.#apply(event));
  }

  /** @param {RunEvent} event */
  #apply(event) {
    const writing = this.#writing.get(event.runId);
    switch (event.type) {
      case "agent_start":
        this.running.set(event.runId, event.name);
        this.#bubble("user", event.message, event.name);
        break;
      case "message_start":
        this.#writing.set(event.runId, { bubble: this.#bubble(event.role, ""), role: event.role });
        break;
      case "text":
        writing?.bubble.append(event.delta);
        break;
      case "message_end":
        if (!writing) break;
        fill(writing.bubble, event.text);
        writing.bubble.parentElement?.classList.toggle("aside", !event.final);
        writing.bubble.after(...(event.attachments ?? []).map(attachmentOf));
        return writing.role === "assistant" && render([writing.bubble]);
      case "tool_start":
        this.#calls.set(event.toolCallId, { element: this.#call(event), call: event });
        break;
      case "tool_progress":
      case "tool_end": {
        const open = this.#calls.get(event.toolCallId);
        const news = event.type === "tool_progress" ? { result: event.text } : event;
        if (open) this.#describe(open.element, { ...open.call, ...news });
        break;
      }
      case "approval_needed":
        // It has just been said as text too, for clients that have no buttons.
        writing?.bubble.parentElement?.remove();
        this.ask(event.code, callsOf(event.text), this.running.get(event.runId));
        break;
      case "resumed":
        if (writing?.bubble.parentElement?.nextElementSibling === null)
          writing.bubble.parentElement.remove();
        break;
      case "error":
        this.#bubble("error", event.error.message);
        break;
      case "done":
        this.running.delete(event.runId);
        this.#writing.delete(event.runId);
        this.#end(event.run);
    }
  }
}
