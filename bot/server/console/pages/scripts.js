// The scripts, the gallery, and the scripts that were deleted.

import { api, get, path } from "../api.js";
import { withApproval } from "../approval.js";
import {
  badge,
  button,
  card,
  empty,
  fill,
  h,
  heading,
  moment,
  row,
  toast,
  toggle,
} from "../dom.js";
import { draft } from "../drafts.js";
import { Pager, sliced } from "../pager.js";
import { t } from "../words.js";
import { NEW, scriptEditor } from "./script-editor.js";
import { permissionBadges, readScripts, stateBadge } from "./script-facts.js";

/** @typedef {import("./script-facts.js").Script} Script */

/** @type {import("../app.js").Page} */
export async function scripts(root, { signal, item }) {
  if (item) return scriptEditor(root, signal, item);
  const [list, bin] = [h("ul", "rows"), h("div")];
  /** @type {Script[]} */
  let all = [];

  /** @param {Script} script @param {boolean} live */
  async function power({ name }, live) {
    const text = await withApproval(api("PUT", path`/api/scripts/${name}/state`, { live }));
    await refresh();
    if (all.find((it) => it.name === name)?.live !== live) throw new Error(text);
  }

  /** @param {Script} script */
  const scriptRow = (script) =>
    row(
      [
        h(
          "div",
          "line",
          h("a", { className: "name", href: path`#/scripts/${script.name}` }, script.file),
          stateBadge(script),
          draft(`script:${script.name}`) && badge(t("not saved"), "warn"),
          permissionBadges(script),
        ),
        h("div", "sub", script.offers.join("  ")),
        h("div", "sub problem", (script.error ?? script.lastFailure)?.split("\n")[0]),
      ],
      toggle(script.name, script.live, (live) => power(script, live)),
    );

  /** Shows what came of adding a script, which has worked only if it is there now. @param {string} name @param {string} text */
  async function added(name, text) {
    await refresh();
    toast(text, all.some((it) => it.name === name) ? "info" : "error");
    await gallery.load();
  }

  /** @param {{name: string, file: string, deletedAt: string}} script */
  const deletedRow = ({ name, file, deletedAt }) =>
    row(
      [h("div", "name", file), h("div", "sub", moment(deletedAt))],
      button(t("Bring back"), async () =>
        added(name, await withApproval(api("POST", path`/api/scripts/${name}/rollback`, {}))),
      ),
    );

  /** @param {{name: string, summary: string, permissions: string[]}} script */
  const galleryRow = ({ name, summary, permissions }) =>
    row(
      [
        h("div", "name", name),
        h("div", {}, summary),
        h(
          "div",
          "line",
          permissions.map((it) => badge(it, "warn")),
        ),
      ],
      all.some((it) => it.name === name)
        ? h("a", { href: path`#/scripts/${name}` }, t("Installed"))
        : button(t("Install"), async () =>
            added(name, (await api("POST", path`/api/console/gallery/${name}`)).text),
          ),
    );

  async function refresh() {
    const [live, deleted] = await Promise.all([readScripts(), get("/api/console/deleted-scripts")]);
    all = live;
    fill(list, all.length > 0 ? all.map(scriptRow) : empty(t("There are no scripts yet.")));
    fill(
      bin,
      deleted.scripts.length > 0 &&
        card(t("Deleted scripts"), h("ul", "rows", deleted.scripts.map(deletedRow))),
    );
  }

  const gallery = new Pager(
    async (offset) => sliced((await get("/api/console/gallery")).scripts, offset, galleryRow),
    t("Nothing was found."),
  );
  await refresh();
  gallery.load();
  const add = button(t("New script"), () => (location.hash = `/scripts/${NEW}`), "primary");
  const terms = h(
    "p",
    "note",
    t("A script from here gets the permissions that it shows, and no others."),
  );
  fill(
    root,
    heading(t("Scripts"), add),
    h(
      "div",
      "grid",
      h("div", "stack", card(t("Your scripts"), list), bin),
      card(t("Gallery"), terms, gallery.element),
    ),
  );
}
