#!/usr/bin/env node
// Runs the binary that npm has installed for this platform.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const name = `wasm-proviso-${process.platform}-${process.arch}`;

/** @param {string} why */
function refuse(why) {
  console.error(`error: ${why}\n = help: install with optional dependencies, or build it with \`cargo install wasm-proviso\``);
  return process.exit(2);
}

function findBinary() {
  try {
    return createRequire(import.meta.url).resolve(`${name}/proviso${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return refuse(`the package ${name}, which would have Proviso for this platform, is not installed`);
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
// A terminal sends this one to the child too, which takes a second for a demand to stop at once.
process.on("SIGINT", () => {});
for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"])) process.on(signal, () => child.kill(signal));
child.on("error", (error) => refuse(`cannot run the binary of ${name}: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
