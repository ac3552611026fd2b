// Node runs this before anything else in each process and worker, and it sees to it that none below goes without. The
// other files take what they need as they load, before this or a test can put something in its place.

const childProcess = require("node:child_process");
const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");
const threads = require("node:worker_threads");
const { patchRealm, wrap } = require("./realm.cjs");
const { markEnded, settings } = require("./session.cjs");

const OPTION = `--require ${JSON.stringify(__filename)}`;

/** @param {string | undefined} options */
const withPreload = (options = "") => (options.includes(OPTION) ? options : `${OPTION} ${options}`);

/** @param {NodeJS.ProcessEnv} env */
const preloading = (env) => ({ ...env, NODE_OPTIONS: withPreload(env.NODE_OPTIONS) });

patchRealm(globalThis.WebAssembly, Error);

// Jest and jsdom run tests in contexts, each of which has a `WebAssembly` of its own.
const { runInContext } = vm.Script.prototype;
const realmOfContext = new vm.Script("[typeof WebAssembly === 'object' ? WebAssembly : undefined, Error]");
const contexts = new WeakSet();
/** @param {vm.Context} context */
function patchContext(context) {
  if (Object(context) !== context || contexts.has(context) || !vm.isContext(context)) return context;
  contexts.add(context);
  const [api, RealmError] = runInContext.call(realmOfContext, context);
  patchRealm(api, RealmError);
  return context;
}
wrap(vm, "createContext", (native, self, values) => patchContext(native.apply(self, values)));
wrap(vm.Script.prototype, "runInContext", (native, self, [context, ...rest]) => native.call(self, patchContext(context), ...rest));

// A child that is given variables of its own would go unchecked.
wrap(childProcess.ChildProcess.prototype, "spawn", (native, self, [options]) => {
  const name = "NODE_OPTIONS=";
  /** @type {string[]} */
  const pairs = options.envPairs ?? [];
  const own = name + withPreload(pairs.find((pair) => pair.startsWith(name))?.slice(name.length));
  return native.call(self, { ...options, envPairs: [...pairs.filter((pair) => !pair.startsWith(name)), own] });
});
for (const name of ["spawnSync", "execSync", "execFileSync"]) {
  wrap(childProcess, name, (native, self, values) => {
    const at = values.findIndex((it) => it !== null && typeof it === "object" && !Array.isArray(it));
    const options = { ...values[at], env: preloading(values[at]?.env ?? process.env) };
    return native.apply(self, at < 0 ? [...values.filter((it) => it !== undefined), options] : values.fill(options, at, at + 1));
  });
}
Object.assign(threads, {
  Worker: new Proxy(threads.Worker, {
    construct: (Worker, [file, options], newTarget) => {
      const env = options?.env ?? (options?.execArgv && process.env);
      return Reflect.construct(Worker, [file, typeof env === "object" ? { ...options, env: preloading(env) } : options], newTarget);
    },
  }),
});

// A test runner dismisses its workers in this way. Each recording still says whether it lacks anything.
wrap(childProcess.ChildProcess.prototype, "kill", (native, self, [signal]) => {
  if (signal === undefined || signal === "SIGTERM") markEnded(self.pid);
  return native.call(self, signal);
});
if (threads.isMainThread) {
  // A listener of the user's may yet make a guest.
  wrap(process, "emit", (native, self, values) => {
    if (values[0] !== "exit") return native.apply(self, values);
    try {
      return native.apply(self, values);
    } finally {
      markEnded(process.pid);
    }
  });
  wrap(process, "reallyExit", (native, self, values) => {
    markEnded(process.pid);
    return native.apply(self, values);
  });
}

// wasm-bindgen's glue looks for each of a guest's import modules by its name.
wrap(Module, "_resolveFilename", (native, self, values) =>
  values[0] === settings.hostModule ? `${__dirname}/host.cjs` : native.apply(self, values),
);
if (settings.resolvesHost) {
  // Jest and vitest have loaders of their own, which leave only built-in modules to Node.
  Object.assign(Module, { builtinModules: Object.freeze([...Module.builtinModules, settings.hostModule]) });
  wrap(Module, "isBuiltin", (native, _, [name]) => name === settings.hostModule || native(name));
}
// The loader's own thread runs this file too.
const isLoaderThread = !threads.isMainThread && threads.parentPort === null;
if (settings.resolvesHost && !isLoaderThread) Module.register?.("./resolve.mjs", pathToFileURL(__filename));
Module.syncBuiltinESMExports();
