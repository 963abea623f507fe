// `URL` and `URLSearchParams`.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { host, library }) => {
  /** @type {PairsClass} */
  const Pairs = library("pairs").Pairs;

  /** @type {(url: string, base?: string) => Record<string, string> | null} */
  const parseUrl = (url, base) => host("URL.parse", url, base);

  /** @type {(escapes: string) => string} */
  const decodeRun = (escapes) =>
    host("vicky.decode", Uint8Array.fromHex(escapes.replaceAll("%", "")));

  /** @type {(text: string) => string} */
  const fromForm = (text) => text.replaceAll("+", " ").replace(/(%[\da-f]{2})+/gi, decodeRun);
  /** @type {(text: string) => string} */
  const toForm = (text) =>
    encodeURIComponent(text.toWellFormed())
      .replaceAll("%20", "+")
      .replace(/[!'()~]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

  /** @type {(query: string) => string[][]} */
  const readQuery = (query) =>
    query
      .replace(/^\?/, "")
      .split("&")
      .filter(Boolean)
      .map((pair) => {
        const [name, ...value] = pair.split("=");
        return [fromForm(name), fromForm(value.join("="))];
      });

  /** The URL that a `searchParams` is a view of. @type {WeakMap<URLSearchParams, URL>} */
  const owners = new WeakMap();

  class URLSearchParams extends Pairs {
    /** @type {string[][]} */
    #own;

    /** @param {any} [init] */
    constructor(init = "") {
      super();
      const pairs =
        typeof init === "string"
          ? readQuery(init)
          : init[Symbol.iterator]
            ? [...init]
            : Object.entries(init);
      this.#own = pairs.map((pair) => pair.map(String));
    }

    get #pairs() {
      const url = owners.get(this);
      return url ? readQuery(url.search) : this.#own;
    }

    set #pairs(pairs) {
      this.#own = pairs;
      const url = owners.get(this);
      if (url) url.search = new URLSearchParams(pairs).toString();
    }

    get size() {
      return this.#pairs.length;
    }

    /** @param {string} name @param {unknown} value */
    append(name, value) {
      this.#pairs = [...this.#pairs, [name, String(value)]];
    }

    /** @param {string} name @param {unknown} value */
    set(name, value) {
      const first = this.#pairs.findIndex(([key]) => key === name);
      const others = this.#pairs.filter(([key]) => key !== name);
      this.#pairs = others.toSpliced(first < 0 ? others.length : first, 0, [name, String(value)]);
    }

    /** @param {string} name */
    delete(name) {
      this.#pairs = this.#pairs.filter(([key]) => key !== name);
    }

    /** @param {string} name */
    getAll(name) {
      return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
    }

    sort() {
      this.#pairs = this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b));
    }

    entries() {
      return this.#pairs.values();
    }

    toString() {
      return this.#pairs.map((pair) => pair.map(toForm).join("=")).join("&");
    }
  }

  class URL {
    /** @type {Record<string, string>} */
    #parts;
    searchParams = new URLSearchParams();
    /** These become accessors below. */
    static #NAMES = [
      "origin",
      "protocol",
      "username",
      "password",
      "host",
      "hostname",
      "port",
      "pathname",
      "hash",
    ];

    /** @param {unknown} url @param {unknown} [base] */
    constructor(url, base) {
      const parts = parseUrl(String(url), base === undefined ? base : String(base));
      if (!parts) throw new TypeError("Invalid URL");
      this.#parts = parts;
      owners.set(this.searchParams, this);
    }

    /** @param {unknown} url @param {unknown} [base] */
    static parse(url, base) {
      return URL.canParse(url, base) ? new URL(url, base) : null;
    }

    /** @param {unknown} url @param {unknown} [base] */
    static canParse(url, base) {
      return parseUrl(String(url), base === undefined ? base : String(base)) !== null;
    }

    /** @param {string} name @param {unknown} value */
    #change(name, value) {
      const parts = { ...this.#parts, [name]: String(value) };
      const host = name === "host" ? parts.host : `${parts.hostname}:${parts.port}`;
      /** @type {(mark: string, text: string) => string} */
      const after = (mark, text) => (text === "" || text.startsWith(mark) ? text : mark + text);
      const login = [parts.username, parts.password]
        .map((it) => it.replace(/[/?#@:\\]/g, encodeURIComponent))
        .join(":");
      const path = after("/", parts.pathname).replace(/[?#]/g, encodeURIComponent);
      const rest = after("?", parts.search).replaceAll("#", "%23") + after("#", parts.hash);
      this.#parts =
        parseUrl(`${parts.protocol.replace(/:?$/, ":")}//${login}@${host}${path}${rest}`) ??
        this.#parts;
    }

    static {
      for (const name of URL.#NAMES) {
        Object.defineProperty(URL.prototype, name, {
          /** @this {URL} */
          get() {
            return this.#parts[name];
          },
          /** @this {URL} */
          set(value) {
            this.#change(name, value);
          },
        });
      }
    }

    get search() {
      return this.#parts.search;
    }

    set search(value) {
      this.#change("search", value);
    }

    get href() {
      return this.#parts.href;
    }

    set href(value) {
      this.#parts = new URL(value).#parts;
    }

    toString() {
      return this.href;
    }

    toJSON() {
      return this.href;
    }
  }

  return { URL, URLSearchParams };
};
