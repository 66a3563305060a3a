// The control that suits each type of field.

import { options, tick } from "../parts.js";
import { words } from "../text.js";
import { h, holding } from "../view.js";
import { textOf } from "./draft.js";

/** @import {Choice} from "../parts.js" */
/** @import {Props} from "../view.js" */
/** @import {Draft, Schema, Spot} from "./draft.js" */

/** The fields that can have line breaks, which a one-line box would drop. */
const multiline = ["value", "description"];

/**
 * Returns a menu or a text box.
 * @param {Spot} spot
 * @param {Draft} draft
 * @param {Props} props
 */
export function controlFor(spot, draft, props) {
  const { name, schema } = spot;
  const text = draft.text(spot);
  const inherited = textOf(spot, spot.inherited);
  const control = { ...props, ...holding(text, (typed) => draft.type(spot, typed)) };

  const choices = choicesOf(schema);
  if (choices) {
    const [, inheritedText] = choices.find(([value]) => value === inherited) ?? [];
    return h("select", control, options([["", inheritedText ? `Inherited: ${inheritedText}` : "Not set"], ...choices]));
  }
  const placeholder = inherited || (schema.items && "Separate with commas");
  const box = { ...control, placeholder, autocomplete: "off", spellcheck: "false" };
  if (multiline.includes(name)) return h("textarea", { ...box, rows: Math.min(6, text.split("\n").length) });
  return h("input", { ...box, inputmode: schema.type === "integer" && "numeric" });
}

/**
 * @param {Schema} schema
 * @returns {Choice[] | undefined}
 */
function choicesOf(schema) {
  if (schema.type === "boolean") return [["true", "On"], ["false", "Off"]];
  return schema.enum?.map((value) => [value, words(value)]);
}

/**
 * Returns a box to tick for each value that a list may hold.
 * @param {Spot} spot
 * @param {Draft} draft
 * @param {string[]} values
 */
export function ticksFor(spot, draft, values) {
  const chosen = draft.text(spot).split(", ").filter(Boolean);
  return h("div", { class: "ticks" }, values.map((value) => tick(words(value), chosen.includes(value), (on) => {
    const others = chosen.filter((other) => other !== value);
    draft.type(spot, (on ? [...others, value] : others).join(", "));
  })));
}
