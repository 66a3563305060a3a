// An operation that is held: what it asks for, and the verdict on it.

import { call, metadataOf } from "./api.js";
import { buttons, commentField } from "./parts.js";
import { effectOf, planView } from "./plan.js";
import { Task } from "./task.js";
import { time } from "./text.js";
import { h } from "./view.js";

/**
 * Shows all that a held operation may do.
 * @param {API.OperationMetadata} meta
 */
export function heldRequest({ verb, hold = {}, plan = {} }) {
  const expires = hold.destroys && hold.impact !== "REPLACE_CLUSTER";
  const effect = effectOf({ ...plan, impact: hold.impact, evictsPods: hold.evictsPods }, verb, expires);
  return [
    h("p", { class: "strong" }, `It ${effect}.`),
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
    // The digest ties the approval to the plan that is shown.
    const planDigest = metadataOf(operation).plan?.digest;
    const approve = async () => {
      await call("POST", `${operation.name}:approve`, { body: { comment: this.#comment, planDigest } });
      this.given = "approved";
    };
    const reject = async () => {
      await call("POST", `${operation.name}:reject`, { body: { comment: this.#comment } });
      this.given = "rejected";
    };
    return [
      commentField(this.#comment, (text) => (this.#comment = text)),
      this.#task.notice(),
      this.given
        ? h("p", { class: "toolbar strong", role: "status" }, `You have ${this.given} this.`)
        : buttons(this.#task.button("Approve", approve, { class: "primary" }), this.#task.button("Reject", reject)),
    ];
  }
}
