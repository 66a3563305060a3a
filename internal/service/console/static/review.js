// The step between asking for a change and sending it: its plan, each consent that it needs, and when it runs.

import { metadataOf, reasonOf, requestId } from "./api.js";
import { errorNotice, field, notice, options, tick } from "./parts.js";
import { approvalLines, effectOf, endangersWorkloads, hasChanges, impacts, planView } from "./plan.js";
import { Task } from "./task.js";
import { time } from "./text.js";
import { h, holding } from "./view.js";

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
 */

export class Review {
  /** @type {API.Plan} */
  plan = {};
  #request;
  #task = new Task();
  #id = "";
  /** What the user has ticked. */
  #given = { impact: false, allowPreview: false, allowPolicyGap: false, ignoreFreeze: false, acceptFindings: false };
  #memory;
  /** What came of a dry run of exactly what would be sent. @type {{refusal?: unknown, hold?: API.Hold}} */
  #outlook = {};
  #checks = 0;

  /**
   * @param {Request} request
   * @param {import("./form/draft.js").Draft} [draft] keeps the schedule, so that a plan made anew is not suddenly for now
   */
  constructor(request, draft) {
    /** @type {Map<string, string>} */
    const own = new Map();
    this.#request = request;
    this.#memory = draft ?? { kept: own.get.bind(own), keep: own.set.bind(own) };
  }

  /** One of now, later and window. */
  get #when() {
    return this.#memory.kept("when") ?? "now";
  }

  get #localTime() {
    return this.#memory.kept("not before") ?? "";
  }

  /** Plans, and fails if that is refused. */
  async start() {
    const { send, plan = async (terms) => metadataOf(await send({ ...terms, ignoreFreeze: true, validateOnly: true })).plan ?? {} } = this.#request;
    const { allowPreview, allowPolicyGap } = this.#given;
    // Whoever asks for the migration is told what the cluster lacks for it, and is not shown the replacement again.
    this.plan = await plan({ allowPreview, allowPolicyGap, maxImpact: allowPreview ? "DELETE_NODE_POOL" : "REPLACE_CLUSTER" });
    this.#given.impact = this.#given.acceptFindings = false; // those were for another plan
    await this.#check();
    return this;
  }

  #terms() {
    const { allowPreview, allowPolicyGap, ignoreFreeze, acceptFindings } = this.#given;
    const notBefore = this.#when === "later" && this.#localTime ? new Date(this.#localTime).toISOString() : undefined;
    return { allowPreview, allowPolicyGap, ignoreFreeze, acceptFindings, notBefore, inWindow: this.#when === "window", maxImpact: this.plan.impact, planDigest: this.plan.digest };
  }

  async #check() {
    const check = ++this.#checks;
    const outlook = await this.#request.send({ ...this.#terms(), validateOnly: true }).then(
      (operation) => ({ hold: metadataOf(operation).hold }), (/** @type {unknown} */ refusal) => ({ refusal }));
    if (check === this.#checks) [this.#outlook, this.#id] = [outlook, requestId()];
  }

  /** Whether there is something to send, and nothing known to stand in its way. */
  possible() {
    const { verb } = this.#request;
    return (hasChanges(this.plan) || verb !== "UPDATE") && !this.#outlook.refusal && !this.#task.busy && !this.#task.error;
  }

  /** @param {string} now what the button says if the change is not held */
  buttonText(now) {
    return this.plan.approvals ? "Ask for approval" : this.#when === "now" ? now : "Schedule it";
  }

  send() {
    return this.#request.send({ ...this.#terms(), requestId: this.#id });
  }

  /** Shows it all, inside a form, which cannot be submitted without the consent that the plan needs. */
  view() {
    const [{ plan }, { verb }] = [this, this.#request];
    const { impact = "IN_PLACE" } = plan;
    if (!hasChanges(plan) && verb === "UPDATE") return [h("p", {}, "There is nothing to change."), planView(plan)];
    return [
      this.#migration(),
      h("p", { class: "strong" }, hasChanges(plan) ? `This plan ${effectOf(plan, verb)}.` : "GKE needs no change. This only verifies the cluster."),
      planView(plan, verb),
      plan.approvals && notice("warn", "This will need approval", approvalLines(plan.approvals), h("p", {}, "Nothing changes until then. You cannot approve it yourself.")),
      this.#timing(),
      this.#obstacle(),
      endangersWorkloads(plan) && verb !== "DELETE" && h("div", { class: "notice bad" }, this.#tick("acceptFindings", "I accept that this may break these workloads.", true)),
      impact !== "IN_PLACE" && verb !== "DELETE" &&
        h("div", { class: `notice ${impacts[impact].tone}` }, this.#tick("impact", `I accept that this ${impacts[impact].effect}.`, true)),
    ];
  }

  /**
   * @param {"impact" | "allowPreview" | "allowPolicyGap" | "ignoreFreeze" | "acceptFindings"} consent
   * @param {string} label
   * @param {boolean} required
   * @param {() => Promise<unknown>} [then]
   */
  #tick(consent, label, required, then) {
    return tick(label, this.#given[consent], (checked) => {
      if (then && this.#task.busy) return;
      this.#given[consent] = checked;
      this.#given.allowPolicyGap &&= this.#given.allowPreview;
      if (then) this.#task.run(then);
    }, { name: consent, required });
  }

  #migration() {
    const replaces = this.plan.steps?.some(({ impact, fields = [] }) => impact === "REPLACE_CLUSTER" &&
      fields.some(({ field, oldValue, newValue }) => field === "spec.networking.dataplane" && oldValue === "LEGACY" && newValue === "V2"));
    return (replaces || this.#given.allowPreview) && [
      notice("warn", "It need not be replaced for Dataplane V2",
        this.#tick("allowPreview", "Migrate it in place, which GKE offers as a Preview.", false, () => this.start()),
        this.#given.allowPreview &&
          this.#tick("allowPolicyGap", "If Calico is on, turn it off first. NetworkPolicies are then not enforced until the migration ends.", false, () => this.start())),
      this.#task.error instanceof Error && notice("bad", "It cannot migrate like this",
        h("p", { class: "lines" }, this.#task.error.message.replace(/allowPolicyGap(=true)?/g, "the tick above for Calico")),
        h("p", {}, "The plan below is the earlier one. Change the ticks above to go on.")),
    ];
  }

  #timing() {
    const recheck = () => new Task().run(() => this.#check());
    const { waitingFor, dueTime } = this.#outlook.hold ?? {};
    const choose = (/** @type {string} */ when) => {
      this.#memory.keep("when", when);
      recheck();
    };
    return h("div", { class: "fields" },
      field("When", h("select", { name: "when", ...holding(this.#when, choose) }, options([["now", "Now"], ["later", "At a time"], ["window", "In the maintenance window"]]))),
      this.#when === "later" && field("Not before", h("input", {
        type: "datetime-local", name: "notBefore", required: true, change: recheck, ...holding(this.#localTime, (value) => this.#memory.keep("not before", value)),
      }), `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`),
      dueTime && waitingFor !== "APPROVAL" && h("p", { class: "wide", role: "status" }, "It will wait until ", time(dueTime), "."));
  }

  #obstacle() {
    const { refusal, hold } = this.#outlook;
    if (reasonOf(refusal) === "FROZEN" || hold?.waitingFor === "FREEZE" || this.#given.ignoreFreeze) {
      return [
        notice("warn", "The cluster is in a freeze", h("p", {}, "A maintenance exclusion forbids disruption now. Schedule this for afterwards, or:"),
          this.#tick("ignoreFreeze", "Disrupt the cluster in spite of the freeze.", false, () => this.#check())),
        reasonOf(refusal) !== "FROZEN" && errorNotice(refusal),
      ];
    }
    if (reasonOf(refusal) === "PAUSED") return notice("bad", "The cluster is paused", h("p", {}, "Resume it on its page first, or schedule this for later."));
    return errorNotice(refusal);
  }
}
