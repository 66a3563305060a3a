// One rollout: why it stands still, if it does, and then its waves with a cell for each cluster.

import { href, param, withShortNames } from "../address.js";
import { call, mayPost, quote } from "../api.js";
import { live } from "../live.js";
import { buttons, card, facts, heading, lines, link, notice, outOfDate, rolloutLink, tabs } from "../parts.js";
import { approvalLines } from "../plan.js";
import { progressText, rolloutBadge } from "../progress.js";
import { onlyApproves } from "../session.js";
import { count, time, words } from "../text.js";
import { h } from "../view.js";
import { RolloutActions } from "./rollout-actions.js";
import { names, permissionNotice, previewView } from "./rollout-preview.js";
import { countHeld, failureList, legend, loadHolds, loadTargets, targetTable, waveView } from "./rollout-targets.js";

/** @import {Visit} from "../address.js" */
/** @import {Target} from "./rollout-targets.js" */

/**
 * @typedef {object} Loaded
 * @property {API.Rollout} rollout
 * @property {API.RolloutPreview} [preview] once its tab has been opened
 * @property {Target[]} targets
 * @property {boolean} approvable whether the user can give an approval that it lacks
 */

/** @param {Visit} visit */
export async function rolloutPage(visit) {
  const { name } = visit;
  /** @type {Loaded | undefined} */
  let last;
  const page = await live(visit,
    async (signal) => (last = await loadRollout(name, last, signal)),
    ({ rollout }) => (rollout.state === "RUNNING" ? 1000 : 3000));
  const actions = new RolloutActions(() => page.data.rollout, page.reload);

  return () => {
    const { rollout, targets, approvable, preview } = page.data;
    return [
      heading(name.split("/")[1], {
        above: link("#/rollouts", "Rollouts"),
        beside: h("span", { role: "status" }, rolloutBadge(rollout)),
        actions: actions.buttons(),
      }),
      outOfDate(page.error),
      actions.view(),
      standstill(page.data, actions),
      approvalNotice(rollout, approvable, actions),
      permissionNotice(rollout),
      tabs("Sections", "tab", { "": "Waves", preview: "Preview" }),
      param("tab") === "preview"
        ? card("What it was expected to do", previewView(preview))
        : [wavesCard(rollout, targets), targetTable(targets)],
      particulars(rollout, targets),
    ];
  };
}

/**
 * @param {string} name
 * @param {Loaded | undefined} last what was loaded before
 * @param {AbortSignal} signal
 * @returns {Promise<Loaded>}
 */
async function loadRollout(name, last, signal) {
  const view = param("tab") === "preview" && !last?.preview ? "FULL" : "BASIC";
  /** @type {API.Rollout} */
  const { preview = last?.preview, ...rollout } = await call("GET", name, { signal, query: { view } });
  // There can be thousands of targets, so they are loaded again only when the rollout has changed.
  const kept = JSON.stringify(rollout) === JSON.stringify(last?.rollout) ? last : undefined;
  const [targets, holds, approvable] = await Promise.all([
    kept?.targets ?? loadTargets(name, signal),
    loadHolds(rollout, signal),
    kept?.approvable ?? (lacksApproval(rollout) && mayPost(`${name}:approve`, signal)),
  ]);
  return {
    rollout,
    preview,
    targets: targets.map((target) => ({ ...target, heldFor: holds.get(target.operation) })),
    approvable,
  };
}

/** @param {API.Rollout} rollout */
function lacksApproval({ approvals = [], endTime }) {
  return !endTime && approvals.some(({ approvedBy }) => !approvedBy);
}

/**
 * Says why a rollout does not move, beside the buttons that move it.
 * @param {Loaded} loaded
 * @param {RolloutActions} actions
 */
function standstill({ rollout, targets }, actions) {
  const { state, message, counts: { failed = 0, skipped = 0 } = {} } = rollout;
  switch (state) {
    case "HALTED":
      return notice("bad",
        failed > 0 ? `Halted: ${count(failed, "cluster")} failed, so nothing more is started` : "Halted",
        failureList(targets) || lines(message),
        actions.afterHalt(failed));
    case "PAUSED":
      return notice("warn", "Paused", h("p", {}, message), buttons(actions.resume("Resume")));
    case "CANCELLED":
      return notice("plain", "Cancelled", h("p", {}, message));
    case "SUCCEEDED":
      return skipped > 0 && notice("warn", `It ended with ${count(skipped, "cluster")} skipped`,
        h("p", {}, "A skipped cluster may lack the change. Its row below says why."),
        names(targets.filter((target) => target.state === "SKIPPED").map(({ cluster = "" }) => cluster)));
    case "WAITING":
      return waitNotice(rollout, actions);
    default:
      return undefined;
  }
}

/**
 * @param {API.Rollout} rollout
 * @param {RolloutActions} actions
 */
function waitNotice({ waves = [], waitingFor = "" }, actions) {
  const gated = waves.find(({ gateState }) => gateState === "REACHED")?.name;
  if (!gated) return notice("warn", "Waiting for", h("p", {}, withShortNames(waitingFor)));
  return notice("warn", `Wave ${gated} waits at its gate`,
    h("p", {}, "Open it once you are content with the waves before."),
    buttons(actions.advance(gated)));
}

/**
 * @param {API.Rollout} rollout
 * @param {boolean} approvable
 * @param {RolloutActions} actions
 */
function approvalNotice(rollout, approvable, actions) {
  const { approvals } = rollout;
  if (!lacksApproval(rollout)) return approvals && notice("plain", "Approvals", approvalLines(approvals));
  return notice("warn", "Some clusters need approval",
    approvalLines(approvals),
    approvable && buttons(actions.approve()));
}

/**
 * @param {API.Rollout} rollout
 * @param {Target[]} targets
 */
function wavesCard({ waves = [] }, targets) {
  const byWave = Map.groupBy(targets, ({ wave }) => wave);
  return card("",
    waves.filter(({ counts }) => counts?.total).map((wave) => waveView(wave, byWave.get(wave.name) ?? [])),
    onlyApproves() && h("p", { class: "faint" }, "You see only the clusters that you are asked to approve."),
    legend());
}

/**
 * @param {API.Rollout} rollout
 * @param {Target[]} targets
 */
function particulars(rollout, targets) {
  return card("",
    facts({
      Progress: progressText(rollout.counts, countHeld(targets)),
      By: rollout.actor,
      Started: time(rollout.createTime),
      Ended: time(rollout.endTime),
      Reverts: rolloutLink(rollout.reverts),
      "May fail": count(rollout.maxFailures ?? 0, "cluster"),
      "Most disruption": words(rollout.maxImpact ?? "IN_PLACE"),
      History: !onlyApproves() && link(href("/events", { q: `rollout = ${quote(rollout.name)}` }), "Events"),
    }),
    rollout.filter && h("p", {}, "It took the clusters that matched ", h("code", {}, rollout.filter)));
}
