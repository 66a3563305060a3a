// What has happened in the whole fleet, newest first.

import { hrefWith, param } from "../address.js";
import { allOf, call, quote } from "../api.js";
import { anyOr, filterBar, menu, orRefusal, searchBox, searchTerm } from "../filters.js";
import { live } from "../live.js";
import {
  card, clusterLink, emptyState, errorNotice, heading, link, linkButton, outOfDate, rolloutLink, table,
} from "../parts.js";
import { inConsoleWords, time, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

const pageSize = 100;

/** @type {Record<string, {title: string, types: API.ClusterEventType[]}>} */
const kinds = {
  failures: {
    title: "Failures",
    types: ["OPERATION_FAILED", "WENT_MISSING", "ROLLOUT_HALTED", "ROLLOUT_TARGET_FAILED"],
  },
  requests: {
    title: "Requests",
    types: ["OPERATION_ACCEPTED", "OPERATION_HELD", "CANCEL_REQUESTED", "PAUSED", "RESUMED", "ROLLOUT_STARTED"],
  },
  approvals: { title: "Approvals", types: ["OPERATION_APPROVED", "OPERATION_REJECTED", "ROLLOUT_APPROVED"] },
  outside: { title: "Changes from outside", types: ["DRIFT_DETECTED", "CHANGED_OUTSIDE", "WENT_MISSING"] },
};

/** @param {Visit} visit */
export async function eventsPage(visit) {
  const page = await live(visit, (signal) => orRefusal(loadEvents(signal)), () => 5000);

  return () => {
    const { events = [], refusal } = page.data;
    return [
      heading("Events"),
      outOfDate(page.error),
      filterBar(
        searchBox("A cluster, a person or a rollout"),
        menu("Kind", "kind", anyOr(Object.keys(kinds), (kind) => kinds[kind].title))),
      errorNotice(refusal),
      events.length > 0 && card("", eventTable(events, true)),
      events.length === 0 && !refusal &&
        emptyState("No events", h("p", {}, "Events are kept for 90 days, also when their cluster is gone.")),
      h("nav", { class: "pager", "aria-label": "Pages" },
        param("page") && linkButton(hrefWith({}), "Newest"),
        events.length === pageSize && linkButton(hrefWith({ page: events.at(-1)?.createTime ?? "" }), "Older")),
    ];
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<API.ListEventsResponse>}
 */
function loadEvents(signal) {
  const filter = allOf(
    searchTerm((text) => [
      `cluster = ${quote(`*/clusters/*${text}*`)}`,
      `actor:${quote(text)}`,
      `rollout = ${quote(`rollouts/*${text}*`)}`,
    ].join(" OR ")),
    kinds[param("kind")]?.types.map((type) => `type = ${type}`).join(" OR ") ?? "",
    // Here a page is the time that it goes back from. Events of that moment are on both pages, so none is missed.
    param("page") && `createTime <= ${quote(param("page"))}`);
  return call("GET", "events", { signal, query: { filter, pageSize, newestFirst: true } });
}

/**
 * @param {API.ClusterEvent[]} events
 * @param {boolean} ofMany whether to say which cluster each is about
 */
export function eventTable(events, ofMany) {
  const columns = ["Event", ...(ofMany ? ["About"] : []), "By", "Detail"];
  return table(columns, events, ({ id }) => id, ({ type, message, actor, operation, createTime, cluster, rollout }) => [
    [operation ? link(`#/${operation}`, words(type)) : words(type), h("small", {}, time(createTime))],
    ...(ofMany ? [clusterLink(cluster) || rolloutLink(rollout)] : []),
    actor,
    h("span", { class: "lines" }, inConsoleWords(message)),
  ], ofMany ? "events" : undefined);
}
