// Binds the host API to JavaScript. It evaluates to a function that the engine calls once, and
// that gives back the function through which the host delivers its messages.

/**
 * @typedef {{ functions: [path: string, keepsFunctions: boolean][], exports: string[], language: string, isSimulated: boolean }} Outline
 * @typedef {{ resolve(value: unknown): void, reject(error: Error): void, error: Error }} Waiter
 */

// oxlint-disable-next-line no-unused-expressions
(/** @type {Native} */ native, /** @type {Outline} */ outline) => {
  "use strict";
  const { call: callHost, fail, runEntry } = native;
  const { parse, stringify } = JSON;
  /** @type {any} */
  const root = globalThis;
  // Its call sites would hand a script the functions of this file.
  Object.defineProperty(Error, "prepareStackTrace", { value: undefined, configurable: false });
  /** @type {Map<number, Function>} */
  const kept = new Map();
  /** @type {Map<number, Waiter>} */
  const waiters = new Map();
  let lastKept = 0;

  const BYTES = Symbol("bytes");

  /** @type {(value: any) => Uint8Array | undefined} */
  const bytesOf = (value) => {
    if (value instanceof ArrayBuffer) return new Uint8Array(value);
    if (!ArrayBuffer.isView(value)) return value?.[BYTES];
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  };

  /** Bytes go into `blobs`, and their position into the JSON. @type {(value: any, blobs: Uint8Array[]) => unknown} */
  const toPlain = (value, blobs) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "bigint") return String(value);
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    if (value instanceof Error) return String(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof RegExp) return { $regexp: value.source, flags: value.flags };
    if (value instanceof Promise) throw new TypeError("a promise is no value; await it first");
    const holdsNumbers = ArrayBuffer.isView(value) && !(value instanceof Uint8Array);
    const bytes = holdsNumbers ? undefined : bytesOf(value);
    return bytes ? { $bytes: blobs.push(bytes) - 1 } : value;
  };

  /** Puts the bytes back where the JSON stands for them. @type {(value: any, blobs: Uint8Array[]) => any} */
  const withBytes = (value, blobs) => {
    if (blobs.length === 0 || typeof value !== "object" || value === null) return value;
    if (typeof value.$bytes === "number") return blobs[value.$bytes] ?? value;
    for (const key of Object.keys(value)) value[key] = withBytes(value[key], blobs);
    return value;
  };

  /** @type {(path: string, token: string, keeps: boolean, args: unknown[]) => any} */
  const host = (path, token, keeps, args) => {
    const keptBefore = lastKept;
    /** @type {Uint8Array[]} */
    const blobs = [];
    const json = stringify(args, (_, value) => {
      if (!keeps || typeof value !== "function") return toPlain(value, blobs);
      kept.set(++lastKept, value);
      return { $function: lastKept };
    });
    const answer = callHost(path, token, json, blobs);
    const { kind, value } =
      typeof answer === "string" ? parse(answer) : withBytes(parse(answer[0]), answer[1]);
    switch (kind) {
      case "wait": {
        // Made now, so that its stack shows the line that asked.
        const error = new Error();
        const promise = new Promise((resolve, reject) =>
          waiters.set(value, { resolve, reject, error }),
        );
        return Object.defineProperty(promise, "request", { value });
      }
      case "timer":
        return { cancel: () => host("clearTimeout", "", false, [value]), interval: args[0] };
      case "release":
        return void kept.delete(value);
      case "throw":
        for (let id = lastKept; id > keptBefore; id--) kept.delete(id);
        throw new Error(value);
      default:
        return value;
    }
  };

  /** Gives a message the lists of its pictures and mentions, and each attachment its `bytes`. @type {(message: any) => any} */
  const complete = (message) => {
    if (!message) return message;
    message.segments ??= message.text ? [{ type: "text", data: { text: message.text } }] : [];
    message.images = [];
    message.mentions = [];
    for (const segment of message.segments) {
      const { ref, qq } = segment.data;
      if (ref) segment.bytes = () => host("bytes", "", false, [ref]);
      if (segment.type === "image") message.images.push(segment);
      if (segment.type === "at") message.mentions.push(qq);
    }
    complete(message.quote);
    return message;
  };

  const TOKEN = Symbol("token");
  // Getters, so that a call pays only for the functions that it uses, and can destructure them.
  const contextPrototype = {};
  for (const [path, keeps] of outline.functions) {
    const owners = path.split(".");
    const name = /** @type {string} */ (owners.pop());
    if (owners[0] === "ctx") {
      Object.defineProperty(contextPrototype, name, {
        get() {
          return (/** @type {unknown[]} */ ...args) => {
            const result = host(path, this[TOKEN], keeps, args);
            return name === "ask" ? result.then(complete) : result;
          };
        },
      });
    } else {
      const owner = owners.reduce((parent, key) => (parent[key] ??= {}), root);
      owner[name] = (/** @type {unknown[]} */ ...args) => host(path, "", keeps, args);
    }
  }

  for (const name of ["setTimeout", "setInterval"]) {
    const start = root[name];
    root[name] = (
      /** @type {Function} */ fn,
      /** @type {unknown} */ ms,
      /** @type {unknown[]} */ ...args
    ) => start(args.length > 0 ? () => fn(...args) : fn, Number(ms) || 0);
  }

  const co = { delay: root.vicky.sleep, launch: root.coroutine.launch };
  const startTask = co.launch;
  root.coroutine.launch = co.launch = (/** @type {Function} */ fn) =>
    void startTask(typeof fn === "function" ? () => fn.call(co, co) : fn);

  /** @type {Record<string, any>} */
  const libraries = {};
  /** @type {Toolkit} */
  const toolkit = {
    host: (path, ...args) => host(path, "", false, args),
    library: (name) => (libraries[name] ??= native.library(name)(toolkit)),
    BYTES,
    bytesOf,
    native,
    language: outline.language,
  };
  const { library } = toolkit;

  // Few scripts need these, and each VM would pay for them.
  const LAZY_GLOBALS = {
    url: ["URL", "URLSearchParams"],
    bytes: ["Blob", "Buffer", "File", "TextDecoder", "TextEncoder", "structuredClone"],
    streams: ["AbortController", "AbortSignal", "ReadableStream", "TextDecoderStream"],
    fetch: ["FormData", "Headers", "Request", "Response", "fetch"],
    commonJs: ["__commonJs", ...(native.needsRequire ? ["require"] : [])],
  };
  for (const [source, names] of Object.entries(LAZY_GLOBALS)) {
    for (const name of names) {
      /** @type {(value: unknown) => unknown} */
      const set = (value) => Object.defineProperty(root, name, { value, writable: true })[name];
      const get = () => set(library(source)[name]);
      Object.defineProperty(root, name, { get, set, configurable: true });
    }
  }
  root.self = root.global = root;
  root.crypto.getRandomValues = (/** @type {ArrayBufferView} */ array) =>
    library("bytes").getRandomValues(array);
  for (const [owner, name, method] of /** @type {[any, string, string][]} */ ([
    [Date.prototype, "toLocaleString", "formatDateTime"],
    [Date.prototype, "toLocaleDateString", "formatDate"],
    [Date.prototype, "toLocaleTimeString", "formatTime"],
    [Number.prototype, "toLocaleString", "formatNumber"],
  ])) {
    owner[name] = function (/** @type {unknown[]} */ ...args) {
      return library("locale")[method](this.valueOf(), ...args);
    };
  }

  const { vicky } = root;
  const { hears, route } = vicky;
  vicky.language = outline.language;
  vicky.hears = (/** @type {unknown} */ pattern, /** @type {unknown} */ fn) => {
    if (typeof fn !== "function") return hears(pattern, fn);
    return hears(pattern, (/** @type {any} */ ctx) => {
      // The host has ruled out only what it could do quickly.
      const found = host("match", "", false, [pattern, ctx.text]);
      if (!found) return;
      const match = found.captures.map((/** @type {unknown} */ text) => text ?? undefined);
      const named = Object.entries(found.groups).map(([name, text]) => [name, text ?? undefined]);
      const groups = named.length > 0 ? Object.fromEntries(named) : undefined;
      return fn(ctx, Object.assign(match, { groups, index: found.index, input: ctx.text }));
    });
  };
  vicky.route = (
    /** @type {string} */ name,
    /** @type {any} */ fn,
    /** @type {unknown} */ options,
  ) => {
    const serve = (/** @type {unknown} */ request) => library("fetch").serve(fn, request);
    route(name, typeof fn === "function" ? serve : fn, options);
  };

  /** @type {Record<string, unknown>} */
  let config = {};
  /** @type {(read: () => unknown, isFinal: boolean) => void} */
  const applySettings = (read, isFinal) => {
    let settings;
    try {
      // It may not be there, or not yet, or be a variable like any other.
      settings = read();
      host("JSON.stringify", "", false, [settings]);
    } catch {
      return;
    }
    Object.assign(config, host("settings", "", false, [settings, isFinal]));
  };
  /** @type {(value: unknown) => void} */
  const setConfig = (value) =>
    void Object.defineProperty(vicky, "config", { value, writable: true, enumerable: true });
  // The top level may read `vicky.config` before its end, so the defaults are looked for at each read.
  const earlyConfig = () => (applySettings(() => root.__settings(), false), config);
  Object.defineProperty(vicky, "config", { get: earlyConfig, set: setConfig, configurable: true });

  if (outline.isSimulated) {
    const now = () => host("pretendedTime", "", false, []);
    Math.random = () => host("pretendedChance", "", false, []);
    Date.now = now;
    root.Date = new Proxy(Date, {
      construct: (real, args, target) =>
        Reflect.construct(real, args.length > 0 ? args : [now()], target),
    });
  }

  /** @type {(value: unknown) => unknown} */
  const printable = (value) => {
    if (typeof value !== "object") return String(value);
    try {
      return parse(
        stringify(value, (_, part) => {
          const bytes = bytesOf(part);
          return bytes ? `[${bytes.length} bytes]` : toPlain(part, []);
        }),
      );
    } catch {
      return String(value);
    }
  };
  for (const [owner, names] of [
    [root, ["print", "println"]],
    [root.console, Object.keys(root.console)],
  ]) {
    for (const name of names) {
      const log = owner[name];
      owner[name] = (/** @type {unknown[]} */ ...values) => void log(...values.map(printable));
    }
  }

  const start = async () => {
    root.module = { exports: (root.exports = {}) };
    const namespace = await runEntry();
    const main = namespace?.default;
    const found = {
      ...root.__declared,
      ...root.module.exports,
      ...(typeof main === "function" ? { execute: main } : main),
      ...namespace,
    };
    const owner = typeof main === "object" ? main : root.module.exports;
    const exports = outline.exports.map((name) => {
      const value = found[name];
      return [name, typeof value === "function" ? value.bind(owner) : value];
    });
    applySettings(() => found.settings ?? root.__settings(), true);
    if (Object.getOwnPropertyDescriptor(vicky, "config")?.get) setConfig(config);
    host("exports", "", true, [Object.fromEntries(exports)]);
  };

  /** @type {(call: number, result: unknown) => void} */
  const finish = (call, result) => {
    try {
      host("finish", "", false, [call, result]);
    } catch (error) {
      fail(call, error);
    }
  };

  /** @type {(call: number, work: () => unknown) => void} */
  const run = (call, work) => {
    try {
      const result = work();
      if (!(result instanceof Promise)) return finish(call, result);
      result.then(
        (value) => finish(call, value),
        (error) => fail(call, error),
      );
    } catch (error) {
      fail(call, error);
    }
  };

  /** @type {(request: number) => Waiter | undefined} */
  const takeWaiter = (request) => {
    const waiter = waiters.get(request);
    waiters.delete(request);
    return waiter;
  };

  return (/** @type {any} */ message, /** @type {Uint8Array[]} */ blobs) => {
    withBytes(message, blobs);
    const fn = /** @type {Function} */ (kept.get(message.function?.$function));
    switch (message.kind) {
      case "start":
        config = message.config;
        return void run(message.call, start);
      case "call": {
        if (!message.context) return run(message.call, () => fn(...message.arguments));
        const context = Object.setPrototypeOf(complete(message.context.fields), contextPrototype);
        context[TOKEN] = message.context.token;
        return run(message.call, () => fn(context, message.arguments[0]));
      }
      case "fire":
        if (message.last) kept.delete(message.function.$function);
        return run(message.call, async () => void (await fn()));
      case "resolve":
        return takeWaiter(message.request)?.resolve(message.value);
      case "reject": {
        const waiter = takeWaiter(message.request);
        return waiter?.reject(Object.assign(waiter.error, { message: message.message }));
      }
      case "forget":
        message.requests.forEach(takeWaiter);
        for (const { $function } of message.functions) kept.delete($function);
    }
  };
};
