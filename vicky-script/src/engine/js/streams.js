// Streams that are read piece by piece, and the signals that abort a request.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { library }) => {
  /** @type {any} */
  const root = globalThis;

  /** @type {(name: string, message: string) => Error} */
  const errorNamed = (name, message) => Object.assign(new Error(message), { name });

  /** When each signal from `AbortSignal.timeout` aborts. @type {WeakMap<AbortSignal, number>} */
  const deadlines = new WeakMap();
  /** @type {(signal: AbortSignal, reason: unknown) => void} */
  let abort;

  class AbortSignal {
    /** @type {Set<Function>} */
    #listeners = new Set();
    #isAborted = false;
    /** @type {unknown} */
    #reason;
    /** @type {Function | null} */
    onabort = null;

    static {
      abort = (signal, reason) => {
        if (signal.#isAborted) return;
        signal.#isAborted = true;
        signal.#reason = reason ?? errorNamed("AbortError", "This operation was aborted");
        for (const listener of [signal.onabort, ...signal.#listeners]) {
          listener?.({ type: "abort", target: signal });
        }
      };
    }

    /** @param {unknown} reason */
    static abort(reason) {
      const signal = new AbortSignal();
      abort(signal, reason);
      return signal;
    }

    /** It has no timer until someone listens, so that many requests leave none behind. @param {number} ms */
    static timeout(ms) {
      const signal = new AbortSignal();
      deadlines.set(signal, Date.now() + ms);
      return signal;
    }

    /** @param {AbortSignal[]} signals */
    static any(signals) {
      const any = new AbortSignal();
      for (const signal of signals) {
        if (signal.aborted) abort(any, signal.reason);
        signal.addEventListener("abort", () => abort(any, signal.reason));
      }
      return any;
    }

    /** @type {number | undefined} */
    #timer;

    #timeOut() {
      abort(this, errorNamed("TimeoutError", "The operation timed out"));
    }

    get aborted() {
      if ((deadlines.get(this) ?? Infinity) <= Date.now()) this.#timeOut();
      return this.#isAborted;
    }

    get reason() {
      return this.aborted ? this.#reason : undefined;
    }

    throwIfAborted() {
      if (this.aborted) throw this.#reason;
    }

    /** @param {string} type @param {Function} listener */
    addEventListener(type, listener) {
      if (type !== "abort") return;
      this.#listeners.add(listener);
      if (deadlines.has(this))
        this.#timer ??= root.setTimeout(() => this.#timeOut(), timeLeft(this));
    }

    /** @param {string} _type @param {Function} listener */
    removeEventListener(_type, listener) {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      root.clearTimeout(this.#timer);
      this.#timer = undefined;
    }
  }

  /** @type {(signal: AbortSignal) => number} */
  const timeLeft = (signal) => (deadlines.get(signal) ?? Number.MAX_SAFE_INTEGER) - Date.now();

  class AbortController {
    signal = new AbortSignal();

    /** @param {unknown} [reason] */
    abort(reason) {
      abort(this.signal, reason);
    }
  }

  /** @typedef {{ enqueue(piece: unknown): void, close(): void, error(reason: unknown): void }} Controller */

  class ReadableStream {
    /** @type {unknown[]} */
    #queue = [];
    #isClosed = false;
    /** @type {{ reason: unknown } | undefined} */
    #failure;
    /** Ends the wait of a reader for whom nothing is queued. */
    #wake = () => {};
    #source;
    #started;
    /** @type {Controller} */
    #controller = {
      enqueue: (piece) => (this.#queue.push(piece), this.#wake()),
      close: () => ((this.#isClosed = true), this.#wake()),
      error: (reason) => ((this.#failure = { reason }), this.#wake()),
    };

    /** @param {{ start?(to: Controller): unknown, pull?(to: Controller): unknown, cancel?(): unknown }} source */
    constructor(source = {}) {
      this.#source = source;
      this.#started = source.start?.(this.#controller);
    }

    async #read() {
      await this.#started;
      while (this.#queue.length === 0 && !this.#isClosed) {
        if (this.#failure) throw this.#failure.reason;
        if (this.#source.pull) await this.#source.pull(this.#controller);
        else await new Promise((resolve) => (this.#wake = () => resolve(null)));
      }
      return { done: this.#queue.length === 0, value: this.#queue.shift() };
    }

    async cancel() {
      this.#queue = [];
      if (!this.#isClosed) await this.#source.cancel?.();
      this.#controller.close();
    }

    getReader() {
      return { read: () => this.#read(), cancel: () => this.cancel(), releaseLock() {} };
    }

    async *[Symbol.asyncIterator]() {
      try {
        for (let next; !(next = await this.#read()).done;) yield next.value;
      } finally {
        await this.cancel();
      }
    }

    /** @param {unknown} transform */
    pipeThrough(transform) {
      if (!(transform instanceof TextDecoderStream)) {
        throw new TypeError(
          "a stream can be piped only through a TextDecoderStream; use for await",
        );
      }
      return new ReadableStream({
        pull: async (to) => {
          const { done, value } = await this.#read();
          const text = transform.decoder.decode(value, { stream: !done });
          if (text) to.enqueue(text);
          if (done) to.close();
        },
        cancel: () => this.cancel(),
      });
    }
  }

  class TextDecoderStream {
    /** @param {string} [label] */
    constructor(label) {
      this.decoder = new (library("bytes").TextDecoder)(label);
    }
  }

  return { AbortController, AbortSignal, ReadableStream, TextDecoderStream, timeLeft };
};
