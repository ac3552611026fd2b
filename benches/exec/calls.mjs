// Makes CALLS calls that each pass 16 new bytes, with a memory of PAGES pages.

import { readFileSync } from "node:fs";

const [calls, pages] = process.argv.slice(2).map(Number);
const { memory, first } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync("calls.wasm"))).exports;
memory.grow(pages - 1);
const words = new Uint32Array(memory.buffer);
for (let n = 0; n < calls; n++) {
  words[256] = n;
  first(1024, 16);
}
