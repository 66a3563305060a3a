// The frame around every page, and the way from the address to a page.

import { currentPath } from "./address.js";
import { APIError, token } from "./api.js";
import { waitingUpdate } from "./live.js";
import { approvalsPage } from "./pages/approvals.js";
import { clusterPage } from "./pages/cluster.js";
import { createPage, editPage } from "./pages/editor.js";
import { eventsPage } from "./pages/events.js";
import { fleetPage } from "./pages/fleet.js";
import { operationPage } from "./pages/operation.js";
import { operationsPage } from "./pages/operations.js";
import { referencePage } from "./pages/reference.js";
import { rolloutPage } from "./pages/rollout.js";
import { newRolloutPage } from "./pages/rollout-editor.js";
import { rolloutsPage } from "./pages/rollouts.js";
import { signInPage } from "./pages/signin.js";
import { emptyState, errorNotice, heading } from "./parts.js";
import { loadSession, onlyApproves, session, signOut } from "./session.js";
import { Task } from "./task.js";
import { focusOn, h, mount, redraw } from "./view.js";

/** @import {Visit} from "./address.js" */
/** @import {Child} from "./view.js" */

const home = /^(\/|\/clusters)?$/;
const cluster = "projects/$1/locations/$2/clusters/$3";

/**
 * Each route's pattern, its page, and the name of the resource that it shows.
 * A page loads what it needs, and returns the function that describes it.
 * @type {[RegExp, (visit: Visit) => Promise<() => Child>, string?][]}
 */
const routes = [
  [home, fleetPage],
  [/^\/clusters\/new$/, createPage],
  [/^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)$/, clusterPage, cluster],
  [/^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)\/edit$/, editPage, cluster],
  [/^\/rollouts$/, rolloutsPage],
  [/^\/new-rollout$/, newRolloutPage],
  [/^\/rollouts\/([^/]+)$/, rolloutPage, "rollouts/$1"],
  [/^\/approvals$/, approvalsPage],
  [/^\/operations$/, operationsPage],
  [/^\/operations\/([^/]+)$/, operationPage, "operations/$1"],
  [/^\/events$/, eventsPage],
  [/^\/api$/, referencePage],
];

const sections = { clusters: "Clusters", rollouts: "Rollouts", approvals: "Approvals", operations: "Operations", events: "Events", api: "API" };

/** The page that was asked for last. */
let visit = { path: "?", end: new AbortController(), queryListeners: /** @type {(() => unknown)[]} */ ([]) };
/** The page that is shown, which is the one before until that has loaded. */
let shown = { of: visit, view: /** @type {() => Child} */ (() => undefined) };
let visits = 0;
const [signIn, account] = [signInPage(), new Task()];

async function open() {
  visit.end.abort();
  const opened = (visit = { path: currentPath(), end: new AbortController(), queryListeners: [] });
  redraw();
  const asked = location.hash;
  const view = await load(opened).catch(failurePage);
  if (visit !== opened) return;
  shown = { of: opened, view };
  visits++;
  if (!focusOn("main [autofocus]")) focusOn("main");
  scrollTo(0, 0);
  if (location.hash !== asked) follow();
}

/** @param {typeof visit} opened */
async function load({ path, end, queryListeners }) {
  /** @type {(name: string) => Visit} */
  const visitOf = (name) => ({ name, signal: end.signal, onQuery: (listener) => queryListeners.push(listener) });
  if (!session.access.caller) await loadSession();
  if (onlyApproves() && home.test(path)) return approvalsPage(visitOf(""));
  for (const [pattern, page, name = ""] of routes) {
    if (pattern.test(path)) return page(visitOf(path.replace(pattern, name)));
  }
  throw new APIError(404, { message: "The console has no such page." });
}

/** @param {unknown} error */
function failurePage(error) {
  if (error instanceof APIError && error.httpStatus === 404) {
    return () => [heading("Not found"), emptyState("It is not here", h("p", {}, error.message), h("a", { class: "button", href: "#/clusters" }, "All clusters"))];
  }
  return () => [heading("This page could not be loaded", { actions: h("button", { click: open }, "Try again") }), errorNotice(error)];
}

/** Opens the page of the address. One that is open already keeps its state. */
function follow() {
  if (currentPath() !== visit.path) open();
  else for (const listener of visit.queryListeners) listener();
  redraw();
}

function frame() {
  const section = visit.path === "/new-rollout" ? "rollouts" : visit.path.split("/")[1] || "clusters";
  const offered = Object.entries(sections).filter(([path]) => !(onlyApproves() && (path === "clusters" || path === "events")));
  const { caller } = session.access;
  queueMicrotask(() => (document.title = `${document.querySelector("h1")?.textContent ?? "Loading"} · Slipway`));
  return [
    h("header", {},
      h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Slipway"),
      h("nav", { "aria-label": "Main" }, offered.map(([path, title]) => h("a", { key: path, href: `#/${path}`, "aria-current": path === section && "page" }, title))),
      !session.resume && h("div", { class: "account" }, h("span", {}, caller), (token.get() || session.provider.signedIn) && account.button("Sign out", signOut))),
    session.resume
      ? h("main", { key: "sign in", "aria-busy": "false" }, signIn())
      : h("main", { key: visits, tabindex: -1, "aria-busy": String(shown.of !== visit) }, account.notice(), shown.view()),
    waitingUpdate(),
  ];
}

addEventListener("hashchange", follow);
mount(document.body, frame);
open();
