// The list of rollouts.

import { param } from "../address.js";
import { call } from "../api.js";
import { live } from "../live.js";
import { card, emptyState, heading, outOfDate, pager, rolloutLink, table } from "../parts.js";
import { progressText, rolloutBadge } from "../progress.js";
import { mayEditAny } from "../session.js";
import { time } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

/** @param {Visit} visit */
export async function rolloutsPage(visit) {
  const page = await live(visit, (signal) => /** @type {Promise<API.ListRolloutsResponse>} */ (
    call("GET", "rollouts", { signal, query: { pageSize: 50, pageToken: param("page") } })), () => 3000);
  return () => [
    heading("Rollouts", { actions: mayEditAny() && h("a", { class: "button primary", href: "#/new-rollout" }, "New rollout") }),
    outOfDate(page.error),
    page.data.rollouts
      ? card("", table(["Rollout", "State", "Progress", "By", "Started"], page.data.rollouts, ({ name }) => name, (rollout) =>
        [h("strong", {}, rolloutLink(rollout.name)), rolloutBadge(rollout), progressText(rollout.counts), rollout.actor, time(rollout.createTime)], "operations"))
      : emptyState("No rollouts yet", h("p", {}, "A rollout makes one change to many clusters, in waves that stop at trouble.")),
    pager(page.data.nextPageToken),
  ];
}
