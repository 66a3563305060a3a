// GKE's own fields, which are too many for controls, and so are edited as YAML.

import { send } from "../api.js";
import { membersOf } from "./draft.js";

/** @import {Draft, Spot, Value} from "./draft.js" */

/**
 * @typedef {object} Reading
 * @property {Value} value
 * @property {Record<string, number>} lines the line of each field, by its dotted path
 * @property {{line: number, message: string}[]} problems
 * @property {string[]} changed the paths whose values were edited
 */

/**
 * @param {Draft} draft
 * @param {Spot} spot
 */
export function gkeText(draft, spot) {
  return draft.kept(spot.key) ?? toYAML(spot.stored, "");
}

/**
 * It also keeps the value that the typing began from, so that someone else's later change does not look like an edit.
 * @param {Draft} draft
 * @param {Spot} spot
 * @param {string} text
 */
export function typeGKE(draft, spot, text) {
  const edited = text !== toYAML(spot.stored, "");
  const before = draft.kept(`before ${spot.key}`) ?? JSON.stringify(spot.stored ?? {});
  draft.keep(`before ${spot.key}`, edited ? before : undefined);
  draft.keep(spot.key, edited ? text : undefined);
}

/**
 * Has the server read the text, as it would a file.
 * @param {Draft} draft
 * @param {Spot} spot
 * @returns {Promise<Reading>}
 */
export async function readGKE(draft, spot) {
  const response = await send("POST", "gke.yaml", { body: gkeText(draft, spot) });
  /** @type {Partial<Reading>} */
  const { value, lines = {}, problems = [] } = await response.json();
  const before = JSON.parse(draft.kept(`before ${spot.key}`) ?? "{}");
  return { value, lines, problems, changed: differences(spot.path, before, value ?? {}) };
}

/**
 * @param {string} path
 * @param {Value} before
 * @param {Value} after
 * @returns {string[]}
 */
function differences(path, before, after) {
  const was = membersOf(before);
  const is = membersOf(after);
  const names = [...new Set([...Object.keys(was), ...Object.keys(is)])];
  // A mask cannot spell a name with a comma or a bracket, so the object that has one is named whole.
  if (names.length > 0 && names.every((name) => !/[,[\]]/.test(name))) {
    return names.flatMap((name) => {
      const inner = /^\w+$/.test(name) ? `${path}.${name}` : `${path}[${name}]`;
      return differences(inner, was[name], is[name]);
    });
  }
  return canonical(before) === canonical(after) ? [] : [path];
}

/**
 * @param {Value} value
 * @returns {string | undefined}
 */
function canonical(value) {
  return JSON.stringify(value, (_, /** @type {Value} */ part) => {
    if (part !== membersOf(part)) return part;
    return Object.fromEntries(Object.entries(membersOf(part)).sort(([a], [b]) => a.localeCompare(b)));
  });
}

/**
 * Writes objects as blocks, and all else as JSON, which is YAML too.
 * @param {Value} object
 * @param {string} indent
 * @returns {string}
 */
function toYAML(object, indent) {
  return Object.entries(membersOf(object)).map(([name, value]) => {
    const isBlock = Object.keys(membersOf(value)).length > 0;
    const rest = isBlock ? `\n${toYAML(value, `${indent}  `)}` : ` ${scalar(value)}\n`;
    return `${indent}${scalar(name)}:${rest}`;
  }).join("");
}

/**
 * Leaves the quotes off a word that YAML would not read as something else.
 * @param {Value} value
 */
function scalar(value) {
  const isWord = typeof value === "string" && /^[a-z][\w./-]*$/i.test(value);
  return isWord && !/^(true|false|null|yes|no|on|off|y|n)$/i.test(value) ? value : JSON.stringify(value);
}
