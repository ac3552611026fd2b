// The file of one instance's events.
//
// Test runners kill their workers, and nothing runs then. So the events are written as soon as JavaScript is idle, and
// a byte of the header says whether any may be missing.

const { closeSync, openSync, writeFileSync, writeSync } = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");
const { markRunning, settings } = require("./session.cjs");

const { events: EVENTS, limits } = settings;
const [BUSY, IDLE] = [Buffer.from("B"), Buffer.from("I")];
const STATE_POSITION = settings.magic.length;
/** The buffer's first word is where its events end. */
const FIRST = 4;
/** Each busy log has an open file. */
const MOST_BUSY = 32;

// Tests may put fakes in their place.
const { nextTick } = process;
const now = Date.now;

/** @type {Set<Log>} */
const busy = new Set();
let count = 0;
let isScheduled = false;
let isExiting = false;

function settleAll() {
  isScheduled = false;
  for (const log of busy) log.settle();
}

process.on("exit", () => {
  isExiting = true;
  for (const log of busy) log.end();
});

class Log {
  /** How many calls of the guest are running. */
  depth = 0;
  #file = -1;
  #length = 0;
  #isBroken = false;

  /**
   * @param {string} digest
   * @param {string} header
   * @param {number} bufferBytes
   */
  constructor(digest, header, bufferBytes) {
    this.memory = new WebAssembly.Memory({ initial: bufferBytes / 65536 });
    this.view = new DataView(this.memory.buffer);
    this.view.setUint32(0, FIRST, true);
    this.room = bufferBytes / 2;
    this.path = join(settings.folder, `${digest}-${now()}-${process.pid}-${threadId}-${count++}.recording`);
    const start = Buffer.from(`${settings.magic}B${header}\n`);
    markRunning();
    writeFileSync(this.path, start, { mode: 0o600, flag: "wx" });
    this.#length = start.length;
    this.wake();
  }

  /** @param {number} bytes */
  reserve(bytes) {
    this.memory.grow(Math.max(0, Math.ceil((bytes - this.memory.buffer.byteLength) / 65536)));
    this.view = new DataView(this.memory.buffer);
  }

  /** Comes before anything that JavaScript does to the guest. */
  wake() {
    if (this.#file >= 0 || this.#isBroken) return;
    if (busy.size >= MOST_BUSY) for (const log of busy) log.settle();
    // Whoever makes an instance and ends at once must not be taken for killed.
    if (!isScheduled) nextTick(settleAll);
    isScheduled = true;
    this.#attempt(() => {
      this.#file = openSync(this.path, "r+");
      writeSync(this.#file, BUSY, 0, 1, STATE_POSITION);
    });
    busy.add(this);
  }

  /** Comes after it. No tick follows the `exit` event. */
  rest() {
    if (isExiting) this.settle();
  }

  settle() {
    if (this.depth > 0 || this.#file < 0) return;
    this.flush();
    this.#attempt(() => writeSync(this.#file, IDLE, 0, 1, STATE_POSITION));
    closeSync(this.#file);
    this.#file = -1;
    busy.delete(this);
  }

  /** The thread ends, perhaps inside an import. */
  end() {
    if (this.depth > 0) this.event(EVENTS.exit);
    this.depth = 0;
    this.settle();
  }

  flush() {
    const end = this.view.getUint32(0, true);
    this.view.setUint32(0, FIRST, true);
    this.#attempt(() => {
      for (let at = FIRST; at < end; ) {
        const written = writeSync(this.#file, this.view, at, end - at, this.#length);
        at += written;
        this.#length += written;
      }
      if (this.#length > limits.recordingBytes) throw new Error("it is over the size limit");
    });
  }

  /**
   * The user's code must not see an error of ours. The file stays busy, so the gate fails.
   * @param {() => void} write
   */
  #attempt(write) {
    if (this.#isBroken) return;
    try {
      write();
    } catch (error) {
      this.#isBroken = true;
      process.stderr.write(`proviso: cannot write a recording: ${error}\n`);
    }
  }

  /**
   * Half of the buffer is kept free, so an event that has begun always fits.
   * @param {number} kind
   */
  event(kind) {
    if (this.view.getUint32(0, true) > this.room) this.flush();
    this.byte(kind);
  }

  /** @param {number} bytes */
  #take(bytes) {
    const at = this.view.getUint32(0, true);
    this.view.setUint32(0, at + bytes, true);
    return at;
  }

  /** @param {number} n */
  byte(n) {
    this.view.setUint8(this.#take(1), n);
  }

  /** @param {number} n */
  word(n) {
    this.view.setInt32(this.#take(4), n, true);
  }

  /** @param {string} text */
  text(text) {
    const bytes = Buffer.from(text.slice(0, limits.textBytes)).subarray(0, limits.textBytes);
    this.word(bytes.length);
    new Uint8Array(this.view.buffer).set(bytes, this.#take(bytes.length));
    if (this.view.getUint32(0, true) > this.room) this.flush();
  }

  /**
   * @param {string} type
   * @param {any} value
   */
  value(type, value) {
    if (type === "i") this.word(value);
    else if (type === "d") this.view.setFloat64(this.#take(8), value, true);
    else if (type === "f") this.view.setFloat32(this.#take(4), value, true);
    else if (type === "j") this.view.setBigInt64(this.#take(8), value, true);
    else this.#reference(value);
  }

  /**
   * @param {string} types
   * @param {any[]} values
   */
  values(types, values) {
    for (let n = 0; n < types.length; n++) this.value(types[n], values[n]);
  }

  /**
   * @param {string} types
   * @param {any} returned
   */
  results(types, returned) {
    if (types.length === 1) this.value(types, returned);
    else this.values(types, returned);
  }

  /**
   * An object is not looked into, since that could run its getters.
   * @param {unknown} value
   */
  #reference(value) {
    const constant = [null, undefined, false, true].indexOf(/** @type {any} */ (value));
    if (constant >= 0) {
      this.byte(constant);
    } else if (typeof value === "number") {
      this.byte(4);
      this.value("d", value);
    } else if (typeof value === "string" && value.length <= limits.textBytes / 3) {
      this.byte(5);
      this.text(value);
    } else {
      this.byte(6);
    }
  }
}

module.exports = { Log };
