// Finds the control that each of the server's objections is about, and puts it in the form's words.

import { words } from "../text.js";
import { child, children, kindOf } from "./draft.js";

/** @import {Violation} from "../api.js" */
/** @import {Draft, Schema, Spot} from "./draft.js" */
/** @import {Patch} from "./patch.js" */
/** @typedef {{spots: Spot[], message: string, line?: number}} Problem */

/**
 * @param {Violation} violation
 * @param {Spot} root
 * @param {Draft} draft
 * @param {Patch} patch
 * @returns {Problem}
 */
export function locate({ field = "", description = "" }, root, draft, patch) {
  const { spot, rest } = follow(root, field, draft, patch);
  if (kindOf(spot) === "gke") {
    const lines = patch.readings.get(spot.key)?.lines ?? {};
    const line = rest.map((_, i) => lines[rest.slice(0, i + 1).join(".")]).findLast(Boolean);
    return { spots: [spot], message: line ? `line ${line}: ${description}` : description, line: line ?? Number(/^line (\d+)/.exec(description)?.[1]) };
  }
  const message = inFormWords(description, root.schema);
  if (spot !== root) return { spots: [narrow(spot, description, draft)], message };

  // A policy names no field, but its message may. If not, it is about something that was edited.
  const mentioned = (description.match(/\b[a-z]\w*(\.[a-z]\w*)+/g) ?? []).flatMap((path) => ["", "spec.", "change.spec."].map((prefix) => follow(root, prefix + path, draft, patch)));
  const exact = mentioned.filter((found) => found.rest.length === 0).map((found) => found.spot);
  const edited = description.startsWith("policy ") ? fieldsIn(root, draft).filter((leaf) => draft.isEdited(leaf)) : [];
  return { spots: exact.length > 0 ? exact : edited, message: field ? `${words(field)}: ${message}` : message };
}

/**
 * Goes down a path such as spec.nodePools[web].taints as far as the form does.
 * @param {Spot} root
 * @param {string} path
 * @param {Draft} draft
 * @param {Patch} patch
 */
function follow(root, path, draft, patch) {
  const rest = [...path.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([part, key]) => key ?? part);
  let spot = root;
  while (rest.length > 0 && kindOf(spot) !== "field" && kindOf(spot) !== "gke") {
    const [name] = rest;
    const rows = kindOf(spot) === "group" ? [] : draft.rows(spot);
    const numbered = /^\d+$/.test(name) && (rows.find((row) => !row.name && row.path.endsWith(`[${name}]`)) ?? patch.sent.get(spot.key)?.[Number(name)]);
    const next = spot.schema.properties?.[name] ? child(spot, name) : rows.findLast((row) => row.name === name) || numbered;
    if (!next) break;
    spot = next;
    rest.shift();
  }
  return { spot, rest };
}

/**
 * Picks the field inside a group or a list that a message is about.
 * @param {Spot} spot
 * @param {string} message
 * @param {Draft} draft
 */
function narrow(spot, message, draft) {
  const isQuoted = (/** @type {Spot} */ field) => draft.text(field) !== "" && message.includes(JSON.stringify(draft.text(field).trim()));
  const isWanted = (/** @type {Spot} */ field) => draft.text(field) === "" && new RegExp(`\\b(an?|no) ${field.name}\\b`).test(message);
  const row = kindOf(spot) === "list" ? draft.rows(spot).find((item) => children(item).some(isQuoted)) : undefined;
  const fields = fieldsIn(row ?? spot, draft);
  return fields.find(isWanted) ?? fields.find(isQuoted) ?? fields.find((field) => draft.isEdited(field)) ?? spot;
}

/**
 * @param {Spot} spot
 * @param {Draft} draft
 * @returns {Spot[]}
 */
function fieldsIn(spot, draft) {
  const kind = kindOf(spot);
  if (kind === "field" || kind === "gke") return [spot];
  return (kind === "group" ? children(spot) : draft.rows(spot)).flatMap((part) => fieldsIn(part, draft));
}

/** The names of each schema's fields and values. @type {WeakMap<Schema, Set<string>>} */
const vocabularies = new WeakMap();

/**
 * @param {Schema} schema
 * @returns {string[]}
 */
function namesIn({ enum: values = [], items, properties = {} }) {
  return [...values, ...(items ? namesIn(items) : []), ...Object.entries(properties).flatMap(([name, field]) => (name === "gke" ? [] : [name, ...namesIn(field)]))];
}

/**
 * Replaces the API's names in a text, such as networking.podCidr and NO_SCHEDULE, with the titles that the form gives them.
 * @param {string} text
 * @param {Schema} schema
 */
export function inFormWords(text, schema) {
  const known = vocabularies.get(schema) ?? new Set(namesIn(schema));
  vocabularies.set(schema, known);
  return text.replace(/"[^"]*"|(`?)\b(\w+(?:\.\w+)*)\b\1/g, (whole, /** @type {string} */ backtick, /** @type {string | undefined} */ path) => {
    const names = path?.replace(/^spec\./, "").split(".") ?? [];
    const standsOut = backtick || names.length > 1 || /[a-z][A-Z]|_|^[A-Z]{5,}$/.test(whole);
    if (backtick && (path === "true" || path === "false")) return path === "true" ? "On" : "Off";
    return path && standsOut && names.every((name) => known.has(name)) ? `“${names.map(words).join(" › ")}”` : whole;
  });
}
