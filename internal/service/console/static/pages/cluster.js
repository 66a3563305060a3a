// One cluster: its troubles first, then what it is, and its history.

import { href, param, parseName } from "../address.js";
import { call, metadataOf, quote } from "../api.js";
import { dataplaneText, faultsOf, stateBadges, troubles, untrue } from "../health.js";
import { live } from "../live.js";
import {
  badge, buttons, card, emptyState, facts, heading, lines, link, linkButton, notice, outOfDate, pager, table, tabs,
} from "../parts.js";
import { fieldChanges } from "../plan.js";
import { changesBetween, flatten, overlaps } from "../settings.js";
import { inConsoleWords, prose, time, words } from "../text.js";
import { h } from "../view.js";
import { ClusterActions } from "./cluster-actions.js";
import { eventTable } from "./events.js";

/** @import {Visit} from "../address.js" */
/** @import {Child} from "../view.js" */

const pageSize = 50;

/** @param {Visit} visit */
export async function clusterPage(visit) {
  const { name } = visit;
  const { project, location, id } = parseName(name);
  const page = await live(visit,
    (signal) => loadCluster(name, signal),
    ({ cluster }) => (cluster.status?.operation ? 1500 : 5000));
  const actions = new ClusterActions(() => page.data.cluster, page.reload);

  return () => {
    const { cluster, held, history } = page.data;
    const above = [link("#/clusters", "Clusters"), ` / ${project} / ${location}`];
    if (page.gone) {
      const events = linkButton(href("/events", { q: `cluster = ${quote(name)}` }), "See what happened");
      return [heading(id, { above }), emptyState("This cluster is gone", events)];
    }
    return [
      heading(id, { above, beside: stateBadges(cluster), actions: actions.buttons() }),
      cluster.effectiveSpec?.description && h("p", { class: "description" }, cluster.effectiveSpec.description),
      outOfDate(page.error),
      actions.view(),
      notices(cluster, held, actions),
      tabs("Sections", "tab", { "": "Overview", settings: "Settings", revisions: "Revisions", events: "Events" }),
      tabContent(page.data),
      pager(history?.nextPageToken),
    ];
  };
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function loadCluster(name, signal) {
  const tab = param("tab");
  const query = { filter: `held AND target = ${quote(name)}` };
  const [cluster, { operations: held = [] }, history] = await Promise.all([
    /** @type {Promise<API.Cluster>} */ (call("GET", name, { signal })),
    /** @type {Promise<API.ListOperationsResponse>} */ (call("GET", "operations", { signal, query })),
    tab === "revisions" || tab === "events" ? loadHistory(`${name}/${tab}`, signal) : undefined,
  ]);
  return { tab, cluster, held, history };
}

/** @param {Awaited<ReturnType<typeof loadCluster>>} loaded */
function tabContent({ tab, cluster, history }) {
  switch (tab) {
    case "settings":
      return settings(cluster, true);
    case "revisions":
      return revisionList(history?.revisions ?? [], history?.older);
    case "events":
      return card("", eventTable(history?.events ?? [], false));
    default:
      return overview(cluster);
  }
}

/**
 * Loads a page of revisions or events. The last revision is compared with the first of the next page.
 * @param {string} resource
 * @param {AbortSignal} signal
 */
async function loadHistory(resource, signal) {
  /** @type {API.ListClusterRevisionsResponse & API.ListClusterEventsResponse} */
  const page = await call("GET", resource, { signal, query: { pageSize, pageToken: param("page") } });
  if (!page.revisions || !page.nextPageToken) return { ...page, older: undefined };
  /** @type {API.ListClusterRevisionsResponse} */
  const next = await call("GET", resource, { signal, query: { pageSize: 1, pageToken: page.nextPageToken } });
  return { ...page, older: next.revisions?.[0] };
}

/**
 * @param {API.Cluster} cluster
 * @param {API.Operation[]} held
 * @param {ClusterActions} actions
 */
function notices(cluster, held, actions) {
  const { status, pause } = cluster;
  /** @type {(type: keyof typeof troubles, wayOut: Child) => Child} */
  const concern = (type, wayOut) => {
    const condition = untrue(cluster, type);
    return condition?.status === "FALSE" &&
      notice("warn", troubles[type], lines(condition.message), wayOut && buttons(wayOut));
  };
  return [
    faultNotices(cluster, actions),
    status?.operation && notice("busy", "An operation is under way",
      h("p", {}, link(`#/${status.operation}`, "Follow its steps"))),
    held.length > 0 && notice("busy", "Changes are held", held.map(heldLine)),
    pause && notice("warn", "Paused", h("p", {},
      "Slipway writes nothing to this cluster until ", time(pause.endTime), ". ",
      `By ${pause.actor}`, pause.reason ? `: ${pause.reason}` : ".")),
    status?.drift && notice("warn", "Changed from outside",
      status.drift.map(({ field, desired, actual }) =>
        h("p", {}, h("code", {}, field), ` is ${actual || "unset"}, not ${desired || "unset"}.`)),
      buttons(actions.reconcile("Put it back"))),
    concern("Compliant", actions.edit("Edit the cluster")),
    concern("NetworkPolicyEnforced", actions.inspect()),
  ];
}

/**
 * Says what is broken, each with its way out.
 * @param {API.Cluster} cluster
 * @param {ClusterActions} actions
 */
function faultNotices(cluster, actions) {
  const operations = linkButton(href("/operations", { q: `target = ${quote(cluster.name)}` }), "See its operations");
  if (cluster.state === "MISSING") {
    return notice("bad", "Deleted from outside",
      h("p", {}, "GKE no longer has this cluster. Create it again, empty, or delete its record."),
      buttons(actions.reconcile("Create it again")));
  }
  if (cluster.state === "FAILED") {
    const cause = untrue(cluster, "Applied") ?? untrue(cluster, "Ready");
    return notice("bad", "Failed", lines(cause?.message), buttons(actions.reconcile("Try again"), operations));
  }
  return faultsOf(cluster).map(({ title, condition: { type, status, message } }) => {
    if (type === "Swept" || status === "UNKNOWN") {
      return notice("bad", title, lines(message),
        h("p", {},
          "What this page shows may be old. Check Slipway's access to the project, for which an operator can run ",
          h("code", {}, "server doctor"), "."),
        buttons(actions.refresh("Read it again")));
    }
    const repair = actions.reconcile(type === "Applied" ? "Try again" : "Try to repair it");
    return notice("bad", title, lines(message), buttons(repair, operations));
  });
}

/** @param {API.Operation} operation */
function heldLine(operation) {
  const { verb, actor, waitingFor } = metadataOf(operation);
  return h("p", { key: operation.name },
    link(`#/${operation.name}`, `${words(verb)} by ${actor}`), ` waits for ${waitingFor}.`);
}

/** @param {API.Cluster} cluster */
function overview(cluster) {
  const { observed, nodePools, conditions, controlPlaneVersion, endpoint, dnsName, observeTime } = cluster.status ?? {};
  /** @type {(type: string, yes: string, no: string) => Child} */
  const verdict = (type, yes, no) => {
    const status = conditions?.find((condition) => condition.type === type)?.status;
    return status && { TRUE: yes, FALSE: badge(no, "warn"), UNKNOWN: "Unknown" }[status];
  };
  return [
    card("", facts({
      Team: cluster.team,
      Class: cluster.class &&
        [cluster.class, " ", untrue(cluster, "ClassCurrent") && badge("Has changed since", "plain")],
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
    nodePools && card("Node pools",
      table(["Pool", "State", "Machine type", "Nodes", "Version", "Zones"], nodePools, ({ name }) => name, poolRow)),
    settings(cluster, false),
    conditions && card("Conditions",
      table(["Condition", "Status", "Detail", "Since"], conditions, ({ type }) => type, conditionRow)),
  ];
}

/** @param {API.NodePoolStatus} pool */
function poolRow({ name, managed, state, message, machineType, totalNodes = 0, version, zones }) {
  const unwell = state?.includes("ERROR") ? "bad" : "busy";
  return [
    [h("span", { class: "strong" }, name), !managed && h("small", {}, "Not managed by Slipway")],
    [badge(words(state), state === "RUNNING" ? "good" : unwell), h("small", {}, message)],
    machineType, totalNodes, version, zones?.join(", "),
  ];
}

/** @param {API.Condition} condition */
function conditionRow({ type, status, message, reason, transitionTime }) {
  const detail = inConsoleWords(message) || words(reason);
  const behindClass = type === "ClassCurrent" && status === "FALSE";
  return [
    words(type),
    badge(words(status), status === "TRUE" ? "good" : "warn"),
    behindClass ? "The class has changed. A rollout brings the cluster to it." : prose(detail),
    time(transitionTime),
  ];
}

/**
 * Shows what was asked for beside what GKE has.
 * @param {API.Cluster} cluster
 * @param {boolean} all whether to include the settings that are left to GKE
 */
function settings({ effectiveSpec, status }, all) {
  const desired = flatten(effectiveSpec, "spec");
  const actual = flatten(status?.observed, "spec");
  const paths = (all ? [...new Set([...desired.keys(), ...actual.keys()])].sort() : [...desired.keys()])
    .filter((path) => !path.endsWith("].name"));
  const value = (/** @type {string | undefined} */ text) => text && h("span", { class: "value" }, text);
  const row = (/** @type {string} */ path) => [
    h("code", {}, path.slice("spec.".length)),
    value(desired.get(path)) ?? h("span", { class: "faint" }, "Left to GKE"),
    // Only the server knows whether a difference is drift, or just GKE's spelling.
    status?.drift?.some(({ field = "" }) => overlaps(field, path))
      ? h("span", { class: "badges" }, value(actual.get(path)), badge("Drifted", "warn"))
      : value(actual.get(path)),
  ];
  return paths.length > 0 &&
    card(all ? "" : "Managed settings", table(["Setting", "Desired", "Actual"], paths, (path) => path, row));
}

/**
 * @param {API.ClusterRevision[]} revisions
 * @param {API.ClusterRevision} [older] the one before the last
 */
function revisionList(revisions, older) {
  /** @type {(revision: API.ClusterRevision, i: number) => Child[]} */
  const row = ({ revision, cluster = {}, actor, operation, createTime }, i) => {
    const before = revision === 1 ? {} : (revisions[i + 1] ?? older)?.cluster;
    const title = `Revision ${revision}`;
    const linked = operation ? h("a", { class: "strong", href: `#/${operation}` }, title) : title;
    const changes = before
      ? fieldChanges(changesBetween(before, cluster)) || "The time to live began again"
      : "The revision before it is no longer kept";
    return [[linked, h("small", {}, time(createTime))], actor, changes];
  };
  return card("", table(["Revision", "By", "Changes"], revisions, ({ revision }) => revision, row));
}
