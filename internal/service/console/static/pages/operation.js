// One operation: its steps as they happen, or what it is held for.

import { parseName } from "../address.js";
import { APIError, call, mayPost, metadataOf } from "../api.js";
import { heldRequest, Verdict } from "../held.js";
import { live } from "../live.js";
import { buttons, card, errorNotice, facts, heading, notice, outOfDate, rolloutLink } from "../parts.js";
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
  const page = await live(visit, async (signal) => {
    /** @type {API.Operation} */
    const operation = await call("GET", name, { signal });
    return { operation, approvable: metadataOf(operation).hold?.waitingFor === "APPROVAL" && await mayPost(`${name}:approve`, signal) };
  }, ({ operation }) => (operation.done ? Infinity : metadataOf(operation).hold?.waitingFor ? 3000 : 700));
  const task = new Task();
  const cancelling = new Dialog();
  const retrying = new Dialog();
  const verdict = new Verdict();

  return () => {
    const { operation, approvable } = page.data;
    const meta = metadataOf(operation);
    const { project, location, id, path } = parseName(meta.target);
    const held = !operation.done && Boolean(meta.hold?.waitingFor);
    const removes = meta.verb === "DELETE" || meta.verb === "ABANDON";
    const neverRan = Boolean(meta.hold) && !meta.hold?.releaseTime;
    const hasCluster = meta.verb === "CREATE" ? !neverRan : !(removes && operation.done && !operation.error);
    if (operation.done) cancelling.close();
    const cancel = () => cancelling.open({
      title: held ? "Withdraw this request" : "Cancel this operation", confirm: held ? "Withdraw it" : "Cancel it", danger: true,
      action: () => call("POST", `${name}:cancel`).then(page.reload),
      body: () => h("p", {}, held ? "It has changed nothing yet." : "Slipway will start no more calls to GKE and await the current one. It undoes nothing."),
    });
    return [
      heading(`${words(meta.verb)} ${id}`, {
        above: [h("a", { href: "#/operations" }, "Operations"), ` / ${project} / ${location}`],
        beside: h("span", { role: "status" }, outcomeBadge(operation)),
        actions: [
          !operation.done && !meta.cancelRequested && mayEditAny() && h("button", { click: cancel }, held ? "Withdraw" : "Cancel"),
          hasCluster && h("a", { class: operation.done ? "button primary" : "button", href: `#${path}` }, "View cluster"),
        ],
      }),
      outOfDate(page.error),
      !operation.done && !held && h("progress", { max: 100, value: meta.progressPercent ?? 0, "aria-label": "Progress" }),
      operation.error && errorNotice(new APIError(0, operation.error), mayEditAny() && !removes && !neverRan && !meta.rollout &&
        buttons(task.button("Try again", () => askToReconcile(meta.target ?? "", retrying)), h("a", { class: "button", href: `#${path}/edit` }, "Edit the cluster"))),
      task.notice(),
      !operation.done && meta.waitingFor && notice(held ? "warn" : "busy", "Waiting for", h("p", {}, meta.waitingFor), held && h("p", {}, "Nothing has been changed yet.")),
      meta.hold?.approvals?.some(({ approvedBy }) => approvedBy) && notice("plain", "Approvals", approvalLines(meta.hold.approvals)),
      meta.pendingEffects && notice("warn", "Still to come", meta.pendingEffects.map((effect) => h("p", {}, effect))),
      neverRan ? card("Plan", heldRequest(meta), approvable && verdict.view(operation)) : [
        warningList(meta.warnings),
        findingList(meta),
        card("Steps", stepList(meta.steps, meta.verb) || h("p", { class: "faint" }, operation.done ? "No call to GKE was made." : "None has been planned yet."),
          fieldChanges(meta.plan?.recordChanges)),
      ],
      card("", facts({ By: meta.actor, Rollout: rolloutLink(meta.rollout), Revision: meta.revision, Started: time(meta.createTime), Ended: time(meta.endTime) }),
        h("small", {}, h("code", {}, operation.name))),
      cancelling.view(),
      retrying.view(),
    ];
  };
}
