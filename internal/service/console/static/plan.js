// Shows plans, the steps of operations, and what an inspection has found.

import { badge, notice } from "./parts.js";
import { duration, inConsoleWords, words } from "./text.js";
import { h } from "./view.js";

/** @import {Tone} from "./parts.js" */

/**
 * From least to most.
 * @type {Record<API.PlanImpact, {tone: Tone, effect: string}>}
 */
export const impacts = {
  IN_PLACE: { tone: "plain", effect: "disturbs no workload" },
  RECREATE_NODES: { tone: "warn", effect: "recreates nodes, restarting their pods" },
  DELETE_NODE_POOL: { tone: "bad", effect: "deletes a node pool, evicting its pods" },
  REPLACE_CLUSTER: { tone: "bad", effect: "replaces the cluster, losing everything in it" },
};

/**
 * Completes "This plan".
 * @param {API.Plan} plan
 * @param {API.OperationMetadataVerb} [verb]
 * @param {boolean} [expires] whether it sets a time to live
 */
export function effectOf(plan, verb, expires) {
  if (verb === "DELETE") return "deletes the cluster and everything in it";
  if (verb === "ABANDON") return "leaves the cluster running, outside Slipway and its rules";
  const expiry = expires && "has the cluster deleted when its time to live runs out";
  return [disturbanceOf(plan), expiry].filter(Boolean).join(", and ") || impacts.IN_PLACE.effect;
}

/** @param {API.Plan} plan */
function disturbanceOf(plan) {
  const { impact = "IN_PLACE", evictsPods } = plan;
  if (impact !== "IN_PLACE") return impacts[impact].effect;
  if (endangersWorkloads(plan)) return "may break workloads";
  return evictsPods && "evicts pods";
}

/** @type {Record<API.StepState, Tone>} */
const stepTones = { PENDING: "plain", RUNNING: "busy", DONE: "good", FAILED: "bad", SKIPPED: "plain" };

/** @param {API.FieldChange[]} [changes] */
export function fieldChanges(changes = []) {
  return changes.length > 0 && h("ul", { class: "changes" }, changes.map(fieldChange));
}

/** @param {API.FieldChange} change */
function fieldChange({ field, oldValue, newValue }) {
  const shown = field === "ttl" ? duration : String;
  return h("li", {},
    h("code", {}, field),
    h("span", {},
      oldValue && [h("del", {}, shown(oldValue)), " → "],
      newValue ? h("ins", {}, shown(newValue)) : h("span", { class: "faint" }, "unset")));
}

/**
 * @param {API.Step[]} [steps]
 * @param {API.OperationMetadataVerb} [verb]
 */
export function stepList(steps = [], verb) {
  return steps.length > 0 && h("ol", { class: "steps" }, steps.map((step) => stepItem(step, verb)));
}

/**
 * @param {API.Step} step which has a state only once it is part of an operation
 * @param {API.OperationMetadataVerb} [verb]
 */
function stepItem({ description, impact = "IN_PLACE", evictsPods, state, fields, pendingEffect }, verb) {
  // To the API a deletion has the impact of a replacement.
  const showsImpact = verb !== "DELETE" && (!state || impact !== "IN_PLACE");
  return h("li", { class: state && stepTones[state] },
    h("div", { class: "title" },
      h("strong", {}, description),
      showsImpact && badge(words(impact), impacts[impact].tone),
      evictsPods && badge("Evicts pods", "warn"),
      state && badge(words(state), stepTones[state])),
    fieldChanges(fields),
    pendingEffect && !state && h("p", {}, `Then ${pendingEffect}.`));
}

/** @param {API.Warning[]} [warnings] */
export function warningList(warnings = []) {
  return warnings.length > 0 && notice("warn", "Worth knowing", warnings.map(({ field, message }) =>
    h("p", {}, field && [h("code", {}, field), ": "], inConsoleWords(message))));
}

/** @typedef {{findings?: API.Finding[], inspection?: API.Inspection}} Inspected */

/** @param {Inspected} inspected */
export function endangersWorkloads({ findings = [], inspection }) {
  return inspection?.state === "FAILED" || findings.some(({ severity }) => severity === "BREAKS");
}

/** @param {Inspected} inspected */
export function findingList(inspected) {
  const { findings = [], inspection } = inspected;
  return [
    inspection?.state === "FAILED" &&
      notice("bad", "The workloads could not be inspected", h("p", {}, inspection.message)),
    findings.length > 0 &&
      notice(endangersWorkloads(inspected) ? "bad" : "warn", "Inside the cluster", findings.map(findingItem)),
  ];
}

/** @param {API.Finding} finding */
function findingItem({ severity, message = "" }) {
  const [what, ...linesToAdd] = message.split("\n");
  return h("div", { class: "finding" },
    h("p", {}, severity === "BREAKS" ? badge("Breaks", "bad") : badge("Risk", "warn"), " ", what),
    linesToAdd.length > 0 && h("pre", {}, linesToAdd.join("\n")));
}

/** @param {API.Plan} plan */
export function hasChanges(plan) {
  return Boolean(plan.steps?.length || plan.recordChanges?.length);
}

/**
 * @param {API.Plan} plan
 * @param {API.OperationMetadataVerb} [verb]
 */
export function planView(plan, verb) {
  return [
    stepList(plan.steps, verb),
    plan.recordChanges && h("div", {}, h("h3", {}, "In Slipway's record"), fieldChanges(plan.recordChanges)),
    plan.repairs && h("div", { class: "stack" }, h("h3", {}, "Then, to repair drift"), stepList(plan.repairs)),
    // A warning about the exclusions as a whole is about a freeze, which has a notice and a control of its own.
    warningList(plan.warnings?.filter(({ field }) => field !== "spec.maintenance.exclusions")),
    findingList(plan),
  ];
}

/** @param {API.Approval[]} [approvals] */
export function approvalLines(approvals = []) {
  return approvals.map(({ rule, approvers = [], approvedBy, comment, reason }) => h("p", {},
    approvedBy ? [`Approved by ${approvedBy}`, comment && `: “${comment}”`] : `By ${approvers.join(" or ")}`,
    reason ? ` (rule ${rule}: ${reason})` : ` (rule ${rule})`));
}
