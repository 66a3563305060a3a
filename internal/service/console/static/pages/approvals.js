// What waits for the approval of the person signed in.

import { param, parseName } from "../address.js";
import { call, metadataOf } from "../api.js";
import { heldRequest, Verdict } from "../held.js";
import { live } from "../live.js";
import { card, emptyState, facts, heading, link, outOfDate, pager, rolloutLink } from "../parts.js";
import { age, time, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

/** @typedef {{operation: API.Operation, verdict: Verdict}} Request */

/** @param {Visit} visit */
export async function approvalsPage(visit) {
  /** @type {Request[]} */
  let last = [];
  const page = await live(visit, async (signal) => {
    const query = { filter: "approvable", pageSize: 20, pageToken: param("page") };
    /** @type {API.ListOperationsResponse} */
    const { operations = [], nextPageToken } = await call("GET", "operations", { signal, query });
    last = merge(last, operations);
    return { requests: last, nextPageToken };
  }, () => 5000);

  return () => {
    const { requests, nextPageToken } = page.data;
    return [
      heading("Approvals"),
      outOfDate(page.error),
      requests.map(requestView),
      requests.length === 0 && emptyState("Nothing waits for you",
        h("p", {}, "A change shows here when a rule names you as one who must approve it.")),
      pager(nextPageToken),
    ];
  };
}

/**
 * Puts new requests last. One that was decided here stays, so that no other slides under the pointer.
 * @param {Request[]} before
 * @param {API.Operation[]} waiting
 */
function merge(before, waiting) {
  const kept = before.filter(({ operation, verdict }) =>
    verdict.given || waiting.some(({ name }) => name === operation.name));
  const byName = new Map(kept.map((request) => [request.operation.name, request]));
  for (const operation of waiting) {
    byName.set(operation.name, { operation, verdict: byName.get(operation.name)?.verdict ?? new Verdict() });
  }
  return [...byName.values()];
}

/** @param {Request} request */
function requestView({ operation, verdict }) {
  const { name } = operation;
  const meta = metadataOf(operation);
  const { project, location, id } = parseName(meta.target);
  return h("div", { key: name }, card("",
    h("h2", {}, link(`#/${name}`, `${words(meta.verb)} ${id}`)),
    facts({
      "Asked by": meta.actor,
      Asked: age(meta.createTime),
      Where: `${project} · ${location}`,
      Expires: time(meta.hold?.expireTime),
      "Part of the rollout": meta.rollout &&
        [rolloutLink(meta.rollout), h("small", {}, "There you can approve all its clusters at once.")],
    }),
    heldRequest(meta),
    verdict.view(operation)));
}
