// What a rollout would do, in groups of clusters with one plan each, and the consent that it needs.

import { parseName } from "../address.js";
import { APIError, requestId } from "../api.js";
import { lines, notice, table, tick } from "../parts.js";
import { approvalLines, hasChanges, impacts, planView } from "../plan.js";
import { count, duration } from "../text.js";
import { h } from "../view.js";

/** @typedef {{maxImpact: API.PlanImpact, validateOnly?: boolean, requestId?: string}} Terms */

/** What a rollout may do beyond its impact, which is agreed to in the preview. */
export const permissions = {
  acceptFindings: "Change a cluster even if that breaks its workloads, or it cannot be inspected",
  ignoreFreeze: "Disrupt clusters that are in a freeze, and do not wait for it to end",
  allowPreview: "Migrate clusters to Dataplane V2 in place, which GKE offers as a Preview",
  allowPolicyGap: "Turn Calico off for that migration, and leave NetworkPolicies unenforced until it ends",
};

/** @param {API.Rollout} rollout */
export function permissionNotice(rollout) {
  const given = Object.entries(permissions).filter(([name]) => Reflect.get(rollout, name));
  return given.length > 0 && notice("warn", "It may also", given.map(([, what]) => h("p", {}, `${what}.`)));
}

/** The preview of a rollout or a revert, until it is started. */
export class Preview {
  #accepted = false;
  #id = requestId();
  #rollout;
  #send;

  /**
   * @param {API.Rollout} rollout
   * @param {(terms: Terms) => Promise<API.Rollout>} send
   */
  constructor(rollout, send) {
    this.#rollout = rollout;
    this.#send = send;
  }

  /**
   * The preview allows much, so that it shows what would need consent. The rollout allows only what was shown.
   * @param {(terms: Terms) => Promise<API.Rollout>} send
   * @param {API.PlanImpact} [maxImpact]
   */
  static async of(send, maxImpact = "DELETE_NODE_POOL") {
    return new Preview(await send({ maxImpact, validateOnly: true }), send);
  }

  get #impact() {
    const shown = this.#rollout.preview?.groups?.map(({ plan }) => plan?.impact) ?? [];
    const ascending = /** @type {API.PlanImpact[]} */ (Object.keys(impacts));
    return ascending.findLast((impact) => shown.includes(impact)) ?? "IN_PLACE";
  }

  possible() {
    const { refusals, groups = [] } = this.#rollout.preview ?? {};
    return !refusals && groups.some(({ plan }) => !plan || hasChanges(plan));
  }

  /** @param {string} usual */
  buttonText(usual) {
    return usual;
  }

  /** Previews again first: the server takes the clusters that match when it starts, which may be others by now. */
  async send() {
    const fresh = await this.#send({ maxImpact: this.#rollout.maxImpact ?? "IN_PLACE", validateOnly: true });
    const outline = (/** @type {API.Rollout} */ { preview }) => JSON.stringify(preview?.groups);
    if (outline(fresh) !== outline(this.#rollout)) {
      this.#rollout = fresh;
      this.#accepted = false;
      const message = "The clusters or their plans changed while you were reading, so nothing was started.";
      throw new APIError(0, { status: "PLAN_CHANGED", message });
    }
    return this.#send({ maxImpact: this.#impact, requestId: this.#id });
  }

  view() {
    const { preview, waves = [], approvals, acceptFindings } = this.#rollout;
    const { tone, effect } = impacts[this.#impact];
    const accept = (/** @type {boolean} */ on) => (this.#accepted = on);
    return [
      previewView(preview),
      !preview?.refusals && waveTable(waves),
      this.possible() && notice("plain", "The workloads have not been inspected",
        h("p", {},
          "A cluster is inspected only when its turn comes, so this preview shows no findings. ",
          !acceptFindings && "One whose workloads the change would break then fails, which can halt the rollout.")),
      permissionNotice(this.#rollout),
      approvals && notice("warn", "Some clusters will need approval",
        approvalLines(approvals),
        h("p", {}, "The rollout waits when it comes to them.")),
      this.possible() && this.#impact !== "IN_PLACE" && h("div", { class: `notice ${tone}` },
        tick(`I accept that this ${effect}.`, this.#accepted, accept, { name: "impact", required: true })),
    ];
  }
}

/** @param {API.Wave[]} waves */
function waveTable(waves) {
  const used = waves.filter(({ counts }) => counts?.total);
  return table(["Wave", "Clusters", "How"], used, ({ name }) => name, (wave) =>
    [wave.name, wave.counts?.total, waveTerms(wave)]);
}

/** @param {API.Wave} wave */
export function waveTerms({ gate, inWindow, maxParallel = 1, soak, counts: { total = 0 } = {} }) {
  return [
    gate && "behind a gate",
    total > 1 && (maxParallel < total ? `${maxParallel} at a time` : "all at once"),
    inWindow && "in each one's window",
    soak && `each soaks for ${duration(soak)}`,
  ].filter(Boolean).join(", ");
}

/** @param {API.RolloutPreview} [preview] */
export function previewView({ groups = [], refusals, warnings } = {}) {
  return [
    refusals && notice("bad", "Some clusters would refuse this, so it cannot start", refusals.map(noteView)),
    groups.map(groupView),
    warnings && notice("warn", "About some of the clusters", warnings.map(noteView)),
  ];
}

/** @param {API.RolloutPreviewGroup} group */
function groupView({ clusters = [], plan }) {
  return h("section", { class: "group" },
    h("h3", {},
      count(clusters.length, "cluster"),
      plan && !hasChanges(plan) && " with nothing to change",
      plan?.approvals && ", with approval"),
    names(clusters),
    plan ? planView(plan) : h("p", { class: "faint" }, "There are too many different plans to show them all."));
}

/** @param {API.RolloutPreviewNote} note */
function noteView({ clusters, message }) {
  return h("div", { class: "finding" }, lines(message), names(clusters));
}

/** @param {string[]} [clusters] */
export function names(clusters = []) {
  const most = 24;
  return h("small", {},
    clusters.slice(0, most).map((name) => parseName(name).id).join(", "),
    clusters.length > most && ` and ${clusters.length - most} more`);
}
