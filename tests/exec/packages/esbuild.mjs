import { transform } from "esbuild-wasm";

// The guest runs in a process of its own, which outlives this one.
console.log((await transform("const twice = (n: number): number => n * 2", { loader: "ts", minify: true })).code);
