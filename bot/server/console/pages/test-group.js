// The test group, in which the operator plays its members.

import { api, path } from "../api.js";
import { composer } from "../composer.js";
import { button, fill, h, labelled, repeat, report, select } from "../dom.js";
import { draft, keep, kept } from "../drafts.js";
import { Thread } from "../thread.js";
import { t } from "../words.js";
import { clearButton } from "./own-chat.js";

const MENTION = "@Vicky";

/** @param {string} id @param {AbortSignal} signal @returns {Promise<import("./own-chat.js").Talk>} */
export async function testGroup(id, signal) {
  /** @type {{quote: import("../thread.js").Item | null, files: File[]}} */
  const extras = { quote: null, files: [] };
  const attached = h("div", "line attached");
  const hint = t(
    "This behaves as a real group does. No message from here reaches a real chat, but what an admin sets here is real.",
  );
  const thread = new Thread(id, hint, (quote) => change({ quote }));
  const nickname = kept(
    "test-group:name",
    h("input", { value: t("Member"), maxLength: 64, size: 8 }),
  );
  const roles = /** @type {[string, string][]} */ ([
    ["member", t("Member")],
    ["moderator", t("Moderator")],
    ["admin", t("Admin")],
  ]);
  const role = select(t("Role"), roles, draft("test-group:role") ?? "member", (it) =>
    keep("test-group:role", it),
  );
  const addressed = h("input", {
    type: "checkbox",
    checked: draft("test-group:addressed") ?? true,
  });
  addressed.onchange = () => keep("test-group:addressed", addressed.checked);
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.onchange = () => {
    change({ files: [...extras.files, ...(picker.files ?? [])] });
    picker.value = "";
  };

  /** @param {Partial<typeof extras>} news */
  function change(news) {
    const { quote, files } = Object.assign(extras, news);
    fill(
      attached,
      quote &&
        button(
          `✕ ${t("Quote")}: ${quote.name}: ${quote.text}`,
          () => change({ quote: null }),
          "glimpse",
        ),
      files.map((file, index) =>
        button(`✕ ${file.name}`, () => change({ files: files.toSpliced(index, 1) }), "glimpse"),
      ),
    );
  }

  /** @param {string} typed */
  async function say(typed) {
    if (typed.trim() === "" && extras.files.length === 0) return false;
    const text = addressed.checked && !typed.includes(MENTION) ? `${MENTION} ${typed}` : typed;
    const form = new FormData();
    form.append(
      "post",
      JSON.stringify({
        name: nickname.value.trim() || t("Member"),
        role: role.value,
        text,
        quote: extras.quote?.id,
      }),
    );
    for (const file of extras.files) form.append("file", file);
    await api("POST", "/api/console/test-group", form);
    change({ quote: null, files: [] });
    return true;
  }

  await thread.refresh();
  repeat(signal, 700, () => thread.refresh());
  const options = h(
    "div",
    "controls role",
    labelled(t("Nickname"), nickname),
    role,
    h("label", {}, addressed, t("@ the bot")),
    button(t("Attach"), () => picker.click()),
    picker,
  );
  return {
    controls: [
      h("a", { href: path`#/traces?chat=${id}` }, t("Traces")),
      h("a", { href: "#/groups/0" }, t("Settings")),
      clearButton(id, thread),
    ],
    parts: [
      thread.element,
      options,
      attached,
      composer(id, say, () => thread.refresh().catch(report)).element,
    ],
  };
}
