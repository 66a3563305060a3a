// Controls that write the address, so that a view can be shared, and the lists that follow it.

import { hrefWith, param, typeIntoQuery } from "./address.js";
import { reasonOf } from "./api.js";
import { field, options } from "./parts.js";
import { h, holding } from "./view.js";

/** @import {Choice} from "./parts.js" */
/** @import {Child} from "./view.js" */

/**
 * A menu whose choice is a parameter of the address.
 * @param {string} label
 * @param {string} name
 * @param {Choice[]} choices
 */
export function menu(label, name, choices) {
  const chosen = param(name);
  const all = choices.some(([value]) => value === chosen) ? choices : choices.concat([[chosen, chosen]]);
  const choose = (/** @type {string} */ value) => (location.hash = hrefWith({ [name]: value }));
  return field(label, h("select", { name, ...holding(chosen, choose) }, options(all)));
}

/**
 * Returns the choices of a menu that may also be left open.
 * @param {string[]} values
 * @param {(value: string) => string} [textOf]
 * @returns {Choice[]}
 */
export function anyOr(values, textOf = String) {
  return ["", ...values].map((value) => [value, value ? textOf(value) : "Any"]);
}

/** @param {...Child} controls */
export function filterBar(...controls) {
  return h("form", { class: "filters", role: "search", submit: () => undefined }, controls);
}

/**
 * A box whose text is the parameter `q`. The list follows once the typing pauses.
 * @param {string} placeholder
 */
export function searchBox(placeholder) {
  const box = { type: "search", name: "q", autocomplete: "off", spellcheck: "false", placeholder };
  return field("Search", h("input", { ...box, ...holding(param("q"), (q) => typeIntoQuery({ q })) }));
}

/**
 * Returns the search as a term of a filter. One with an operator in it is a filter already.
 * @param {(words: string) => string} matches makes the term for plain words
 */
export function searchTerm(matches) {
  const text = param("q").trim();
  return text && (/[=<>:]/.test(text) ? text : matches(text.toLowerCase()));
}

/**
 * Returns a list, or why its filter was refused, which is for the user to mend and no failure of the page.
 * @template T
 * @param {Promise<T>} list
 * @returns {Promise<Partial<T> & {refusal?: unknown}>}
 */
export async function orRefusal(list) {
  try {
    return { refusal: undefined, ...(await list) };
  } catch (error) {
    if (reasonOf(error) !== "INVALID_REQUEST") throw error;
    return /** @type {Partial<T> & {refusal: unknown}} */ ({ refusal: error });
  }
}
