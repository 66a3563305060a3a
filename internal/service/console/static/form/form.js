// Draws controls from the JSON Schema, so that every setting of the API has one.

import { APIError } from "../api.js";
import { badge, button, errorNotice, notice } from "../parts.js";
import { prose, words } from "../text.js";
import { focusOn, h, holding } from "../view.js";
import { controlFor, ticksFor } from "./controls.js";
import { child, children, Draft, kindOf, membersOf } from "./draft.js";
import { gkeText, typeGKE } from "./gke.js";
import { Patch } from "./patch.js";
import { inFormWords, problemsOf } from "./problems.js";

/** @import {Child, Props, Tag} from "../view.js" */
/** @import {Spot} from "./draft.js" */
/** @import {Problem} from "./problems.js" */

/** A row with more fields than this shows only its first few, until it is unfolded. */
const manyFields = 8;
const firstFields = 4;

/** @param {string} key */
const selectorOf = (key) => `[data-key="${CSS.escape(key)}"]`;

/**
 * Returns a path that is the same in every row, such as spec.nodePools[].spot.
 * @param {Spot} spot
 */
const nameOf = ({ path }) => path.replace(/\[[^\]]*\]/g, "[]");

export class Form {
  /**
   * Help in place of the API's, by a control's name.
   * @type {Record<string, string>}
   */
  help = {};
  /**
   * Values to offer without restricting a field to them, by path.
   * @type {Record<string, string[]>}
   */
  suggestions = {};
  /**
   * The controls that make up one field of the API's, by its path.
   * @type {Record<string, string[]>}
   */
  composites = {};
  /** @type {(() => void) | undefined} */
  afterDiscard;
  /**
   * Each with the fingerprint of its spots when it was reported.
   * @type {(Problem & {typed: string})[]}
   */
  #problems = [];
  /** @type {unknown} */
  #error;
  /**
   * Whether a section is open, by key. By default it is if it has an edit.
   * @type {Map<string, boolean>}
   */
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
    this.#forgetError();
    this.afterDiscard?.();
  }

  #forgetError() {
    this.#problems = [];
    this.#error = undefined;
  }

  /** Returns what was edited, and the mask that names it. */
  async read() {
    this.#forgetError();
    this.#patch = new Patch(this.draft);
    return { body: membersOf(await this.#patch.read(this.root())), mask: [...new Set(this.#patch.mask)] };
  }

  /**
   * Shows an error about what was read last, and leads to its first field.
   * @param {unknown} error
   */
  refuse(error) {
    this.#error = error;
    const sent = { root: this.root(), draft: this.draft, patch: this.#patch, composites: this.composites };
    const problems = error instanceof APIError ? problemsOf(error, sent) : [];
    this.#problems = problems.map((problem) => ({ ...problem, typed: this.draft.fingerprint(problem.spots) }));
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
    if (line && control instanceof HTMLTextAreaElement) selectLine(control, line);
  }

  /** The problems whose fields have not been edited since. */
  get #standing() {
    return this.#problems.filter(({ spots, typed }) => this.draft.fingerprint(spots) === typed);
  }

  /** Lists the problems, each with a link to its field. */
  errors() {
    if (!(this.#error instanceof APIError) || this.#problems.length === 0) return errorNotice(this.#error);
    const { reason } = this.#error;
    const title = reason.startsWith("INVALID") ? "This cannot be sent yet" : words(reason);
    const standing = this.#standing;
    return standing.length > 0 && notice("bad", title, standing.map(({ spots, message, line }) => h("p", {},
      spots.map((spot, i) => [
        button(spot.trail.join(" › ") || words(spot.name), () => this.#reveal(spot, line), { class: "link" }),
        i + 1 < spots.length ? ", " : ": ",
      ]),
      prose(message))));
  }

  /**
   * Draws spots side by side: plain fields first, then sections.
   * @param {Spot[]} spots
   * @param {...Child} more
   * @returns {Tag}
   */
  fields(spots, ...more) {
    return h("div", { class: "fields" },
      spots.filter((spot) => kindOf(spot) === "field").map((spot) => this.#field(spot)),
      spots.filter((spot) => kindOf(spot) !== "field").map((spot) => this.#section(spot)),
      more);
  }

  /**
   * Wraps controls that a page lays out itself, so that an error about their spot shows there and leads there.
   * @param {Spot} spot
   * @param {...Child} controls
   */
  region(spot, ...controls) {
    return h("div", { class: "stack", tabindex: -1, "data-key": spot.key }, this.#marks(spot).problems, controls);
  }

  /** @param {Spot} spot */
  #helpFor(spot) {
    const text = this.help[nameOf(spot)] ?? inFormWords(spot.schema.description ?? "", this.root().schema);
    return h("small", {}, prose(text));
  }

  /**
   * Returns the props that name a spot's control and mark it, and its problems to go below it.
   * @param {Spot} spot
   */
  #marks(spot) {
    const own = this.#standing.filter(({ spots }) => spots.some(({ key }) => key === spot.key));
    /** @type {Props} */
    const props = { "data-key": spot.key, name: nameOf(spot), "aria-invalid": own.length > 0 && "true" };
    return { props, problems: own.map(({ message }) => h("small", { class: "problem" }, prose(message))) };
  }

  /** @param {Spot} spot */
  #field(spot) {
    const { key, name, path, schema } = spot;
    const { props, problems } = this.#marks(spot);
    const below = [problems, this.#helpFor(spot)];
    if (schema.items?.enum) {
      return h("fieldset", { key, class: "wide", tabindex: -1, ...props },
        h("legend", {}, words(name)), ticksFor(spot, this.draft, schema.items.enum), below);
    }
    const offered = this.suggestions[path];
    const list = offered && `offered-${path}`;
    const overwrites = this.draft.isEdited(spot) && spot.stored !== undefined;
    return h("label", { key, class: "field" },
      h("span", {}, words(name), overwrites && badge("Edited", "busy")),
      controlFor(spot, this.draft, { ...props, list }),
      below,
      offered && h("datalist", { id: list }, offered.map((value) => h("option", { value }))));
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
    // An error's link leads to the element with its key, and a row and a YAML text have their own.
    const isTarget = !spot.row && kindOf(spot) !== "gke";
    return h("details", { key: spot.key, open },
      h("summary", { click: toggle, "data-key": isTarget && spot.key }, summary),
      open && h("div", { class: "stack" }, body()));
  }

  /**
   * @param {Spot} spot
   * @returns {Tag}
   */
  #section(spot) {
    const kind = kindOf(spot);
    return this.#folding(spot, [h("strong", {}, spot.trail.at(-1)), this.#statusBadge(spot)], () => {
      if (kind === "gke") return this.#yamlBox(spot);
      const content = kind === "group" ? this.fields(children(spot)) : this.rows(spot);
      return [this.#helpFor(spot), this.#marks(spot).problems, content];
    });
  }

  /** @param {Spot} spot */
  #statusBadge(spot) {
    if (this.draft.isEdited(spot)) return badge("Edited", "busy");
    if (spot.stored !== undefined) return badge("Set", "plain");
    return spot.inherited !== undefined && badge("Inherited", "plain");
  }

  /** @param {Spot} spot */
  #yamlBox(spot) {
    const { props, problems } = this.#marks(spot);
    const text = holding(gkeText(this.draft, spot), (typed) => typeGKE(this.draft, spot, typed));
    return h("label", { class: "field" },
      h("small", {}, "Any field of GKE's that has no control here, as YAML in GKE's own names."),
      h("textarea", { ...props, ...text, class: "code", rows: 8, spellcheck: "false" }),
      problems);
  }

  /**
   * Draws the rows of a list or a map, and a button that adds one.
   * @param {Spot} list
   * @param {string} [addText]
   */
  rows(list, addText = `Add to ${words(list.name).toLowerCase()}`) {
    const inherited = kindOf(list) === "map" ? Object.entries(membersOf(list.inherited)) : [];
    return [
      inherited.length > 0 && h("small", {}, `Inherited: ${inherited.map((entry) => entry.join(" = ")).join(", ")}`),
      this.draft.rows(list).map((row) => this.#row(list, row)),
      h("div", {}, button(addText, () => this.#add(list), { "data-adds": list.key })),
    ];
  }

  /**
   * @param {Spot} list
   * @param {Spot} row
   */
  #row(list, row) {
    const { key, name, trail } = row;
    const clusterExists = membersOf(this.root().stored).uid !== undefined;
    const replaceable = list.path === "spec.nodePools" && row.row !== "added" && clusterExists;
    const overridesClass = row.row === "stored" && row.inherited && !membersOf(row.stored).replaces;
    const label = trail.slice(-2).join(" ");
    return h("div", { key, class: "item", role: "group", "aria-label": label, tabindex: -1, "data-key": key },
      h("div", { class: "stack" }, this.#marks(row).problems, this.#rowFields(row)),
      h("div", { class: "buttons" },
        replaceable && button("Replace", () => this.#add(list, { name: `${name}-2`, replaces: name })),
        row.row !== "inherited" &&
          button(overridesClass ? "Remove my settings" : "Remove", () => this.#remove(list, row))));
  }

  /**
   * @param {Spot} list
   * @param {Record<string, string>} [fields]
   */
  #add(list, fields) {
    const key = this.draft.add(list, fields);
    focusOn(`[data-key^="${CSS.escape(key)}/"]`);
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
    // Another name would make it another row, so only a new one's can be typed.
    const hasFixedName = row.row !== "added" && row.name !== "";
    const spots = children(row).slice(hasFixedName ? 1 : 0);
    const folded = spots.length > manyFields ? spots.splice(firstFields) : [];
    const replaces = this.draft.kept(`${row.key}/replaces`);
    return [
      hasFixedName && h("div", { class: "title" },
        h("strong", { class: "value" }, row.name),
        row.row === "inherited" && badge("From the class", "plain")),
      replaces && h("p", {},
        `This pool starts as a copy of ${replaces}, with what you set here on top. `,
        `Once it runs, ${replaces} is drained and deleted.`),
      this.fields(spots,
        folded.length > 0 && this.#folding(row, h("strong", {}, "More settings"), () => this.fields(folded))),
    ];
  }
}

/**
 * @param {HTMLTextAreaElement} box
 * @param {number} line counted from 1
 */
function selectLine(box, line) {
  const upToIt = box.value.split("\n").slice(0, line).join("\n");
  box.setSelectionRange(upToIt.lastIndexOf("\n") + 1, upToIt.length);
}
