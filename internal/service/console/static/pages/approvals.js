// What waits for the approval of the person signed in.

import { param, parseName } from "../address.js";
import { call, metadataOf } from "../api.js";
import { heldRequest, Verdict } from "../held.js";
import { live } from "../live.js";
import { card, emptyState, facts, heading, link, outOfDate, pager, rolloutLink } from "../parts.js";
import { age, time, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

/** @param {Visit} visit */
export async function approvalsPage(visit) {
  const page = await live(visit, loadRequests, () => 5000);
  /** @type {Map<string, Verdict>} */
  const verdicts = new Map();
  /**
   * The requests as last shown. One that was decided here stays, so that no other slides under the pointer.
   * @type {API.Operation[]}
   */
  let listed = [];

  /** @param {API.Operation} operation */
  function request(operation) {
    const { name = "" } = operation;
    const meta = metadataOf(operation);
    const { project, location, id } = parseName(meta.target);
    const title = `${words(meta.verb)} ${id}`;
    const verdict = verdicts.get(name) ?? new Verdict();
    verdicts.set(name, verdict);
    return h("div", { key: name }, card("",
      h("h2", {}, link(`#/${name}`, title)),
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

  return () => {
    const { operations = [], nextPageToken } = page.data;
    const waiting = new Map(operations.map((operation) => [operation.name, operation]));
    const kept = listed.filter(({ name = "" }) => waiting.has(name) || verdicts.get(name)?.given);
    listed = [...new Map([...kept, ...operations].map((operation) => [operation.name, operation])).values()];
    return [
      heading("Approvals"),
      outOfDate(page.error),
      listed.map(request),
      listed.length === 0 && emptyState("Nothing waits for you",
        h("p", {}, "A change shows here when a rule names you as one who must approve it.")),
      pager(nextPageToken),
    ];
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<API.ListOperationsResponse>}
 */
function loadRequests(signal) {
  return call("GET", "operations", { signal, query: { filter: "approvable", pageSize: 20, pageToken: param("page") } });
}
