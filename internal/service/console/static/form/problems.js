// Finds the control that each of the server's objections is about, and puts it in the form's words.

import { withShortNames } from "../address.js";
import { words } from "../text.js";
import { child, children, kindOf } from "./draft.js";

/** @import {APIError, Violation} from "../api.js" */
/** @import {Draft, Schema, Spot} from "./draft.js" */
/** @import {Patch} from "./patch.js" */
/** @typedef {{spots: Spot[], message: string, line?: number}} Problem */

/**
 * A form as it was sent.
 * @typedef {object} Sent
 * @property {Spot} root
 * @property {Draft} draft
 * @property {Patch} patch
 * @property {Record<string, string[]>} composites the controls that make up one field of the API's, by its path
 */

/**
 * @param {APIError} error
 * @param {Sent} sent
 * @returns {Problem[]}
 */
export function problemsOf({ violations, reason }, sent) {
  // The mask is made from the fields, so a fault in it repeats one in them.
  const distinct = violations.filter(({ field }) => field !== "updateMask" || violations.length === 1);
  return distinct.map((violation) => locate(violation, reason, sent));
}

/**
 * @param {Violation} violation
 * @param {string} reason that of the whole error
 * @param {Sent} sent
 * @returns {Problem}
 */
function locate({ field = "", description = "", line }, reason, sent) {
  const { root, draft, patch, composites } = sent;
  const { spot, rest } = follow(field, sent);
  if (kindOf(spot) === "gke") {
    const at = line || lineOf(rest, patch.readings.get(spot.key)?.lines);
    return { spots: [spot], message: at ? `line ${at}: ${description}` : description, line: at };
  }

  const message = inFormWords(field === "waves" ? withShortNames(description) : description, root.schema);
  if (Object.hasOwn(composites, field)) {
    const parts = composites[field].map((path) => child(root, path));
    const atFault = parts.filter((part) => parts.length === 1 || quotes(description, part, draft));
    if (atFault.length > 0) return { spots: atFault, message };
  }
  if (spot !== root) return { spots: [narrow(spot, description, draft)], message };

  // A policy names no field, but its message may. If not, it is about something that was edited.
  let spots = mentionedIn(description, sent);
  if (spots.length === 0 && reason === "POLICY_VIOLATION") {
    spots = fieldsIn(root, draft).filter((leaf) => draft.isEdited(leaf));
  }
  return { spots, message: field ? `${words(field)}: ${message}` : message };
}

/**
 * Returns the line of YAML that has a field, or else the nearest object around it.
 * @param {string[]} names the field's path
 * @param {Record<string, number>} [lines]
 */
function lineOf(names, lines = {}) {
  return names.map((_, i) => lines[names.slice(0, i + 1).join(".")]).findLast(Boolean);
}

/**
 * Returns the spots whose paths, such as networking.privateNodes, appear in a text.
 * @param {string} text
 * @param {Sent} sent
 */
function mentionedIn(text, sent) {
  return (text.match(/\b[a-z]\w*(\.[a-z]\w*)+/g) ?? [])
    .flatMap((path) => [path, `spec.${path}`, `change.spec.${path}`])
    .map((path) => follow(path, sent))
    .filter(({ rest }) => rest.length === 0)
    .map(({ spot }) => spot);
}

/**
 * Goes down a path such as spec.nodePools[web].taints as far as the form does, and returns the names that are left.
 * @param {string} path
 * @param {Sent} sent
 */
function follow(path, sent) {
  const rest = [...path.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([part, key]) => key ?? part);
  let spot = sent.root;
  while (rest.length > 0) {
    const next = partOf(spot, rest[0], sent);
    if (!next) break;
    spot = next;
    rest.shift();
  }
  return { spot, rest };
}

/**
 * Returns a group's field, or a list's row by its name or its number.
 * @param {Spot} spot
 * @param {string} name
 * @param {Sent} sent
 */
function partOf(spot, name, { draft, patch }) {
  const kind = kindOf(spot);
  if (kind === "field" || kind === "gke") return undefined;
  if (kind === "group") return spot.schema.properties?.[name] && child(spot, name);
  const rows = draft.rows(spot);
  const named = rows.findLast((row) => row.name === name);
  if (named || !/^\d+$/.test(name)) return named;
  return rows.find((row) => !row.name && row.path.endsWith(`[${name}]`)) ?? patch.sent.get(spot.key)?.[Number(name)];
}

/**
 * Reports whether a message has a field's value in quotes, which is how the server shows a value that it refuses.
 * @param {string} message
 * @param {Spot} field
 * @param {Draft} draft
 */
function quotes(message, field, draft) {
  return draft.text(field) !== "" && message.includes(JSON.stringify(draft.text(field).trim()));
}

/**
 * Picks the field inside a group or a list that a message is about.
 * @param {Spot} spot
 * @param {string} message
 * @param {Draft} draft
 */
function narrow(spot, message, draft) {
  const isQuoted = (/** @type {Spot} */ field) => quotes(message, field, draft);
  // The server names the row if one is at fault, unless what is wrong is the row's name.
  if (kindOf(spot) === "named") return fieldsIn(spot, draft).find(isQuoted) ?? spot;
  const isWanted = (/** @type {Spot} */ field) =>
    draft.text(field) === "" && new RegExp(`\\b(an?|no) ${field.name}\\b`).test(message);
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

/**
 * The names of each schema's fields and values.
 * @type {WeakMap<Schema, Set<string>>}
 */
const vocabularies = new WeakMap();

/**
 * @param {Schema} schema
 * @returns {string[]}
 */
function namesIn({ enum: values = [], items, properties = {} }) {
  const fields = Object.entries(properties).filter(([name]) => name !== "gke");
  return [
    ...values,
    ...(items ? namesIn(items) : []),
    ...fields.flatMap(([name, field]) => [name, ...namesIn(field)]),
  ];
}

/**
 * Replaces the API's names in a text, such as networking.podCidr and NO_SCHEDULE, with the form's titles.
 * @param {string} text
 * @param {Schema} schema
 */
export function inFormWords(text, schema) {
  const known = vocabularies.get(schema) ?? new Set(namesIn(schema));
  vocabularies.set(schema, known);
  // The first alternative passes over text in quotes, which is a value that someone has typed.
  const quotedOrName = /"[^"]*"|(`?)\b(\w+(?:\.\w+)*)\b\1/g;
  return text.replace(quotedOrName, (whole, /** @type {string} */ backtick, /** @type {string=} */ path) => {
    if (!path) return whole;
    if (backtick && path === "true") return "On";
    if (backtick && path === "false") return "Off";
    const names = path.replace(/^spec\./, "").split(".");
    const looksLikeCode = backtick || names.length > 1 || /[a-z][A-Z]|_|^[A-Z]{5,}$/.test(whole);
    return looksLikeCode && names.every((name) => known.has(name)) ? `“${names.map(words).join(" › ")}”` : whole;
  });
}
