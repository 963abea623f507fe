// The documents of the knowledge base.

import { api, get, hasStatus, messageOf, path } from "../api.js";
import { confirmed } from "../dialog.js";
import { badge, button, fill, h, labelled, problem, row, searchBox, success } from "../dom.js";
import { kept } from "../drafts.js";
import { Pager, sliced } from "../pager.js";
import { t } from "../words.js";

/**
 * @typedef {{collection: string, name: string, uploaded: boolean, passages: number, fault: string | null}} Document
 * @typedef {{source: string, place: string, text: string}} Passage
 */

const DEFAULT_COLLECTION = "default";
/** The most that a search gives. */
const PASSAGES = 50;

/** Asks before it replaces a document. @param {File} file @param {string} collection */
async function upload(file, collection) {
  /** @param {boolean} mayReplace @returns {Promise<Document>} */
  function send(mayReplace) {
    const form = new FormData();
    form.append("collection", collection);
    form.append("replace", String(mayReplace));
    form.append("file", file);
    return api("POST", "/api/documents", form);
  }
  const values = { name: file.name, collection };
  try {
    const { passages, fault } = await send(false).catch(async (error) => {
      const isWanted =
        hasStatus(error, 409) &&
        (await confirmed(
          t("{collection} has a document called {name}. Replace it?", values),
          t("Replace"),
        ));
      return isWanted ? send(true) : Promise.reject(error);
    });
    return fault
      ? problem(`${file.name}: ${fault}`)
      : success(t("{name} is in {collection}. Passages: {passages}.", { ...values, passages }));
  } catch (error) {
    const cause = messageOf(error);
    return problem(cause.includes(file.name) ? cause : `${file.name}: ${cause}`);
  }
}

/** @param {Passage} passage */
const passageRow = ({ source, place, text }) =>
  row([h("div", "text", text), h("div", "sub", [source, place].filter(Boolean).join(" › "))]);

export async function documents() {
  const collection = kept("collection", h("input", { placeholder: DEFAULT_COLLECTION, size: 10 }));
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    accept: ".txt,.md,.html,.htm,.pdf,.docx,.xlsx",
  });
  const results = h("div", "stack results");
  let words = "";

  /** @param {Document} document */
  async function remove({ collection: from, name, passages }) {
    const question = t("Remove {name} from {collection}?", { name, collection: from });
    if (!(await confirmed(question, t("Remove"), t("Passages: {count}", { count: passages }))))
      return;
    await api("DELETE", path`/api/documents/${name}?collection=${from}`);
    await pager.load();
  }
  /** @param {Document} it */
  const fileRow = (it) =>
    row(
      [
        h("div", "name", it.name),
        h("div", "line sub", badge(it.collection), t("Passages: {count}", { count: it.passages })),
        h("div", "sub problem", it.fault),
      ],
      it.uploaded && button(t("Remove"), () => remove(it)),
    );
  const pager = new Pager(async (offset) => {
    if (words === "") return sliced((await get("/api/documents")).documents, offset, fileRow);
    /** @type {{passages: Passage[]}} */
    const { passages } = await api("POST", "/api/search", { query: words, limit: PASSAGES });
    const cut =
      passages.length === PASSAGES
        ? [
            h(
              "li",
              "note",
              t("These are the best {count}. Use more words to find others.", { count: PASSAGES }),
            ),
          ]
        : [];
    return { rows: [...passages.map(passageRow), ...cut], next: null };
  }, t("Nothing was found."));

  const chooser = button(t("Upload"), () => picker.click(), "primary");
  picker.onchange = async () => {
    const [files, into] = [
      [...(picker.files ?? [])],
      collection.value.trim() || DEFAULT_COLLECTION,
    ];
    [picker.value, chooser.disabled] = ["", true];
    fill(results);
    for (const file of files) {
      const waiting = results.appendChild(
        h("p", "note", t("Uploading {name}…", { name: file.name })),
      );
      waiting.replaceWith(await upload(file, into));
    }
    chooser.disabled = false;
    await pager.load();
  };
  await pager.load();
  const search = searchBox(t("Search"), (text) => ((words = text), pager.load()));
  return [
    h("p", "note", t("A group can search a collection once you grant it in the group's settings.")),
    h("div", "controls filters", search, labelled(t("Collection"), collection), chooser, picker),
    results,
    pager.element,
  ];
}
