// The fleet: a summary that leads into the list, and the list. The server filters, sorts and pages.

import { href, param } from "../address.js";
import { allClusters, allOf, call, quote } from "../api.js";
import { anyOr, filterBar, menu, orRefusal, searchBox, searchTerm } from "../filters.js";
import { concernBadges, dataplaneText, stateBadges, states, troubles } from "../health.js";
import { live } from "../live.js";
import {
  button, card, clusterLink, emptyState, errorNotice, heading, link, linkButton, outOfDate, pager, table,
} from "../parts.js";
import { Selection } from "../selection.js";
import { mayEdit, mayEditAny, session } from "../session.js";
import { count, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */
/** @import {Choice, Tone} from "../parts.js" */
/** @import {Child} from "../view.js" */

/** @type {Record<string, Tone>} */
const troubleTones = {
  Ready: "bad",
  Swept: "bad",
  Applied: "warn",
  NetworkPolicyEnforced: "warn",
  Compliant: "warn",
  InSync: "warn",
};

/** @type {Choice[]} */
const orders = [
  ["", "Project"],
  ["team", "Team"],
  ["version", "Oldest version first"],
  ["version desc", "Newest version first"],
  ["updateTime desc", "Last changed first"],
  ["createTime desc", "Newest first"],
];

/** @param {Visit} visit */
export async function fleetPage(visit) {
  const page = await live(visit, loadFleet, () => 5000);
  const selection = new Selection(() => (page.data.list.clusters ?? []).filter(mayEdit).map(({ name = "" }) => name));
  visit.onQuery(() => selection.clear());

  return () => {
    const { summary, list, filter } = page.data;
    const { clusters, totalSize = 0, nextPageToken, refusal } = list;
    const title = heading("Clusters", {
      actions: mayEditAny() && linkButton("#/clusters/new", "New cluster", { primary: true }),
    });
    if (!summary.totalSize) return [title, outOfDate(page.error), noClusters()];
    return [
      title,
      outOfDate(page.error),
      h("div", { class: "summary" }, troubleCounts(summary), versionChart(summary)),
      filters(summary),
      errorNotice(refusal),
      !refusal && h("div", { class: "toolbar" },
        h("span", { role: "status" },
          filter && `${totalSize.toLocaleString("en")} of `, count(summary.totalSize, "cluster")),
        filter && link("#/clusters", "Clear the filters"),
        mayEditAny() && rolloutButtons(selection, filter, totalSize)),
      clusters && card("", clusterTable(clusters, selection)),
      !clusters && !refusal && emptyState("No cluster matches", h("p", {}, "Try a shorter search, or fewer filters.")),
      pager(nextPageToken),
    ];
  };
}

/** @param {AbortSignal} signal */
async function loadFleet(signal) {
  const filter = filterOfAddress();
  const query = { filter, orderBy: param("order"), pageSize: 50, pageToken: param("page") };
  const [summary, list] = await Promise.all([
    /** @type {Promise<API.FleetSummary>} */ (call("GET", "fleet:summarize", { signal })),
    orRefusal(/** @type {Promise<API.ListClustersResponse>} */ (call("GET", allClusters, { signal, query }))),
  ]);
  return { summary, list, filter };
}

function filterOfAddress() {
  /** @type {(name: string, termFor: (value: string) => string) => string} */
  const term = (name, termFor) => param(name) && termFor(param(name));
  return allOf(
    searchTerm((text) => `name = ${quote(`*/clusters/*${text}*`)} OR project = ${quote(`*${text}*`)}`),
    term("trouble", (type) => `conditions.${type} != TRUE`),
    term("violates", (policy) => `violates = ${quote(policy)}`),
    term("state", (state) => `state = ${state}`),
    term("team", (team) => `team = ${quote(team)}`),
    term("version", (version) => `version = ${quote(version)}`),
    term("dataplane", (dataplane) => `dataplane = ${dataplane}`));
}

function noClusters() {
  if (!mayEditAny()) return emptyState("Your teams have no clusters");
  return emptyState("No clusters yet",
    h("p", {},
      "Create one here, or from a file with ", h("code", {}, "slipway apply"), ". ",
      "To take over one that exists, use ", h("code", {}, "slipway adopt"), "."),
    linkButton("#/clusters/new", "Create a cluster"));
}

/** @typedef {{n?: number, label: string, tone: Tone, name: string, value: string}} Tile */

/** @param {API.FleetSummary} summary */
function troubleCounts({ states: byState = {}, conditions = {}, violations = {} }) {
  const tiles = [
    ...["FAILED", "MISSING"].map((value) =>
      tile({ n: byState[value], label: words(value), tone: "bad", name: "state", value })),
    ...Object.entries(troubles).map(([value, label]) =>
      tile({ n: conditions[value], label, tone: troubleTones[value] ?? "plain", name: "trouble", value })),
  ].filter(Boolean);
  const policies = Object.entries(violations).sort().map(([policy, n], i) =>
    [i > 0 && ", ", link(href("/clusters", { violates: policy }), `${policy} (${n})`)]);
  return card("Needs attention",
    tiles.length > 0
      ? h("div", { class: "tiles" }, tiles)
      : h("p", { class: "faint" }, "Nothing. Every cluster is ready, and as declared."),
    policies.length > 0 && h("p", { class: "faint" }, "Violated: ", policies));
}

/** @param {Tile} tile whose name and value are the filter that it leads to */
function tile({ n, label, tone, name, value }) {
  return n && h("a", { ...filterLink(name, value), class: `tile ${tone}` },
    h("strong", {}, n.toLocaleString("en")), " ", h("span", {}, label));
}

/**
 * Returns the props of a link to the list with just one filter.
 * @param {string} name
 * @param {string} value
 */
function filterLink(name, value) {
  return { key: value, href: href("/clusters", { [name]: value }), "aria-current": param(name) === value && "true" };
}

/** @param {API.FleetSummary} summary */
function minors({ versions = {} }) {
  return Object.entries(versions).sort(([a], [b]) => b.localeCompare(a, "en", { numeric: true }));
}

/** @param {API.FleetSummary} summary */
function versionChart(summary) {
  const most = Math.max(...minors(summary).map(([, n]) => n));
  return card("Versions", h("div", { class: "chart" }, minors(summary).map(([version, n]) =>
    h("a", filterLink("version", version),
      h("span", {}, version),
      h("progress", { max: most, value: n, "aria-hidden": "true" }),
      " ",
      h("span", {}, count(n, "cluster"))))));
}

/** @param {API.FleetSummary} summary */
function filters(summary) {
  const teams = session.access.teams?.map(({ name = "" }) => name);
  return filterBar(
    searchBox('A name, a project, or labels.env = "prod"'),
    menu("Trouble", "trouble", [["", "Any"], ...Object.entries(troubles)]),
    menu("State", "state", anyOr(states, words)),
    teams && menu("Team", "team", anyOr(teams)),
    menu("Version", "version", anyOr(minors(summary).map(([version]) => version))),
    menu("Dataplane", "dataplane", anyOr(["V2", "LEGACY"], words)),
    menu("Order", "order", orders));
}

/**
 * @param {API.Cluster[]} clusters
 * @param {Selection} selection
 */
function clusterTable(clusters, selection) {
  const columns = ["Cluster", "Team", "State", "Version", "Dataplane", "Concerns"];
  return table(columns, clusters, ({ name }) => name, (cluster) => [
    h("div", { class: "selectable" },
      mayEdit(cluster) && selection.box(cluster.name ?? ""),
      clusterLink(cluster.name)),
    cluster.team,
    stateBadges(cluster),
    cluster.status?.controlPlaneVersion,
    dataplaneText(cluster),
    concernBadges(cluster),
  ], "fleet");
}

/**
 * Offers a rollout to the selected clusters, or, only if nothing is ticked, to all that match the filter.
 * @param {Selection} selection
 * @param {string} filter
 * @param {number} matching
 */
function rolloutButtons(selection, filter, matching) {
  const selected = selection.names.length;
  const unlisted = selection.size - selected;
  /** @type {(filter: string, which: string) => Child} */
  const offer = (filter, which) =>
    linkButton(href("/new-rollout", { filter, trouble: param("trouble") }), `Roll out a change to ${which}`);
  const allMatching = matching > 1 ? `these ${matching.toLocaleString("en")}` : "this one";
  return h("div", { class: "actions" },
    unlisted > 0 && h("span", { role: "status" }, `No longer listed: ${count(unlisted, "selected cluster")}`),
    selection.size > 0 && button("Select none", () => selection.clear()),
    selected > 0 && offer(selection.filter, `the ${selected} selected`),
    selection.size === 0 && matching > 0 && offer(filter, allMatching));
}
