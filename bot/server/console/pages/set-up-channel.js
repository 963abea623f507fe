// The guide's second step: a chat platform.

import { hasStatus, messageOf } from "../api.js";
import { button, fill, h, labelled, problem, select } from "../dom.js";
import { draft, keep, kept } from "../drafts.js";
import { isHidden } from "../forms/controls.js";
import { readSettings, saveValues, valueAt } from "../forms/edits.js";
import { t } from "../words.js";

/** Each way to connect: the key and the usual value of its address, its secret, and the key that it replaces. */
const ways = () => [
  {
    id: "dial",
    name: t("QQ: Vicky connects to NapCat"),
    help: t(
      "In NapCat's network settings, add a WebSocket server. Enter its address and its token here.",
    ),
    section: "oneBot",
    address: { key: "url", label: t("Address"), usual: "ws://127.0.0.1:3001" },
    secret: { key: "token", label: t("Token") },
    replaces: "listen",
  },
  {
    id: "listen",
    name: t("QQ: NapCat connects to Vicky"),
    help: t(
      "In NapCat's network settings, add a WebSocket client for ws:// and this address, with the same token.",
    ),
    section: "oneBot",
    address: { key: "listen", label: t("Listen on"), usual: "127.0.0.1:6199" },
    secret: { key: "token", label: t("Token") },
    replaces: "url",
  },
  {
    id: "qqBot",
    name: t("QQ: the official bot API"),
    help: t(
      "Make a bot on q.qq.com, and enter its AppID and AppSecret. Its groups appear below once someone there has mentioned it.",
    ),
    section: "qqBot",
    address: { key: "appId", label: "AppID", usual: "" },
    secret: { key: "secret", label: "AppSecret" },
    replaces: null,
  },
  {
    id: "telegram",
    name: "Telegram",
    help: t(
      "Make a bot with @BotFather, and enter its token. Its groups appear below once they have a message.",
    ),
    section: "telegram",
    address: { key: "proxy", label: t("Proxy, if you need one"), usual: "" },
    secret: { key: "token", label: t("Token") },
    replaces: null,
  },
  {
    id: "satori",
    name: t("Satori: Feishu, Discord, KOOK and more"),
    help: t(
      "Run a Satori server, such as Koishi with its server-satori plugin. Enter its address and its token here. Groups appear below once they have a message.",
    ),
    section: "satori",
    address: { key: "url", label: t("Address"), usual: "http://127.0.0.1:5140/satori" },
    secret: { key: "token", label: t("Token") },
    replaces: null,
  },
];

/** @param {import("../forms/edits.js").View} view @param {() => Promise<unknown>} onSaved */
export function channelForm(view, onSaved) {
  const { oneBot } = view.values;
  const configured = ways().find((way) => view.values[way.section])?.id ?? "dial";
  const saved = oneBot?.listen && !oneBot.url ? "listen" : configured;
  const [body, verdict] = [h("div", "stack"), h("div")];
  const menu = select(
    t("Channel"),
    ways().map((it) => [it.id, it.name]),
    draft("channel") ?? saved,
    (id) => {
      keep("channel", id);
      fill(verdict);
      draw();
    },
  );

  function draw() {
    const way = ways()[menu.selectedIndex];
    const [addressPath, tokenPath] = [
      [way.section, way.address.key],
      [way.section, way.secret.key],
    ];
    /** @param {string[]} path @param {string} usual @param {string} type */
    function box(path, usual, type) {
      const value = valueAt(view.values, path);
      const shown = isHidden(value)
        ? { placeholder: t("Saved and hidden. Type to replace it.") }
        : { value: value ?? usual };
      return kept(
        `channel:${path.join(".")}`,
        h("input", { type, autocomplete: type === "password" ? "new-password" : "off", ...shown }),
      );
    }
    const [address, token] = [
      box(addressPath, way.address.usual, "text"),
      box(tokenPath, "", "password"),
    ];
    /** An empty box leaves a hidden value as it is. @param {string[]} path @param {HTMLInputElement} from @returns {[string[], unknown][]} */
    const typed = (path, from) =>
      from.value.trim() === "" && isHidden(valueAt(view.values, path))
        ? []
        : [[path, from.value.trim() || null]];
    async function connect() {
      const changes = [...typed(addressPath, address), ...typed(tokenPath, token)];
      if (changes.length > 0 && changes.every(([, value]) => value === null))
        return fill(verdict, problem(t("Fill in the form first.")));
      if (way.replaces && valueAt(view.values, addressPath) === null)
        changes.push([[way.section, way.replaces], null]);
      try {
        view = await saveValues(view, changes);
      } catch (error) {
        fill(verdict, problem(messageOf(error)));
        if (hasStatus(error, 409)) view = await readSettings();
        return;
      }
      for (const each of [address, token]) each.forget();
      fill(
        verdict,
        h(
          "p",
          { className: "note", role: "status" },
          t("Saved. The state above shows whether it connects."),
        ),
      );
      draw();
      await onSaved();
    }
    fill(
      body,
      h(
        "div",
        "inputs",
        labelled(t("Channel"), menu),
        labelled(way.address.label, address),
        labelled(way.secret.label, token),
      ),
      h("p", "note", way.help),
      h(
        "div",
        "controls",
        button(t("Connect"), connect, "primary"),
        h("a", { href: "#/settings/channels" }, t("More settings")),
      ),
    );
  }
  draw();
  return h("div", "stack", body, verdict);
}
