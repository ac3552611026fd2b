// A hook of Node's loader, which lets an ES module import the guest SDK's interface.

/** @type {import("node:module").ResolveHook} */
export function resolve(specifier, context, next) {
  if (!/^proviso:guest\/host(@1\.0\.0)?$/.test(specifier)) return next(specifier, context);
  return { url: new URL("host.cjs", import.meta.url).href, shortCircuit: true };
}
