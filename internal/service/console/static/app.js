// The frame around every page, and the way from the address to a page.

import { currentPath, followAddress } from "./address.js";
import { APIError, token } from "./api.js";
import { waitingUpdate } from "./live.js";
import { signInPage } from "./pages/signin.js";
import { button, emptyState, errorNotice, heading, linkButton } from "./parts.js";
import { loadSession, onlyApproves, session, signOut } from "./session.js";
import { Task } from "./task.js";
import { focusOn, h, mount, redraw } from "./view.js";

/** @import {Visit} from "./address.js" */
/** @import {Child} from "./view.js" */

/**
 * A page loads what it needs, and returns the function that describes it.
 * @typedef {(visit: Visit) => Promise<() => Child>} Page
 */

/** Each page is imported on demand, since fetching the modules of all took most of the first page's time. */
const pages = {
  fleet: async () => (await import("./pages/fleet.js")).fleetPage,
  create: async () => (await import("./pages/editor.js")).createPage,
  cluster: async () => (await import("./pages/cluster.js")).clusterPage,
  edit: async () => (await import("./pages/editor.js")).editPage,
  rollouts: async () => (await import("./pages/rollouts.js")).rolloutsPage,
  newRollout: async () => (await import("./pages/rollout-editor.js")).newRolloutPage,
  rollout: async () => (await import("./pages/rollout.js")).rolloutPage,
  approvals: async () => (await import("./pages/approvals.js")).approvalsPage,
  operations: async () => (await import("./pages/operations.js")).operationsPage,
  operation: async () => (await import("./pages/operation.js")).operationPage,
  events: async () => (await import("./pages/events.js")).eventsPage,
  reference: async () => (await import("./pages/reference.js")).referencePage,
};

const clusterName = "projects/$1/locations/$2/clusters/$3";

/**
 * The resource is the name of what the page shows, made from the pattern's groups.
 * @type {{pattern: RegExp, importPage: () => Promise<Page>, resource?: string}[]}
 */
const routes = [
  { pattern: /^(\/|\/clusters)?$/, importPage: pages.fleet },
  { pattern: /^\/clusters\/new$/, importPage: pages.create },
  { pattern: /^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)$/, importPage: pages.cluster, resource: clusterName },
  { pattern: /^\/clusters\/([^/]+)\/([^/]+)\/([^/]+)\/edit$/, importPage: pages.edit, resource: clusterName },
  { pattern: /^\/rollouts$/, importPage: pages.rollouts },
  { pattern: /^\/new-rollout$/, importPage: pages.newRollout },
  { pattern: /^\/rollouts\/([^/]+)$/, importPage: pages.rollout, resource: "rollouts/$1" },
  { pattern: /^\/approvals$/, importPage: pages.approvals },
  { pattern: /^\/operations$/, importPage: pages.operations },
  { pattern: /^\/operations\/([^/]+)$/, importPage: pages.operation, resource: "operations/$1" },
  { pattern: /^\/events$/, importPage: pages.events },
  { pattern: /^\/api$/, importPage: pages.reference },
];

const sections = [
  { path: "clusters", title: "Clusters", needsTeam: true },
  { path: "rollouts", title: "Rollouts" },
  { path: "approvals", title: "Approvals" },
  { path: "operations", title: "Operations" },
  { path: "events", title: "Events", needsTeam: true },
  { path: "api", title: "API" },
];

/** @typedef {{path: string, end: AbortController, queryListeners: (() => unknown)[]}} Opened */

/**
 * The page that was asked for last.
 * @type {Opened}
 */
let visit = { path: "?", end: new AbortController(), queryListeners: [] };
/**
 * The page that is shown, which is the one before until that has loaded.
 * @type {{of: Opened, view: () => Child}}
 */
let shown = { of: visit, view: () => undefined };
let visits = 0;
const signIn = signInPage();
const signingOut = new Task();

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
  scrollTo(0, history.state?.scrollY ?? 0);
  if (location.hash !== asked) follow();
}

/** @param {Opened} opened */
async function load({ path, end, queryListeners }) {
  const route = routes.find(({ pattern }) => pattern.test(path));
  const [routed] = await Promise.all([route?.importPage(), session.access.caller || loadSession()]);
  if (!route || !routed) throw new APIError(404, { message: "The console has no such page." });
  const page = route.importPage === pages.fleet && onlyApproves() ? await pages.approvals() : routed;
  return page({
    name: path.replace(route.pattern, route.resource ?? ""),
    signal: end.signal,
    onQuery: (listener) => queryListeners.push(listener),
  });
}

/** @param {unknown} error */
function failurePage(error) {
  if (error instanceof APIError && error.httpStatus === 404) {
    const home = linkButton("#/clusters", "All clusters");
    const why = error.violations.map(({ description }) => h("p", {}, description));
    return () => [heading("Not found"), emptyState("It is not here", why, home)];
  }
  // Only a reload makes the browser fetch a module again that has failed to load.
  const retry = button("Try again", () => location.reload());
  return () => [heading("This page could not be loaded", { actions: retry }), errorNotice(error)];
}

/** Opens the page of the address. One that is open already keeps its state. */
function follow() {
  if (currentPath() !== visit.path) open();
  else for (const listener of visit.queryListeners) listener();
  redraw();
}

function frame() {
  queueMicrotask(() => (document.title = `${document.querySelector("h1")?.textContent ?? "Loading"} · Slipway`));
  const loading = shown.of !== visit;
  return [
    h("header", {},
      h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Slipway"),
      navigation(),
      !session.resume && account()),
    session.resume
      ? h("main", { key: "sign in", "aria-busy": "false" }, signIn())
      : h("main", { key: visits, tabindex: -1, "aria-busy": String(loading) }, signingOut.notice(), shown.view()),
    waitingUpdate(),
  ];
}

function navigation() {
  const current = currentSection();
  const offered = sections.filter(({ needsTeam }) => !(needsTeam && onlyApproves()));
  return h("nav", { "aria-label": "Main" }, offered.map(({ path, title }) =>
    h("a", { key: path, href: `#/${path}`, "aria-current": path === current && "page" }, title)));
}

function currentSection() {
  if (visit.path === "/new-rollout") return "rollouts";
  const section = visit.path.split("/")[1] || "clusters";
  return section === "clusters" && onlyApproves() ? "approvals" : section;
}

function account() {
  const maySignOut = token.get() || session.provider.signedIn;
  return h("div", { class: "account" },
    h("span", {}, session.access.caller),
    maySignOut && signingOut.button("Sign out", signOut));
}

/** Left until they are visited, the other pages could come from a newer server, and not fit the modules here. */
function importAllPages() {
  return Promise.allSettled(Object.values(pages).map((importPage) => importPage()));
}

followAddress(follow);
// After Back, the browser would restore the scroll position too early, before the page has loaded.
addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("a")) history.replaceState({ scrollY }, "");
}, { capture: true });
mount(document.body, frame);
open().then(() => setTimeout(importAllPages, 1000));
