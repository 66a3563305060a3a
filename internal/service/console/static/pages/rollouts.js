// The list of rollouts.

import { param } from "../address.js";
import { call } from "../api.js";
import { live } from "../live.js";
import { card, emptyState, heading, linkButton, outOfDate, pager, rolloutLink, table } from "../parts.js";
import { progressText, rolloutBadge } from "../progress.js";
import { mayEditAny } from "../session.js";
import { time } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

const columns = ["Rollout", "State", "Progress", "By", "Started"];

/** @param {Visit} visit */
export async function rolloutsPage(visit) {
  const page = await live(visit, loadRollouts, () => 3000);
  return () => {
    const { rollouts, nextPageToken } = page.data;
    return [
      heading("Rollouts", { actions: mayEditAny() && linkButton("#/new-rollout", "New rollout", { primary: true }) }),
      outOfDate(page.error),
      rollouts && card("", table(columns, rollouts, ({ name }) => name, row, "operations")),
      !rollouts && emptyState("No rollouts yet",
        h("p", {}, "A rollout makes one change to many clusters, in waves that stop at trouble.")),
      pager(nextPageToken),
    ];
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<API.ListRolloutsResponse>}
 */
function loadRollouts(signal) {
  return call("GET", "rollouts", { signal, query: { pageSize: 50, pageToken: param("page") } });
}

/** @param {API.Rollout} rollout */
function row(rollout) {
  const { name, state, counts, actor, createTime } = rollout;
  // A rollout waits only while none of its running clusters can go on.
  const progress = progressText(counts, state === "WAITING" ? counts?.running : 0);
  return [h("strong", {}, rolloutLink(name)), rolloutBadge(rollout), progress, actor, time(createTime)];
}
