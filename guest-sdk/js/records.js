// The nine-field records that a guest embeds in `proviso.catalog` and passes to its imports.

/**
 * @typedef {object} Site
 * @property {string} kind
 * @property {string} guidance
 * @property {string} id
 * @property {{file: string, function: string, class: string, begin_line: number, begin_column: number}} location
 * @property {{text: string, vacuous?: boolean}} [clause] Set if it is a woven clause.
 */

/** Each kind's `assert_type` and `must_hit`. */
export const KINDS = new Map([
  ["Always", { assert_type: "always", must_hit: true }],
  ["AlwaysOrUnreachable", { assert_type: "always", must_hit: false }],
  ["Sometimes", { assert_type: "sometimes", must_hit: true }],
  ["Reachable", { assert_type: "reachability", must_hit: true }],
  ["Unreachable", { assert_type: "reachability", must_hit: false }],
]);

const FIELDS = 9;
const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * @param {Uint8Array} bytes
 * @returns {Site[]}
 */
export function parseRecords(bytes) {
  const fields = strictUtf8.decode(bytes).split("\0");
  if (fields.pop() !== "" || fields.length % FIELDS !== 0) throw new Error("a record is cut short");
  return Array.from({ length: fields.length / FIELDS }, (_, n) => site(fields.slice(n * FIELDS, (n + 1) * FIELDS)));
}

/** @param {string[]} fields */
function site([version, kind, guidance, id, file, line, column, module, name]) {
  /** @type {[string, string, boolean][]} */
  const checks = [
    ["version", version, version === "1"],
    ["kind", kind, KINDS.has(kind)],
    ["guidance", guidance, /^((numeric|boolean):(min|max))?$/.test(guidance)],
    ["line", line, /^\d*$/.test(line)],
    ["column", column, /^\d*$/.test(column)],
  ];
  for (const [field, value, isKnown] of checks) {
    if (!isKnown) throw new Error(`a record has the unknown ${field} \`${value}\``);
  }
  const location = { file, function: name, class: module, begin_line: Number(line), begin_column: Number(column) };
  return { kind, guidance, id, location };
}
