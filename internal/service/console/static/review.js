// The step between asking for a change and sending it: its plan, each consent that it needs, and when it runs.

import { metadataOf, reasonOf, requestId } from "./api.js";
import { errorNotice, field, lines, notice, options, tick } from "./parts.js";
import { effectOf, endangersWorkloads, hasChanges, impacts, planView } from "./plan.js";
import { Task } from "./task.js";
import { duration, time } from "./text.js";
import { h, holding, redraw } from "./view.js";

/** @import {Draft} from "./form/draft.js" */
/** @import {Choice} from "./parts.js" */

/**
 * The parameters that every change to a cluster shares, as far as its verb has them.
 * @typedef {object} Terms
 * @property {API.PlanImpact} [maxImpact]
 * @property {boolean} [allowPreview]
 * @property {boolean} [allowPolicyGap]
 * @property {boolean} [ignoreFreeze]
 * @property {boolean} [acceptFindings]
 * @property {string} [notBefore]
 * @property {boolean} [inWindow]
 * @property {string} [planDigest]
 * @property {string} [requestId]
 * @property {boolean} [validateOnly]
 */

/**
 * @typedef {object} Request
 * @property {API.OperationMetadataVerb} verb
 * @property {(terms: Terms) => Promise<API.Operation>} send
 * @property {(terms: Terms) => Promise<API.Plan>} [plan] by default, a dry run of send
 * @property {string} [ttl] that of a new cluster, whose plan does not show it
 * @property {() => boolean} [onlyForgets] whether it deletes a cluster that GKE no longer has
 */

/** @type {Choice[]} */
const timings = [["now", "Now"], ["later", "At a time"], ["window", "In the maintenance window"]];

export class Review {
  /** @type {API.Plan} */
  plan = {};
  #request;
  #task = new Task();
  #id = "";
  /** What the user has ticked. */
  #given = {
    impact: false, expiry: false, acceptFindings: false,
    allowPreview: false, allowPolicyGap: false, ignoreFreeze: false,
  };
  #draft;
  /** One of now, later and window. */
  #when;
  #localTime;
  /**
   * What came of a dry run of exactly what would be sent.
   * @type {{refusal?: unknown, hold?: API.Hold}}
   */
  #outlook = {};
  #checks = 0;

  /**
   * @param {Request} request
   * @param {Draft} [draft] keeps the schedule, so that a change that is planned again stays scheduled
   */
  constructor(request, draft) {
    this.#request = request;
    this.#draft = draft;
    this.#when = draft?.kept("when") ?? "now";
    this.#localTime = draft?.kept("not before") ?? "";
  }

  /** The API takes a time in the past to mean now, which is not what someone who schedules a change wants. */
  get #timeHasPassed() {
    return this.#when === "later" && Date.parse(this.#localTime) <= Date.now();
  }

  /** Plans, and fails if that is refused. */
  async start() {
    const { allowPreview, allowPolicyGap } = this.#given;
    // Whoever asks for the migration is told what the cluster lacks for it, and is not shown the replacement again.
    const maxImpact = allowPreview ? "DELETE_NODE_POOL" : "REPLACE_CLUSTER";
    this.plan = await this.#makePlan({ allowPreview, allowPolicyGap, maxImpact });
    this.#given.impact = this.#given.expiry = this.#given.acceptFindings = false; // those were for another plan
    await this.#check();
    return this;
  }

  /** @param {Terms} terms */
  async #makePlan(terms) {
    const { plan, send } = this.#request;
    if (plan) return plan(terms);
    return metadataOf(await send({ ...terms, ignoreFreeze: true, validateOnly: true })).plan ?? {};
  }

  #terms() {
    const { allowPreview, allowPolicyGap, ignoreFreeze, acceptFindings } = this.#given;
    return {
      allowPreview, allowPolicyGap, ignoreFreeze, acceptFindings,
      notBefore: this.#when === "later" && this.#localTime ? new Date(this.#localTime).toISOString() : undefined,
      inWindow: this.#when === "window",
      maxImpact: this.plan.impact,
      planDigest: this.plan.digest,
    };
  }

  async #check() {
    const check = ++this.#checks;
    const outlook = await this.#request.send({ ...this.#terms(), validateOnly: true }).then(
      (operation) => ({ hold: metadataOf(operation).hold }),
      (/** @type {unknown} */ refusal) => ({ refusal }));
    if (check !== this.#checks) return; // a later check has overtaken this one
    this.#outlook = outlook;
    this.#id = requestId();
    redraw();
  }

  /** Whether there is something to send, and nothing known to stand in its way. */
  possible() {
    const refused = this.#outlook.refusal || this.#task.error || this.#timeHasPassed;
    return !this.#changesNothing && !refused && !this.#task.busy;
  }

  get #changesNothing() {
    return this.#request.verb === "UPDATE" && !hasChanges(this.plan);
  }

  /** @param {string} now what the button says if the change is not held */
  buttonText(now) {
    if (this.plan.approvals) return "Ask for approval";
    return this.#when === "now" ? now : "Schedule it";
  }

  send() {
    return this.#request.send({ ...this.#terms(), requestId: this.#id });
  }

  /** Shows it all, inside a form, which cannot be submitted without the consent that the plan needs. */
  view() {
    const { plan } = this;
    const { verb, onlyForgets } = this.#request;
    if (this.#changesNothing) return [h("p", {}, "There is nothing to change."), planView(plan)];
    return [
      this.#migration(),
      h("p", { class: "strong" }, this.#summary()),
      planView(onlyForgets?.() ? { ...plan, steps: [] } : plan, verb), // whose warnings name the approvers
      plan.approvals && notice("warn", "This will need approval",
        h("p", {}, "Nothing changes until then. You cannot approve it yourself.")),
      this.#timing(),
      this.#obstacle(),
      verb !== "DELETE" && this.#requiredConsent(),
    ];
  }

  #summary() {
    const { verb, onlyForgets } = this.#request;
    if (onlyForgets?.()) return "GKE no longer has this cluster, so this only deletes Slipway's record of it.";
    if (!hasChanges(this.plan)) return "GKE needs no change. This only verifies the cluster.";
    return `This plan ${effectOf(this.plan, verb, Boolean(this.#expiry()))}.`;
  }

  /** Says when the cluster is deleted, if the change sets a time to live. */
  #expiry() {
    const { ttl } = this.#request;
    if (ttl) return `${duration(ttl)} from now`;
    const expireTime = this.plan.recordChanges?.find(({ field }) => field === "expireTime")?.newValue;
    return expireTime && ["on ", time(expireTime)];
  }

  #requiredConsent() {
    const { impact = "IN_PLACE" } = this.plan;
    const { tone, effect } = impacts[impact];
    const expiry = this.#expiry();
    return [
      expiry && h("div", { class: "notice bad" },
        h("p", {},
          "Slipway deletes the cluster ", expiry, ", without asking again. ",
          "If this change has to wait, the time to live counts from when it takes effect."),
        this.#tick("expiry", "I accept that the cluster and everything in it will be deleted.")),
      endangersWorkloads(this.plan) && h("div", { class: "notice bad" },
        this.#tick("acceptFindings", "I accept that this may break these workloads.")),
      impact !== "IN_PLACE" && h("div", { class: `notice ${tone}` },
        this.#tick("impact", `I accept that this ${effect}.`)),
    ];
  }

  /**
   * @param {"impact" | "expiry" | "allowPreview" | "allowPolicyGap" | "ignoreFreeze" | "acceptFindings"} consent
   * @param {string} label
   * @param {() => Promise<unknown>} [replan] for a consent that changes the plan; any other must be given
   */
  #tick(consent, label, replan) {
    return tick(label, this.#given[consent], (checked) => {
      if (replan && this.#task.busy) return;
      this.#given[consent] = checked;
      this.#given.allowPolicyGap &&= this.#given.allowPreview;
      if (replan) this.#task.run(replan);
    }, { name: consent, required: !replan });
  }

  #migration() {
    const { allowPreview } = this.#given;
    const { error } = this.#task;
    const replan = () => this.start();
    const gap = "If Calico is on, turn it off first. NetworkPolicies are then not enforced until the migration ends.";
    return (allowPreview || this.plan.steps?.some(replacesForDataplaneV2)) && [
      notice("warn", "It need not be replaced for Dataplane V2",
        this.#tick("allowPreview", "Migrate it in place, which GKE offers as a Preview.", replan),
        allowPreview && this.#tick("allowPolicyGap", gap, replan)),
      error instanceof Error && notice("bad", "It cannot migrate like this",
        lines(error.message.replace(/allowPolicyGap(=true)?/g, "the tick above for Calico")),
        h("p", {}, "The plan below is the earlier one. Change the ticks above to go on.")),
    ];
  }

  #timing() {
    const { waitingFor, dueTime } = this.#outlook.hold ?? {};
    const choose = (/** @type {string} */ when) => {
      this.#when = when;
      this.#draft?.keep("when", when);
      this.#check();
    };
    const type = (/** @type {string} */ localTime) => {
      this.#localTime = localTime;
      this.#draft?.keep("not before", localTime);
    };
    const passed = this.#timeHasPassed;
    const timeBox = h("input", {
      type: "datetime-local", name: "notBefore", required: true, "aria-invalid": passed && "true",
      change: () => this.#check(), ...holding(this.#localTime, type),
    });
    const problem = passed &&
      h("small", { class: "problem", role: "alert" }, "That time has passed. Choose a later one, or “Now”.");
    const zone = `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`;
    return h("div", { class: "fields" },
      field("When", h("select", { name: "when", ...holding(this.#when, choose) }, options(timings))),
      this.#when === "later" && field("Not before", [timeBox, problem], zone),
      dueTime && waitingFor !== "APPROVAL" &&
        h("p", { class: "wide", role: "status" }, "It will wait until ", time(dueTime), "."));
  }

  #obstacle() {
    const { refusal, hold } = this.#outlook;
    const reason = reasonOf(refusal);
    if (reason === "FROZEN" || hold?.waitingFor === "FREEZE" || this.#given.ignoreFreeze) {
      return [
        notice("warn", "The cluster is in a freeze",
          h("p", {}, "A maintenance exclusion forbids disruption now. Schedule this for afterwards, or:"),
          this.#tick("ignoreFreeze", "Disrupt the cluster in spite of the freeze.", () => this.#check())),
        reason !== "FROZEN" && errorNotice(refusal),
      ];
    }
    if (reason === "PAUSED") {
      return notice("bad", "The cluster is paused",
        h("p", {}, "Resume it on its page first, or schedule this for later."));
    }
    return errorNotice(refusal);
  }
}

/** @param {API.Step} step */
function replacesForDataplaneV2({ impact, fields = [] }) {
  return impact === "REPLACE_CLUSTER" && fields.some(({ field, oldValue, newValue }) =>
    field === "spec.networking.dataplane" && oldValue === "LEGACY" && newValue === "V2");
}
