// One rollout: why it stands still, if it does, and then its waves with a cell for each cluster.

import { href, param, parseName } from "../address.js";
import { call, mayPost } from "../api.js";
import { live } from "../live.js";
import { badge, buttons, card, clusterLink, facts, heading, notice, outOfDate, rolloutLink, table, tabs } from "../parts.js";
import { approvalLines } from "../plan.js";
import { progressText, rolloutBadge } from "../progress.js";
import { onlyApproves } from "../session.js";
import { count, time, words } from "../text.js";
import { h } from "../view.js";
import { RolloutActions } from "./rollout-actions.js";
import { permissionNotice, previewView, waveTerms } from "./rollout-preview.js";

/** @import {Visit} from "../address.js" */

/** Each state has a sign of its own, so that it reads without colour. @type {Record<API.RolloutTargetState, {sign: string, tone: import("../parts.js").Tone}>} */
const looks = {
  PENDING: { sign: "·", tone: "plain" }, RUNNING: { sign: "▸", tone: "busy" }, SOAKING: { sign: "~", tone: "busy" }, SUCCEEDED: { sign: "✓", tone: "good" },
  UNCHANGED: { sign: "=", tone: "good" }, FAILED: { sign: "✕", tone: "bad" }, SKIPPED: { sign: "–", tone: "warn" },
};

const mostListed = 50;

/** @param {Visit} visit */
export async function rolloutPage(visit) {
  const { name } = visit;
  /** The last that was loaded. The targets, which can be thousands, are loaded again only when the rollout has moved. */
  let last = { moved: "", targets: /** @type {API.RolloutTarget[]} */ ([]), approvable: false, preview: /** @type {API.RolloutPreview | undefined} */ (undefined) };
  const page = await live(visit, async (signal) => {
    const wantsPreview = param("tab") === "preview" && !last.preview;
    /** @type {API.Rollout} */
    const { preview = last.preview, ...rollout } = await call("GET", name, { signal, query: { view: wantsPreview ? "FULL" : "BASIC" } });
    const moved = JSON.stringify(rollout);
    const [targets, approvable] = moved === last.moved ? [last.targets, last.approvable] : await Promise.all([
      loadTargets(name, signal), Boolean(rollout.approvals?.some(({ approvedBy }) => !approvedBy)) && mayPost(`${name}:approve`, signal),
    ]);
    last = { moved, targets, approvable, preview };
    return { rollout, ...last };
  }, ({ rollout }) => (rollout.state === "RUNNING" ? 1000 : 3000));
  const actions = new RolloutActions(() => page.data.rollout, page.reload);

  return () => {
    const { rollout, targets, approvable, preview } = page.data;
    const byWave = Map.groupBy(targets, ({ wave }) => wave);
    return [
      heading(name.split("/")[1], { above: h("a", { href: "#/rollouts" }, "Rollouts"), beside: h("span", { role: "status" }, rolloutBadge(rollout)), actions: actions.buttons() }),
      outOfDate(page.error),
      actions.view(),
      standstill(rollout, targets, approvable, actions),
      permissionNotice(rollout),
      tabs("Sections", "tab", { "": "Waves", preview: "Preview" }),
      param("tab") === "preview" ? card("What it was expected to do", previewView(preview)) : [
        card("", rollout.waves?.filter(({ counts }) => counts?.total).map((wave) => waveView(wave, byWave.get(wave.name) ?? [])),
          onlyApproves() && h("p", { class: "faint" }, "You see only the clusters that you are asked to approve."),
          h("p", { class: "legend" }, Object.entries(looks).map(([state, { sign, tone }]) => h("span", {}, h("span", { class: `cell ${tone}`, "aria-hidden": "true" }, sign), words(state))))),
        notable(targets),
      ],
      card("", facts({
        Progress: progressText(rollout.counts), By: rollout.actor, Started: time(rollout.createTime), Ended: time(rollout.endTime), Reverts: rolloutLink(rollout.reverts),
        "May fail": count(rollout.maxFailures ?? 0, "cluster"), "Most disruption": words(rollout.maxImpact ?? "IN_PLACE"),
        History: !onlyApproves() && h("a", { href: href("/events", { q: `rollout = "${name}"` }) }, "Events"),
      }), rollout.filter && h("p", {}, "It took the clusters that matched ", h("code", {}, rollout.filter))),
    ];
  };
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function loadTargets(name, signal) {
  /** @type {API.RolloutTarget[]} */
  const all = [];
  let pageToken = "";
  do {
    /** @type {API.ListRolloutTargetsResponse} */
    const { targets = [], nextPageToken = "" } = await call("GET", `${name}/targets`, { signal, query: { view: "BASIC", pageSize: 1000, pageToken } });
    all.push(...targets);
    pageToken = nextPageToken;
  } while (pageToken);
  return all;
}

/**
 * Says why a rollout does not move, beside the buttons that move it.
 * @param {API.Rollout} rollout
 * @param {API.RolloutTarget[]} targets
 * @param {boolean} approvable
 * @param {RolloutActions} actions
 */
function standstill({ state, message, waitingFor, waves = [], approvals, endTime }, targets, approvable, actions) {
  const failed = targets.filter((target) => target.state === "FAILED");
  const gate = state === "WAITING" && waves.find(({ gateState }) => gateState === "REACHED");
  const unapproved = !endTime && approvals?.some(({ approvedBy }) => !approvedBy);
  return [
    state === "HALTED" && notice("bad", failed.length > 0 ? `Halted: ${count(failed.length, "cluster")} failed, so nothing more is started` : "Halted",
      failed.length === 0 && h("p", { class: "lines" }, message),
      failed.slice(0, 5).map(({ cluster, wave, message: why, operation }) => h("div", { key: cluster, class: "finding" },
        h("p", {}, h("a", { href: `#${parseName(cluster).path}` }, parseName(cluster).id), ` in wave ${wave}`, operation && [" (", h("a", { href: `#/${operation}` }, "its operation"), ")"]),
        h("pre", {}, withoutAdvice(why)))),
      actions.afterHalt(failed.length)),
    state === "PAUSED" && notice("warn", "Paused", h("p", {}, message), buttons(actions.resume("Resume"))),
    state === "CANCELLED" && notice("plain", "Cancelled", h("p", {}, message)),
    gate ? notice("warn", `Wave ${gate.name} waits at its gate`, h("p", {}, "Open it once you are content with the waves before."), buttons(actions.advance(gate.name ?? "")))
      : state === "WAITING" && notice("warn", "Waiting for", h("p", {}, waitingFor?.replace(/projects\/\S+\/clusters\//g, ""))),
    approvals && notice(unapproved ? "warn" : "plain", unapproved ? "Some clusters need approval" : "Approvals", approvalLines(approvals), unapproved && approvable && buttons(actions.approve())),
  ];
}

/**
 * Leaves out the advice to send one request again with acceptFindings, which is not the way on in a rollout.
 * @param {string} [message]
 */
function withoutAdvice(message = "") {
  return message.replace(/^acceptFindings: .*/m, "Nothing was written to this cluster.");
}

/**
 * @param {API.Wave} wave
 * @param {API.RolloutTarget[]} targets
 */
function waveView(wave, targets) {
  return h("section", { key: wave.name, class: "wave" },
    h("div", {}, h("h2", {}, wave.name), h("p", {}, progressText(wave.counts)), h("small", {}, waveTerms(wave))),
    // Tab stops at a wave's first cell, and the arrows go on from there.
    h("div", { class: "cells", role: "group", "aria-label": `The clusters of wave ${wave.name}`, keydown: moveAmongCells }, targets.map(({ cluster, state = "PENDING", operation }, i) => {
      const { id, path } = parseName(cluster);
      const label = `${id}: ${words(state)}`;
      return h("a", { key: cluster, class: `cell ${looks[state].tone}`, href: operation ? `#/${operation}` : `#${path}`, title: label, "aria-label": label, tabindex: i > 0 && -1 }, looks[state].sign);
    })));
}

/** @param {Event} event */
function moveAmongCells(event) {
  if (!(event instanceof KeyboardEvent && event.target instanceof Element)) return;
  const next = { ArrowRight: event.target.nextElementSibling, ArrowLeft: event.target.previousElementSibling }[event.key];
  if (next instanceof HTMLElement) next.focus();
}

/**
 * Lists the targets about which there is something to say, the gravest first.
 * @param {API.RolloutTarget[]} targets
 */
function notable(targets) {
  const order = ["FAILED", "RUNNING", "SOAKING", "SKIPPED", "PENDING", "SUCCEEDED", "UNCHANGED"];
  const all = targets.filter(({ state, message }) => message || state === "RUNNING" || state === "SOAKING" || targets.length <= mostListed)
    .sort((a, b) => order.indexOf(a.state ?? "") - order.indexOf(b.state ?? ""));
  return all.length > 0 && card(all.length > mostListed ? `The first ${mostListed} of ${count(all.length, "cluster")} with news` : "",
    table(["Cluster", "Wave", "State", "Detail"], all.slice(0, mostListed), ({ cluster }) => cluster, ({ cluster, wave, state = "PENDING", message, operation }) => [
      clusterLink(cluster), wave, badge(words(state), looks[state].tone),
      (message || operation) && [h("span", {}, message?.split("\n")[0]), operation && h("small", {}, h("a", { href: `#/${operation}` }, "Its operation"))],
    ], "targets"));
}
