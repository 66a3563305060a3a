// A rollout's clusters: how each stands, as cells in waves and as a table.

import { parseName } from "../address.js";
import { call, metadataOf, quote } from "../api.js";
import { badge, card, clusterLink, link, table } from "../parts.js";
import { progressText } from "../progress.js";
import { mayView } from "../session.js";
import { count, findingsAdvice, words } from "../text.js";
import { h } from "../view.js";
import { names, permissions, waveTerms } from "./rollout-preview.js";

/** @import {Tone} from "../parts.js" */

/**
 * The API calls a target running while its operation is held. heldFor says what that waits for.
 * @typedef {API.RolloutTarget & {heldFor?: API.HoldWait}} Target
 */

/**
 * Each has a sign of its own, so that it reads without colour.
 * @type {Record<API.RolloutTargetState | "WAITING", {sign: string, tone: Tone, hollow?: boolean}>}
 */
const looks = {
  PENDING: { sign: "·", tone: "plain" },
  WAITING: { sign: "…", tone: "warn", hollow: true },
  RUNNING: { sign: "▸", tone: "busy" },
  SOAKING: { sign: "~", tone: "busy" },
  SUCCEEDED: { sign: "✓", tone: "good" },
  UNCHANGED: { sign: "=", tone: "good" },
  FAILED: { sign: "✕", tone: "bad" },
  SKIPPED: { sign: "–", tone: "warn" },
};

/** @type {Record<API.HoldWait, string>} */
const waits = {
  APPROVAL: "Waits for approval",
  TIME: "Waits for its time",
  WINDOW: "Waits for its window",
  PAUSE: "Waits out a pause",
  FREEZE: "Waits out a freeze",
  QUEUE: "Waits for its turn",
  RELEASE: "About to start",
};

const gravestFirst = ["FAILED", "RUNNING", "SOAKING", "SKIPPED", "PENDING", "SUCCEEDED", "UNCHANGED"];
const mostListed = 50;
const mostExplained = 5;
const mostNamed = 5;

/**
 * @param {string} rollout
 * @param {AbortSignal} signal
 */
export async function loadTargets(rollout, signal) {
  /** @type {API.RolloutTarget[]} */
  const all = [];
  let pageToken = "";
  do {
    const query = { view: "BASIC", pageSize: 1000, pageToken };
    /** @type {API.ListRolloutTargetsResponse} */
    const { targets = [], nextPageToken = "" } = await call("GET", `${rollout}/targets`, { signal, query });
    all.push(...targets);
    pageToken = nextPageToken;
  } while (pageToken);
  return all;
}

/**
 * Returns what each of a rollout's held operations waits for, by the operation's name.
 * @param {API.Rollout} rollout
 * @param {AbortSignal} signal
 * @returns {Promise<Map<string | undefined, API.HoldWait | undefined>>}
 */
export async function loadHolds({ name, counts }, signal) {
  if (!counts?.running) return new Map();
  const query = { filter: `held AND rollout = ${quote(name)}`, pageSize: counts.running };
  /** @type {API.ListOperationsResponse} */
  const { operations = [] } = await call("GET", "operations", { signal, query });
  return new Map(operations.map((operation) => [operation.name, metadataOf(operation).hold?.waitingFor]));
}

/**
 * Explains the first few failures.
 * @param {Target[]} targets
 */
export function failureList(targets) {
  const failed = targets.filter(({ state }) => state === "FAILED").slice(0, mostExplained);
  return failed.length > 0 && [
    failed.map(failureView),
    failed.some(({ message = "" }) => findingsAdvice.test(message)) && h("p", {},
      "To accept a finding, skip its cluster and make the change on the cluster's own page, where the plan asks you. ",
      `Or start another rollout, and tick “${permissions.acceptFindings}”.`),
  ];
}

/**
 * Returns a target's operation if the user can open it. Outside their teams, that is one that is listed as held.
 * @param {Target} target
 */
function visibleOperation({ cluster, operation, heldFor }) {
  return (mayView(cluster) || heldFor) && operation;
}

/** @param {Target} target */
function failureView(target) {
  const { cluster, wave } = target;
  const operation = visibleOperation(target);
  const { id, path } = parseName(cluster);
  return h("div", { key: cluster, class: "finding" },
    h("p", {},
      mayView(cluster) ? link(`#${path}`, id) : id, ` in wave ${wave}`,
      operation && [" (", link(`#/${operation}`, "its operation"), ")"]),
    h("pre", {}, messageOf(target)));
}

/**
 * Returns a target's message without the advice to send the request again, which a rollout cannot do.
 * @param {Target} target
 */
function messageOf({ message = "" }) {
  return message.replace(findingsAdvice, "\nNothing was written to this cluster.");
}

/** @param {Target} target */
function messageView(target) {
  const message = messageOf(target);
  const [first, ...more] = message.split("\n");
  if (more.length === 0) return h("span", {}, first);
  // A last sentence that ends in a colon only introduces the lines below.
  const gist = first.endsWith(":") ? first.slice(0, first.lastIndexOf(". ") + 1) : first;
  return [h("span", {}, gist), h("details", {}, h("summary", {}, "The whole message"), h("pre", {}, message))];
}

/** @param {Target} target */
function lookOf({ state = "PENDING", heldFor }) {
  if (state === "RUNNING" && heldFor) return { ...looks.WAITING, text: waits[heldFor] };
  return { ...looks[state], text: words(state) };
}

/** @param {Target[]} targets */
export function countHeld(targets) {
  return targets.filter(({ state, heldFor }) => state === "RUNNING" && heldFor).length;
}

/**
 * @param {API.Wave} wave
 * @param {Target[]} targets
 */
export function waveView(wave, targets) {
  const label = `The clusters of wave ${wave.name}`;
  return h("section", { key: wave.name, class: "wave" },
    h("div", {},
      h("h2", {}, wave.name),
      h("p", {}, progressText(wave.counts, countHeld(targets))),
      targets.length <= mostNamed && names(targets.map(({ cluster = "" }) => cluster)),
      h("small", {}, waveTerms(wave))),
    h("div", { class: "cells", role: "group", "aria-label": label, keydown: moveAmongCells }, targets.map(cell)));
}

/**
 * @param {Target} target
 * @param {number} i
 */
function cell(target, i) {
  const { id, path } = parseName(target.cluster);
  const look = lookOf(target);
  const operation = visibleOperation(target);
  const href = operation ? `#/${operation}` : mayView(target.cluster) && `#${path}`;
  return h("a", {
    key: target.cluster,
    class: cellClass(look),
    href,
    role: !href && "img",
    title: `${id}: ${look.text}`,
    "aria-label": `${id}: ${look.text}`,
    tabindex: i > 0 ? -1 : 0, // Tab stops at a wave's first cell, and the arrows go on from there
  }, look.sign);
}

/** @param {{tone: Tone, hollow?: boolean}} look */
function cellClass({ tone, hollow }) {
  return hollow ? `cell ${tone} hollow` : `cell ${tone}`;
}

/** @param {Event} event */
function moveAmongCells(event) {
  if (!(event instanceof KeyboardEvent && event.target instanceof Element)) return;
  const { nextElementSibling, previousElementSibling } = event.target;
  const next = { ArrowRight: nextElementSibling, ArrowLeft: previousElementSibling }[event.key];
  if (next instanceof HTMLElement) next.focus();
}

export function legend() {
  return h("p", { class: "legend" }, Object.entries(looks).map(([state, look]) =>
    h("span", {}, h("span", { class: cellClass(look), "aria-hidden": "true" }, look.sign), words(state))));
}

/**
 * Lists all of a small rollout's targets, and of a large one's those about which there is something to say.
 * @param {Target[]} targets
 */
export function targetTable(targets) {
  const hasNews = (/** @type {Target} */ { state, message }) => message || state === "RUNNING" || state === "SOAKING";
  const rank = (/** @type {Target} */ { state = "PENDING" }) => gravestFirst.indexOf(state);
  const all = (targets.length > mostListed ? targets.filter(hasNews) : targets).toSorted((a, b) => rank(a) - rank(b));
  const title = all.length > mostListed ? `The first ${mostListed} of ${count(all.length, "cluster")} with news` : "";
  const columns = ["Cluster", "Wave", "State", "Detail"];
  return all.length > 0 &&
    card(title, table(columns, all.slice(0, mostListed), ({ cluster }) => cluster, targetRow, "targets"));
}

/** @param {Target} target */
function targetRow(target) {
  const { cluster, wave, message } = target;
  const operation = visibleOperation(target);
  const { text, tone } = lookOf(target);
  const detail = (message || operation) && [
    messageView(target),
    operation && h("small", {}, link(`#/${operation}`, "Its operation")),
  ];
  return [clusterLink(cluster, { plain: !mayView(cluster) }), wave, badge(text, tone), detail];
}
