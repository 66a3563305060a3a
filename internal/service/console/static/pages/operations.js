import { APIError, call, metadataOf, parseName } from "../api.js";
import { h } from "../dom.js";
import { card, clusterLink, emptyState, errorNotice, facts, heading, live, notice, openDialog, outcomeBadge, pager, table, time, words } from "../parts.js";
import { stepList, warningList } from "../plan.js";

/** @import {Visit} from "../app.js" */

const filters = { all: "", running: "done = false", failed: "failed = true" };

/** @param {Visit} visit */
export async function operationsPage({ query, signal }) {
  const [shown, filter] = Object.entries(filters).find(([name]) => name === query.get("show")) ?? ["all", ""];
  const { view } = await live({
    signal,
    /** @returns {Promise<API.ListOperationsResponse>} */
    load: () => call("GET", "operations", { signal, query: { filter, pageSize: 50, pageToken: query.get("page") ?? "" } }),
    pause: () => 3000,
    render: ({ operations, nextPageToken }) => operations
      ? [card("", table(["Operation", "Cluster", "State", "By", "Started"], operations.map(row))), pager("#/operations", query, nextPageToken)]
      : emptyState(filter ? `No ${shown} operations` : "No operations yet", h("p", {}, "Each change to a cluster shows here, with its steps.")),
  });
  return [
    heading("Operations"),
    h("nav", { class: "tabs", "aria-label": "Filters" },
      Object.keys(filters).map((name) => h("a", { href: `#/operations?show=${name}`, "aria-current": name === shown && "page" }, words(name)))),
    view,
  ];
}

/** @param {API.Operation} operation */
function row(operation) {
  const { verb, target, actor, createTime } = metadataOf(operation);
  return [h("a", { class: "strong", href: `#/${operation.name}` }, words(verb)), clusterLink(target), outcomeBadge(operation), actor, time(createTime)];
}

/** @param {Visit} visit */
export async function operationPage({ name, signal }) {
  const { view } = await live({
    signal,
    /** @returns {Promise<API.Operation>} */
    load: () => call("GET", name, { signal }),
    pause: (operation) => (operation.done ? Infinity : metadataOf(operation).hold?.waitingFor ? 5000 : 700),
    render,
  });
  return view;
}

/** @param {API.Operation} operation */
function render(operation) {
  const meta = metadataOf(operation);
  const { project, location, id, href } = parseName(meta.target);
  const gone = operation.done && !operation.error && (meta.verb === "DELETE" || meta.verb === "ABANDON");
  const cancel = () => openDialog(
    { title: "Cancel this operation", confirm: "Cancel it", danger: true, action: () => call("POST", `${operation.name}:cancel`) },
    h("p", {}, "Slipway will start no more calls to GKE and await the current one. It undoes nothing."));
  return [
    heading(`${words(meta.verb)} ${id}`, {
      above: [h("a", { href: "#/operations" }, "Operations"), ` / ${project} / ${location}`],
      beside: h("span", { role: "status" }, outcomeBadge(operation)),
      actions: [
        !operation.done && !meta.cancelRequested && h("button", { click: cancel }, "Cancel"),
        !gone && h("a", { class: operation.done ? "button primary" : "button", href }, "View cluster"),
      ],
    }),
    !operation.done && h("progress", { max: 100, value: meta.progressPercent, "aria-label": "Progress" }),
    operation.error && errorNotice(new APIError(0, operation.error)),
    !operation.done && meta.waitingFor && notice("busy", "Waiting for", meta.waitingFor),
    meta.pendingEffects && notice("warn", "Still to come", meta.pendingEffects.map((effect) => h("p", {}, effect))),
    warningList(meta.warnings),
    card("Steps", stepList(meta.steps) || h("p", { class: "faint" }, operation.done ? "No call to GKE was made." : "None has been planned yet.")),
    card("", facts({ By: meta.actor, Revision: meta.revision, Started: time(meta.createTime), Ended: time(meta.endTime) }), h("small", {}, h("code", {}, operation.name))),
  ];
}
