// `fetch` with its classes, and the requests of routes.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { host, library, bytesOf }) => {
  /** @type {PairsClass} */
  const Pairs = library("pairs").Pairs;

  /** Keeps the pairs of `Headers` and `FormData`. */
  class Fields extends Pairs {
    /** @type {[string, any][]} */
    #pairs = [];

    /** The form in which a name and a value are kept. @param {string} name @param {any[]} value @returns {[string, any]} */
    _normal(name, ...value) {
      return [String(name), value[0]];
    }

    /** @param {string} name @param {any[]} value */
    append(name, ...value) {
      this.#pairs.push(this._normal(name, ...value));
    }

    /** @param {string} name @param {any[]} value */
    set(name, ...value) {
      this.delete(name);
      this.append(name, ...value);
    }

    /** @param {string} name */
    delete(name) {
      this.#pairs = this.#pairs.filter(([key]) => key !== this._normal(name, "")[0]);
    }

    /** @param {string} name */
    getAll(name) {
      return this.#pairs.filter(([key]) => key === this._normal(name, "")[0]).map((it) => it[1]);
    }

    entries() {
      return this.#pairs.values();
    }
  }

  class Headers extends Fields {
    /** @param {any} [init] */
    constructor(init) {
      super();
      for (const [name, value] of init?.[Symbol.iterator] ? init : Object.entries(init ?? {})) {
        if (value !== undefined) this.append(name, value);
      }
    }

    /** @param {string} name @param {unknown} value @returns {[string, string]} */
    _normal(name, value) {
      return [String(name).toLowerCase(), String(value).trim()];
    }

    /** @param {string} name */
    get(name) {
      return this.has(name) ? this.getAll(name).join(", ") : null;
    }

    entries() {
      const names = [...new Set(super.entries().map(([name]) => name))].sort();
      return names.map((name) => /** @type {[string, any]} */ ([name, this.get(name)])).values();
    }

    getSetCookie() {
      return this.getAll("set-cookie");
    }
  }

  class FormData extends Fields {
    /** Bytes count as a Blob here. @param {string} name @param {any} value @param {string} [fileName] @returns {[string, unknown]} */
    _normal(name, value, fileName = value?.name ?? "blob") {
      if (!bytesOf(value)) return [String(name), String(value)];
      return [String(name), new (library("bytes").File)([value], fileName, { type: value.type })];
    }
  }

  /** Awaits a request of the host's, unless `signal` aborts it first. @type {(answer: any, signal: any) => Promise<any>} */
  const unlessAborted = async (answer, signal) => {
    const abort = () => host("abort", answer.request);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    try {
      return await answer;
    } catch (error) {
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  };

  /** @type {(body: Body, stream: number | null, signal: unknown) => void} */
  let continueFrom;

  /** What a request and a response share. Unlike a browser's, it can be read whole more than once. */
  class Body {
    /** What has arrived and not been taken as a piece. @type {Uint8Array} */
    #arrived;
    /** The host's id for the rest. @type {number | null} */
    #stream = null;
    /** @type {unknown} */
    #signal;
    /** @type {Promise<Uint8Array> | undefined} */
    #whole;
    /** @type {unknown} */
    #readable;
    /** @type {{ decoder: any, lines: string[], open: string } | undefined} */
    #lines;
    bodyUsed = false;

    static {
      continueFrom = (body, stream, signal) => {
        body.#stream = stream;
        body.#signal = signal;
      };
    }

    /** @param {unknown} body @param {unknown} headers */
    constructor(body, headers) {
      this.#arrived = bytesOf(body) ?? library("bytes").encode(body ?? "");
      this.headers = new Headers(headers);
    }

    /** @param {"piece" | "rest" | "nothing"} amount @returns {Promise<Uint8Array | null>} */
    async #more(amount) {
      if (this.#stream === null) return null;
      const piece = await unlessAborted(host("response.read", this.#stream, amount), this.#signal);
      if (!piece || amount !== "piece") this.#stream = null;
      return piece;
    }

    bytes() {
      this.bodyUsed = true;
      return (this.#whole ??= this.#more("rest").then((rest) =>
        rest ? library("bytes").concat([this.#arrived, rest]) : this.#arrived,
      ));
    }

    async arrayBuffer() {
      const bytes = await this.bytes();
      return (bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice()).buffer;
    }

    async blob() {
      const type = this.headers.get("content-type") ?? "";
      return new (library("bytes").Blob)([await this.bytes()], { type });
    }

    async text() {
      return host("response.text", await this.bytes(), this.headers.get("content-type"));
    }

    async json() {
      return JSON.parse(await this.text());
    }

    async base64() {
      return (await this.bytes()).toBase64();
    }

    async formData() {
      if (this.headers.get("content-type")?.startsWith("multipart/")) {
        throw new TypeError("only a URL-encoded form can be read; use bytes()");
      }
      const form = new FormData();
      for (const [name, value] of new (library("url").URLSearchParams)(await this.text())) {
        form.append(name, value);
      }
      return form;
    }

    async read() {
      const piece = this.#arrived;
      this.bodyUsed = true;
      this.#arrived = new Uint8Array();
      return piece.length > 0 ? piece : this.#more("piece");
    }

    async readLine() {
      const state = (this.#lines ??= {
        decoder: new (library("bytes").TextDecoder)(),
        lines: [],
        open: "",
      });
      while (state.lines.length === 0) {
        const piece = await this.read();
        const text =
          state.open + state.decoder.decode(piece ?? undefined, { stream: piece !== null });
        if (!piece && text === "") return null;
        const lines = text.split(/\r?\n/);
        state.open = piece ? (lines.pop() ?? "") : "";
        state.lines = lines.reverse();
      }
      return state.lines.pop();
    }

    async close() {
      await this.#more("nothing");
    }

    get body() {
      return (this.#readable ??= new (library("streams").ReadableStream)({
        pull: async (/** @type {any} */ to) => {
          const piece = await this.read();
          return piece ? to.enqueue(piece) : to.close();
        },
        cancel: () => this.close(),
      }));
    }

    clone() {
      return this;
    }
  }

  /** @type {Record<number, string>} */
  const STATUS_TEXTS = {
    200: "OK",
    400: "Bad Request",
    401: "Unauthorized",
    403: "Forbidden",
    404: "Not Found",
    429: "Too Many Requests",
    500: "Internal Server Error",
    502: "Bad Gateway",
    503: "Service Unavailable",
  };

  class Response extends Body {
    url = "";
    redirected = false;

    /** @param {unknown} [body] @param {{ status?: number, headers?: unknown }} init */
    constructor(body, { status = 200, headers } = {}) {
      super(body, headers);
      this.status = status;
      this.statusText = STATUS_TEXTS[status] ?? "";
      this.ok = status >= 200 && status < 300;
    }

    /** @param {unknown} value @param {{ status?: number, headers?: unknown }} [init] */
    static json(value, init) {
      const response = new Response(JSON.stringify(value), init);
      response.headers.set("content-type", "application/json");
      return response;
    }
  }

  /** What `fetch` takes in place of an address and options. */
  class Request {
    /** @param {any} input @param {any} [init] */
    constructor(input, init) {
      /** @type {any} */
      this.options = { ...input?.options, ...init };
      this.url = String(input instanceof Request ? input.url : input);
      this.method = this.options.method ?? "GET";
      this.headers = new Headers(this.options.headers);
    }
  }

  /** A body in the host's form. It may add the header that names its type. @type {(body: any, headers: Headers) => unknown} */
  const bodyForHost = (body, headers) => {
    /** @type {(type: string) => void} */
    const suggest = (type) =>
      void (!type || headers.has("content-type") || headers.set("content-type", type));
    if (body instanceof FormData) {
      return {
        $form: [...body].map(([name, value]) => ({
          name,
          value,
          fileName: value.name,
          type: value.type,
        })),
      };
    }
    if (body?.constructor?.name === "URLSearchParams") {
      suggest("application/x-www-form-urlencoded");
      return String(body);
    }
    if (body?.getReader) throw new TypeError("a request's body cannot be a stream; give its bytes");
    if (typeof body === "string") return library("bytes").encode(body);
    if (bytesOf(body)) suggest(body.type);
    return bytesOf(body) ?? body;
  };

  /** @type {(input: unknown, init?: unknown) => Promise<Response>} */
  const fetch = async (input, init) => {
    const { url, method, headers, options } = new Request(input, init);
    const { signal, redirect, timeoutMs = options.timeout } = options;
    signal?.throwIfAborted();
    const body = bodyForHost(options.body, headers);
    const signalMs = signal ? library("streams").timeLeft(signal) : undefined;
    const sent = host("fetch", url, {
      method,
      headers: [...headers],
      body,
      timeoutMs,
      signalMs,
      redirect,
    });
    const got = await unlessAborted(sent, signal);
    const response = new Response(got.body, got);
    continueFrom(response, got.stream, signal);
    return Object.assign(response, { url: got.url, redirected: got.isRedirected });
  };

  /** Runs the function of a route, and gives its answer in the host's form. @type {(fn: Function, got: any) => Promise<unknown>} */
  const serve = async (fn, got) => {
    const request = Object.assign(new Body(got.body, got.headers), {
      method: "POST",
      query: got.query,
    });
    // As in Node, a header is a property too.
    for (const [name, value] of got.headers) {
      if (!(name in request.headers)) Object.assign(request.headers, { [name]: value });
    }
    // A body that is no JSON is the caller's fault, unless the script catches the error.
    /** @type {Set<unknown>} */
    const badBodies = new Set();
    request.json = () =>
      Body.prototype.json.call(request).catch((/** @type {unknown} */ error) => {
        if (error instanceof SyntaxError) badBodies.add(error);
        throw error;
      });
    let answer;
    try {
      answer = await fn(request);
    } catch (error) {
      if (!badBodies.has(error)) throw error;
      return { status: 400, body: "the body is not valid JSON" };
    }
    if (!(answer instanceof Response)) return answer;
    return {
      status: answer.status,
      headers: Object.fromEntries(answer.headers),
      body: await answer.bytes(),
    };
  };

  return { FormData, Headers, Request, Response, fetch, serve };
};
