// The test group, in which the operator plays its members.

import { api, path } from "../api.js";
import { composer } from "../composer.js";
import { button, fill, h, labelled, repeat, report, select, toast } from "../dom.js";
import { draft, keep, kept } from "../drafts.js";
import { Thread } from "../thread.js";
import { t } from "../words.js";
import { clearButton } from "./own-chat.js";

const MENTION = "@Vicky";
const EXTRAS = "test-group:extras";
const MAX_MEGABYTES = 20;

/** @param {string} id @param {AbortSignal} signal @returns {Promise<import("./own-chat.js").Talk>} */
export async function testGroup(id, signal) {
  /** @type {{quote: import("../thread.js").Item | null, files: File[]}} */
  const extras = draft(EXTRAS) ?? { quote: null, files: [] };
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
    const files = [...extras.files, ...(picker.files ?? [])];
    if (files.reduce((sum, file) => sum + file.size, 0) < MAX_MEGABYTES * 2 ** 20)
      change({ files });
    else toast(t("The files of a message may have {count} MB.", { count: MAX_MEGABYTES }), "error");
    picker.value = "";
  };

  /** @param {Partial<typeof extras>} news */
  function change(news) {
    const { quote, files } = Object.assign(extras, news);
    // A file cannot be put into the browser's storage, any more than a secret may.
    keep(EXTRAS, quote || files.length > 0 ? extras : null, { isSecret: files.length > 0 });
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

  change({});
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
      composer(id, say, () => thread.refresh().catch(report)),
    ],
  };
}
