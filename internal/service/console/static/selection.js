// The clusters that are ticked for a rollout. The API takes a rollout's clusters as a filter, which must name each.

import { parseName } from "./address.js";
import { quote } from "./api.js";
import { h } from "./view.js";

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

  /** How many are ticked, including those that have left the list since. */
  get size() {
    return this.#ticked.size;
  }

  /** The filter that matches exactly the selected clusters. The API's limit has room for a whole page. */
  get filter() {
    return this.names.map((name) => `name=${quote(name)}`).join(" OR ");
  }

  clear() {
    this.#ticked.clear();
  }

  /** @param {string} name */
  box(name) {
    const checked = this.#ticked.has(name);
    return h("input", {
      type: "checkbox",
      "aria-label": `Select ${parseName(name).id}`,
      checked,
      input: () => (checked ? this.#ticked.delete(name) : this.#ticked.add(name)),
    });
  }
}
