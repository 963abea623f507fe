// `require`, and what lets `import` read CommonJS modules and data files.

"use strict";

// oxlint-disable-next-line no-unused-expressions
(/** @type {Toolkit} */ { native }) => {
  /** @type {Map<string, { exports: any }>} */
  const modules = new Map();

  /** @type {(importer?: string) => (specifier: string) => unknown} */
  const requireIn = (importer) => (specifier) => load(native.link(importer, String(specifier)));

  /** @type {(path: string) => any} */
  const load = (path) => {
    let module = modules.get(path);
    if (module) return module.exports;
    const { run, data } = native.open(path);
    // It is entered before it runs, because modules may require each other.
    modules.set(path, (module = { exports: run ? {} : data }));
    try {
      run?.call(module.exports, module.exports, requireIn(path), module, globalThis);
    } catch (error) {
      modules.delete(path);
      throw error;
    }
    return module.exports;
  };

  /** The source of an ES module that exports the same. @type {(path: string) => string} */
  const asModule = (path) => {
    const all = load(path);
    const hasNames = Object(all) === all && !Array.isArray(all) && !ArrayBuffer.isView(all);
    const names = (hasNames ? Object.keys(all) : []).filter(
      (name) => name !== "default" && /^[A-Za-z_$][\w$]*$/.test(name),
    );
    const main = all?.__esModule && "default" in all ? "all.default" : "all";
    const lines = names.map((name, i) => `const _${i} = all.${name}; export { _${i} as ${name} };`);
    const head = `const all = __commonJs.load(${JSON.stringify(path)}); export default ${main};`;
    return [head, ...lines].join("\n");
  };

  return { __commonJs: { asModule, load }, require: requireIn() };
};
