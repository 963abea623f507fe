// What `Headers`, `FormData` and `URLSearchParams` share.

"use strict";

// oxlint-disable-next-line no-unused-expressions
() => {
  /** Named values, of which a name may have several. A subclass keeps them, and has `getAll` and `entries`. */
  class Pairs {
    /** @this {PairStore} @param {string} name */
    get(name) {
      return this.getAll(name)[0] ?? null;
    }

    /** @this {PairStore} @param {string} name */
    has(name) {
      return this.getAll(name).length > 0;
    }

    /** @this {PairStore} @param {(value: any, name: string) => void} visit */
    forEach(visit) {
      for (const [name, value] of this.entries()) visit(value, name);
    }

    /** @this {PairStore} */
    keys() {
      return this.entries().map(([name]) => name);
    }

    /** @this {PairStore} */
    values() {
      return this.entries().map(([, value]) => value);
    }

    /** @this {PairStore} */
    [Symbol.iterator]() {
      return this.entries();
    }
  }

  return { Pairs };
};
