// What waits for the approval of the person signed in.

import { param, parseName } from "../address.js";
import { call, metadataOf } from "../api.js";
import { live } from "../live.js";
import { buttons, card, emptyState, facts, field, heading, outOfDate, pager, rolloutLink } from "../parts.js";
import { effectOf, planView } from "../plan.js";
import { Task } from "../task.js";
import { age, time, words } from "../text.js";
import { h, holding } from "../view.js";

/** @import {Visit} from "../address.js" */

/** @param {Visit} visit */
export async function approvalsPage(visit) {
  const page = await live(visit, (signal) => /** @type {Promise<API.ListOperationsResponse>} */ (
    call("GET", "operations", { signal, query: { filter: "approvable", pageSize: 20, pageToken: param("page") } })), () => 5000);
  /** @type {Map<string, Verdict>} */
  const verdicts = new Map();
  /** The requests as last shown. One that was decided here stays, so that no other slides under the pointer. @type {API.Operation[]} */
  let listed = [];

  /** @param {API.Operation} operation */
  function request(operation) {
    const [meta, { name = "" }] = [metadataOf(operation), operation];
    const { project, location, id } = parseName(meta.target);
    const title = `${words(meta.verb)} ${id}`;
    const verdict = verdicts.get(name) ?? new Verdict();
    verdicts.set(name, verdict);
    return h("div", { key: name }, card("", h("h2", {}, h("a", { href: `#/${name}` }, title)),
      facts({
        "Asked by": meta.actor, Asked: age(meta.createTime), Where: `${project} · ${location}`, Expires: time(meta.hold?.expireTime),
        "Part of the rollout": meta.rollout && [rolloutLink(meta.rollout), h("small", {}, "There you can approve all its clusters at once.")],
      }),
      heldRequest(meta), verdict.view(operation)));
  }

  return () => {
    const { operations = [], nextPageToken } = page.data;
    const waiting = new Map(operations.map((operation) => [operation.name, operation]));
    const kept = listed.filter(({ name = "" }) => waiting.has(name) || verdicts.get(name)?.given);
    listed = [...new Map([...kept, ...operations].map((operation) => [operation.name, operation])).values()];
    return [
      heading("Approvals"),
      outOfDate(page.error),
      listed.length > 0 ? listed.map(request)
        : emptyState("Nothing waits for you", h("p", {}, "A change shows here when a rule names you as one who must approve it.")),
      pager(nextPageToken),
    ];
  };
}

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
