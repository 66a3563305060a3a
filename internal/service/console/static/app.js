// Routes the address's fragment to a page.

import { APIError, call, token } from "./api.js";
import { fill, h } from "./dom.js";
import { emptyState, errorNotice, heading } from "./parts.js";
import { clusterPage } from "./pages/cluster.js";
import { createPage, editPage } from "./pages/editor.js";
import { fleetPage } from "./pages/fleet.js";
import { operationPage, operationsPage } from "./pages/operations.js";
import { referencePage } from "./pages/reference.js";
import { signInPage } from "./pages/signin.js";

/** @import {Child} from "./dom.js" */

/**
 * What a page is opened with. The signal aborts when the user leaves it.
 * @typedef {{name: string, query: URLSearchParams, signal: AbortSignal}} Visit
 */

const cluster = "projects/$1/locations/$2/clusters/$3";

/** Each route's pattern, its page, and the name of the resource that it shows.
 * @type {[RegExp, (visit: Visit) => Promise<Child>, string?][]} */
const routes = [
  [/^(\/|\/clusters)?$/, fleetPage],
  [/^\/clusters\/new$/, createPage],
  [/^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)$/, clusterPage, cluster],
  [/^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)\/edit$/, editPage, cluster],
  [/^\/operations$/, operationsPage],
  [/^\/operations\/([^/]+)$/, operationPage, "operations/$1"],
  [/^\/api$/, referencePage],
];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const account = /** @type {HTMLElement} */ (document.querySelector("#account"));
let visit = new AbortController();

async function navigate() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = `#${path.length > 1 ? path : "/clusters"}`.startsWith(link.getAttribute("href") ?? "") ? "page" : null;
  }
  document.querySelector("dialog")?.close();

  main.ariaBusy = "true";
  const view = await open(path, new URLSearchParams(search), signal).catch(failurePage);
  if (signal.aborted) return;
  fill(main, view);
  main.ariaBusy = "false";
  window.scrollTo(0, 0);
  const first = main.querySelector("[autofocus]");
  (first instanceof HTMLElement ? first : main).focus({ preventScroll: true });
}

/**
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
async function open(path, query, signal) {
  for (const [pattern, page, name = ""] of routes) {
    if (pattern.test(path)) return page({ name: path.replace(pattern, name), query, signal });
  }
  throw new APIError(404, { message: "The console has no such page." });
}

/** @param {unknown} error */
function failurePage(error) {
  const status = error instanceof APIError ? error.httpStatus : 0;
  if (status === 401) return signInPage(start);
  if (status === 404 && error instanceof Error) {
    document.title = "Not found · Slipway";
    return emptyState("Not found", h("p", {}, error.message), h("a", { class: "button", href: "#/clusters" }, "All clusters"));
  }
  return [heading("This page could not be loaded", { actions: h("button", { click: navigate }, "Try again") }), errorNotice(error)];
}

async function showAccount() {
  /** @type {API.ListTeamsResponse} */
  const { caller } = await call("GET", "teams").catch(() => ({}));
  const signOut = () => {
    token.set("");
    start();
  };
  fill(account, h("span", {}, caller), caller && token.get() && h("button", { click: signOut }, "Sign out"));
}

function start() {
  navigate();
  showAccount();
}

window.addEventListener("hashchange", navigate);
start();
