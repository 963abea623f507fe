declare function atob(base64: string): string;
declare function btoa(bytes: string): string;
declare function queueMicrotask(task: () => void): void;
declare function structuredClone<T>(value: T): T;
declare function require(name: string): any;

declare const crypto: {
  randomUUID(): string;
  getRandomValues<T extends ArrayBufferView>(array: T): T;
};

declare class TextEncoder {
  encode(text?: string): Uint8Array;
}

declare class TextDecoder {
  constructor(label?: string, options?: { fatal?: boolean; ignoreBOM?: boolean });
  decode(bytes?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
}

declare class URLSearchParams {
  constructor(init?: string | Record<string, unknown> | Iterable<[string, unknown]>);
  readonly size: number;
  append(name: string, value: unknown): void;
  set(name: string, value: unknown): void;
  delete(name: string): void;
  get(name: string): string | null;
  getAll(name: string): string[];
  has(name: string): boolean;
  sort(): void;
  forEach(visit: (value: string, name: string) => void): void;
  entries(): IterableIterator<[string, string]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<string>;
  [Symbol.iterator](): IterableIterator<[string, string]>;
}

declare const URL: {
  new (url: string | URL, base?: string | URL): URL;
  parse(url: string | URL, base?: string | URL): URL | null;
  canParse(url: string | URL, base?: string | URL): boolean;
};

interface URL extends UrlParts {
  readonly searchParams: URLSearchParams;
}

declare class Blob {
  constructor(
    parts?: (string | ArrayBuffer | ArrayBufferView | Blob)[],
    options?: { type?: string },
  );
  readonly size: number;
  readonly type: string;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  text(): Promise<string>;
  slice(start?: number, end?: number, type?: string): Blob;
}

declare class File extends Blob {
  constructor(
    parts: (string | ArrayBuffer | ArrayBufferView | Blob)[],
    name: string,
    options?: { type?: string },
  );
  readonly name: string;
}

/** The part of Node's class that converts between bytes and text. */
type Buffer = Uint8Array & {
  toString(encoding?: string, start?: number, end?: number): string;
  equals(other: Uint8Array): boolean;
};

declare const Buffer: {
  from(value: string | ArrayBuffer | ArrayLike<number>, encoding?: string): Buffer;
  alloc(size: number, fill?: number): Buffer;
  concat(pieces: Uint8Array[]): Buffer;
  isBuffer(value: unknown): value is Buffer;
  byteLength(value: string, encoding?: string): number;
};

declare class AbortSignal {
  static timeout(ms: number): AbortSignal;
  static abort(reason?: unknown): AbortSignal;
  static any(signals: AbortSignal[]): AbortSignal;
  readonly aborted: boolean;
  readonly reason: any;
  throwIfAborted(): void;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

declare class AbortController {
  readonly signal: AbortSignal;
  abort(reason?: unknown): void;
}

declare class TextDecoderStream {
  constructor(label?: string);
}

declare class ReadableStream<T = Uint8Array> {
  getReader(): {
    read(): Promise<{ done: false; value: T } | { done: true; value: undefined }>;
    cancel(): Promise<void>;
    releaseLock(): void;
  };
  pipeThrough(decoder: TextDecoderStream): ReadableStream<string>;
  cancel(): Promise<void>;
  [Symbol.asyncIterator](): AsyncIterator<T>;
}

/** What `Headers` and `FormData` have in common. */
interface NamedValues<T> {
  get(name: string): T | null;
  has(name: string): boolean;
  delete(name: string): void;
  forEach(visit: (value: T, name: string) => void): void;
  entries(): IterableIterator<[string, T]>;
  keys(): IterableIterator<string>;
  values(): IterableIterator<T>;
  [Symbol.iterator](): IterableIterator<[string, T]>;
}

type HeadersInit = Headers | Record<string, string> | [string, string][];

interface Headers extends NamedValues<string> {
  append(name: string, value: string): void;
  set(name: string, value: string): void;
  getSetCookie(): string[];
}

declare const Headers: new (init?: HeadersInit) => Headers;

interface FormData extends NamedValues<string | File> {
  append(name: string, value: string | Blob | Uint8Array, fileName?: string): void;
  set(name: string, value: string | Blob | Uint8Array, fileName?: string): void;
  getAll(name: string): (string | File)[];
}

declare const FormData: new () => FormData;

interface FetchOptions {
  method?: string;
  headers?: HeadersInit;
  /** Text, bytes, a `Blob`, a `FormData`, `URLSearchParams`, or any other value to send as JSON. */
  body?: any;
  /** Default: 15 s. At most 5 minutes, which do not count against the call. */
  timeoutMs?: number;
  /** One from `AbortSignal.timeout` declares a time, as `timeoutMs` does. */
  signal?: AbortSignal;
  redirect?: "follow" | "manual";
}

type RequestInit = FetchOptions;

declare class Request {
  constructor(url: string | URL | Request, options?: FetchOptions);
  readonly url: string;
  readonly method: string;
  readonly headers: Headers;
}

declare class Response {
  constructor(body?: any, options?: { status?: number; headers?: HeadersInit });
  static json(value: unknown, options?: { status?: number; headers?: HeadersInit }): Response;
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly url: string;
  readonly redirected: boolean;
  readonly headers: Headers;
  readonly body: ReadableStream;
  /** The body, in the encoding that the response or the page declares. */
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
  arrayBuffer(): Promise<ArrayBuffer>;
  blob(): Promise<Blob>;
  base64(): Promise<string>;
  /** The next piece of the body as it comes, or null at its end. */
  read(): Promise<Uint8Array | null>;
  /** The next line as it comes, or null at the end. */
  readLine(): Promise<string | null>;
  /** Ends a stream that is no longer read. */
  close(): Promise<void>;
  clone(): Response;
}

type FetchResponse = Response;

declare function fetch(url: URL | Request, options?: FetchOptions): Promise<Response>;
