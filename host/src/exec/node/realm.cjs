// Stands in for the ways to compile and instantiate a module, and to change its tables and globals, in one realm.

const { guestOf, marked } = require("./guests.cjs");
const { Recorder } = require("./recorder.cjs");
const { settings } = require("./session.cjs");
const { isA } = require("./values.cjs");

/**
 * @typedef {object} Realm
 * @property {typeof WebAssembly.Instance} Instance
 * @property {ErrorConstructor} Error
 * @property {WeakMap<object, import("./recorder.cjs").Owner>} owners
 * @property {WeakMap<object, Function>} originals What JavaScript put in a table, by what the table holds for it.
 */

/** Objects pass between realms, so all share these. */
const [owners, originals, patched] = [new WeakMap(), new WeakMap(), new WeakSet()];

/**
 * Keeps the name, the length and the properties of what it replaces.
 * @param {any} object
 * @param {string} name
 * @param {(native: Function, self: any, values: any[]) => unknown} apply
 */
function wrap(object, name, apply) {
  if (object[name]) object[name] = new Proxy(object[name], { apply });
}

/**
 * @param {WebAssembly.Module} module
 * @param {any} imports
 */
function withHost(module, imports) {
  if (imports?.[settings.hostModule]) return imports;
  if (!WebAssembly.Module.imports(module).some((it) => it.module === settings.hostModule)) return imports;
  return Object.create(imports ?? null, { [settings.hostModule]: { value: require("./host.cjs") } });
}

/**
 * @param {typeof WebAssembly | undefined} api
 * @param {ErrorConstructor} RealmError
 */
function patchRealm(api, RealmError) {
  if (!api || patched.has(api)) return;
  patched.add(api);
  const { Instance, Module, compile, instantiate } = api;
  const realm = { Instance, Error: RealmError, owners, originals };

  /** @type {(module: WebAssembly.Module, imports: any, newTarget?: Function) => WebAssembly.Instance | undefined} */
  const record = (module, offered, newTarget = Instance) => {
    const [guest, wanted, imports] = [guestOf(module), Module.imports(module), withHost(module, offered)];
    const canShare = wanted.some(({ kind }) => kind === "table" || kind === "global");
    if (!guest && !canShare && imports === offered) return undefined;
    // The engine is left to say what is wrong with such imports.
    if (wanted.some((it) => Object(imports?.[it.module]) !== imports?.[it.module])) return undefined;
    const given = wanted.map((it) => (guest || it.kind !== "function" ? imports[it.module][it.name] : undefined));
    const noteChanges = given.map((object) => owners.get(object)?.recorder.share(owners.get(object), object));
    try {
      if (guest) return new Recorder(guest, realm, module, given, newTarget).instance;
      return Reflect.construct(Instance, [module, imports], newTarget);
    } finally {
      for (const note of noteChanges) note?.();
    }
  };
  /** @type {(module: WebAssembly.Module, imports: any) => Promise<WebAssembly.Instance>} */
  const instantiateModule = async (module, imports) => record(module, imports) ?? instantiate(module, imports);
  /** @type {(compiling: Promise<WebAssembly.Module>, imports: any) => Promise<unknown>} */
  const both = (compiling, imports) => compiling.then(async (module) => ({ module, instance: await instantiateModule(module, imports) }));

  api.Module = new Proxy(Module, {
    construct: (_, [source, ...rest], newTarget) => Reflect.construct(Module, [marked(source), ...rest], newTarget),
  });
  api.Instance = new Proxy(Instance, {
    construct: (_, [module, imports], newTarget) =>
      (isA(module, "Module") && record(module, imports, newTarget)) || Reflect.construct(Instance, [module, imports], newTarget),
  });
  for (const name of /** @type {const} */ (["Module", "Instance"])) api[name].prototype.constructor = api[name];
  wrap(api, "compile", (native, _, [source, ...rest]) => native(marked(source), ...rest));
  wrap(api, "instantiate", (_, __, [source, imports, ...rest]) =>
    isA(source, "Module") ? instantiateModule(source, imports) : both(Reflect.apply(compile, api, [marked(source), ...rest]), imports),
  );
  const { compileStreaming } = api;
  /** @type {(source: any, rest: any[]) => Promise<WebAssembly.Module>} */
  const compileResponse = async (source, rest) => {
    const response = await source;
    const copy = response?.bodyUsed === false ? response.clone() : undefined;
    // The engine is left to say what is wrong with the response.
    const module = await Reflect.apply(compileStreaming, api, [response, ...rest]);
    const original = await copy.arrayBuffer();
    const bytes = marked(original);
    return bytes === original ? module : compile(bytes);
  };
  wrap(api, "compileStreaming", (_, __, [source, ...rest]) => compileResponse(source, rest));
  wrap(api, "instantiateStreaming", (_, __, [source, imports, ...rest]) => both(compileResponse(source, rest), imports));
  patchTables(api);
  patchGlobals(api);
}

/** @param {typeof WebAssembly} api */
function patchTables({ Table: { prototype } }) {
  const { get, set, grow } = prototype;
  // Not proxies, since glue calls these often.
  Object.assign(prototype, {
    /** @type {(this: WebAssembly.Table, index: number) => unknown} */
    get(index) {
      const value = get.call(this, index);
      return (typeof value === "function" && originals.get(value)) || value;
    },
    /** @type {(this: WebAssembly.Table, index: number, ...value: any[]) => void} */
    set(index, ...value) {
      set.call(this, index, ...value);
      const owner = owners.get(this);
      owner?.recorder.noteEntry(owner, this, Math.trunc(index));
    },
    /** @type {(this: WebAssembly.Table, delta: number, ...value: any[]) => number} */
    grow(delta, ...value) {
      const earlier = grow.call(this, delta, ...value);
      const owner = owners.get(this);
      owner?.recorder.noteGrowth(owner, this, earlier);
      return earlier;
    },
  });
}

/** @param {typeof WebAssembly} api */
function patchGlobals({ Global: { prototype } }) {
  const native = Object.getOwnPropertyDescriptor(prototype, "value");
  Object.defineProperty(prototype, "value", {
    ...native,
    set(value) {
      native?.set?.call(this, value);
      const owner = owners.get(this);
      owner?.recorder.noteGlobal(owner, this.value);
    },
  });
}

module.exports = { patchRealm, wrap };
