// Builds form controls from the JSON Schema, so that every setting of the API has one.

import { h } from "./dom.js";
import { words } from "./parts.js";

/**
 * @typedef {object} Schema
 * @property {string} type
 * @property {string} [description]
 * @property {string[]} [enum]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 * @property {string[]} [propertyOrder]
 */

/** @typedef {Record<string, unknown>} Values */

/**
 * A part of the form. An empty value is sent as it is: to the API it means unset.
 * @typedef {{view: HTMLElement, read: () => unknown}} Control
 */

/**
 * Makes the control for one field.
 * @param {string} path as the API's errors name it
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {Control}
 */
function control(path, schema, value) {
  if (path.endsWith(".gke")) return kept(path, value);
  if (schema.properties) {
    const { view, read } = group(path, schema, /** @type {Values} */ (value ?? {}));
    return { view: section(path, schema, value !== undefined, view), read };
  }
  if (schema.items?.properties) return repeated(path, schema, schema.items, /** @type {Values[]} */ (value ?? []));
  if (schema.items?.enum) return checkboxes(path, schema, schema.items.enum, /** @type {string[]} */ (value ?? []));

  if (schema.type === "object") {
    const lines = Object.entries(value ?? {}).map(([key, text]) => `${key}=${text}`);
    const area = h("textarea", { rows: 2, placeholder: "key=value, one on each line", spellcheck: "false" }, lines.join("\n"));
    // A value with a line break cannot be shown this way, so what was not edited is kept as it was.
    const read = () => (area.value === area.defaultValue ? value : parsePairs(area.value));
    return { view: labelled(path, schema, area), read };
  }
  if (schema.enum || schema.type === "boolean") {
    const options = schema.enum?.map((name) => [name, words(name)]) ?? [["true", "On"], ["false", "Off"]];
    const select = h("select", {}, [["", "Not set"], ...options].map(([name, text]) =>
      h("option", { value: name, selected: name === String(value ?? "") }, text)));
    return { view: labelled(path, schema, select), read: () => select.value };
  }
  const text = Array.isArray(value) ? value.join(", ") : String(value ?? "");
  const input = h("input", {
    value: text, autocomplete: "off", spellcheck: "false",
    inputmode: schema.type === "integer" && "numeric", placeholder: schema.items && "Separate with commas",
  });
  const parse = () => (schema.items ? input.value.split(/[\s,]+/).filter(Boolean) : input.value.trim());
  return { view: labelled(path, schema, input), read: () => (input.value === text.replace(/[\r\n]/g, "") ? value : parse()) };
}

/**
 * Shows GKE's own fields, which are too many for a form, and gives them back as they are.
 * @param {string} path
 * @param {unknown} value
 * @returns {Control}
 */
function kept(path, value) {
  const schema = { type: "object", description: "GKE's own fields, which only a file or the API can change" };
  const view = section(path, schema, true, h("pre", {}, JSON.stringify(value ?? {}, null, 2)));
  view.hidden = value === undefined;
  return { view, read: () => value };
}

/**
 * Makes the controls for some fields of an object: plain ones first, then sections.
 * @param {string} path
 * @param {Schema} schema
 * @param {Values} values
 * @param {string[]} [names]
 * @returns {{view: HTMLElement, read: () => Values}}
 */
export function group(path, schema, values, names = schema.propertyOrder ?? []) {
  const controls = Object.entries(schema.properties ?? {})
    .filter(([name]) => names.includes(name))
    .sort(([a], [b]) => names.indexOf(a) - names.indexOf(b))
    .map(([name, field]) => ({ name, ...control(path ? `${path}.${name}` : name, field, values[name]) }));
  const views = controls.map(({ view }) => view);
  const isSection = (/** @type {HTMLElement} */ view) => view instanceof HTMLDetailsElement;
  return {
    view: h("div", { class: "fields" }, views.filter((view) => !isSection(view)), views.filter(isSection)),
    read: () => Object.fromEntries(controls.map(({ name, read }) => [name, read()])),
  };
}

/**
 * Marks the controls that errors name, and opens their sections.
 * @param {HTMLElement} form
 * @param {string[]} paths
 */
export function markInvalid(form, paths) {
  for (const input of form.querySelectorAll("[name]")) {
    const name = input.getAttribute("name") ?? "";
    const row = input.closest(".item");
    // The API names an item by its name or by its position.
    const keys = [row?.querySelector("input")?.value, row && [...(row.parentElement?.children ?? [])].indexOf(row)];
    const spellings = keys.map((key) => name.replace("[]", `[${key}]`));
    input.ariaInvalid = String(paths.some((path) => spellings.includes(path.replace(/\[[^\]]*\]$/, ""))));
    for (let at = input.parentElement; at && input.ariaInvalid === "true"; at = at.parentElement) {
      if (at instanceof HTMLDetailsElement) at.open = true;
    }
  }
}

/**
 * Offers values for a text input without restricting it to them.
 * @param {HTMLElement} form
 * @param {string} path
 * @param {string[]} values
 */
export function suggest(form, path, values) {
  const id = `suggestions-${path}`;
  form.querySelector(`[id="${id}"]`)?.remove();
  form.querySelector(`[name="${path}"]`)?.setAttribute("list", id);
  form.append(h("datalist", { id }, values.map((value) => h("option", { value }))));
}

/** @param {string} text */
function parsePairs(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => line.split("="));
  return Object.fromEntries(pairs.map(([key, ...rest]) => [key.trim(), rest.join("=").trim()]));
}

/** @param {string} path */
function titleOf(path) {
  return words(path.slice(path.lastIndexOf(".") + 1));
}

/**
 * Shows the API's comments, in which `backticks` mark code.
 * @param {string} [text]
 */
export function prose(text = "") {
  return text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/**
 * @param {string} path
 * @param {{description?: string}} schema
 * @param {HTMLElement} input
 */
export function labelled(path, schema, input) {
  input.setAttribute("name", path);
  return h("label", { class: "field" }, h("span", {}, titleOf(path)), input, h("small", {}, prose(schema.description)));
}

/**
 * @param {string} path
 * @param {Schema} schema
 * @param {boolean} isSet
 * @param {HTMLElement} body
 */
function section(path, schema, isSet, body) {
  const summary = h("summary", {}, h("strong", {}, titleOf(path)), isSet && h("span", { class: "badge busy" }, "Set"),
    h("small", {}, prose(schema.description?.split(". ")[0].replace(/\.$/, ""))));
  return h("details", { "data-path": path }, summary, body);
}

/**
 * @param {string} path
 * @param {Schema} schema
 * @param {string[]} names
 * @param {string[]} chosen
 * @returns {Control}
 */
function checkboxes(path, schema, names, chosen) {
  // What is chosen keeps its order, so that an untouched list is no change.
  const boxes = [...new Set([...chosen, ...names])].map((value) => h("input", { type: "checkbox", name: path, value, checked: chosen.includes(value) }));
  return {
    view: h("fieldset", { class: "wide" }, h("legend", {}, titleOf(path)),
      h("div", { class: "choices" }, boxes.map((box) => h("label", {}, box, words(box.value)))), h("small", {}, prose(schema.description))),
    read: () => boxes.filter((box) => box.checked).map((box) => box.value),
  };
}

/**
 * A list of objects, such as node pools.
 * @param {string} path
 * @param {Schema} schema
 * @param {Schema} itemSchema
 * @param {Values[]} values
 * @returns {Control}
 */
function repeated(path, schema, itemSchema, values) {
  const list = h("div", { class: "stack" });
  /** @type {Set<() => Values>} */
  const readers = new Set();
  const append = (/** @type {Values} */ value) => {
    const { view, read } = item(`${path}[]`, itemSchema, value);
    const remove = () => {
      readers.delete(read);
      row.remove();
      add.focus();
    };
    const row = h("div", { class: "item" }, view, h("button", { type: "button", click: remove }, "Remove"));
    readers.add(read);
    list.append(row);
    return row;
  };
  const add = h("button", { type: "button", class: "add", click: () => append({}).querySelector("input")?.focus() }, `Add to ${titleOf(path).toLowerCase()}`);
  values.forEach(append);
  return {
    view: section(path, schema, values.length > 0, h("div", { class: "stack" }, list, h("div", {}, add))),
    read: () => [...readers].map((read) => read()),
  };
}

/**
 * One object of a list, with all but its first fields folded away if it has many.
 * @param {string} path
 * @param {Schema} schema
 * @param {Values} values
 */
function item(path, schema, values) {
  const names = schema.propertyOrder ?? [];
  if (names.length <= 6) return group(path, schema, values);
  const [first, rest] = [group(path, schema, values, names.slice(0, 4)), group(path, schema, values, names.slice(4))];
  first.view.append(h("details", {}, h("summary", {}, h("strong", {}, "More settings")), rest.view));
  return { view: first.view, read: () => ({ ...first.read(), ...rest.read() }) };
}
