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
/** @typedef {"added" | "stored" | "inherited" | "gone"} Origin a row is gone if someone else has removed it */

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
 * @property {Origin} [row] where it came from, if it is a row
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
const mapEntry = {
  type: "object",
  propertyOrder: ["key", "value"],
  properties: { key: { type: "string" }, value: { type: "string" } },
};

/** @param {Value} value */
export function membersOf(value) {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  return isObject ? /** @type {Record<string, Value>} */ (value) : {};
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
  return names.split(".").reduce((parent, name) => ({
    key: `${parent.key}/${name}`,
    name,
    path: parent.path ? `${parent.path}.${name}` : name,
    trail: [...parent.trail, ...titlesOf(name)],
    schema: parent.schema.properties?.[name] ?? { type: "string" },
    stored: membersOf(parent.stored)[name],
    inherited: membersOf(parent.inherited)[name],
  }), spot);
}

/**
 * Returns what a field adds to the trail. The API's wrappers have no title in the form.
 * @param {string} name
 */
function titlesOf(name) {
  if (name === "spec" || name === "change") return [];
  return [name === "gke" ? "GKE's own fields" : words(name)];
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
  const kind = kindOf(spot);
  if (kind === "map") {
    return new Map(Object.entries(membersOf(value)).map(([key, text]) => [key, { key, value: text }]));
  }
  const items = Array.isArray(value) ? value : [];
  return new Map(items.map((item) => [kind === "named" ? String(membersOf(item).name) : JSON.stringify(item), item]));
}

const added = "added";
const removed = "removed";

/** @typedef {{stored: Map<string, Value>, inherited: Map<string, Value>}} Entries */
/** @typedef {Pick<Spot, "name" | "row" | "stored" | "inherited">} RowContent */

/**
 * Describes a row that the user did not add.
 * @param {Spot} list
 * @param {string} entry what tells it from the others
 * @param {Entries} entries
 * @returns {RowContent}
 */
function existingRow(list, entry, { stored, inherited }) {
  const kind = kindOf(list);
  const name = kind === "list" ? "" : entry;
  if (stored.has(entry)) return { name, row: "stored", stored: stored.get(entry), inherited: inherited.get(entry) };
  // All that is known of a row that is not stored is what tells it from the others.
  const known = kind === "list" ? JSON.parse(entry) : { [namingField(list)]: name };
  return { name, row: inherited.has(entry) ? "inherited" : "gone", stored: known, inherited: inherited.get(entry) };
}

/** @param {Spot} list */
function namingField(list) {
  return kindOf(list) === "map" ? "key" : "name";
}

/** It lasts as long as the tab, so a reload or signing in again loses nothing. */
export class Draft {
  #storageKey;
  /**
   * The text of each edited field, and whether a row was added or removed, by key.
   * @type {Record<string, string>}
   */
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

  /**
   * Returns a text that changes whenever something in the spots is edited.
   * @param {Spot[]} spots
   */
  fingerprint(spots) {
    return JSON.stringify(spots.flatMap((spot) => this.#keysIn(spot)).map((key) => [key, this.#edits[key]]));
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
   * @param {Spot} list
   * @returns {Spot[]}
   */
  rows(list) {
    const entries = {
      stored: entriesOf(list, list.stored),
      inherited: entriesOf(list, kindOf(list) === "named" ? list.inherited : undefined),
    };
    return this.#rowIds(list, entries).map((id, i) => {
      const key = `${list.key}/${id}`;
      const content = id.startsWith("+")
        ? this.#addedRow(list, key, entries)
        : existingRow(list, decodeURIComponent(id), entries);
      return {
        ...content,
        key,
        path: `${list.path}[${content.name || i}]`,
        trail: [...list.trail, content.name || `No. ${i + 1}`],
        schema: list.schema.items ?? mapEntry,
        inherited: this.#replacedBy(key, entries) ?? content.inherited,
      };
    });
  }

  /**
   * Returns the last part of each row's key: +1, +2 and so on if it was added, and else its entry, URI-encoded.
   * An edited row stays even if someone else has removed it.
   * @param {Spot} list
   * @param {Entries} entries
   */
  #rowIds(list, { stored, inherited }) {
    const existing = [...stored.keys(), ...inherited.keys()].map(encodeURIComponent);
    const edited = this.#keysIn(list).map((key) => key.slice(list.key.length + 1).split("/")[0]);
    return [...new Set([...existing, ...edited])].filter((id) => this.#edits[`${list.key}/${id}`] !== removed);
  }

  /**
   * @param {Spot} list
   * @param {string} key
   * @param {Entries} entries
   * @returns {RowContent}
   */
  #addedRow(list, key, { inherited }) {
    const name = kindOf(list) === "list" ? "" : this.#edits[`${key}/${namingField(list)}`]?.trim() ?? "";
    return { name, row: "added", stored: undefined, inherited: inherited.get(name) };
  }

  /**
   * Returns the pool that a row replaces, if any, since the row starts as a copy of it.
   * @param {string} key
   * @param {Entries} entries
   */
  #replacedBy(key, { stored, inherited }) {
    const name = this.#edits[`${key}/replaces`]?.trim();
    return name ? { ...membersOf(inherited.get(name)), ...membersOf(stored.get(name)) } : undefined;
  }

  /**
   * Returns the names of the stored rows that were removed.
   * @param {Spot} spot
   */
  removedRows(spot) {
    const names = [...entriesOf(spot, spot.stored).keys()];
    return names.filter((name) => this.#edits[`${spot.key}/${encodeURIComponent(name)}`] === removed);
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
