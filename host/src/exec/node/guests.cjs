// Tells the guests that are to be checked from other modules.

const { spawnSync } = require("node:child_process");
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");
const { settings } = require("./session.cjs");
const { section } = require("./values.cjs");

/** A module takes this section with it to other threads, where its bytes are unknown. */
const SECTION = "proviso.exec";
const { Module, validate } = WebAssembly;

/** @type {Map<string, import("./recorder.cjs").Guest | undefined>} */
const guests = new Map();

/**
 * The digest leaves custom sections out, so that a stripped build is the same guest.
 * @param {Buffer} bytes
 */
function survey(bytes) {
  const hash = require("node:crypto").createHash("sha256");
  let carriesChecks = false;
  for (let at = 8; at < bytes.length; ) {
    const id = bytes[at++];
    let size = 0;
    for (let scale = 1, more = true; more && at < bytes.length; scale *= 128) {
      size += (bytes[at] & 0x7f) * scale;
      more = bytes[at++] >= 0x80;
    }
    const content = bytes.subarray(at, at + size);
    at += size;
    if (id !== 0) hash.update(Buffer.of(id)).update(content);
    // A custom section, an import of the SDK's, or the export that shows that such a section has been stripped.
    if (id === 0) carriesChecks ||= /^proviso\.(spec|catalog)$/.test(content.toString("latin1", 1, 1 + content[0]));
    if (id === 2 || id === 7) carriesChecks ||= content.includes(id === 2 ? "proviso:guest/" : "proviso-keep:");
  }
  return { digest: hash.digest("hex"), carriesChecks };
}

/**
 * What to compile in place of `source`.
 * @param {any} source
 */
function marked(source) {
  const { isAnyArrayBuffer } = require("node:util").types;
  if (!ArrayBuffer.isView(source) && !isAnyArrayBuffer(source)) return source;
  const bytes = ArrayBuffer.isView(source) ? Buffer.from(source.buffer, source.byteOffset, source.byteLength) : Buffer.from(source);
  const { digest, carriesChecks } = survey(bytes);
  const path = join(settings.folder, digest);
  const isWanted = existsSync(`${path}.json`) || (settings.findsGuests && carriesChecks);
  if (!isWanted || !validate(/** @type {BufferSource} */ (source))) return source;
  if (!existsSync(`${path}.json`)) {
    const draft = `${path}.${process.pid}-${threadId}`;
    writeFileSync(draft, bytes);
    renameSync(draft, `${path}.found`);
    spawnSync(settings.binary, ["exec", "--prepare", `${path}.found`], { stdio: "ignore" });
  }
  return Buffer.concat([bytes, Buffer.from(section(0, [SECTION.length, ...Buffer.from(SECTION + digest)]))]);
}

/** @param {WebAssembly.Module} module */
function guestOf(module) {
  const [mark] = Module.customSections(module, SECTION);
  const digest = mark ? Buffer.from(mark).toString("latin1") : "";
  if (!/^[0-9a-f]{64}$/.test(digest)) return undefined;
  const path = join(settings.folder, digest);
  if (!guests.has(digest) && existsSync(`${path}.json`)) {
    const manifest = JSON.parse(readFileSync(`${path}.json`, "utf8"));
    const recordable = new Module(readFileSync(`${path}.wasm`));
    guests.set(digest, { digest, module: recordable, manifest, counts: new Uint8Array(manifest.entries) });
  }
  if (!guests.has(digest)) writeFileSync(`${path}.unrecorded`, "");
  return guests.get(digest);
}

module.exports = { guestOf, marked };
