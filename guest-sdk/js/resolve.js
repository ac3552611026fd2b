// Lets glue for Node find the guest SDK's interface by its name.

import { HOST } from "./host.js";
import * as imports from "./imports.js";

let isResolved = false;

/** It lasts, since Node's loader cannot give a hook up. Elsewhere than in Node it does nothing. */
export function resolveHostInNode() {
  const Module = /** @type {any} */ (globalThis.process?.getBuiltinModule?.("node:module"));
  if (isResolved || !Module) return;
  isResolved = true;
  Module._load = new Proxy(Module._load, {
    apply: (load, self, values) => (values[0] === HOST ? imports : Reflect.apply(load, self, values)),
  });
  const found = JSON.stringify({ url: new URL("imports.js", import.meta.url).href, shortCircuit: true });
  const hook = `export const resolve = (name, context, next) => name === "${HOST}" ? ${found} : next(name, context);`;
  Module.register(`data:text/javascript,${encodeURIComponent(hook)}`);
}
