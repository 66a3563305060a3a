// The fleet: a summary that leads into the list, and the list. The server filters, sorts and pages.

import { href, param } from "../address.js";
import { allClusters, allOf, call, quote } from "../api.js";
import { filterBar, menu, orRefusal, searchBox, searchTerm } from "../filters.js";
import { concernBadges, dataplaneText, stateBadges, states, troubles } from "../health.js";
import { live } from "../live.js";
import { card, clusterLink, emptyState, errorNotice, heading, outOfDate, pager, table } from "../parts.js";
import { mayEdit, mayEditAny, session } from "../session.js";
import { count, words } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */

/** The API's limit, which bounds how many clusters a filter can name. */
const maxFilterLength = 2048;

/** @type {Record<string, import("../parts.js").Tone>} */
const troubleTones = { Ready: "bad", Swept: "bad", Applied: "warn", NetworkPolicyEnforced: "warn", Compliant: "warn", InSync: "warn" };

/** @type {[string, string][]} */
const orders = [["", "Project"], ["team", "Team"], ["version", "Oldest version first"], ["version desc", "Newest version first"],
  ["updateTime desc", "Last changed first"], ["createTime desc", "Newest first"]];

/** @param {Visit} visit */
export async function fleetPage(visit) {
  /** @type {Set<string>} */
  const selected = new Set();
  const page = await live(visit, async (signal) => {
    const query = { filter: filterOfAddress(), orderBy: param("order"), pageSize: 50, pageToken: param("page") };
    const [summary, list] = await Promise.all([
      /** @type {Promise<API.FleetSummary>} */ (call("GET", "fleet:summarize", { signal })),
      orRefusal(/** @type {Promise<API.ListClustersResponse>} */ (call("GET", allClusters, { signal, query }))),
    ]);
    return { summary, list, filter: query.filter };
  }, () => 5000);

  return () => {
    const { summary, list: { clusters, totalSize = 0, nextPageToken, refusal }, filter } = page.data;
    const title = heading("Clusters", { actions: mayEditAny() && h("a", { class: "button primary", href: "#/clusters/new" }, "New cluster") });
    if (!summary.totalSize) return [title, outOfDate(page.error), noClusters()];
    return [
      title,
      outOfDate(page.error),
      h("div", { class: "summary" }, troubleCounts(summary), versionChart(summary)),
      filters(summary),
      errorNotice(refusal),
      !refusal && h("div", { class: "toolbar" },
        h("span", { role: "status" }, filter ? `${totalSize.toLocaleString("en")} of ${count(summary.totalSize, "cluster")}` : count(totalSize, "cluster")),
        filter && h("a", { href: "#/clusters" }, "Clear the filters"),
        mayEditAny() && rolloutButton(selected, filter, totalSize)),
      clusters && card("", table(["Cluster", "Team", "State", "Version", "Dataplane", "Concerns"], clusters, ({ name }) => name, (cluster) => [
        h("div", { class: "selectable" }, mayEdit(cluster) && selectBox(selected, cluster), clusterLink(cluster.name)),
        cluster.team, stateBadges(cluster), cluster.status?.controlPlaneVersion, dataplaneText(cluster), concernBadges(cluster),
      ], "fleet")),
      !clusters && !refusal && emptyState("No cluster matches", h("p", {}, "Try a shorter search, or fewer filters.")),
      pager(nextPageToken),
    ];
  };
}

function filterOfAddress() {
  const term = (/** @type {string} */ name, /** @type {(value: string) => string} */ of) => param(name) && of(param(name));
  return allOf(
    searchTerm((text) => `name = ${quote(`*/clusters/*${text}*`)}`),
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
    h("p", {}, "Create one here, or from a file with ", h("code", {}, "slipway apply"), ". To take over one that exists, use ", h("code", {}, "slipway adopt"), "."),
    h("a", { class: "button", href: "#/clusters/new" }, "Create a cluster"));
}

/** @param {API.FleetSummary} summary */
function troubleCounts({ states: byState = {}, conditions = {}, violations = {} }) {
  /**
   * @param {number | undefined} n
   * @param {string} label
   * @param {string} name
   * @param {string} value
   * @param {import("../parts.js").Tone} tone
   */
  const tile = (n, label, name, value, tone) => n && h("a", { key: value, class: `tile ${tone}`, href: href("/clusters", { [name]: value }), "aria-current": param(name) === value && "true" },
    h("strong", {}, n.toLocaleString("en")), " ", h("span", {}, label));
  const tiles = [
    ...["FAILED", "MISSING"].map((state) => tile(byState[state], words(state), "state", state, "bad")),
    ...Object.entries(troubles).map(([type, label]) => tile(conditions[type], label, "trouble", type, troubleTones[type] ?? "plain")),
  ].filter(Boolean);
  const policies = Object.entries(violations).sort().map(([policy, n], i) => [i > 0 && ", ", h("a", { href: href("/clusters", { violates: policy }) }, `${policy} (${n})`)]);
  return card("Needs attention", tiles.length > 0 ? h("div", { class: "tiles" }, tiles) : h("p", { class: "faint" }, "Nothing. Every cluster is ready, and as declared."),
    policies.length > 0 && h("p", { class: "faint" }, "Violated: ", policies));
}

/** @param {API.FleetSummary} summary */
function minors({ versions = {} }) {
  return Object.entries(versions).sort(([a], [b]) => b.localeCompare(a, "en", { numeric: true }));
}

/** @param {API.FleetSummary} summary */
function versionChart(summary) {
  const most = Math.max(...minors(summary).map(([, n]) => n));
  return card("Versions", h("div", { class: "chart" }, minors(summary).map(([version, n]) =>
    h("a", { key: version, href: href("/clusters", { version }), "aria-current": param("version") === version && "true" },
      h("span", {}, version), h("progress", { max: most, value: n, "aria-hidden": "true" }), " ", h("span", {}, count(n, "cluster"))))));
}

/** @param {API.FleetSummary} summary */
function filters(summary) {
  /** @type {(values: string[], text?: (value: string) => string) => [string, string][]} */
  const anyOr = (values, text = String) => [["", "Any"], ...values.map((value) => /** @type {[string, string]} */ ([value, text(value)]))];
  const teams = session.access.teams?.map(({ name = "" }) => name);
  return filterBar(
    searchBox('A name, or a filter: labels.env = "prod"'),
    menu("Trouble", "trouble", [["", "Any"], ...Object.entries(troubles)]),
    menu("State", "state", anyOr(states, words)),
    teams && menu("Team", "team", anyOr(teams)),
    menu("Version", "version", anyOr(minors(summary).map(([version]) => version))),
    menu("Dataplane", "dataplane", anyOr(["V2", "LEGACY"], words)),
    menu("Order", "order", orders));
}

/**
 * @param {Set<string>} selected
 * @param {API.Cluster} cluster
 */
function selectBox(selected, { name = "" }) {
  return h("input", { type: "checkbox", "aria-label": `Select ${name.split("/").at(-1)}`, checked: selected.has(name), input: () => selected.delete(name) || selected.add(name) });
}

/**
 * @param {Set<string>} selected
 * @param {string} filter
 * @param {number} matching
 */
function rolloutButton(selected, filter, matching) {
  const byName = [...selected].map((name) => `name=${quote(name)}`).join(" OR ");
  const start = (/** @type {string} */ text) =>
    h("a", { class: "button", href: href("/new-rollout", { filter: byName || filter, trouble: param("trouble") }) }, `Roll out a change to ${text}`);
  return h("div", { class: "actions" },
    selected.size > 0 && h("button", { click: () => selected.clear() }, "Select none"),
    byName.length > maxFilterLength ? h("span", { role: "status" }, `${selected.size} are too many to pick one by one. Select none, and use the filters.`)
      : selected.size > 0 ? start(`the ${selected.size} selected`) : matching > 0 && start(matching > 1 ? `these ${matching.toLocaleString("en")}` : "this one"));
}
