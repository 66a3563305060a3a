// The pieces that pages share. They hold no state.

import { hrefWith, param, parseName } from "./address.js";
import { APIError } from "./api.js";
import { inConsoleWords, prose, words } from "./text.js";
import { h, holding } from "./view.js";

/** @import {Child, Props, Tag} from "./view.js" */
/** @typedef {"good" | "busy" | "warn" | "bad" | "plain"} Tone */
/** @typedef {[value: string, text: string]} Choice */

/**
 * @param {string} href
 * @param {Child} text
 */
export function link(href, text) {
  return h("a", { href }, text);
}

/**
 * @param {string} href
 * @param {string} text
 * @param {{primary?: boolean}} [look]
 */
export function linkButton(href, text, { primary } = {}) {
  return h("a", { class: primary ? "button primary" : "button", href }, text);
}

/**
 * A button that acts at once, and does not submit the form that it is in.
 * @param {string} text
 * @param {() => unknown} click
 * @param {Props} [props]
 */
export function button(text, click, props) {
  return h("button", { type: "button", click, ...props }, text);
}

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} [name]
 * @param {{plain?: boolean}} [look] plain is for a user who cannot open the cluster
 */
export function clusterLink(name, { plain } = {}) {
  const { project, location, id, path } = parseName(name);
  return name && h("div", {},
    plain ? h("strong", {}, id) : h("a", { href: `#${path}`, class: "strong" }, id),
    h("small", {}, `${project} · ${location}`));
}

/** @param {string} [name] rollouts/ID */
export function rolloutLink(name) {
  return name && link(`#/${name}`, name.split("/")[1]);
}

/**
 * @param {string} title
 * @param {{above?: Child, beside?: Child, actions?: Child}} [parts]
 */
export function heading(title, { above, beside, actions } = {}) {
  return h("div", { class: "heading" },
    h("div", {},
      above && h("div", { class: "crumbs" }, above),
      h("div", { class: "title" }, h("h1", {}, title), beside)),
    h("div", { class: "actions" }, actions));
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, title && h("h2", {}, title), children);
}

/**
 * On a narrow screen each row becomes a block, with its columns' names beside the values.
 * @template T
 * @param {string[]} columns
 * @param {T[]} items
 * @param {(item: T, i: number) => string | number | undefined} key
 * @param {(item: T, i: number) => Child[]} cells
 * @param {string} [layout] a class that fixes the widths, so that they do not follow the content
 */
export function table(columns, items, key, cells, layout) {
  /** @type {(value: Child, column: number) => Tag} */
  const cell = (value, column) => h("td", { "data-column": columns[column] },
    h("div", {}, value || value === 0 ? value : h("span", { class: "faint" }, "–")));
  return h("div", { class: "table" }, h("table", { class: layout },
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", {}, items.map((item, i) => h("tr", { key: key(item, i) }, cells(item, i).map(cell))))));
}

/**
 * Lists the facts that have a value.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h("dl", { class: "facts" }, known.map(([label, value]) =>
    h("div", { key: label }, h("dt", {}, label), h("dd", {}, value))));
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {...Child} children
 */
export function notice(tone, title, ...children) {
  const role = tone === "bad" ? "alert" : "status";
  return h("div", { key: title, class: `notice ${tone}`, role }, h("strong", {}, title), children);
}

/**
 * @param {unknown} error
 * @param {...Child} waysOut
 */
export function errorNotice(error, ...waysOut) {
  if (!error) return undefined;
  const title = (error instanceof APIError && words(error.reason)) || "Something went wrong";
  return notice("bad", title, lines(error instanceof Error ? error.message : String(error)), waysOut);
}

/**
 * Shows a message of the server's, with its line breaks.
 * @param {string} [text]
 */
export function lines(text) {
  return h("p", { class: "lines" }, inConsoleWords(text));
}

/** @param {unknown} error why a page's last reload failed */
export function outOfDate(error) {
  return error instanceof Error && notice("warn", "This page is out of date", h("p", {}, error.message));
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function emptyState(title, ...children) {
  return h("div", { class: "empty" }, h("h2", {}, title), children);
}

/** @param {...Child} children */
export function buttons(...children) {
  return h("div", { class: "buttons" }, children);
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  return h("label", { class: "field" }, h("span", {}, label), control, help && h("small", {}, prose(help)));
}

/**
 * @param {string} comment
 * @param {(comment: string) => unknown} change
 */
export function commentField(comment, change) {
  const box = h("input", { name: "comment", autocomplete: "off", ...holding(comment, change) });
  return field("Comment", box, "For the requester, and the history.");
}

/**
 * @param {Child} label
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} change
 * @param {Props} [props]
 */
export function tick(label, checked, change, props) {
  return h("label", { class: "tick" },
    h("input", { type: "checkbox", checked, input: () => change(!checked), ...props }),
    h("span", {}, label));
}

/** @param {Choice[]} choices */
export function options(choices) {
  return choices.map(([value, text]) => h("option", { key: value, value }, text));
}

/**
 * @param {string} label
 * @param {string} name the parameter of the address that says which is shown
 * @param {Record<string, string>} titles by that parameter's value
 */
export function tabs(label, name, titles) {
  const shown = param(name) in titles ? param(name) : "";
  return h("nav", { class: "tabs", "aria-label": label }, Object.entries(titles).map(([value, title]) =>
    h("a", { href: hrefWith({ [name]: value }), "aria-current": value === shown && "page" }, title)));
}

/**
 * The token of the page before each page that was reached by Next.
 * @type {Map<string, string>}
 */
const earlierPages = new Map();

/** @param {string} [next] the token of the page after the one in the address */
export function pager(next) {
  const current = param("page");
  const previous = earlierPages.get(current);
  const remember = () => next && next !== current && earlierPages.set(next, current);
  return (current || next) && h("nav", { class: "pager", "aria-label": "Pages" },
    current && linkButton(hrefWith({ page: previous ?? "" }), previous === undefined ? "First page" : "Previous"),
    next && h("a", { class: "button", href: hrefWith({ page: next }), click: remember }, "Next"));
}
