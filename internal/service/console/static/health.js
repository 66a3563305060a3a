// Says how a cluster is doing: in a list, and at the top of its page.

import { badge } from "./parts.js";
import { words } from "./text.js";
import { h } from "./view.js";

/** @import {Tone} from "./parts.js" */

/** What each condition is called while it is not true, the gravest first. */
export const troubles = {
  Ready: "Not ready",
  Swept: "Not being watched",
  Applied: "Change not applied",
  NetworkPolicyEnforced: "No network policy",
  Compliant: "Against a policy",
  InSync: "Drifted",
  NodesUpToDate: "Nodes to be recreated",
  DataplaneSettled: "Migrating",
  ClassCurrent: "Behind its class",
  SettingsUnderstood: "Unknown settings",
};

/** @type {Record<API.ClusterState, Tone>} */
const stateTones = {
  ACTIVE: "good",
  CREATING: "busy",
  UPDATING: "busy",
  DELETING: "busy",
  FAILED: "bad",
  MISSING: "bad",
};
export const states = Object.keys(stateTones);

/**
 * Returns a cluster's condition if it is not true.
 * @param {API.Cluster} cluster
 * @param {keyof typeof troubles} type
 */
export function untrue(cluster, type) {
  return cluster.status?.conditions?.find((condition) => condition.type === type && condition.status !== "TRUE");
}

/**
 * Returns what is broken in a cluster whose state says that it runs.
 * @param {API.Cluster} cluster
 * @returns {{title: string, condition: API.Condition}[]}
 */
export function faultsOf(cluster) {
  if (cluster.state !== "ACTIVE" && cluster.state !== "UPDATING") return [];
  const ready = untrue(cluster, "Ready");
  const applied = untrue(cluster, "Applied");
  const unreadable = ready?.status === "UNKNOWN" ? ready : untrue(cluster, "Swept");
  return [
    ready?.status === "FALSE" && { title: troubles.Ready, condition: ready },
    unreadable && { title: "Cannot be read", condition: unreadable },
    applied?.reason === "Unapplied" && { title: troubles.Applied, condition: applied },
  ].filter((fault) => typeof fault === "object");
}

/** @param {API.Cluster} cluster */
export function stateBadges(cluster) {
  const { state, pause } = cluster;
  const faults = faultsOf(cluster);
  return h("span", { class: "badges" },
    state && !(state === "ACTIVE" && faults.length > 0) && badge(words(state), stateTones[state]),
    faults.map(({ title }) => badge(title, "bad")),
    pause && badge("Paused", "warn"));
}

/**
 * Shows what deserves a look, though nothing is broken.
 * @param {API.Cluster} cluster
 */
export function concernBadges(cluster) {
  const concerns = /** @type {const} */ (["NetworkPolicyEnforced", "Compliant", "InSync"]).filter((type) => {
    const condition = untrue(cluster, type);
    return condition?.status === "FALSE" && condition.reason !== "InProgress";
  });
  return concerns.length > 0 && h("span", { class: "badges" }, concerns.map((type) => badge(troubles[type], "warn")));
}

/**
 * Says if a migration is under way, during which the dataplane reads as it was.
 * @param {API.Cluster} cluster
 */
export function dataplaneText(cluster) {
  const text = words(cluster.status?.observed?.networking?.dataplane);
  const migrating = untrue(cluster, "DataplaneSettled")?.reason === "Migrating";
  return migrating ? h("span", { class: "badges" }, text, badge("Migrating", "busy")) : text;
}
