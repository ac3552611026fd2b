// Calls the module that the page holds, once well and once badly, and leaves what came of it in `data-seen`.

import { Run } from "../../../guest-sdk/js/index.js";

const hex = document.body.dataset.module ?? "";
const module = new WebAssembly.Module(Uint8Array.from(hex.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16)));
const seen = { result: 0, stack: "", log: "" };
const run = new Run(module, (line) => {
  seen.log += line;
});
// The page is read once it has loaded, so nothing here may wait for a task.
const { exports } = await run.intercept(() => new WebAssembly.Instance(module));
const max = /** @type {(x: number, y: number) => number} */ (exports.max_int);
seen.result = max(3, 4);
try {
  max(-1, 0);
} catch (error) {
  seen.stack = /** @type {Error} */ (error).stack ?? "";
}
run.end();
const bytes = new TextEncoder().encode(JSON.stringify(seen));
document.body.dataset.seen = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
