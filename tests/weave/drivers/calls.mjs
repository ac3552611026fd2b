// Makes each call, given as `[name, ...arguments]` in JSON, on one instance of MODULE.

import { appendFileSync, readFileSync } from "node:fs";
import { Run } from "../../../guest-sdk/js/index.js";

const [path, calls] = process.argv.slice(2);
try {
  const run = new Run(new WebAssembly.Module(readFileSync(path)), (line) => appendFileSync("log", line));
  const { exports } = await run.instantiate();
  /** @type {[string, ...number[]][]} */
  const parsed = JSON.parse(calls);
  const outcomes = parsed.map(([name, ...values]) => {
    try {
      return /** @type {Function} */ (exports[name])(...values) ?? null;
    } catch (error) {
      return { stack: /** @type {Error} */ (error).stack };
    }
  });
  run.end();
  console.log(JSON.stringify(outcomes));
} catch (error) {
  console.log(JSON.stringify({ refused: `${error}` }));
}
