// The box in which a message is typed. It keeps the text until the server has taken it.

import { messageOf } from "./api.js";
import { button, fill, h, problem } from "./dom.js";
import { kept } from "./drafts.js";
import { t } from "./words.js";

/**
 * @param {string} chat
 * @param {(text: string) => Promise<boolean>} say Gives whether there was anything to send.
 * @param {() => unknown} afterwards
 * @param {...HTMLElement} buttons
 */
export function composer(chat, say, afterwards, ...buttons) {
  const box = kept(
    `chat:${chat}`,
    h("textarea", { rows: 1, placeholder: t("Say something, or /help"), ariaLabel: t("Message") }),
  );
  const failure = h("div");
  async function submit() {
    const text = box.value;
    fill(failure);
    try {
      if (!(await say(text))) return;
    } catch (error) {
      return fill(failure, problem(messageOf(error)));
    }
    // More may have been typed meanwhile.
    if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
    box.dispatchEvent(new Event("input"));
    afterwards();
  }
  const send = button(t("Send"), submit, "primary");
  box.onkeydown = (event) => {
    // Enter also ends the choice of Chinese characters.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229)
      return;
    event.preventDefault();
    send.click();
  };
  return h("div", "composer", failure, h("div", "entry", box, buttons, send));
}
