// One cluster: its troubles first, then what it is, and its history.

import { href, param, parseName } from "../address.js";
import { call, metadataOf, quote } from "../api.js";
import { dataplaneText, faultsOf, stateBadges, troubles, untrue } from "../health.js";
import { live } from "../live.js";
import { badge, buttons, card, emptyState, facts, heading, notice, outOfDate, pager, table, tabs } from "../parts.js";
import { fieldChanges } from "../plan.js";
import { changesBetween, flatten, overlaps } from "../settings.js";
import { prose, time, words } from "../text.js";
import { h } from "../view.js";
import { ClusterActions } from "./cluster-actions.js";
import { eventTable } from "./events.js";

/** @import {Visit} from "../address.js" */

const pageSize = 50;

/** @param {Visit} visit */
export async function clusterPage(visit) {
  const { name } = visit;
  const { project, location, id } = parseName(name);
  const page = await live(visit, async (signal) => {
    const tab = param("tab");
    const [cluster, { operations: held = [] }, history] = await Promise.all([
      /** @type {Promise<API.Cluster>} */ (call("GET", name, { signal })),
      /** @type {Promise<API.ListOperationsResponse>} */ (call("GET", "operations", { signal, query: { filter: `held AND target = ${quote(name)}` } })),
      tab === "revisions" || tab === "events" ? loadHistory(`${name}/${tab}`, signal) : undefined,
    ]);
    return { tab, cluster, held, history };
  }, ({ cluster }) => (cluster.status?.operation ? 1500 : 5000));
  const actions = new ClusterActions(() => page.data.cluster, page.reload);

  return () => {
    const { tab, cluster, held, history } = page.data;
    const above = [h("a", { href: "#/clusters" }, "Clusters"), ` / ${project} / ${location}`];
    if (page.gone) {
      return [heading(id, { above }), emptyState("This cluster is gone", h("a", { class: "button", href: href("/events", { q: `cluster = ${quote(name)}` }) }, "See what happened"))];
    }
    return [
      heading(id, { above, beside: stateBadges(cluster), actions: actions.buttons() }),
      cluster.effectiveSpec?.description && h("p", { class: "description" }, cluster.effectiveSpec.description),
      outOfDate(page.error),
      actions.view(),
      notices(cluster, held, actions),
      tabs("Sections", "tab", { "": "Overview", settings: "Settings", revisions: "Revisions", events: "Events" }),
      tab === "settings" ? settings(cluster, true)
        : tab === "revisions" ? revisionList(history?.revisions ?? [], history?.older)
        : tab === "events" ? card("", eventTable(history?.events ?? [], false))
        : overview(cluster),
      pager(history?.nextPageToken),
    ];
  };
}

/**
 * Loads a page of revisions or events. The last revision is compared with the first of the next page.
 * @param {string} resource
 * @param {AbortSignal} signal
 */
async function loadHistory(resource, signal) {
  /** @type {API.ListClusterRevisionsResponse & API.ListClusterEventsResponse} */
  const page = await call("GET", resource, { signal, query: { pageSize, pageToken: param("page") } });
  /** @type {API.ListClusterRevisionsResponse} */
  const next = page.revisions && page.nextPageToken ? await call("GET", resource, { signal, query: { pageSize: 1, pageToken: page.nextPageToken } }) : {};
  return { ...page, older: next.revisions?.[0] };
}

/**
 * @param {API.Cluster} cluster
 * @param {API.Operation[]} held
 * @param {ClusterActions} actions
 */
function notices(cluster, held, actions) {
  const { name, status, pause, state } = cluster;
  const operations = h("a", { class: "button", href: href("/operations", { q: `target = ${quote(name)}` }) }, "See its operations");
  const concern = (/** @type {keyof typeof troubles} */ type, /** @type {import("../view.js").Child} */ wayOut) =>
    untrue(cluster, type)?.status === "FALSE" && notice("warn", troubles[type], h("p", { class: "lines" }, untrue(cluster, type)?.message), wayOut && buttons(wayOut));
  return [
    state === "MISSING" && notice("bad", "Deleted from outside", h("p", {}, "GKE no longer has this cluster. Create it again, empty, or delete its record."),
      buttons(actions.reconcile("Create it again"))),
    state === "FAILED" && notice("bad", "Failed", h("p", { class: "lines" }, (untrue(cluster, "Applied") ?? untrue(cluster, "Ready"))?.message), buttons(actions.reconcile("Try again"), operations)),
    faultsOf(cluster).map(({ title, condition: { type, status: holds, message } }) => notice("bad", title, h("p", { class: "lines" }, message),
      type === "Swept" || holds === "UNKNOWN"
        ? [h("p", {}, "What this page shows may be old. Check Slipway's access to the project, for which an operator can run ", h("code", {}, "server doctor"), "."), buttons(actions.refresh("Read it again"))]
        : buttons(actions.reconcile(type === "Applied" ? "Try again" : "Try to repair it"), operations))),
    status?.operation && notice("busy", "An operation is under way", h("p", {}, h("a", { href: `#/${status.operation}` }, "Follow its steps"))),
    held.length > 0 && notice("busy", "Changes are held", held.map((operation) => {
      const { verb, actor, waitingFor } = metadataOf(operation);
      return h("p", { key: operation.name }, h("a", { href: `#/${operation.name}` }, `${words(verb)} by ${actor}`), ` waits for ${waitingFor}.`);
    })),
    pause && notice("warn", "Paused", h("p", {}, "Slipway writes nothing to this cluster until ", time(pause.endTime), `. By ${pause.actor}`, pause.reason ? `: ${pause.reason}` : ".")),
    status?.drift && notice("warn", "Changed from outside",
      status.drift.map(({ field, desired, actual }) => h("p", {}, h("code", {}, field), ` is ${actual || "unset"}, not ${desired || "unset"}.`)), buttons(actions.reconcile("Put it back"))),
    concern("Compliant", actions.edit("Edit the cluster")),
    concern("NetworkPolicyEnforced", actions.inspect()),
  ];
}

/** @param {API.Cluster} cluster */
function overview(cluster) {
  const { observed, nodePools, conditions, controlPlaneVersion, endpoint, dnsName, observeTime } = cluster.status ?? {};
  const verdict = (/** @type {string} */ type, /** @type {string} */ yes, /** @type {string} */ no) => {
    const status = conditions?.find((condition) => condition.type === type)?.status;
    return status && (status === "TRUE" ? yes : status === "FALSE" ? badge(no, "warn") : "Unknown");
  };
  return [
    card("", facts({
      Team: cluster.team,
      Class: cluster.class && [cluster.class, " ", untrue(cluster, "ClassCurrent") && badge("Has changed since", "plain")],
      Mode: words(observed?.mode),
      Version: controlPlaneVersion,
      Channel: words(observed?.releaseChannel),
      Dataplane: dataplaneText(cluster),
      "Network policy": verdict("NetworkPolicyEnforced", "Enforced", "Not enforced"),
      Policies: verdict("Compliant", "Complies with all", "Violated"),
      Endpoint: endpoint,
      "DNS name": dnsName,
      "Deletion protection": cluster.deletionProtection ? "On" : "Off",
      "Drift policy": words(cluster.driftPolicy),
      Revision: cluster.revision,
      Created: time(cluster.createTime),
      Expires: time(cluster.expireTime),
      "Last read from GKE": time(observeTime),
    })),
    nodePools && card("Node pools", table(["Pool", "State", "Machine type", "Nodes", "Version", "Zones"], nodePools, ({ name }) => name, (pool) => [
      [h("span", { class: "strong" }, pool.name), !pool.managed && h("small", {}, "Not managed by Slipway")],
      [badge(words(pool.state), pool.state === "RUNNING" ? "good" : pool.state?.includes("ERROR") ? "bad" : "busy"), h("small", {}, pool.message)],
      pool.machineType, pool.totalNodes ?? 0, pool.version, pool.zones?.join(", "),
    ])),
    settings(cluster, false),
    conditions && card("Conditions", table(["Condition", "Status", "Detail", "Since"], conditions, ({ type }) => type, ({ type, status, message, reason, transitionTime }) => [
      words(type), badge(words(status), status === "TRUE" ? "good" : "warn"),
      type === "ClassCurrent" && status === "FALSE" ? "The class has changed. A rollout brings the cluster to it." : prose(message || words(reason)), time(transitionTime),
    ])),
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
  return paths.length > 0 && card(all ? "" : "Managed settings", table(["Setting", "Desired", "Actual"], all ? paths.sort() : paths, (path) => path, (path) => [
    h("code", {}, path.slice("spec.".length)),
    value(desired.get(path)) ?? h("span", { class: "faint" }, "Left to GKE"),
    // Only the server knows whether a difference is drift, or just GKE's spelling.
    status?.drift?.some(({ field = "" }) => overlaps(field, path))
      ? h("span", { class: "badges" }, value(actual.get(path)), badge("Drifted", "warn"))
      : value(actual.get(path)),
  ]));
}

/**
 * @param {API.ClusterRevision[]} revisions
 * @param {API.ClusterRevision} [older] the one before the last
 */
function revisionList(revisions, older) {
  return card("", table(["Revision", "By", "Changes"], revisions, ({ revision }) => revision, ({ revision, cluster = {}, actor, operation, createTime }, i) => {
    const before = revision === 1 ? {} : (revisions[i + 1] ?? older)?.cluster;
    return [
      [operation ? h("a", { class: "strong", href: `#/${operation}` }, `Revision ${revision}`) : `Revision ${revision}`, h("small", {}, time(createTime))],
      actor,
      before ? fieldChanges(changesBetween(before, cluster)) || "The time to live began again" : "The revision before it is no longer kept",
    ];
  }));
}
