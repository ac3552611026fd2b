// Values as they cross a guest's boundary. A type is a letter: `i`, `j`, `f` and `d` for i32, i64, f32 and f64, `e` for an
// externref and `r` for a funcref. A function's type is its parameters, a colon, and its results.

const CODES = new Map([["i", 0x7f], ["j", 0x7e], ["f", 0x7d], ["d", 0x7c], ["e", 0x6f]]);

// Taken before anything stands in for them.
const { Instance, Module } = WebAssembly;

/** @type {Map<string, WebAssembly.Module>} */
const adapters = new Map();

/** @param {number} n */
function leb(n) {
  const bytes = [];
  for (; n >= 0x80; n >>>= 7) bytes.push((n & 0x7f) | 0x80);
  return [...bytes, n];
}

/**
 * @param {number} id
 * @param {number[]} content
 */
function section(id, content) {
  return [id, ...leb(content.length), ...content];
}

/**
 * A function as a table can hold it. Throws if it is a wasm function of another type.
 * @param {string} type
 * @param {Function} target
 * @returns {Function}
 */
function asWasmFunction(type, target) {
  let adapter = adapters.get(type);
  if (!adapter) {
    const lists = type.split(":").flatMap((letters) => [...leb(letters.length), ...Array.from(letters, (it) => CODES.get(it) ?? 0)]);
    // (module (import "" "" (func TYPE)) (export "" (func 0)))
    const sections = [section(1, [1, 0x60, ...lists]), section(2, [1, 0, 0, 0, 0]), section(7, [1, 0, 0, 0])];
    adapter = new Module(new Uint8Array([0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, ...sections.flat()]));
    adapters.set(type, adapter);
  }
  return /** @type {Function} */ (new Instance(adapter, { "": { "": target } }).exports[""]);
}

/**
 * Converts a value as wasm would. That can run the user's code, so it is done once, and wasm is given the outcome.
 * @param {string} type
 * @param {any} value
 */
function convert(type, value) {
  if (type === "i") return value | 0;
  if (type === "j") return BigInt.asIntN(64, value);
  return type === "e" ? value : +value;
}

/**
 * @param {string} types
 * @param {any} returned
 */
function convertResults(types, returned) {
  if (types.length < 2) return types === "" ? undefined : convert(types, returned);
  const values = [...returned];
  if (values.length !== types.length) throw new TypeError("multi-return length mismatch");
  return values.map((value, n) => convert(types[n], value));
}

/**
 * Unlike `instanceof`, this holds in any realm.
 * @param {unknown} value
 * @param {string} name
 */
function isA(value, name) {
  return Object.prototype.toString.call(value) === `[object WebAssembly.${name}]`;
}

module.exports = { asWasmFunction, convert, convertResults, isA, section };
