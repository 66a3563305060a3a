// The buttons of a cluster's page.

import { call, metadataOf, parseName, requestId, send } from "../api.js";
import { h } from "../dom.js";
import { labelled } from "../form.js";
import { attempt, openDialog } from "../parts.js";
import { migrationNotice, planReview, replacesForDataplane } from "../plan.js";

/**
 * @param {API.Cluster} cluster
 * @param {Element} errors where a failure shows
 * @param {() => Promise<void>} reload
 */
export function clusterActions(cluster, errors, reload) {
  const { name = "" } = cluster;
  const button = (/** @type {string} */ text, /** @type {() => Promise<void>} */ action) => h("button", { click: attempt(errors, action) }, text);
  return [
    button("Refresh", () => call("POST", `${name}:refresh`).then(reload)),
    cluster.status?.caCertificate && button("Kubeconfig", () => downloadKubeconfig(name)),
    cluster.pause ? button("Resume", () => call("POST", `${name}:resume`).then(reload)) : button("Pause", async () => pause(name, reload)),
    button("Reconcile", () => reconcile(name)),
    button("Delete", () => remove(cluster)),
    h("a", { class: "button primary", href: `${parseName(name).href}/edit` }, "Edit"),
  ];
}

/** @param {API.Operation} operation */
export function follow(operation) {
  location.hash = `#/${operation.name}`;
}

/** @param {string} name */
async function downloadKubeconfig(name) {
  const href = URL.createObjectURL(await (await send("GET", `v1/${name}:kubeconfig`)).blob());
  h("a", { href, download: `${parseName(name).id}.kubeconfig` }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {string} name
 * @param {() => Promise<void>} reload
 */
function pause(name, reload) {
  const [duration, reason] = [h("input", { value: "1h", required: true }), h("input")];
  const action = () => call("POST", `${name}:pause`, { body: { duration: duration.value, reason: reason.value } }).then(reload);
  openDialog({ title: `Pause ${parseName(name).id}`, confirm: "Pause", action },
    h("p", {}, "Slipway will write nothing to this cluster, so that you can work on it by hand."),
    labelled("duration", { description: "Such as 30m, 2h or 3d." }, duration),
    labelled("reason", { description: "For whoever meets the pause." }, reason));
}

/** @param {string} name */
async function reconcile(name) {
  await call("POST", `${name}:refresh`);
  // The dry run allows everything, so that it shows what would need consent.
  const { plan = {} } = metadataOf(await call("POST", `${name}:reconcile`, { body: { validateOnly: true, maxImpact: "REPLACE_CLUSTER" } }));
  const body = { maxImpact: plan.impact, planDigest: plan.digest, requestId: requestId() };
  const action = async () => follow(await call("POST", `${name}:reconcile`, { body }));
  openDialog({ title: `Reconcile ${parseName(name).id}`, confirm: "Reconcile", action },
    replacesForDataplane(plan) && migrationNotice(h("p", {}, "To plan that, choose Edit and review the plan.")), planReview(plan));
}

/** @param {API.Cluster} cluster */
async function remove({ name = "", etag }) {
  await call("DELETE", name, { query: { etag, validateOnly: true } });
  const { id } = parseName(name);
  const query = { etag, requestId: requestId() };
  const action = async () => follow(await call("DELETE", name, { query }));
  openDialog({ title: `Delete ${id}`, confirm: "Delete the cluster", danger: true, action },
    h("p", {}, "The cluster and everything in it will be lost."),
    labelled("name", { description: `Type \`${id}\` to confirm.` }, h("input", { required: true, pattern: id, title: id, autocomplete: "off" })));
}
