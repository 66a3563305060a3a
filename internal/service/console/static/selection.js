// The clusters that are ticked for a rollout. The API takes a rollout's clusters as a filter, which must name each.

import { parseName } from "./address.js";
import { quote } from "./api.js";
import { h } from "./view.js";

/** The API's limit. */
const maxFilterBytes = 2048;

/** Only a cluster that is listed can be selected, so that no rollout reaches one that the user does not see. */
export class Selection {
  /** @type {Set<string>} */
  #ticked = new Set();
  #listed;

  /** @param {() => string[]} listed returns the names of the clusters that have a box just now */
  constructor(listed) {
    this.#listed = listed;
  }

  get names() {
    return this.#listed().filter((name) => this.#ticked.has(name));
  }

  /** The filter that matches exactly the selected clusters. */
  get filter() {
    return filterFor(this.names);
  }

  clear() {
    this.#ticked.clear();
  }

  /** Says from the first tick on how many will fit, unless the whole list does. */
  limitNote() {
    const listed = this.#listed();
    if (this.names.length === 0 || fits(listed)) return undefined;
    const capacity = listed.findIndex((_, i) => !fits(listed.slice(0, i + 1)));
    return h("span", { class: "faint", role: "status" },
      `You can tick about ${capacity}. To roll out to more, use the filters.`);
  }

  /** @param {string} name */
  box(name) {
    const checked = this.#ticked.has(name);
    return h("input", {
      type: "checkbox",
      "aria-label": `Select ${parseName(name).id}`,
      checked,
      disabled: !checked && !fits([...this.names, name]),
      input: () => (checked ? this.#ticked.delete(name) : this.#ticked.add(name)),
    });
  }
}

/** @param {string[]} names which are ASCII, so that each character is a byte */
function fits(names) {
  return filterFor(names).length <= maxFilterBytes;
}

/**
 * Names each project and location once, which leaves room for more clusters.
 * @param {string[]} names
 */
function filterFor(names) {
  const byParent = Map.groupBy(names, (name) => name.slice(0, name.lastIndexOf("/")));
  return [...byParent.values()].map((siblings) => {
    if (siblings.length === 1) return `name=${quote(siblings[0])}`;
    const { project, location } = parseName(siblings[0]);
    const ids = siblings.map((name) => `name=${quote(`*/${parseName(name).id}`)}`);
    return `(project=${quote(project)} AND location=${quote(location)} AND (${ids.join(" OR ")}))`;
  }).join(" OR ");
}
