// Makes an instance of a guest, and records what crosses its boundary.

const { Log } = require("./log.cjs");
const { GuestMemory } = require("./memory.cjs");
const { settings } = require("./session.cjs");
const { captureStack, wantsStack } = require("./stacks.cjs");
const { asWasmFunction, convert, convertResults, isA } = require("./values.cjs");

const EVENTS = settings.events;
const FIXED_HOOKS = 5;
const { get: getEntry, set: setEntry } = WebAssembly.Table.prototype;
const setGlobal = Object.getOwnPropertyDescriptor(WebAssembly.Global.prototype, "value")?.set;

/**
 * @typedef {object} Manifest
 * @property {string} header
 * @property {(string | null)[]} imports The type of each, if it is a function, a table or a global.
 * @property {(string | null)[]} exports
 * @property {string[]} entryTypes
 * @property {number} entries
 * @property {number | null} start
 * @property {string[]} callbackTypes
 * @property {number} dataLines
 * @property {number} lineBytes
 * @property {number} bufferBytes
 * @property {number} blockBytes
 * @property {unknown[][]} reads
 * @property {unknown[]} readsOnReturn
 * @property {unknown[]} readsOnTrap
 */

/** @typedef {{digest: string, module: WebAssembly.Module, manifest: Manifest, counts: Uint8Array}} Guest */
/** @typedef {{recorder: Recorder, item: number, type: string | null}} Owner An item is an import's position, or an export's after those. */

class Recorder {
  /** Whether the guest's own code is running, and not an import. */
  #isInGuest = false;
  /** @type {Function[]} */
  #thunks = [];
  /** @type {Map<unknown, number> | undefined} */
  #entries;
  /** @type {WeakMap<Function, {wrapper: Function, type: number, id: number}>} */
  #callbacks = new WeakMap();
  #callbackCount = 0;
  /** @type {[WebAssembly.Global, Owner][]} Those that another module can set, unseen. */
  #sharedGlobals = [];

  /**
   * @param {Guest} guest
   * @param {import("./realm.cjs").Realm} realm
   * @param {WebAssembly.Module} original
   * @param {any[]} given The value of each import.
   * @param {Function} newTarget
   */
  constructor(guest, realm, original, given, newTarget) {
    const { manifest } = guest;
    this.guest = guest;
    this.realm = realm;
    const imports = WebAssembly.Module.imports(original);
    const hadEntries = imports.map(({ kind }, n) => kind === "table" && filledIndices(given[n]).length > 0);
    /** @type {WebAssembly.Instance} */
    this.instance = Reflect.construct(realm.Instance, [guest.module, this.#link(imports, given)], newTarget);
    const own = /** @type {Record<string, any>} */ (this.instance.exports);
    this.log = new Log(guest.digest, manifest.header, manifest.bufferBytes);
    this.inside = own["proviso-exec:inside"];
    this.hooks = own["proviso-exec:hooks"];
    for (const [item, { kind }] of imports.entries()) this.#noteImport(kind, item, given[item]);
    this.memory = new GuestMemory(own, this.log, manifest);
    this.#setHooks();

    const exports = Object.create(null);
    for (const [position, { name, kind }] of WebAssembly.Module.exports(original).entries()) {
      exports[name] = own[name];
      if (kind === "table" || kind === "global") this.#own(own[name], imports.length + position, manifest.exports[position]);
    }
    Object.defineProperty(this.instance, "exports", { value: Object.freeze(exports) });
    for (const [item, table] of given.entries()) {
      const owner = { recorder: this, item, type: manifest.imports[item] };
      for (const index of hadEntries[item] ? filledIndices(table) : []) this.noteEntry(owner, table, index);
    }
    this.log.rest();
    if (manifest.start !== null) this.#thunk(manifest.start)();
  }

  /**
   * @param {WebAssembly.ModuleImportDescriptor[]} imports
   * @param {any[]} given
   */
  #link(imports, given) {
    const linked = Object.create(null);
    for (const [item, { module, name, kind }] of imports.entries()) {
      linked[module] ??= Object.create(null);
      // The replay answers these itself.
      const isSdk = module === settings.hostModule && name !== "random";
      const isRecorded = kind === "function" && typeof given[item] === "function" && !isSdk;
      linked[module][name] ??= isRecorded ? this.#import(item, `${this.guest.manifest.imports[item]}`, given[item]) : given[item];
    }
    return linked;
  }

  /**
   * @param {string} kind
   * @param {number} item
   * @param {any} value
   */
  #noteImport(kind, item, value) {
    const type = this.guest.manifest.imports[item];
    const isGlobal = kind === "global" && isA(value, "Global");
    if (kind === "memory") this.log.word(value.buffer.byteLength / 65536);
    if (kind === "table") this.log.word(value.length);
    if (kind === "global" && type !== null) this.log.value(type, convert(type, isGlobal ? value.value : value));
    if (kind === "table" || isGlobal) this.#own(value, item, type);
    this.log.flush();
  }

  /**
   * @param {object} object
   * @param {number} item
   * @param {string | null} type
   */
  #own(object, item, type) {
    this.realm.owners.set(object, { recorder: this, item, type });
  }

  #setHooks() {
    const { memory } = this;
    const { entryTypes, reads } = this.guest.manifest;
    const hooks = [
      memory.touchLine,
      memory.touchRange,
      asWasmFunction(":", () => memory.followGrowth()),
      asWasmFunction("ii:", (/** @type {number} */ position, /** @type {number} */ word) => {
        memory.words[position] = word;
      }),
      asWasmFunction("i:", (/** @type {number} */ moment) => memory.read(reads[moment])),
      ...entryTypes.map((type) => asWasmFunction(`i${type}`, this.#entry(type))),
    ];
    for (const [index, hook] of hooks.entries()) setEntry.call(this.hooks, index, hook);
  }

  /** @param {number} entry */
  #thunk(entry) {
    this.#thunks[entry] ??= getEntry.call(this.hooks, FIXED_HOOKS + this.guest.manifest.entryTypes.length + entry);
    return this.#thunks[entry];
  }

  /** @param {string} type */
  #entry(type) {
    const [parameters, results] = type.split(":");
    const { log, memory, guest } = this;
    const { readsOnReturn, readsOnTrap } = guest.manifest;
    return (/** @type {number} */ entry, /** @type {any[]} */ ...values) => {
      const depth = log.depth;
      let returned;
      try {
        log.wake();
        log.depth++;
        this.#enter();
        if (wantsStack(guest.counts, entry)) this.#noteStack();
        log.event(EVENTS.call);
        log.word(entry);
        log.values(parameters, values);
        this.#isInGuest = true;
        returned = this.#thunk(entry)(...values);
        if (depth === 0 && readsOnReturn.length > 0) memory.read(readsOnReturn);
      } catch (error) {
        this.inside.value = 0;
        memory.read(readsOnTrap);
        this.#noteStack();
        this.#leave(EVENTS.trap);
        log.depth = depth;
        log.rest();
        throw error;
      }
      this.#leave(EVENTS.return);
      log.results(results, returned);
      log.depth = depth;
      log.rest();
      return returned;
    };
  }

  #noteStack() {
    const stack = captureStack(this.realm.Error);
    this.log.event(EVENTS.stack);
    this.log.text(stack);
  }

  #enter() {
    this.memory.enter();
    for (let n = 0; n < this.#sharedGlobals.length; n++) {
      const [global, owner] = this.#sharedGlobals[n];
      this.noteGlobal(owner, global.value);
    }
  }

  /**
   * Another module is about to import a table or a global of the guest's, as a dynamic library does.
   * @param {Owner} owner
   * @param {any} object
   * @returns {(() => void) | undefined} What to call once it has been instantiated.
   */
  share(owner, object) {
    if (isA(object, "Table")) {
      const earlier = Array.from({ length: object.length }, (_, index) => getEntry.call(object, index));
      return () => {
        for (const [index, entry] of earlier.entries()) {
          if (getEntry.call(object, index) !== entry) this.noteEntry(owner, object, index);
        }
      };
    }
    if (!this.#sharedGlobals.some(([global]) => global === object) && isMutable(object)) this.#sharedGlobals.push([object, owner]);
    return undefined;
  }

  /** @param {number} event */
  #leave(event) {
    this.#isInGuest = false;
    this.memory.leave();
    this.log.event(event);
  }

  /**
   * @param {number} id
   * @param {string} type
   * @param {Function} target
   */
  #import(id, type, target) {
    const [parameters, results] = type.split(":");
    return (/** @type {any[]} */ ...values) => {
      // Another module has called it, through a table that they share.
      if (!this.#isInGuest) return target(...values);
      const { log } = this;
      this.#leave(EVENTS.import);
      log.word(id);
      log.values(parameters, values);
      let returned;
      try {
        returned = convertResults(results, target(...values));
      } catch (error) {
        this.#enter();
        log.event(EVENTS.throw);
        log.text(describe(error));
        throw error;
      } finally {
        this.#isInGuest = true;
      }
      this.#enter();
      log.event(EVENTS.answer);
      log.results(results, returned);
      return returned;
    };
  }

  /**
   * JavaScript has set an entry of a table. A function that is not the guest's own is recorded as an import is.
   * @param {Owner} owner
   * @param {WebAssembly.Table} table
   * @param {number} index
   */
  noteEntry({ item, type }, table, index) {
    const { log } = this;
    const value = getEntry.call(table, index);
    log.wake();
    this.#entries ??= new Map(Array.from({ length: this.guest.manifest.entries }, (_, n) => [this.#thunk(n), n]));
    const entry = this.#entries.get(value);
    const callback = type === "r" && value !== null && entry === undefined ? this.#callback(value) : undefined;
    log.event(EVENTS.setEntry);
    log.word(item);
    log.word(index);
    if (type === "e") {
      log.value(type, value);
    } else if (callback) {
      setEntry.call(table, index, callback.wrapper);
      log.byte(2);
      log.word(callback.id);
      log.word(callback.type);
    } else {
      // The guest can call no function that has none of its types, so that is as good as null.
      log.byte(entry === undefined ? 0 : 1);
      if (entry !== undefined) log.word(entry);
    }
    log.rest();
  }

  /** @param {Function} target */
  #callback(target) {
    const { callbackTypes, imports } = this.guest.manifest;
    // Only linking tells the type of a function.
    const fits = (/** @type {string} */ type) => {
      try {
        return asWasmFunction(type, target) !== undefined;
      } catch {
        return false;
      }
    };
    const type = this.#callbacks.has(target) ? -1 : callbackTypes.findIndex(fits);
    if (type >= 0) {
      const id = imports.length + this.#callbackCount++;
      const recorded = this.#import(id, callbackTypes[type], target);
      const wrapper = asWasmFunction(callbackTypes[type], (/** @type {any[]} */ ...values) => {
        const was = this.inside.value;
        this.inside.value = 0;
        try {
          return recorded(...values);
        } finally {
          this.inside.value = was;
        }
      });
      this.realm.originals.set(wrapper, target);
      this.#callbacks.set(target, { wrapper, type, id });
    }
    return this.#callbacks.get(target);
  }

  /**
   * @param {Owner} owner
   * @param {WebAssembly.Table} table
   * @param {number} earlier Its length.
   */
  noteGrowth(owner, table, earlier) {
    this.log.wake();
    this.log.event(EVENTS.growTable);
    this.log.word(owner.item);
    this.log.word(table.length);
    for (const index of filledIndices(table, earlier)) this.noteEntry(owner, table, index);
    this.log.rest();
  }

  /**
   * @param {Owner} owner
   * @param {unknown} value
   */
  noteGlobal({ item, type }, value) {
    this.log.wake();
    if (type === null) {
      this.log.event(EVENTS.refusal);
      this.log.text("JavaScript set one of its globals to a reference that is no externref");
    } else {
      this.log.event(EVENTS.setGlobal);
      this.log.word(item);
      this.log.value(type, value);
    }
    this.log.rest();
  }
}

/** @param {WebAssembly.Global} global */
function isMutable(global) {
  try {
    setGlobal?.call(global, global.value);
    return true;
  } catch {
    return false;
  }
}

/** @param {WebAssembly.Table} table */
function filledIndices(table, start = 0) {
  if (!isA(table, "Table")) return [];
  const indices = Array.from({ length: table.length - start }, (_, n) => start + n);
  return indices.filter((index) => getEntry.call(table, index) !== null);
}

/**
 * Without running any of the user's code.
 * @param {unknown} error
 */
function describe(error) {
  const message = Object(error) === error ? Object.getOwnPropertyDescriptor(error, "message")?.value : String(error);
  return typeof message === "string" ? message : "an object";
}

module.exports = { Recorder };
