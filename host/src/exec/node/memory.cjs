// Finds what JavaScript has written to a guest's memory, in the lines that the guest or a check is about to use.

const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { settings } = require("./session.cjs");

const PAGE = 65536;
const { Instance, Memory, Module } = WebAssembly;
/** @type {WebAssembly.Module[] | undefined} */
let helpers;

/** @typedef {any} Term As `weave/recorder/reads.rs` has it. */
/** @typedef {any} Read */

class GuestMemory {
  /** The words of the call whose checks are about to read. */
  words = new Uint32Array(2000);
  #pages = 0;
  #bytes = Buffer.alloc(0);
  #isAllOpen = false;
  #hasDataBeenOpen = false;

  /**
   * @param {Record<string, any>} own The exports of the recordable module.
   * @param {import("./log.cjs").Log} log
   * @param {import("./recorder.cjs").Manifest} manifest
   */
  constructor(own, log, manifest) {
    const [memory, tags, turn] = ["memory", "tags", "turn"].map((name) => own[`proviso-exec:${name}`]);
    this.hasMemory = memory !== undefined;
    /** @type {WebAssembly.Memory} */
    this.memory = memory ?? new Memory({ initial: 0 });
    this.tags = tags;
    this.log = log;
    this.manifest = manifest;
    helpers ??= ["shadow", "scanner"].map((name) => new Module(readFileSync(join(__dirname, `${name}.wasm`))));
    const recorder = { memory: log.memory, flush: () => log.flush(), dataLines: manifest.dataLines };
    const guest = /** @type {any} */ ({ memory: this.memory, tags, turn, tag: true });
    const { exports } = new Instance(helpers[1], { guest, shadow: new Instance(helpers[0], { recorder }).exports });
    this.touchLine = exports.touchLine;
    this.touchRange = /** @type {(at: number, length: number) => void} */ (exports.touchRange);
    this.closeAll = /** @type {() => void} */ (exports.closeAll);
    this.nextTurn = /** @type {() => void} */ (exports.nextTurn);
    this.followGrowth();
  }

  /** Control passes to the guest. */
  enter() {
    // Growth detaches the buffer.
    if (this.#bytes.length === 0 && this.hasMemory && this.followGrowth()) {
      this.log.event(settings.events.grow);
      this.log.word(this.#pages);
    }
  }

  /** Control passes to JavaScript. */
  leave() {
    this.closeAll();
    this.#isAllOpen = false;
  }

  /** Gives whether the memory has grown. */
  followGrowth() {
    const { lineBytes, bufferBytes, blockBytes } = this.manifest;
    const earlier = this.#pages;
    const { buffer } = this.memory;
    this.#bytes = Buffer.from(buffer, 0, Math.min(buffer.byteLength, settings.limits.memoryBytes));
    this.#pages = this.#bytes.length / PAGE;
    if (buffer.byteLength > this.#bytes.length) {
      this.log.event(settings.events.refusal);
      this.log.text(`its memory has grown past the limit of ${settings.limits.memoryBytes / 2 ** 30} GiB`);
    }
    if (this.#pages === earlier) return false;
    this.log.reserve(bufferBytes + this.#pages * blockBytes);
    this.tags.grow(2 ** Math.ceil(Math.log2(this.#bytes.length / lineBytes)) - this.tags.length, null);
    // The last line's tag did not cover a line after it.
    if (earlier > 0) this.tags.set((earlier * PAGE) / lineBytes - 1, null);
    this.nextTurn();
    return true;
  }

  /**
   * @param {Read[]} reads
   * @param {number} item
   */
  read(reads, item = 0) {
    for (const read of reads) {
      if (read === "all") {
        this.#readAll();
      } else if (read.each) {
        const { at, count, size, reads: inner } = read.each;
        const [start, items] = [this.#value(at, item), this.#value(count, item)];
        if (start + items * size > this.#bytes.length) continue;
        this.touchRange(start, items * size);
        for (let n = 0; inner.length > 0 && n < items; n++) this.read(inner, start + n * size);
      } else if (read.if) {
        this.read(this.#value(read.if.test, item) === 0 ? read.if.zero : read.if.nonzero, item);
      } else {
        const start = this.#value(read.until_nul, item);
        const end = this.#bytes.indexOf(0, start) + 1 || this.#bytes.length;
        if (start < end) this.touchRange(start, end - start);
      }
    }
  }

  /**
   * @param {Term} term
   * @param {number} item
   * @returns {number}
   */
  #value(term, item) {
    if (term === "item") return item;
    if (term.word !== undefined) return this.words[term.word];
    if (term.constant !== undefined) return term.constant;
    if (term.load) {
      const at = this.#value(term.load, item);
      return at + 4 > this.#bytes.length ? 0 : this.#bytes.readUInt32LE(at);
    }
    const [left, right] = term.add ?? term.subtract ?? term.multiply;
    const [a, b] = [this.#value(left, item), this.#value(right, item)];
    return (term.multiply ? Math.imul(a, b) : term.add ? a + b : a - b) >>> 0;
  }

  #readAll() {
    if (this.#isAllOpen) return;
    this.#isAllOpen = true;
    const { lineBytes, bufferBytes, blockBytes, dataLines } = this.manifest;
    if (!this.#hasDataBeenOpen) this.touchRange(0, Math.min(dataLines * lineBytes, this.#bytes.length));
    this.#hasDataBeenOpen = true;
    const shadow = Buffer.from(this.log.memory.buffer);
    for (let page = 0; page < this.#pages; page++) {
      const [at, copy] = [page * PAGE, bufferBytes + page * blockBytes];
      if (this.#bytes.compare(shadow, copy, copy + PAGE, at, at + PAGE) !== 0) this.touchRange(at, PAGE);
    }
  }
}

module.exports = { GuestMemory };
