// What has been typed into a form, kept apart from the values that it is typed over. So a request can
// name exactly what was edited, and the edits still stand when those values change beneath them.

import { duration, words } from "../text.js";

/**
 * A JSON Schema, as the server publishes them.
 * @typedef {object} Schema
 * @property {string} type
 * @property {string} [description]
 * @property {string[]} [enum]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 * @property {string[]} [propertyOrder]
 */
/** @typedef {string | number | boolean | null | undefined | object} Value */

/**
 * One place in a form: a field, a group of them, a list, or a row of a list.
 * @typedef {object} Spot
 * @property {string} key by which its edit is kept
 * @property {string} name its last part: a field's name, or a row's name or key
 * @property {string} path as the API names it
 * @property {string[]} trail the titles that lead to it
 * @property {Schema} schema
 * @property {Value} stored
 * @property {Value} inherited what it gets if it is not set, as from a class
 * @property {"added" | "stored" | "inherited" | "gone"} [row] where a row came from; gone if someone else has removed it
 */

/**
 * A list is "named" if its rows can be changed one by one, and else it is replaced whole.
 * @param {Spot} spot
 */
export function kindOf({ name, schema, row }) {
  if (name === "gke" && !row) return "gke";
  if (schema.properties) return "group";
  if (schema.items?.properties) return ["nodePools", "exclusions", "waves"].includes(name) ? "named" : "list";
  return schema.type === "object" ? "map" : "field";
}

/** @type {Schema} */
const mapEntry = { type: "object", propertyOrder: ["key", "value"], properties: { key: { type: "string" }, value: { type: "string" } } };

/** @param {Value} value */
export function membersOf(value) {
  return /** @type {Record<string, Value>} */ (typeof value === "object" && value && !Array.isArray(value) ? value : {});
}

/**
 * @param {Schema} schema
 * @param {Value} stored
 * @param {Value} [inherited]
 * @returns {Spot}
 */
export function rootOf(schema, stored, inherited) {
  return { key: "", name: "", path: "", trail: [], schema, stored, inherited };
}

/**
 * @param {Spot} spot
 * @param {string} names such as networking.dataplane
 * @returns {Spot}
 */
export function child(spot, names) {
  return names.split(".").reduce(({ key, path, trail, schema, stored, inherited }, name) => ({
    key: `${key}/${name}`, name, path: path ? `${path}.${name}` : name, schema: schema.properties?.[name] ?? { type: "string" },
    trail: name === "spec" || name === "change" ? trail : [...trail, name === "gke" ? "GKE's own fields" : words(name)],
    stored: membersOf(stored)[name], inherited: membersOf(inherited)[name],
  }), spot);
}

/** @param {Spot} spot */
export function children(spot) {
  return (spot.schema.propertyOrder ?? []).map((name) => child(spot, name));
}

/**
 * Returns a field's value as its control shows it.
 * @param {Spot} spot
 * @param {Value} value
 */
export function textOf({ name }, value) {
  const text = Array.isArray(value) ? value.join(", ") : String(value ?? "");
  return name === "ttl" ? duration(text) : text;
}

/**
 * Returns the entries of a list or a map by what tells them apart, which for a list without names is their content.
 * @param {Spot} spot
 * @param {Value} value
 * @returns {Map<string, Value>}
 */
function entriesOf(spot, value) {
  if (kindOf(spot) === "map") return new Map(Object.entries(membersOf(value)).map(([key, text]) => [key, { key, value: text }]));
  const items = Array.isArray(value) ? value : [];
  return new Map(items.map((item) => [kindOf(spot) === "named" ? String(membersOf(item).name) : JSON.stringify(item), item]));
}

const [added, removed] = ["added", "removed"];

/** It lasts as long as the tab, so a reload or signing in again loses nothing. */
export class Draft {
  #storageKey;
  /** The text of each edited field, and whether a row was added or removed, by key. @type {Record<string, string>} */
  #edits;

  /** @param {string} name */
  constructor(name) {
    this.#storageKey = `draft ${name}`;
    this.#edits = JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "{}");
  }

  /**
   * Keeps something beside the edits, under a key that does not begin with a slash; undefined forgets it.
   * @param {string} key
   * @param {string | undefined} text
   */
  keep(key, text) {
    if (text === undefined) delete this.#edits[key];
    else this.#edits[key] = text;
    sessionStorage.setItem(this.#storageKey, JSON.stringify(this.#edits));
  }

  /**
   * @param {string} key
   * @returns {string | undefined}
   */
  kept(key) {
    return this.#edits[key];
  }

  discard() {
    this.#edits = {};
    sessionStorage.removeItem(this.#storageKey);
  }

  /** @param {Spot} spot */
  #keysIn({ key }) {
    return Object.keys(this.#edits).filter((edited) => edited === key || edited.startsWith(`${key}/`));
  }

  /** @param {Spot} spot */
  isEdited(spot) {
    return this.#keysIn(spot).length > 0;
  }

  /** @param {Spot} spot */
  text(spot) {
    return this.#edits[spot.key] ?? textOf(spot, spot.stored);
  }

  /**
   * @param {Spot} spot
   * @param {string} text
   */
  type(spot, text) {
    this.keep(spot.key, text === textOf(spot, spot.stored) ? undefined : text);
  }

  /**
   * Returns the rows of a list or a map, without those that were removed.
   * @param {Spot} spot
   * @returns {Spot[]}
   */
  rows(spot) {
    const kind = kindOf(spot);
    const [stored, inherited] = [entriesOf(spot, spot.stored), entriesOf(spot, kind === "named" ? spot.inherited : undefined)];
    // An added row's id begins with a plus, which any other has encoded.
    const edited = this.#keysIn(spot).map((key) => key.slice(spot.key.length + 1).split("/")[0]);
    const ids = new Set([...[...stored.keys(), ...inherited.keys()].map(encodeURIComponent), ...edited]);
    return [...ids].filter((id) => this.#edits[`${spot.key}/${id}`] !== removed).map((id, i) => {
      const [key, isNew, entry] = [`${spot.key}/${id}`, id.startsWith("+"), decodeURIComponent(id)];
      const typed = (/** @type {string} */ field) => this.#edits[`${key}/${field}`]?.trim() ?? "";
      const name = kind === "list" ? "" : isNew ? typed(kind === "map" ? "key" : "name") : entry;
      // An edited row that someone else has removed stays, with what is known of it.
      const known = kind === "list" && !isNew ? JSON.parse(entry) : { [kind === "map" ? "key" : "name"]: name };
      return {
        key, name, path: `${spot.path}[${name || i}]`, trail: [...spot.trail, name || `No. ${i + 1}`], schema: spot.schema.items ?? mapEntry,
        row: isNew ? "added" : stored.has(entry) ? "stored" : inherited.has(entry) ? "inherited" : "gone",
        stored: isNew ? undefined : stored.get(entry) ?? known,
        inherited: typed("replaces") ? { ...membersOf(inherited.get(typed("replaces"))), ...membersOf(stored.get(typed("replaces"))) } : inherited.get(name),
      };
    });
  }

  /**
   * Returns the names of the stored rows that were removed.
   * @param {Spot} spot
   */
  removedRows(spot) {
    return [...entriesOf(spot, spot.stored).keys()].filter((name) => this.#edits[`${spot.key}/${encodeURIComponent(name)}`] === removed);
  }

  /**
   * Adds a row, and returns its key.
   * @param {Spot} spot
   * @param {Record<string, string>} [fields]
   */
  add(spot, fields = {}) {
    const number = Number(this.kept("rows added") ?? 0) + 1;
    const key = `${spot.key}/+${number}`;
    this.keep("rows added", String(number));
    this.keep(key, added);
    for (const [name, text] of Object.entries(fields)) this.keep(`${key}/${name}`, text);
    return key;
  }

  /** @param {Spot} row */
  remove(row) {
    for (const key of this.#keysIn(row)) this.keep(key, undefined);
    if (row.row === "stored") this.keep(row.key, removed);
  }
}
