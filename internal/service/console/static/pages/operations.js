// The list of operations.

import { param } from "../address.js";
import { allOf, call, metadataOf, quote } from "../api.js";
import { filterBar, orRefusal, searchBox, searchTerm } from "../filters.js";
import { live } from "../live.js";
import {
  card, clusterLink, emptyState, errorNotice, heading, outOfDate, pager, rolloutLink, table, tabs,
} from "../parts.js";
import { outcomeBadge } from "../progress.js";
import { time, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

/** @type {Record<string, string>} */
const filters = {
  running: "NOT done AND NOT held",
  held: "held",
  failed: "failed AND NOT cancelled",
  cancelled: "cancelled",
};

const columns = ["Operation", "Cluster", "State", "By", "Started"];

/** @param {Visit} visit */
export async function operationsPage(visit) {
  const page = await live(visit, (signal) => orRefusal(loadOperations(signal)), () => 3000);

  return () => {
    const { operations, nextPageToken, refusal } = page.data;
    return [
      heading("Operations"),
      outOfDate(page.error),
      tabs("Filters", "show", { "": "All", running: "Open", held: "Held", failed: "Failed", cancelled: "Cancelled" }),
      filterBar(searchBox("A cluster, a person, or verb = DELETE")),
      errorNotice(refusal),
      operations && card("", table(columns, operations, ({ name }) => name, row, "operations")),
      !operations && !refusal &&
        emptyState("No operations", h("p", {}, "Each change to a cluster shows here, with its steps.")),
      pager(nextPageToken),
    ];
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<API.ListOperationsResponse>}
 */
function loadOperations(signal) {
  const filter = allOf(
    filters[param("show")] ?? "",
    searchTerm((text) => `target = ${quote(`*/clusters/*${text}*`)} OR actor:${quote(text)}`));
  return call("GET", "operations", { signal, query: { filter, pageSize: 50, pageToken: param("page") } });
}

/** @param {API.Operation} operation */
function row(operation) {
  const { verb, target, actor, createTime, rollout } = metadataOf(operation);
  return [
    [
      h("a", { class: "strong", href: `#/${operation.name}` }, words(verb)),
      rollout && h("small", {}, "In the rollout ", rolloutLink(rollout)),
    ],
    clusterLink(target), outcomeBadge(operation), actor, time(createTime),
  ];
}
