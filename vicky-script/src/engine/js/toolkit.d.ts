/** What the prelude hands to each of its libraries. */
interface Toolkit {
  /** Calls a function of the host's. The promise of a request has the request's id as `request`. */
  host(path: string, ...args: unknown[]): any;
  /** The exports of another library. */
  library(name: string): any;
  /** The key under which a `Blob` has its bytes. */
  BYTES: symbol;
  /** The bytes of an `ArrayBuffer`, a view of one, or a `Blob`. */
  bytesOf(value: unknown): Uint8Array | undefined;
  native: Native;
  language: string;
}

/** What the engine hands to the prelude. */
interface Native {
  call(
    path: string,
    token: string,
    args: string,
    blobs: Uint8Array[],
  ): string | [string, Uint8Array[]];
  fail(call: number, error: unknown): void;
  library(name: string): (toolkit: Toolkit) => Record<string, any>;
  runEntry(): Promise<Record<string, any>> | undefined;
  link(importer: string | undefined, specifier: string): string;
  open(path: string): { run?: Function; data?: unknown };
  needsRequire: boolean;
}

/** What a subclass of `Pairs` must have. */
interface PairStore {
  getAll(name: string): any[];
  entries(): IteratorObject<any[]>;
}

/** The class in `pairs.js`, for its subclasses. */
type PairsClass = new () => Iterable<[string, any]> & {
  get(name: string): any;
  has(name: string): boolean;
};
