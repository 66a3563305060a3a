// Shows plans and the steps of operations, and asks for consent.

import { h } from "./dom.js";
import { badge, notice, words } from "./parts.js";

/** @import {Child} from "./dom.js" */
/** @import {Tone} from "./parts.js" */

/** @type {Record<API.PlanImpact, {tone: Tone, effect: string}>} */
const impacts = {
  IN_PLACE: { tone: "plain", effect: "disturbs no workload" },
  RECREATE_NODES: { tone: "warn", effect: "recreates nodes, restarting their pods" },
  DELETE_NODE_POOL: { tone: "bad", effect: "deletes a node pool, evicting its pods" },
  REPLACE_CLUSTER: { tone: "bad", effect: "replaces the cluster, losing everything in it" },
};

/** @param {API.Plan} plan */
function effectOf({ impact = "IN_PLACE", evictsPods }) {
  return impact === "IN_PLACE" && evictsPods ? "evicts pods" : impacts[impact].effect;
}

/** @type {Record<API.StepState, Tone>} */
const stepTones = { PENDING: "plain", RUNNING: "busy", DONE: "good", FAILED: "bad", SKIPPED: "plain" };

/** @param {API.FieldChange[]} [changes] */
export function fieldChanges(changes = []) {
  return changes.length > 0 && h("ul", { class: "changes" }, changes.map(({ field, oldValue, newValue }) =>
    h("li", {}, h("code", {}, field),
      h("span", {}, oldValue && h("del", {}, oldValue), oldValue && " → ", newValue ? h("ins", {}, newValue) : h("span", { class: "faint" }, "unset")))));
}

/** @param {API.Step[]} [steps] */
export function stepList(steps = []) {
  return steps.length > 0 && h("ol", { class: "steps" }, steps.map(({ description, impact = "IN_PLACE", evictsPods, state, fields }) =>
    h("li", { class: state && stepTones[state] },
      h("div", { class: "title" }, h("strong", {}, description),
        (!state || impact !== "IN_PLACE") && badge(words(impact), impacts[impact].tone),
        evictsPods && badge("Evicts pods", "warn"), state && badge(words(state), stepTones[state])),
      fieldChanges(fields))));
}

/** @param {API.Warning[]} [warnings] */
export function warningList(warnings = []) {
  return warnings.length > 0 &&
    notice("warn", "Worth knowing", warnings.map(({ field, message }) => h("p", {}, field && h("code", {}, field), " ", message)));
}

/** @param {API.Plan} plan */
export function hasChanges(plan) {
  return Boolean(plan.steps?.length || plan.recordChanges?.length);
}

/**
 * Reports whether a plan replaces a cluster to give it Dataplane V2.
 * @param {API.Plan} plan
 */
export function replacesForDataplane({ steps = [] }) {
  return steps.some(({ impact, fields = [] }) => impact === "REPLACE_CLUSTER" &&
    fields.some(({ field, oldValue, newValue }) => field === "spec.networking.dataplane" && oldValue === "LEGACY" && newValue === "V2"));
}

/**
 * Tells of the alternative to such a replacement.
 * @param {...Child} how to ask for it
 */
export function migrationNotice(...how) {
  return notice("warn", "It may not need replacing",
    h("div", { class: "stack" }, h("p", {}, "GKE can migrate a cluster to Dataplane V2 in place, as a Preview."), ...how));
}

/**
 * Shows a plan inside a form, which cannot be submitted until any disruption is accepted.
 * @param {API.Plan} plan
 */
export function planReview(plan) {
  const { impact = "IN_PLACE" } = plan;
  return h("div", { class: "stack" },
    h("p", {}, hasChanges(plan) ? `This plan ${effectOf(plan)}.` : "There is nothing to change."),
    stepList(plan.steps),
    plan.recordChanges && h("div", {}, h("h3", {}, "In Slipway's record"), fieldChanges(plan.recordChanges)),
    warningList(plan.warnings),
    impact !== "IN_PLACE" && h("label", { class: `consent notice ${impacts[impact].tone}` },
      h("input", { type: "checkbox", required: true }), `I accept that this ${impacts[impact].effect}.`));
}
