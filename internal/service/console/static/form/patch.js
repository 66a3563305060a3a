// Turns a draft into a request: the edited values, and a mask that names those and nothing else.

import { refusal } from "../api.js";
import { child, children, kindOf } from "./draft.js";
import { readGKE } from "./gke.js";

/** @import {Violation} from "../api.js" */
/** @import {Draft, Spot, Value} from "./draft.js" */
/** @import {Reading} from "./gke.js" */

export class Patch {
  /** @type {string[]} */
  mask = [];
  /**
   * The rows that were sent for each list, by its key, as an error may go by their number.
   * @type {Map<string, Spot[]>}
   */
  sent = new Map();
  /**
   * What each edited YAML text says, by its key.
   * @type {Map<string, Reading>}
   */
  readings = new Map();
  /** @type {Violation[]} */
  #mistakes = [];
  #draft;

  /** @param {Draft} draft */
  constructor(draft) {
    this.#draft = draft;
  }

  /**
   * Returns the edited parts of a spot. It fails on a mistake that the server could not see in them.
   * @param {Spot} spot
   */
  async read(spot) {
    const value = await this.#edits(spot, this.mask);
    if (this.#mistakes.length > 0) throw refusal(this.#mistakes);
    return value;
  }

  /**
   * @param {Spot} spot
   * @param {string[]} mask gains the paths
   * @returns {Promise<Value>}
   */
  async #edits(spot, mask) {
    if (!this.#draft.isEdited(spot)) return undefined;
    switch (kindOf(spot)) {
      case "group":
        return this.#group(spot, mask);
      case "named":
        return this.#namedRows(spot, mask);
      case "map":
        return this.#entries(spot, mask);
      case "gke":
        return this.#gke(spot, mask);
      case "list":
        mask.push(spot.path);
        return this.#wholeList(spot);
      case "field":
        mask.push(spot.path);
        return this.#value(spot);
    }
  }

  /**
   * @param {Spot} group
   * @param {string[]} mask
   */
  async #group(group, mask) {
    /** @type {Record<string, Value>} */
    const values = {};
    for (const field of children(group)) values[field.name] = await this.#edits(field, mask);
    return values;
  }

  /**
   * @param {Spot} spot
   * @param {string[]} mask
   */
  async #gke(spot, mask) {
    const reading = await readGKE(this.#draft, spot);
    this.readings.set(spot.key, reading);
    for (const { line, message } of reading.problems) {
      this.#mistakes.push({ field: spot.path, description: message, line });
    }
    mask.push(...reading.changed);
    return reading.value;
  }

  /** @param {Spot} list */
  #wholeList(list) {
    const rows = this.#draft.rows(list);
    this.sent.set(list.key, rows);
    return rows.map((row) => Object.fromEntries(children(row).map((field) => [field.name, this.#value(field)])));
  }

  /**
   * A value is sent as it was typed, since the server reads numbers and booleans in quotes.
   * @param {Spot} field
   */
  #value(field) {
    if (!this.#draft.isEdited(field)) return field.stored;
    const text = this.#draft.text(field).trim();
    return field.schema.items ? text.split(/[\s,]+/).filter(Boolean) : text;
  }

  /**
   * @param {Spot} list
   * @param {string[]} mask
   */
  async #namedRows(list, mask) {
    const rows = this.#draft.rows(list);
    const edited = rows.filter((row) => this.#draft.isEdited(row));
    this.sent.set(list.key, edited);
    for (const { path } of edited.filter(({ row }) => row === "gone")) {
      this.#refuse(path, "someone has removed this since you edited it; remove it here too");
    }
    if (list.name !== "waves") this.#checkNames(rows, "name");
    if (list.name === "nodePools" && rows.length === 0 && !list.inherited) {
      this.#refuse(list.path, "a cluster needs a pool; add another before you remove the last");
    }
    mask.push(...this.#draft.removedRows(list).map((name) => `${list.path}[${name}]`));
    const values = [];
    for (const row of edited) {
      // An added row is named whole, and any other field by field.
      const isAdded = row.row === "added";
      if (isAdded) mask.push(row.path);
      values.push({ ...await this.#group(row, isAdded ? [] : mask), name: row.name });
    }
    return values;
  }

  /**
   * @param {Spot} map
   * @param {string[]} mask
   */
  #entries(map, mask) {
    const rows = this.#draft.rows(map).filter((row) => row.name || this.#draft.text(child(row, "value")));
    this.#checkNames(rows, "key");
    const edited = rows.filter((row) => this.#draft.isEdited(row));
    const keys = [...this.#draft.removedRows(map), ...edited.map(({ name }) => name)];
    // A mask has no way to spell some keys. All entries are sent, so naming the whole map changes no other.
    mask.push(...(keys.some((key) => /[,[\]]|^\*$/.test(key)) ? [map.path] : keys.map((key) => `${map.path}[${key}]`)));
    return Object.fromEntries(rows.map((row) => [row.name, this.#draft.text(child(row, "value"))]));
  }

  /**
   * @param {Spot[]} rows
   * @param {string} noun
   */
  #checkNames(rows, noun) {
    rows.forEach(({ name, path }, i) => {
      const isRepeat = rows.findIndex((row) => row.name === name) < i;
      if (!name) this.#refuse(`${path}.${noun}`, `give it a ${noun}, or remove the row`);
      else if (isRepeat) this.#refuse(`${path}.${noun}`, `this ${noun} is used twice; keep one`);
    });
  }

  /**
   * @param {string} field
   * @param {string} description
   */
  #refuse(field, description) {
    this.#mistakes.push({ field, description });
  }
}
