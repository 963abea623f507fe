// The classes that hold bytes or turn them into text, and `structuredClone`.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { host, BYTES, bytesOf }) => {
  /** @type {(text: unknown) => Uint8Array} */
  const encode = (text) => {
    // A long text would be too large for one call. No cut may part a pair of surrogates.
    const pieces = String(text).match(/[^]{1,500000}/gu) ?? [];
    return concat(pieces.map((piece) => host("encode", piece)));
  };

  /** @type {(pieces: Uint8Array[]) => Uint8Array} */
  const concat = (pieces) => {
    if (pieces.length === 1) return pieces[0];
    const all = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
    let end = 0;
    for (const piece of pieces) all.set(piece, (end += piece.length) - piece.length);
    return all;
  };

  class TextEncoder {
    encoding = "utf-8";

    encode(text = "") {
      return encode(text);
    }
  }

  class TextDecoder {
    /** The start of a character whose end is in the next piece. @type {Uint8Array} */
    #left = new Uint8Array();
    #isAtStart = true;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      try {
        this.encoding = host("TextDecoder", "", label, true).encoding.toLowerCase();
      } catch {
        throw new RangeError(`there is no encoding ${label}`);
      }
      this.fatal = fatal;
      this.ignoreBOM = ignoreBOM;
    }

    /** @param {unknown} [input] */
    decode(input = new Uint8Array(), { stream = false } = {}) {
      const piece = bytesOf(input);
      if (!piece) throw new TypeError("TextDecoder reads an ArrayBuffer or a Uint8Array");
      const bytes = this.#left.length > 0 ? concat([this.#left, piece]) : piece;
      const { text, left, isFaulty } = host("TextDecoder", bytes, this.encoding, !stream);
      if (isFaulty && this.fatal) throw new TypeError(`the bytes are not ${this.encoding}`);
      const dropsMark = this.#isAtStart && !this.ignoreBOM;
      this.#left = bytes.slice(bytes.length - left);
      this.#isAtStart = !stream || (this.#isAtStart && text === "");
      return dropsMark ? text.replace(/^\ufeff/, "") : text;
    }
  }

  class Blob {
    /** @param {Iterable<unknown>} parts */
    constructor(parts = [], { type = "" } = {}) {
      const bytes = concat(Array.from(parts, (part) => bytesOf(part) ?? encode(part)));
      Object.defineProperty(this, BYTES, { value: bytes });
      this.size = bytes.length;
      this.type = type.toLowerCase();
    }

    get #bytes() {
      return /** @type {Uint8Array} */ (bytesOf(this));
    }

    async bytes() {
      return this.#bytes.slice();
    }

    async arrayBuffer() {
      return this.#bytes.slice().buffer;
    }

    async text() {
      return host("vicky.decode", this.#bytes);
    }

    /** @param {number} [start] @param {number} [end] */
    slice(start, end, type = "") {
      return new Blob([this.#bytes.subarray(start, end)], { type });
    }
  }

  class File extends Blob {
    /** @param {Iterable<unknown>} parts @param {string} name */
    constructor(parts, name, { type = "", lastModified = Date.now() } = {}) {
      if (typeof parts === "string") {
        throw new TypeError("this is a browser's File, made of bytes; for paths, use vicky.fs");
      }
      super(parts, { type });
      this.name = String(name);
      this.lastModified = lastModified;
    }
  }

  /** Node's names of encodings, each with how it reads text and how it writes bytes.
   * @type {Record<string, [(text: string) => Uint8Array, (bytes: Uint8Array) => string]>} */
  const ENCODINGS = {
    utf8: [encode, (bytes) => host("TextDecoder", bytes, "utf-8", true).text],
    base64: [(text) => host("vicky.base64.decodeBytes", encode(text)), (bytes) => bytes.toBase64()],
    base64url: [
      (text) => ENCODINGS.base64[0](text),
      (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }),
    ],
    hex: [(text) => Uint8Array.fromHex(text), (bytes) => bytes.toHex()],
    latin1: [
      (text) => Uint8Array.from(text.split(""), (letter) => letter.charCodeAt(0)),
      (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""),
    ],
  };
  ENCODINGS.ascii = ENCODINGS.binary = ENCODINGS.latin1;

  const encodingOf = (name = "utf8") => {
    const encoding = ENCODINGS[name.toLowerCase().replace("-", "")];
    if (!encoding) throw new TypeError(`Buffer has no encoding ${name}; use TextDecoder`);
    return encoding;
  };

  class Buffer extends Uint8Array {
    /** @param {any} value @param {any} [encoding] @param {number} [length] */
    static from(value, encoding, length) {
      if (value instanceof ArrayBuffer) return new Buffer(value, encoding, length);
      if (typeof value !== "string") return new Buffer(value);
      return new Buffer(/** @type {ArrayBuffer} */ (encodingOf(encoding)[0](value).buffer));
    }

    /** @param {number} size */
    static alloc(size, fill = 0) {
      return new Buffer(size).fill(fill);
    }

    static allocUnsafe = Buffer.alloc;

    /** @param {Uint8Array[]} pieces */
    static concat(pieces) {
      return new Buffer(concat(pieces));
    }

    /** @param {unknown} value */
    static isBuffer(value) {
      return value instanceof Buffer;
    }

    /** @param {any} value @param {string} [encoding] */
    static byteLength(value, encoding) {
      return Buffer.from(value, encoding).length;
    }

    /** @param {string} [encoding] @param {number} [start] @param {number} [end] */
    toString(encoding, start, end) {
      return encodingOf(encoding)[1](this.subarray(start, end));
    }

    /** @param {Uint8Array} other */
    equals(other) {
      return this.length === other.length && this.every((byte, i) => byte === other[i]);
    }
  }

  /** @type {(array: ArrayBufferView) => ArrayBufferView} */
  const getRandomValues = (array) => {
    const bytes = bytesOf(array);
    if (!bytes) throw new TypeError("crypto.getRandomValues fills a typed array");
    bytes.set(host("random", bytes.length));
    return array;
  };

  /** @type {(value: any, copies: Map<unknown, unknown>) => any} */
  const clone = (value, copies) => {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (copies.has(value)) return copies.get(value);
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof Blob || value instanceof Error) return value;
    if (bytesOf(value)) return value.slice();
    /** @type {any} */
    let copy = Array.isArray(value) ? [] : {};
    if (value instanceof Map) copy = new Map();
    if (value instanceof Set) copy = new Set();
    copies.set(value, copy);
    if (value instanceof Map) {
      for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
    } else if (value instanceof Set) {
      for (const item of value) copy.add(clone(item, copies));
    } else {
      for (const [key, item] of Object.entries(value)) copy[key] = clone(item, copies);
    }
    return copy;
  };
  /** @type {(value: unknown) => unknown} */
  const structuredClone = (value) => clone(value, new Map());

  return {
    Blob,
    Buffer,
    File,
    TextDecoder,
    TextEncoder,
    concat,
    encode,
    getRandomValues,
    structuredClone,
  };
};
