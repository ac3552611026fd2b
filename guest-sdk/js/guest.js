// What a module says of itself in its custom sections.

import { HOST } from "./host.js";
import { parseRecords } from "./records.js";

export const COUNT_EXPORT = "proviso:count";

/**
 * Refuses a module whose checks could not all be heard, since its log would pass.
 * @param {WebAssembly.Module} module
 */
export function describe(module) {
  const sections = (/** @type {string} */ name) => WebAssembly.Module.customSections(module, name);
  const imports = (/** @type {string} */ name) =>
    WebAssembly.Module.imports(module).some((it) => it.module === HOST && it.name === name);
  if (sections("proviso.spec").length > 0) {
    throw new Error("the module carries contracts that nothing here would check: use `proviso weave` first");
  }
  const keeps = (/** @type {string} */ what) =>
    WebAssembly.Module.exports(module).some(({ name }) => name.startsWith(`proviso-keep:${what}:`));
  if ((keeps("catalog") || (imports("hit") && !imports("declare"))) && sections("proviso.catalog").length === 0) {
    throw new Error("the module has assertions but no `proviso.catalog` section, so it has been stripped");
  }
  const [woven] = sections("proviso.woven");
  if (keeps("spec") && !woven) {
    throw new Error("the module was built with contracts but has no `proviso.spec` section, so it has been stripped");
  }
  if ((woven !== undefined) !== WebAssembly.Module.exports(module).some(({ name }) => name === COUNT_EXPORT)) {
    throw new Error(`the module has only one of \`proviso.woven\` and \`${COUNT_EXPORT}\`, so it has been stripped`);
  }
  /** @type {{version: number, properties: {id: string, text?: string, vacuous?: boolean}[], waivers: Record<string, string>}} */
  const key = woven ? JSON.parse(new TextDecoder().decode(woven)) : { version: 1, properties: [], waivers: {} };
  if (key.version !== 1) throw new Error(`\`proviso.woven\` is of the unknown version ${key.version}`);

  const sites = sections("proviso.catalog").flatMap((section) => parseRecords(new Uint8Array(section)));
  const byId = new Map(sites.map((site) => [site.id, site]));
  const counted = key.properties.map(({ id, text = "", vacuous }) => {
    const site = byId.get(id);
    if (!site) throw new Error(`\`${id}\` is not in the module's catalog, so it has been stripped`);
    site.clause = { text, vacuous };
    return site;
  });
  return { sites, counted, waivers: key.waivers, key: fingerprint(module, sites) };
}

/**
 * JavaScript cannot read a module's bytes, so one is known by its interface and its assertions.
 * @param {WebAssembly.Module} module
 * @param {import("./records.js").Site[]} sites
 */
function fingerprint(module, sites) {
  const text = JSON.stringify([WebAssembly.Module.imports(module), WebAssembly.Module.exports(module), sites]);
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `JavaScript module ${hash.toString(16)}`;
}

/**
 * Whether two modules have the same imports and exports, apart from those that weaving adds.
 * @param {WebAssembly.Module} one
 * @param {WebAssembly.Module} other
 */
export function haveOneInterface(one, other) {
  const [a, b] = [one, other].map((module) => {
    const exports = WebAssembly.Module.exports(module).filter(({ name }) => !name.startsWith("proviso:"));
    return JSON.stringify([WebAssembly.Module.imports(module), exports]);
  });
  return a === b;
}

/**
 * Memory 0: the first that is imported, or else one that is exported.
 * @param {WebAssembly.Module} module
 * @param {WebAssembly.Imports} imports
 * @param {WebAssembly.Instance | undefined} instance
 */
export function findMemory(module, imports, instance) {
  const imported = WebAssembly.Module.imports(module).find(({ kind }) => kind === "memory");
  if (imported) return /** @type {WebAssembly.Memory} */ (imports[imported.module][imported.name]);
  if (!instance) throw new Error("JavaScript cannot read an instance's own memory during its start function");
  const memories = new Set(Object.values(instance.exports).filter((it) => it instanceof WebAssembly.Memory));
  const memory = memories.size === 1 ? [...memories][0] : instance.exports.memory;
  if (memory instanceof WebAssembly.Memory) return memory;
  throw new Error("the module must export just one memory, or one called `memory`");
}
