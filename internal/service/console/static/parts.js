// The pieces that pages share.

import { APIError, metadataOf, parseName } from "./api.js";
import { fill, h, refill, sleep } from "./dom.js";

/** @import {Child} from "./dom.js" */
/** @typedef {"good" | "busy" | "warn" | "bad" | "plain"} Tone */

/**
 * @param {string} text
 * @param {Tone} tone
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * Turns RECREATE_NODES, nodePools or NetworkPolicyEnforced into words.
 * @param {string} [name]
 */
export function words(name = "") {
  const spaced = name.replaceAll("_", " ").replace(/([a-z0-9])([A-Z])/g, "$1 $2").toLowerCase();
  const cased = spaced.replace(/\b(api|cidr|cpu|csi|dns|fqdn|gb|gcs|gke|http|ilb|ip|kms|l4|ssd|tpu|ttl|v2)\b/g, (word) => word.toUpperCase());
  return cased.charAt(0).toUpperCase() + cased.slice(1);
}

/** @type {Record<API.ClusterState, Tone>} */
const stateTones = { ACTIVE: "good", CREATING: "busy", UPDATING: "busy", DELETING: "busy", FAILED: "bad", MISSING: "bad" };
export const states = Object.keys(stateTones);

/** @param {API.Cluster} cluster */
export function stateBadges({ state, pause }) {
  return h("span", { class: "badges" }, state && badge(words(state), stateTones[state]), pause && badge("Paused", "warn"));
}

/**
 * Says if a migration is under way, during which the dataplane reads as it was.
 * @param {API.Cluster} cluster
 */
export function dataplaneText({ status }) {
  const text = words(status?.observed?.networking?.dataplane);
  const migrating = status?.conditions?.some(({ type, reason }) => type === "DataplaneSettled" && reason === "Migrating");
  return migrating ? h("span", { class: "badges" }, text, badge("Migrating", "busy")) : text;
}

/**
 * Says whether network policies are enforced now, which can lag the setting.
 * @param {API.Cluster} cluster
 */
export function policyText(cluster) {
  const status = cluster.status?.conditions?.find((condition) => condition.type === "NetworkPolicyEnforced")?.status;
  return status === "TRUE" ? "Enforced" : status === "FALSE" && badge("Not enforced", "warn");
}

/** @param {API.Operation} operation */
export function outcomeBadge(operation) {
  const cancelled = 1; // the gRPC code
  if (operation.error) return operation.error.code === cancelled ? badge("Cancelled", "warn") : badge("Failed", "bad");
  if (operation.done) return badge("Succeeded", "good");
  if (metadataOf(operation).hold?.waitingFor) return badge("Held", "warn");
  return badge(metadataOf(operation).cancelRequested ? "Cancelling" : "Running", "busy");
}

/** @param {string} [name] */
export function clusterLink(name) {
  const { project, location, id, href } = parseName(name);
  return h("div", {}, h("a", { href, class: "strong" }, id), h("small", {}, `${project} · ${location}`));
}

/** @param {string} [timestamp] */
export function time(timestamp) {
  if (!timestamp) return undefined;
  const text = new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { datetime: timestamp, title: timestamp }, text);
}

/**
 * @param {string} title
 * @param {{above?: Child, beside?: Child, actions?: Child}} [parts]
 */
export function heading(title, { above, beside, actions } = {}) {
  document.title = `${title} · Slipway`;
  return h("div", { class: "heading" },
    h("div", {}, above && h("div", { class: "crumbs" }, above), h("div", { class: "title" }, h("h1", {}, title), beside)),
    h("div", { class: "actions" }, actions));
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, title && h("h2", {}, title), ...children);
}

/**
 * @param {string[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const cell = (/** @type {Child} */ value) => h("td", {}, value || value === 0 ? value : h("span", { class: "faint" }, "–"));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col" }, column)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell))))));
}

/**
 * Lists the facts that have a value.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h("dl", { class: "facts" }, known.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))));
}

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {...Child} children
 */
export function notice(tone, title, ...children) {
  return h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, h("strong", {}, title), h("div", {}, ...children));
}

/** @param {unknown} error */
export function errorNotice(error) {
  const lines = (error instanceof Error ? error.message : String(error)).split("\n");
  return notice("bad", (error instanceof APIError && words(error.reason)) || "Something went wrong", lines.map((line) => h("p", {}, line)));
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function emptyState(title, ...children) {
  return h("div", { class: "empty" }, h("h2", {}, title), ...children);
}

/**
 * Runs the action of a button or a form, once at a time, and shows its error in place.
 * @param {Element} place
 * @param {() => Promise<void>} action
 * @returns {EventListener}
 */
export function attempt(place, action) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (!(control instanceof Element) || control.ariaBusy === "true") return;
    control.ariaBusy = "true";
    fill(place);
    try {
      await action();
    } catch (error) {
      fill(place, errorNotice(error));
      place.scrollIntoView({ block: "nearest" });
    } finally {
      control.ariaBusy = "false";
    }
  };
}

/**
 * Opens a dialog that stays open, with the error, if confirming fails.
 * @param {{title: string, confirm: string, danger?: boolean, action: () => Promise<void>}} options
 * @param {...Child} children
 */
export function openDialog({ title, confirm, danger, action }, ...children) {
  const errors = h("div");
  const submit = attempt(errors, () => action().then(() => dialog.close()));
  const dialog = h("dialog", { "aria-label": title, close: () => dialog.remove() },
    h("form", { submit }, h("h2", {}, title), ...children, errors,
      h("div", { class: "actions" },
        h("button", { type: "button", click: () => dialog.close() }, "Back"),
        h("button", { class: danger ? "danger" : "primary" }, confirm))));
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Renders what load returns, and again whenever that changes, until the signal aborts.
 * @template T
 * @param {{signal: AbortSignal, load: () => Promise<T>, render: (data: T) => Child, pause: (data: T) => number}} options
 *   pause gives the milliseconds until the next load, or Infinity for none
 */
export async function live({ signal, load, render, pause }) {
  let data = await load();
  const [trouble, body] = [h("div"), h("div", { class: "stack" }, render(data))];
  const reload = async () => {
    const before = JSON.stringify(data);
    data = await load();
    if (!signal.aborted && JSON.stringify(data) !== before) refill(body, render(data));
  };
  (async () => {
    while (pause(data) < Infinity) {
      await sleep(pause(data), signal);
      if (signal.aborted) return;
      if (document.hidden) continue;
      await reload().then(() => fill(trouble), (error) => fill(trouble, notice("warn", "This page is out of date", error.message)));
    }
  })();
  return { view: h("div", { class: "stack" }, trouble, body), reload };
}

/** The token of the page before each page that was reached by Next. @type {Map<string, string>} */
const earlierPages = new Map();

/**
 * @param {string} route
 * @param {URLSearchParams} query whose `page` is the current token
 * @param {string} [next]
 */
export function pager(route, query, next) {
  const current = query.get("page") ?? "";
  if (next) earlierPages.set(next, current);
  const link = (/** @type {string} */ text, /** @type {string} */ page) =>
    h("a", { class: "button", href: `${route}?${new URLSearchParams({ ...Object.fromEntries(query), page })}` }, text);
  return (current || next) && h("nav", { class: "pager", "aria-label": "Pages" },
    current && link(earlierPages.has(current) ? "Previous" : "First page", earlierPages.get(current) ?? ""),
    next && link("Next", next));
}
