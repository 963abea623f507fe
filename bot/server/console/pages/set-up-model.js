// The guide's first step: a provider, its key, one of its models, and a test.

import { api, hasStatus, messageOf } from "../api.js";
import { confirmed } from "../dialog.js";
import { button, fill, h, labelled, problem, select, success } from "../dom.js";
import { draft, keep, kept } from "../drafts.js";
import { isHidden, suggest } from "../forms/controls.js";
import { readSettings } from "../forms/edits.js";
import { t } from "../words.js";

const OTHER = "other";
/** These are meant for one server, and go when another is chosen. */
const OF_THE_SERVER = ["apiKey", "api", "headers", "extraBody"];

/** @param {string} address */
const originOf = (address) => (URL.canParse(address) ? new URL(address).origin : address);

/**
 * Asks if saved values would go.
 * @param {Record<string, any>} values @param {import("../forms/edits.js").Provider[]} providers @param {string | null} address
 */
async function mayLeaveServer(values, providers, address) {
  const old = values.baseUrl ?? providers.find((it) => it.id === values.provider)?.baseUrl;
  const lost = OF_THE_SERVER.filter((key) => key in values);
  if (!old || address === null || originOf(old) === originOf(address) || lost.length === 0)
    return true;
  return confirmed(
    t("These were saved for the old server, and will be removed."),
    t("Save"),
    lost.join(", "),
  );
}

/** @param {import("../forms/edits.js").View} view @param {() => Promise<unknown>} onSaved */
export function modelForm({ values, providers }, onSaved) {
  const saved = values.baseUrl ? OTHER : (values.provider ?? providers[0].id);
  const choices = [
    ...providers.map((it) => /** @type {const} */ ([it.id, it.name])),
    /** @type {const} */ ([OTHER, t("Another OpenAI-compatible server")]),
  ];
  const provider = select(t("Provider"), choices, draft("model:provider") ?? saved, (id) => {
    keep("model:provider", id);
    [address.value, model.value] = [usualAddress(), preset()?.model ?? ""];
    for (const box of [address, model]) box.dispatchEvent(new Event("input"));
    fill(offered);
    fill(verdict);
    showFields();
  });
  const preset = () => providers.find((it) => it.id === provider.value);
  // The server fills in an address that has a secret or a variable.
  const isAddressKept = isHidden(values.baseUrl) || String(values.baseUrl).includes("${");
  const usualAddress = () => preset()?.baseUrl ?? (isAddressKept ? "" : (values.baseUrl ?? ""));
  const address = kept(
    "model:address",
    h("input", {
      value: usualAddress(),
      inputMode: "url",
      placeholder: isAddressKept
        ? t("Saved and hidden. Type to replace it.")
        : "https://example.com/v1",
    }),
  );
  const key = kept("model:key", h("input", { type: "password", autocomplete: "new-password" }));
  const model = kept(
    "model:name",
    h("input", { value: values.model ?? preset()?.model ?? "", autocomplete: "off" }),
  );
  const [addressField, offered, verdict] = [
    labelled(t("Address"), address),
    h("div"),
    h("div", "stack"),
  ];

  function showFields() {
    addressField.hidden = preset()?.needsKey === true;
    const hasKey = provider.value === saved && Boolean(values.apiKey);
    key.placeholder = hasKey
      ? t("Saved and hidden. Type to replace it.")
      : preset()?.needsKey
        ? ""
        : t("A local server needs none.");
  }

  function server() {
    const baseUrl = address.value.trim() || null;
    if (baseUrl === null && !isAddressKept) throw new Error(t("Enter the server's address first."));
    return { baseUrl, apiKey: key.value.trim() || null };
  }

  /** @param {string} note @param {() => Promise<unknown>} work */
  async function attempt(note, work) {
    fill(verdict, h("p", "note", note));
    await work().catch((error) => fill(verdict, problem(messageOf(error))));
  }

  async function list() {
    fill(offered);
    /** @type {{models: string[]}} */
    const { models } = await api("POST", "/api/console/model/list", server());
    fill(
      verdict,
      models.length === 0 && h("p", "note", t("The server lists no models. Type the name.")),
    );
    if (models.length === 0) return;
    /** @type {[string, string][]} */
    const names = [
      ["", t("Choose one of {count}", { count: models.length })],
      ...models.map((it) => /** @type {[string, string]} */ ([it, it])),
    ];
    const menu = select(t("The server's models"), names, model.value, (name) => {
      model.value = name;
      model.dispatchEvent(new Event("input"));
    });
    fill(offered, labelled(t("The server's models"), menu), suggest(model, models));
  }

  /** @param {{baseUrl: string | null, model: string}} chosen @param {string} news @param {string[]} notices */
  async function save(chosen, news, notices) {
    if (!(await mayLeaveServer(values, providers, chosen.baseUrl)))
      throw new Error(t("Nothing was changed."));
    try {
      ({ values } = await api("POST", "/api/console/model", { ...chosen, seen: values }));
    } catch (error) {
      if (hasStatus(error, 409)) ({ values } = await readSettings());
      throw error;
    }
    for (const box of [address, key, model]) box.forget();
    keep("model:provider", null);
    if (key.value)
      Object.assign(key, { value: "", placeholder: t("Saved and hidden. Type to replace it.") });
    fill(
      verdict,
      success(news),
      notices.map((it) => h("p", "note", it)),
    );
    await onSaved();
  }

  async function testAndSave() {
    const chosen = { ...server(), model: model.value.trim() };
    if (chosen.model === "") throw new Error(t("Choose a model first."));
    let notices;
    try {
      ({ notices } = await api("POST", "/api/console/model/test", chosen));
    } catch (error) {
      const anyway = () =>
        attempt(t("Saving…"), () =>
          save(
            chosen,
            t("{model} is saved, though its test has failed.", { model: chosen.model }),
            [],
          ),
        );
      return fill(
        verdict,
        problem(messageOf(error)),
        hasStatus(error, 502) && h("div", {}, button(t("Save anyway"), anyway)),
      );
    }
    await save(chosen, t("{model} has answered, and is saved.", { model: chosen.model }), notices);
  }

  showFields();
  return h(
    "div",
    "stack",
    h(
      "div",
      "inputs",
      labelled(t("Provider"), provider),
      addressField,
      labelled(t("API key"), key),
      labelled(t("Model"), model),
      offered,
    ),
    h(
      "div",
      "controls",
      button(t("List the models"), () => attempt(t("Asking the server…"), list)),
      button(t("Test and save"), () => attempt(t("Asking the server…"), testAndSave), "primary"),
    ),
    verdict,
  );
}
