// Stands in for the ways to instantiate a module, while someone else's code runs.

/**
 * @typedef {object} Substitute
 * @property {WebAssembly.Module} module
 * @property {(theirs: WebAssembly.Module) => boolean} replaces
 * @property {(imports?: WebAssembly.Imports) => Promise<WebAssembly.Instance>} instantiate
 * @property {(imports?: WebAssembly.Imports) => WebAssembly.Instance} instantiateNow
 */

export const native = {
  instantiate: WebAssembly.instantiate,
  Instance: WebAssembly.Instance,
};

let isIntercepting = false;

/**
 * @template T
 * @param {Substitute} substitute
 * @param {() => T} glue
 * @returns {Promise<Awaited<T>>}
 */
export async function intercept(substitute, glue) {
  if (isIntercepting) throw new Error("another `intercept` has not finished");
  const { instantiate, instantiateStreaming, Instance } = WebAssembly;
  /** @type {(theirs: WebAssembly.Module, imports?: WebAssembly.Imports) => Promise<WebAssembly.WebAssemblyInstantiatedSource>} */
  const both = async (theirs, imports) =>
    substitute.replaces(theirs)
      ? { module: substitute.module, instance: await substitute.instantiate(imports) }
      : { module: theirs, instance: await instantiate(theirs, imports) };
  isIntercepting = true;
  try {
    Object.assign(WebAssembly, {
      /** @type {(source: BufferSource | WebAssembly.Module, imports?: WebAssembly.Imports) => Promise<unknown>} */
      instantiate: async (source, imports) =>
        source instanceof WebAssembly.Module
          ? (await both(source, imports)).instance
          : both(await WebAssembly.compile(source), imports),
      /** @type {typeof instantiateStreaming} */
      instantiateStreaming: async (source, imports) => both(await WebAssembly.compileStreaming(source), imports),
      Instance: new Proxy(Instance, {
        construct: (_, [theirs, imports]) =>
          substitute.replaces(theirs) ? substitute.instantiateNow(imports) : new Instance(theirs, imports),
      }),
    });
    return await glue();
  } finally {
    Object.assign(WebAssembly, { instantiate, instantiateStreaming, Instance });
    isIntercepting = false;
  }
}
