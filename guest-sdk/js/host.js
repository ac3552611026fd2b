// The interface that guests import to report their own assertions.

import { parseRecords } from "./records.js";

export const HOST = "proviso:guest/host@1.0.0";

/** @typedef {number | bigint} Address An i32, or under memory64 an i64. */
/** @typedef {(address: Address, length: Address) => void} TakesOne */
/** @typedef {(first: Address, firstLength: Address, second: Address, secondLength: Address) => void} TakesTwo */

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * The functions for one instance. A bad call throws, and is logged as a failure in case the error is swallowed.
 * @param {import("./log.js").Log} log
 * @param {() => WebAssembly.Memory} memory
 * @param {(message: string) => void} onPanic
 * @returns {WebAssembly.ModuleImports}
 */
export function hostFunctions(log, memory, onPanic) {
  /** @type {(address: Address, length: Address) => Uint8Array} */
  const bytes = (address, length) => {
    const [start, size] = [address, length].map((n) => (typeof n === "bigint" ? Number(n) : n >>> 0));
    return size === 0 ? new Uint8Array() : new Uint8Array(memory().buffer, start, size);
  };
  /** @type {(address: Address, length: Address) => string} */
  const text = (address, length) => utf8.decode(bytes(address, length));
  /** @type {(address: Address, length: Address) => import("./records.js").Site} */
  const record = (address, length) => {
    const sites = parseRecords(bytes(address, length));
    if (sites.length !== 1) throw new Error(`it passed ${sites.length} records for one`);
    return sites[0];
  };
  const functions = {
    /** @type {(entry: Address, size: Address, condition: number, details: Address, length: Address) => void} */
    hit: (entry, size, condition, details, length) =>
      log.hit(record(entry, size), condition !== 0, text(details, length)),
    /** @type {TakesOne} */
    declare: (entry, size) => void log.declare(record(entry, size)),
    /** @type {TakesTwo} */
    guide: (entry, size, data, length) => log.guide(record(entry, size), text(data, length)),
    /** @type {TakesTwo} */
    event: (name, size, details, length) => log.event(text(name, size), text(details, length)),
    /** @type {TakesOne} */
    "setup-complete": (details, length) => log.setupComplete(text(details, length)),
    random: () => crypto.getRandomValues(new BigUint64Array(1))[0],
    /** @type {TakesOne} */
    panic: (message, length) => onPanic(text(message, length)),
  };
  /** @type {(name: string, serve: Function) => (...values: Address[]) => unknown} */
  const guarded =
    (name, serve) =>
    (...values) => {
      try {
        if (values.length !== serve.length) throw new Error("it is imported with the wrong type");
        return serve(...values);
      } catch (cause) {
        const message = `bad call of \`${HOST}.${name}\`: ${cause instanceof Error ? cause.message : cause}`;
        log.fail(message);
        throw new WebAssembly.RuntimeError(message);
      }
    };
  return Object.fromEntries(Object.entries(functions).map(([name, serve]) => [name, guarded(name, serve)]));
}
