// What `proviso exec` has left in this folder, and what this process leaves for it.

const { readFileSync, rmSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");

/**
 * @type {{
 *   folder: string, magic: string, binary: string, hostModule: string, findsGuests: boolean, resolvesHost: boolean,
 *   keepsAllStacks: boolean, events: Record<string, number>,
 *   limits: {recordingBytes: number, textBytes: number, memoryBytes: number},
 * }}
 */
const settings = { ...JSON.parse(readFileSync(join(__dirname, "settings.json"), "utf8")), folder: __dirname };

/** @param {number | undefined} pid */
const marker = (pid) => join(__dirname, `${pid}.running`);

let isMarked = false;

/** Says that this process has a guest. One that is killed leaves the mark behind. */
function markRunning() {
  if (!isMarked) writeFileSync(marker(process.pid), "");
  isMarked = true;
}

/** @param {number | undefined} pid */
function markEnded(pid) {
  rmSync(marker(pid), { force: true });
}

module.exports = { markEnded, markRunning, settings };
