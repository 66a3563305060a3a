// One operation: its steps as they happen, or what it is held for.

import { parseName } from "../address.js";
import { APIError, call, mayPost, metadataOf } from "../api.js";
import { heldRequest, Verdict } from "../held.js";
import { live } from "../live.js";
import {
  button, buttons, card, errorNotice, facts, heading, link, linkButton, notice, outOfDate, rolloutLink,
} from "../parts.js";
import { approvalLines, fieldChanges, findingList, stepList, warningList } from "../plan.js";
import { outcomeBadge } from "../progress.js";
import { mayEditAny } from "../session.js";
import { Dialog, Task } from "../task.js";
import { time, words } from "../text.js";
import { h } from "../view.js";
import { askToReconcile } from "./cluster-actions.js";

/** @import {Visit} from "../address.js" */

/** @param {Visit} visit */
export async function operationPage(visit) {
  const { name } = visit;
  const page = await live(visit, (signal) => loadOperation(name, signal), ({ operation }) => {
    if (operation.done) return Infinity;
    return isHeld(operation) ? 3000 : 700;
  });
  const task = new Task();
  const cancelling = new Dialog();
  const retrying = new Dialog();
  const verdict = new Verdict();

  /** @param {boolean} held */
  function cancelButton(held) {
    const consequence = held
      ? "It has changed nothing yet."
      : "Slipway will start no more calls to GKE and await the current one. It undoes nothing.";
    return button(held ? "Withdraw" : "Cancel", () => cancelling.open({
      title: held ? "Withdraw this request" : "Cancel this operation",
      body: () => h("p", {}, consequence),
      confirm: held ? "Withdraw it" : "Cancel it",
      danger: true,
      action: () => call("POST", `${name}:cancel`).then(page.reload),
    }));
  }

  /** @param {string} [cluster] */
  function retryButtons(cluster = "") {
    return buttons(
      task.button("Try again", () => askToReconcile(cluster, retrying)),
      linkButton(`#${parseName(cluster).path}/edit`, "Edit the cluster"));
  }

  return () => {
    const { operation, approvable } = page.data;
    const { done, error } = operation;
    const meta = metadataOf(operation);
    const { project, location, id, path } = parseName(meta.target);
    const held = isHeld(operation);
    const removes = meta.verb === "DELETE" || meta.verb === "ABANDON";
    const neverRan = Boolean(meta.hold) && !meta.hold?.releaseTime;
    const hasCluster = meta.verb === "CREATE" ? !neverRan : !(removes && done && !error);
    const mayRetry = mayEditAny() && !removes && !neverRan && !meta.rollout;
    return [
      heading(`${words(meta.verb)} ${id}`, {
        above: [link("#/operations", "Operations"), ` / ${project} / ${location}`],
        beside: h("span", { role: "status" }, outcomeBadge(operation)),
        actions: [
          !done && !meta.cancelRequested && mayEditAny() && cancelButton(held),
          hasCluster && linkButton(`#${path}`, "View cluster", { primary: done }),
        ],
      }),
      outOfDate(page.error),
      !done && !held && h("progress", { max: 100, value: meta.progressPercent ?? 0, "aria-label": "Progress" }),
      error && errorNotice(new APIError(0, error), mayRetry && retryButtons(meta.target)),
      task.notice(),
      notices(operation),
      neverRan ? card("Plan", heldRequest(meta), approvable && verdict.view(operation)) : work(operation),
      particulars(operation),
      !done && cancelling.view(),
      retrying.view(),
    ];
  };
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function loadOperation(name, signal) {
  /** @type {API.Operation} */
  const operation = await call("GET", name, { signal });
  const needsApproval = metadataOf(operation).hold?.waitingFor === "APPROVAL";
  return { operation, approvable: needsApproval && await mayPost(`${name}:approve`, signal) };
}

/** @param {API.Operation} operation */
function isHeld(operation) {
  return !operation.done && Boolean(metadataOf(operation).hold?.waitingFor);
}

/** @param {API.Operation} operation */
function notices(operation) {
  const { waitingFor, hold, pendingEffects } = metadataOf(operation);
  const held = isHeld(operation);
  return [
    !operation.done && waitingFor && notice(held ? "warn" : "busy", "Waiting for",
      h("p", {}, waitingFor),
      held && h("p", {}, "Nothing has been changed yet.")),
    hold?.approvals?.some(({ approvedBy }) => approvedBy) &&
      notice("plain", "Approvals", approvalLines(hold.approvals)),
    pendingEffects && notice("warn", "Still to come", pendingEffects.map((effect) => h("p", {}, effect))),
  ];
}

/** @param {API.Operation} operation */
function work(operation) {
  const meta = metadataOf(operation);
  const noSteps = operation.done ? "No call to GKE was made." : "None has been planned yet.";
  return [
    warningList(meta.warnings),
    findingList(meta),
    card("Steps",
      stepList(meta.steps, meta.verb) || h("p", { class: "faint" }, noSteps),
      fieldChanges(meta.plan?.recordChanges)),
  ];
}

/** @param {API.Operation} operation */
function particulars(operation) {
  const { actor, rollout, revision, createTime, endTime } = metadataOf(operation);
  return card("",
    facts({
      By: actor,
      Rollout: rolloutLink(rollout),
      Revision: revision,
      Started: time(createTime),
      Ended: time(endTime),
    }),
    h("small", {}, h("code", {}, operation.name)));
}
