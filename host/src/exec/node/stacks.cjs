// The JavaScript stacks of calls. Which call will fail is known only later, and a stack can cost a thousand times as much
// as a call, so after the first calls of each function they get only a share of the time.

const { settings } = require("./session.cjs");

const FIRST_CALLS = 16;
const FIRST_MILLISECONDS = 200;
const SHARE = 0.03;
const FRAMES = 8;

// Tests may put a fake in its place.
const now = performance.now.bind(performance);
const started = now();
let spent = 0;
/** Even the clock is too slow to read at each call. */
let callsToSkip = 0;

/**
 * @param {Uint8Array} counts Of each entry's calls.
 * @param {number} entry
 */
function wantsStack(counts, entry) {
  if (counts[entry] < FIRST_CALLS) {
    counts[entry]++;
    return true;
  }
  if (--callsToSkip > 0) return false;
  if (settings.keepsAllStacks || spent < FIRST_MILLISECONDS + SHARE * (now() - started)) return true;
  callsToSkip = 64;
  return false;
}

/** @param {ErrorConstructor} RealmError A test runner maps the lines of its own realm's errors to their source. */
function captureStack(RealmError) {
  const [begun, limit] = [now(), RealmError.stackTraceLimit];
  try {
    Reflect.set(RealmError, "stackTraceLimit", FRAMES + 8);
    const isOwn = (/** @type {string} */ line) => [__dirname, "wasm://", "node:internal"].some((it) => line.includes(it));
    const lines = `${new RealmError().stack}`.split("\n").slice(1).filter((line) => !isOwn(line));
    return lines.slice(0, FRAMES).map((line) => line.trim()).join("\n");
  } catch {
    return "";
  } finally {
    Reflect.set(RealmError, "stackTraceLimit", limit);
    spent += now() - begun;
  }
}

module.exports = { captureStack, wantsStack };
