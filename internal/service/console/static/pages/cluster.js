import { call, parseName } from "../api.js";
import { h } from "../dom.js";
import { badge, card, dataplaneText, facts, heading, live, notice, pager, policyText, stateBadges, table, time, words } from "../parts.js";
import { fieldChanges } from "../plan.js";
import { changesBetween, flatten, overlaps } from "../settings.js";
import { clusterActions } from "./actions.js";

/** @import {Visit} from "../app.js" */
/** @typedef {{cluster: API.Cluster} & API.ListClusterRevisionsResponse & API.ListClusterEventsResponse} Data */

const tabs = ["overview", "settings", "revisions", "events"];

/** @param {Visit} visit */
export async function clusterPage({ name, query, signal }) {
  const { project, location, id, href } = parseName(name);
  const tab = tabs.find((known) => known === query.get("tab")) ?? "overview";
  const errors = h("div");

  /** @returns {Promise<Data>} */
  async function load() {
    const paged = tab === "revisions" || tab === "events";
    /** @type {[API.Cluster, object | false]} */
    const [cluster, page] = await Promise.all([
      /** @type {Promise<API.Cluster>} */ (call("GET", name, { signal })),
      paged && /** @type {Promise<object>} */ (call("GET", `${name}/${tab}`, { signal, query: { pageSize: 50, pageToken: query.get("page") ?? "" } })),
    ]);
    return { cluster, ...page };
  }

  /** @param {Data} data */
  function render({ cluster, revisions = [], events = [], nextPageToken }) {
    return [
      heading(id, {
        above: [h("a", { href: "#/clusters" }, "Clusters"), ` / ${project} / ${location}`],
        beside: stateBadges(cluster),
        actions: clusterActions(cluster, errors, () => page.reload()),
      }),
      cluster.effectiveSpec?.description && h("p", { class: "description" }, cluster.effectiveSpec.description),
      errors,
      ...notices(cluster),
      h("nav", { class: "tabs", "aria-label": "Sections" },
        tabs.map((known) => h("a", { href: `${href}?tab=${known}`, "aria-current": known === tab && "page" }, words(known)))),
      ...(tab === "overview" ? overview(cluster) : []),
      tab === "settings" && settings(cluster, true),
      tab === "revisions" && revisionList(revisions),
      tab === "events" && eventList(events),
      pager(href, query, nextPageToken),
    ];
  }

  /** @type {Awaited<ReturnType<typeof live>>} */
  const page = await live({ signal, load, render, pause: ({ cluster }) => (cluster.status?.operation ? 1500 : 10000) });
  return page.view;
}

/** @param {API.Cluster} cluster */
function notices({ status, pause, state }) {
  return [
    status?.operation && notice("busy", "An operation is under way", h("a", { href: `#/${status.operation}` }, "Follow its steps")),
    pause && notice("warn", "Paused", "Slipway writes nothing to this cluster until ", time(pause.endTime), `. By ${pause.actor}`, pause.reason ? `: ${pause.reason}` : "."),
    state === "MISSING" && notice("bad", "Deleted from outside", "GKE no longer has this cluster. Reconcile creates it again, empty."),
    status?.drift && notice("warn", "Changed from outside", status.drift.map(({ field, desired, actual }) =>
      h("p", {}, h("code", {}, field), ` is ${actual || "unset"}, not ${desired || "unset"}.`))),
  ];
}

/** @param {API.Cluster} cluster */
function overview(cluster) {
  const { observed, nodePools, conditions, controlPlaneVersion, endpoint, dnsName, observeTime } = cluster.status ?? {};
  return [
    card("", facts({
      Team: cluster.team,
      Class: cluster.class,
      Mode: words(observed?.mode),
      Version: controlPlaneVersion,
      Channel: words(observed?.releaseChannel),
      Dataplane: dataplaneText(cluster),
      "Network policy": policyText(cluster),
      Endpoint: endpoint,
      "DNS name": dnsName,
      "Deletion protection": cluster.deletionProtection ? "On" : "Off",
      "Drift policy": words(cluster.driftPolicy),
      Revision: cluster.revision,
      Created: time(cluster.createTime),
      Expires: time(cluster.expireTime),
      "Last read from GKE": time(observeTime),
    })),
    nodePools && card("Node pools", table(["Pool", "State", "Machine type", "Nodes", "Version", "Zones"], nodePools.map((pool) => [
      h("div", {}, h("span", { class: "strong" }, pool.name), !pool.managed && h("small", {}, "Not managed by Slipway")),
      h("div", {}, badge(words(pool.state), pool.state === "RUNNING" ? "good" : pool.state?.includes("ERROR") ? "bad" : "busy"), h("small", {}, pool.message)),
      pool.machineType, pool.totalNodes ?? 0, pool.version, pool.zones?.join(", "),
    ]))),
    settings(cluster, false),
    conditions && card("Conditions", table(["Condition", "Status", "Detail", "Since"], conditions.map((condition) =>
      [words(condition.type), badge(words(condition.status), condition.status === "TRUE" ? "good" : "warn"),
        condition.message || words(condition.reason), time(condition.transitionTime)]))),
  ];
}

/**
 * Shows what was asked for beside what GKE has.
 * @param {API.Cluster} cluster
 * @param {boolean} all whether to include the settings that are left to GKE
 */
function settings({ effectiveSpec, status }, all) {
  const [desired, actual] = [flatten(effectiveSpec, "spec"), flatten(status?.observed, "spec")];
  const paths = [...new Set([...desired.keys(), ...(all ? actual.keys() : [])])].filter((path) => !path.endsWith("].name"));
  const value = (/** @type {string | undefined} */ text) => text && h("span", { class: "value" }, text);
  const rows = (all ? paths.sort() : paths).map((path) => [
    h("code", {}, path.slice("spec.".length)),
    value(desired.get(path)) ?? h("span", { class: "faint" }, "Left to GKE"),
    // Only the server knows whether a difference is drift, or just GKE's spelling.
    status?.drift?.some(({ field = "" }) => overlaps(field, path))
      ? h("span", { class: "badges" }, value(actual.get(path)), badge("Drifted", "warn"))
      : value(actual.get(path)),
  ]);
  return rows.length > 0 && card(all ? "" : "Managed settings", table(["Setting", "Desired", "Actual"], rows));
}

/** @param {API.ClusterRevision[]} revisions */
function revisionList(revisions) {
  return card("", table(["Revision", "By", "Changes"], revisions.map(({ revision, cluster = {}, actor, operation, createTime }, i) => {
    const older = revision === 1 ? {} : revisions[i + 1]?.cluster;
    return [
      h("div", {}, operation ? h("a", { class: "strong", href: `#/${operation}` }, `Revision ${revision}`) : `Revision ${revision}`, h("small", {}, time(createTime))),
      actor,
      older && fieldChanges(changesBetween(older, cluster)),
    ];
  })));
}

/** @param {API.ClusterEvent[]} events */
function eventList(events) {
  return card("", table(["Time", "Event", "By", "Detail"], events.map(({ type, message, actor, operation, createTime }) =>
    [time(createTime), operation ? h("a", { href: `#/${operation}` }, words(type)) : words(type), actor, h("span", { class: "lines" }, message)])));
}
