// An operation that is held: what it asks for, and the verdict on it.

import { call, metadataOf } from "./api.js";
import { buttons, field } from "./parts.js";
import { effectOf, planView } from "./plan.js";
import { Task } from "./task.js";
import { time } from "./text.js";
import { h, holding } from "./view.js";

/**
 * Shows all that a held operation may do.
 * @param {API.OperationMetadata} meta
 */
export function heldRequest({ verb, hold = {}, plan = {} }) {
  const expires = hold.destroys && verb !== "DELETE" && verb !== "ABANDON" && hold.impact !== "REPLACE_CLUSTER";
  return [
    h("p", { class: "strong" }, `It ${expires ? "has the cluster deleted when its time to live runs out" : effectOf({ ...plan, impact: hold.impact, evictsPods: hold.evictsPods }, verb)}.`),
    planView(plan, verb),
    hold.acceptFindings && h("p", {}, "It goes ahead even if it breaks workloads."),
    hold.ignoreFreeze && h("p", {}, "It goes ahead even in a freeze."),
    hold.notBefore && h("p", {}, "It does not start before ", time(hold.notBefore), "."),
    hold.inWindow && h("p", {}, "It starts only in the maintenance window."),
  ];
}

/** The comment on a held operation, and the buttons that approve or reject it. */
export class Verdict {
  #comment = "";
  #task = new Task();
  /** What the user has decided, once they have. */
  given = "";

  /** @param {API.Operation} operation */
  view(operation) {
    const give = async (/** @type {string} */ verb, /** @type {string} */ word, /** @type {object} */ terms) => {
      await call("POST", `${operation.name}:${verb}`, { body: { comment: this.#comment, ...terms } });
      this.given = word;
    };
    return [
      field("Comment", h("input", { name: "comment", autocomplete: "off", ...holding(this.#comment, (text) => (this.#comment = text)) }), "For the requester, and the history."),
      this.#task.notice(),
      this.given ? h("p", { class: "toolbar strong", role: "status" }, `You have ${this.given} this.`) : buttons(
        // The digest ties the approval to the plan that is shown.
        this.#task.button("Approve", () => give("approve", "approved", { planDigest: metadataOf(operation).plan?.digest }), { class: "primary" }),
        this.#task.button("Reject", () => give("reject", "rejected", {}))),
    ];
  }
}
