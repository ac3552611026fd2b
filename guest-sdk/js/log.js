// The lines of one run's event log.

import { KINDS } from "./records.js";

/** @typedef {import("./records.js").Site} Site */

const VERSION = "0.1.0";
const MOST_DETAILS = 4 << 20;
const MOST_DEPTH = 100;

export class Log {
  #write;
  #run = Array.from(crypto.getRandomValues(new Uint8Array(8)), (n) => n.toString(16).padStart(2, "0")).join("");
  #hasHole = false;
  /** @type {Map<string, {site: Site, told: Set<boolean>, best?: string | number | bigint}>} */
  #properties = new Map();

  /**
   * @param {(line: string) => void} write
   * @param {Record<string, string>} waivers
   * @param {string} key Tells the module from others in a report.
   */
  constructor(write, waivers, key) {
    this.#write = write;
    const run = this.#run;
    const language = { name: "Proviso", version: VERSION };
    this.#line("antithesis_sdk", JSON.stringify({ language, sdk_version: VERSION, protocol_version: "1.1.0", run }));
    this.#line("proviso_start", JSON.stringify({ run, version: 2, guest: { key }, waivers }));
  }

  /** @param {Site} site */
  declare(site) {
    let property = this.#properties.get(site.id);
    if (property?.site.kind === site.kind) return property;
    // A second kind is written too, so that `report` refuses the log.
    this.#line("antithesis_assert", JSON.stringify({ ...assertion(site, false, false), ...site.clause, run: this.#run }));
    if (property) throw new Error(`\`${site.id}\` is both ${property.site.kind} and ${site.kind}`);
    if (site.guidance) this.#line("antithesis_guidance", JSON.stringify(guidance(site, false)));
    property = { site, told: new Set() };
    this.#properties.set(site.id, property);
    return property;
  }

  /**
   * @param {Site} site
   * @param {boolean} given
   * @param {string} details
   */
  hit(site, given, details) {
    const condition = site.kind === "Reachable" || (site.kind !== "Unreachable" && given);
    const { told } = this.declare(site);
    if (told.has(condition)) return;
    told.add(condition);
    const line = { ...assertion(site, true, condition), run: this.#run };
    this.#line("antithesis_assert", withField(line, "details", asObject(details)));
  }

  /**
   * @param {Site} site
   * @param {string} text
   */
  guide(site, text) {
    const property = this.declare(site);
    const data = asObject(text);
    if (!site.guidance) throw new Error(`\`${site.id}\` has an empty guidance field`);
    if (data !== oneLine(text)) throw new Error(`the guidance for \`${site.id}\` is not a JSON object within limits`);
    const now = site.guidance.startsWith("boolean") ? JSON.stringify(JSON.parse(data)) : gap(data);
    if (now === undefined || now === property.best) return;
    if (typeof now !== "string" && typeof property.best !== "string" && property.best !== undefined) {
      if (!(site.guidance.endsWith("max") ? now > property.best : now < property.best)) return;
    }
    property.best = now;
    this.#line("antithesis_guidance", withField(guidance(site, true), "guidance_data", data));
  }

  /**
   * @param {string} name
   * @param {string} details
   */
  event(name, details) {
    if (/^(antithesis|proviso)_/.test(name)) throw new Error(`the event name \`${name}\` is reserved`);
    this.#line(name, asObject(details) ?? "{}");
  }

  /** @param {string} details */
  setupComplete(details) {
    this.#line("antithesis_setup", withField({ status: "complete" }, "details", asObject(details)));
  }

  /** @param {string} reason */
  fail(reason) {
    this.#line("proviso_scenario", JSON.stringify({ run: this.#run, name: "JavaScript run", passed: false, reason }));
  }

  /** @param {[Site, [number, number]][]} counted */
  end(counted) {
    for (const [site, [trues, falses]] of counted) {
      if (trues > 0) this.hit(site, true, "");
      if (falses > 0) this.hit(site, false, "");
    }
    const counts = Object.fromEntries(counted.map(([site, pair]) => [site.id, pair]));
    this.#line("proviso_end", JSON.stringify({ run: this.#run, counts }));
  }

  /**
   * After a failed write nothing more is written, so a log with a hole never has an end.
   * @param {string} name
   * @param {string} body
   */
  #line(name, body) {
    if (this.#hasHole) throw new Error("an earlier line of the log could not be written");
    this.#hasHole = true;
    this.#write(`{${JSON.stringify(name)}:${body}}\n`);
    this.#hasHole = false;
  }
}

/**
 * @param {Site} site
 * @param {boolean} hit
 * @param {boolean} condition
 */
function assertion({ kind, id, location }, hit, condition) {
  return { hit, condition, id, message: id, display_type: kind, ...KINDS.get(kind), location };
}

/**
 * @param {Site} site
 * @param {boolean} hit
 */
function guidance({ guidance, id, location }, hit) {
  const [guidance_type, direction] = guidance.split(":");
  return { guidance_type, id, message: id, location, maximize: direction === "max", hit };
}

/**
 * A guest's JSON is passed on as text, since parsing would round its 64-bit integers.
 * @param {object} object
 * @param {string} name
 * @param {string | undefined} json
 */
function withField(object, name, json) {
  const text = JSON.stringify(object);
  return json === undefined ? text : `${text.slice(0, -1)},"${name}":${json}}`;
}

/** @param {string} json */
function oneLine(json) {
  return json.replace(/[\r\n]/g, " ").trim();
}

/**
 * What a guest passed as details, as the text of a JSON object.
 * @param {string} text
 */
function asObject(text) {
  if (text === "") return undefined;
  if (text.length > MOST_DETAILS) return `{"omitted":"the details are over the limit of ${MOST_DETAILS} bytes"}`;
  if (!isReadable(text)) return JSON.stringify({ value: text });
  const json = oneLine(text);
  if (json === "null") return undefined;
  return json.startsWith("{") ? json : `{"value":${json}}`;
}

/**
 * Whether it is JSON that `report` can read back, which is less than JavaScript takes.
 * @param {string} text
 */
function isReadable(text) {
  /** @type {(value: unknown, depth: number) => boolean} */
  const fits = (value, depth) => {
    if (typeof value === "string") return !/\p{Surrogate}/u.test(value);
    if (typeof value === "number") return Number.isFinite(value);
    if (typeof value !== "object" || value === null) return true;
    return depth < MOST_DEPTH && Object.entries(value).every(([key, item]) => fits(key, 0) && fits(item, depth + 1));
  };
  try {
    return fits(JSON.parse(text), 0);
  } catch {
    return false;
  }
}

/**
 * `left - right`, exactly where both are integers.
 * @param {string} json
 */
function gap(json) {
  const { left, right } = JSON.parse(json);
  if (typeof left !== "number" || typeof right !== "number") return undefined;
  const [a, b] = ["left", "right"].map((name) => json.match(`"${name}"\\s*:\\s*(-?\\d+)\\s*[,}]`)?.[1]);
  return a && b && Number(a) === left && Number(b) === right ? BigInt(a) - BigInt(b) : left - right;
}
