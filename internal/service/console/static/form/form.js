// Draws controls from the JSON Schema, so that every setting of the API has one.

import { APIError } from "../api.js";
import { badge, errorNotice, notice, options, tick } from "../parts.js";
import { prose, words } from "../text.js";
import { focusOn, h, holding } from "../view.js";
import { child, children, Draft, kindOf, membersOf, textOf } from "./draft.js";
import { gkeText, typeGKE } from "./gke.js";
import { Patch } from "./patch.js";
import { inFormWords, locate } from "./problems.js";

/** @import {Child, Props, Tag} from "../view.js" */
/** @import {Spot} from "./draft.js" */
/** @import {Problem} from "./problems.js" */

/** A row with more fields than this shows only its first few, until it is unfolded. */
const [manyFields, firstFields] = [8, 4];

/** @param {string} key */
const selectorOf = (key) => `[data-key="${CSS.escape(key)}"]`;

/** Returns a path that is the same in every row, such as spec.nodePools[].spot. @param {Spot} spot */
const nameOf = ({ path }) => path.replace(/\[[^\]]*\]/g, "[]");

export class Form {
  /** Help in place of the API's, by a control's name. @type {Record<string, string>} */
  help = {};
  /** Values to offer without restricting a field to them, by path. @type {Record<string, string[]>} */
  suggestions = {};
  /** @type {Problem[]} */
  #problems = [];
  /** @type {unknown} */
  #error;
  /** Whether a section is open, by key. By default it is if it has an edit. @type {Map<string, boolean>} */
  #opened = new Map();
  #patch;

  /**
   * @param {string} name under which its draft is kept
   * @param {() => Spot} root the values that are typed over, as they are now
   */
  constructor(name, root) {
    this.draft = new Draft(name);
    this.root = root;
    this.#patch = new Patch(this.draft);
  }

  /** @param {string} path such as spec.networking */
  at(path) {
    return child(this.root(), path);
  }

  discard() {
    this.draft.discard();
    [this.#problems, this.#error] = [[], undefined];
  }

  /** Returns what was edited, and the mask that names it. */
  async read() {
    [this.#problems, this.#error, this.#patch] = [[], undefined, new Patch(this.draft)];
    return { body: membersOf(await this.#patch.read(this.root())), mask: [...new Set(this.#patch.mask)] };
  }

  /**
   * Shows an error about what was read last, and leads to its first field.
   * @param {unknown} error
   */
  refuse(error) {
    this.#error = error;
    this.#problems = error instanceof APIError ? error.violations
      // The mask is made from the fields, so a fault in it repeats one in them.
      .filter(({ field }, _, all) => field !== "updateMask" || all.length === 1)
      .map((violation) => locate(violation, this.root(), this.draft, this.#patch)) : [];
    for (const { spots } of this.#problems) spots.forEach((spot) => this.#unfold(spot));
    const first = this.#problems.find(({ spots }) => spots.length > 0);
    if (first) this.#reveal(first.spots[0], first.line);
  }

  /** @param {Spot} spot */
  #unfold({ key }) {
    key.split("/").forEach((_, i, parts) => this.#opened.set(parts.slice(0, i + 1).join("/"), true));
  }

  /**
   * @param {Spot} spot
   * @param {number} [line]
   */
  #reveal(spot, line) {
    this.#unfold(spot);
    const control = focusOn(selectorOf(spot.key));
    control?.scrollIntoView({ block: "center" });
    if (line && control instanceof HTMLTextAreaElement) {
      const before = (/** @type {number} */ n) => control.value.split("\n").slice(0, n).join("\n").length;
      control.setSelectionRange(before(line - 1) + Math.min(1, line - 1), before(line));
    }
  }

  /** Lists the problems, each with a link to its field. */
  errors() {
    if (!(this.#error instanceof APIError) || this.#problems.length === 0) return errorNotice(this.#error);
    const link = (/** @type {Spot} */ spot, /** @type {number | undefined} */ line) =>
      h("button", { type: "button", class: "link", click: () => this.#reveal(spot, line) }, spot.trail.join(" › "));
    return notice("bad", this.#error.reason.startsWith("INVALID") ? "This cannot be sent yet" : words(this.#error.reason),
      this.#problems.map(({ spots, message, line }) => h("p", {}, spots.map((spot, i) => [link(spot, line), i + 1 < spots.length ? ", " : ": "]), prose(message))));
  }

  /**
   * Draws spots side by side: plain fields first, then sections.
   * @param {Spot[]} spots
   * @param {...Child} more
   * @returns {Tag}
   */
  fields(spots, ...more) {
    const isSection = (/** @type {Spot} */ spot) => kindOf(spot) !== "field";
    return h("div", { class: "fields" }, spots.filter((spot) => !isSection(spot)).map((spot) => this.#field(spot)), spots.filter(isSection).map((spot) => this.#section(spot)), more);
  }

  /** @param {Spot} spot */
  #helpFor(spot) {
    return prose(this.help[nameOf(spot)] ?? inFormWords(spot.schema.description ?? "", this.root().schema));
  }

  /**
   * Returns the props that name a spot's control and mark it, and its problems to go below it.
   * @param {Spot} spot
   */
  #marks(spot) {
    const own = this.#problems.filter(({ spots }) => spots.some(({ key }) => key === spot.key));
    /** @type {Props} */
    const props = { "data-key": spot.key, name: nameOf(spot), "aria-invalid": own.length > 0 && "true" };
    return { props, problems: own.map(({ message }) => h("small", { class: "problem" }, prose(message))) };
  }

  /** @param {Spot} spot */
  #field(spot) {
    const { schema, name, path, key } = spot;
    const [text, inherited, { props, problems }] = [this.draft.text(spot), textOf(spot, spot.inherited), this.#marks(spot)];
    const type = (/** @type {string} */ value) => this.draft.type(spot, value);
    if (schema.items?.enum) {
      const chosen = text.split(", ").filter(Boolean);
      return h("fieldset", { key, class: "wide", tabindex: -1, ...props }, h("legend", {}, words(name)),
        h("div", { class: "ticks" }, schema.items.enum.map((value) =>
          tick(words(value), chosen.includes(value), (on) => type((on ? [...chosen, value] : chosen.filter((other) => other !== value)).join(", "))))),
        problems, h("small", {}, this.#helpFor(spot)));
    }
    /** @type {[string, string][] | undefined} */
    const choices = schema.type === "boolean" ? [["true", "On"], ["false", "Off"]] : schema.enum?.map((value) => [value, words(value)]);
    const unset = choices?.find(([value]) => value === inherited);
    const offered = this.suggestions[path];
    const common = { ...props, ...holding(text, type), autocomplete: "off", spellcheck: "false" };
    const control = choices ? h("select", { ...props, ...holding(text, type) }, options([["", unset ? `Inherited: ${unset[1]}` : "Not set"], ...choices]))
      // A one-line box would drop the line breaks.
      : name === "value" || name === "description" ? h("textarea", { ...common, rows: Math.min(6, text.split("\n").length), placeholder: inherited })
      : h("input", { ...common, placeholder: inherited || (schema.items && "Separate with commas"), inputmode: schema.type === "integer" && "numeric", list: offered && `offered-${path}` });
    return h("label", { key, class: "field" }, h("span", {}, words(name), this.draft.isEdited(spot) && spot.stored !== undefined && badge("Edited", "busy")),
      control, problems, h("small", {}, this.#helpFor(spot)),
      offered && h("datalist", { id: `offered-${path}` }, offered.map((value) => h("option", { value }))));
  }

  /**
   * @param {Spot} spot
   * @param {Child} summary
   * @param {() => Child} body drawn only while it is open
   */
  #folding(spot, summary, body) {
    const open = this.#opened.get(spot.key) ?? (!spot.row && this.draft.isEdited(spot));
    this.#opened.set(spot.key, open);
    const toggle = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#opened.set(spot.key, !open);
    };
    return h("details", { key: spot.key, open }, h("summary", { click: toggle, "data-key": !spot.row && kindOf(spot) !== "gke" && spot.key }, summary), open && h("div", { class: "stack" }, body()));
  }

  /**
   * @param {Spot} spot
   * @returns {Tag}
   */
  #section(spot) {
    const [kind, { props, problems }] = [kindOf(spot), this.#marks(spot)];
    const status = this.draft.isEdited(spot) ? badge("Edited", "busy") : spot.stored !== undefined ? badge("Set", "plain") : spot.inherited !== undefined && badge("Inherited", "plain");
    return this.#folding(spot, [h("strong", {}, spot.trail.at(-1)), status], () => kind === "gke"
      ? h("label", { class: "field" }, h("small", {}, "Any field of GKE's that has no control here, as YAML in GKE's own names."),
        h("textarea", { ...props, class: "code", rows: 8, spellcheck: "false", ...holding(gkeText(this.draft, spot), (text) => typeGKE(this.draft, spot, text)) }), problems)
      : [h("small", {}, this.#helpFor(spot)), problems, kind === "group" ? this.fields(children(spot)) : this.rows(spot)]);
  }

  /**
   * Draws the rows of a list or a map, and a button that adds one.
   * @param {Spot} list
   */
  rows(list) {
    const add = (/** @type {Record<string, string>} */ fields) => focusOn(`[data-key^="${CSS.escape(this.draft.add(list, fields))}/"]`);
    const inherited = kindOf(list) === "map" ? Object.entries(membersOf(list.inherited)) : [];
    return [
      inherited.length > 0 && h("small", {}, `Inherited: ${inherited.map(([key, value]) => `${key} = ${value}`).join(", ")}`),
      this.draft.rows(list).map((row) => h("div", { key: row.key, class: "item", role: "group", "aria-label": row.trail.slice(-2).join(" "), tabindex: -1, "data-key": row.key },
        h("div", { class: "stack" }, this.#marks(row).problems, this.#rowFields(row)),
        h("div", { class: "buttons" },
          list.path === "spec.nodePools" && row.row !== "added" && membersOf(this.root().stored).uid !== undefined &&
            h("button", { type: "button", click: () => add({ name: `${row.name}-2`, replaces: row.name }) }, "Replace"),
          row.row !== "inherited" && h("button", { type: "button", click: () => this.#remove(list, row) },
            row.row === "stored" && row.inherited && !membersOf(row.stored).replaces ? "Remove my settings" : "Remove")))),
      h("div", {}, h("button", { type: "button", "data-adds": list.key, click: () => add({}) }, `Add to ${words(list.name).toLowerCase()}`)),
    ];
  }

  /**
   * @param {Spot} list
   * @param {Spot} row
   */
  #remove(list, row) {
    this.draft.remove(row);
    focusOn(`[data-adds="${CSS.escape(list.key)}"]`);
  }

  /**
   * @param {Spot} row
   * @returns {Child}
   */
  #rowFields(row) {
    // A row's name is what it is, so only a new one's can be typed.
    const isFixed = row.row !== "added" && row.name !== "";
    const spots = children(row).slice(isFixed ? 1 : 0);
    const [replaces, split] = [this.draft.kept(`${row.key}/replaces`), spots.length > manyFields ? firstFields : spots.length];
    return [
      isFixed && h("div", { class: "title" }, h("strong", { class: "value" }, row.name), row.row === "inherited" && badge("From the class", "plain")),
      replaces && h("p", {}, `This pool starts as a copy of ${replaces}, with what you set here on top. Once it runs, ${replaces} is drained and deleted.`),
      this.fields(spots.slice(0, split), split < spots.length && this.#folding(row, h("strong", {}, "More settings"), () => this.fields(spots.slice(split)))),
    ];
  }
}
