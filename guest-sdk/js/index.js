// Runs a guest or a woven module in Node or a browser, and writes a log for `proviso report`.

import { COUNT_EXPORT, describe, findMemory, haveOneInterface } from "./guest.js";
import { HOST, hostFunctions } from "./host.js";
import { intercept, native } from "./intercept.js";
import { Log } from "./log.js";
import { resolveHostInNode } from "./resolve.js";

/** One run of one module, over any number of its instances. */
export class Run {
  #module;
  #log;
  #counted;
  /** @type {WebAssembly.Instance[]} */
  #instances = [];
  /** @type {string | undefined} */
  #panic;
  #hasEnded = false;

  /**
   * Starts the log. Throws if the module has been stripped, or carries contracts that are not woven.
   * @param {WebAssembly.Module} module
   * @param {(line: string) => void} write Takes each line of the log, with its newline.
   */
  constructor(module, write) {
    const { sites, counted, waivers, key } = describe(module);
    this.#module = module;
    this.#counted = counted;
    const writeUntilEnd = (/** @type {string} */ line) => {
      this.#checkNotEnded();
      write(line);
    };
    this.#log = new Log(writeUntilEnd, waivers, key);
    for (const site of sites) this.#log.declare(site);
  }

  /**
   * Instantiates the module with these imports and the guest SDK's. A failure also fails the log.
   * @param {WebAssembly.Imports} [imports]
   * @returns {Promise<WebAssembly.Instance>}
   */
  async instantiate(imports) {
    const { linked, adopt } = this.#link(imports);
    return native.instantiate(this.#module, linked).then(adopt, (error) => this.#lose(error));
  }

  /**
   * Runs someone else's loader. Until it settles, it gets an instance of this run's module whenever it instantiates
   * one with the same imports and exports. Rejects if it never does.
   * @template T
   * @param {() => T} glue
   * @returns {Promise<Awaited<T>>}
   */
  async intercept(glue) {
    if (WebAssembly.Module.imports(this.#module).some(({ module }) => module === HOST)) resolveHostInNode();
    const before = this.#instances.length;
    const substitute = {
      module: this.#module,
      replaces: (/** @type {WebAssembly.Module} */ theirs) => haveOneInterface(theirs, this.#module),
      instantiate: this.instantiate.bind(this),
      instantiateNow: this.#instantiateNow.bind(this),
    };
    const result = await intercept(substitute, glue);
    if (this.#instances.length === before) {
      this.#lose(new Error("the glue instantiated no module with the imports and exports of this one"));
    }
    return result;
  }

  /**
   * Writes the counts of every instance, and ends the log. Without this, `proviso report` says that the run died.
   * @param {unknown} [error] What cut the run short, if anything did. It fails the log.
   */
  end(error) {
    this.#checkNotEnded();
    if (error !== undefined) this.#log.fail(this.#panic === undefined ? `${error}` : `${error}: ${this.#panic}`);
    const readers = this.#instances.map(({ exports }) => /** @type {(n: number) => number} */ (exports[COUNT_EXPORT]));
    const total = (/** @type {number} */ index) => readers.reduce((sum, read) => sum + read(index), 0);
    this.#log.end(this.#counted.map((site, n) => [site, [total(2 * n), total(2 * n + 1)]]));
    this.#hasEnded = true;
  }

  #checkNotEnded() {
    if (this.#hasEnded) throw new Error("the run has ended");
  }

  /** @param {WebAssembly.Imports} [imports] */
  #instantiateNow(imports) {
    const { linked, adopt } = this.#link(imports);
    try {
      return adopt(new native.Instance(this.#module, linked));
    } catch (error) {
      return this.#lose(error);
    }
  }

  /** @param {WebAssembly.Imports} imports */
  #link(imports = {}) {
    this.#checkNotEnded();
    /** @type {WebAssembly.Instance | undefined} */
    let instance;
    /** @type {WebAssembly.Memory | undefined} */
    let memory;
    const host = hostFunctions(
      this.#log,
      () => {
        memory ??= findMemory(this.#module, imports, instance);
        return memory;
      },
      (message) => {
        this.#panic = message;
      },
    );
    const adopt = (/** @type {WebAssembly.Instance} */ made) => {
      instance = made;
      this.#instances.push(made);
      return made;
    };
    // Inherited, and not copied, since glue may give a proxy or getters.
    return { linked: Object.create(imports, { [HOST]: { value: host } }), adopt };
  }

  /**
   * An instance that was never made has no counts, and its start function may have broken a clause.
   * @param {unknown} error
   * @returns {never}
   */
  #lose(error) {
    this.#log.fail(`the module was not instantiated: ${error}`);
    throw error;
  }
}
