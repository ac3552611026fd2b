// Decodes each frame, given in hex, with zstddec's own code: on MODULE, or on its own module if that is `-`.

import { appendFileSync, readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Run } from "../../../guest-sdk/js/index.js";

const [path, ...frames] = process.argv.slice(2);
const { ZSTDDecoder } = await import(pathToFileURL("zstddec.mjs").href);
const decoder = new ZSTDDecoder();
const run =
  path === "-" ? undefined : new Run(new WebAssembly.Module(readFileSync(path)), (line) => appendFileSync("log", line));
await (run ? run.intercept(() => decoder.init()) : decoder.init());

const outcomes = frames.map((frame) => {
  try {
    const decoded = decoder.decode(Buffer.from(frame, "hex"));
    return { length: decoded.length, start: Buffer.from(decoded.slice(0, 11)).toString("latin1") };
  } catch (error) {
    return { stack: /** @type {Error} */ (error).stack };
  }
});
run?.end();
console.log(JSON.stringify(outcomes));
