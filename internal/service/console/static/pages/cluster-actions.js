// What can be done to a cluster from its page. A viewer is offered only what reads.

import { goTo, parseName } from "../address.js";
import { APIError, call, metadataOf, orPlanAgain, reasonOf, requestId, send } from "../api.js";
import { button, buttons, field, linkButton, notice } from "../parts.js";
import { findingList } from "../plan.js";
import { Review } from "../review.js";
import { mayEdit } from "../session.js";
import { Dialog, Task } from "../task.js";
import { h, holding } from "../view.js";

export class ClusterActions {
  #task = new Task(() => {
    const { etag, state, pause } = this.#cluster();
    return `${etag} ${state} ${pause?.endTime}`;
  });
  #dialog = new Dialog();
  /**
   * What the last inspection found.
   * @type {API.InspectClusterResponse | undefined}
   */
  #inspected;
  #cluster;
  #reload;

  /**
   * @param {() => API.Cluster} cluster
   * @param {() => Promise<void>} reload
   */
  constructor(cluster, reload) {
    this.#cluster = cluster;
    this.#reload = reload;
  }

  get #name() {
    return this.#cluster().name ?? "";
  }

  get #offered() {
    return mayEdit(this.#cluster()) && this.#cluster().state !== "DELETING";
  }

  buttons() {
    const { status, pause } = this.#cluster();
    const task = this.#task;
    return [
      this.refresh("Refresh"),
      status?.caCertificate && task.button("Kubeconfig", () => this.#downloadKubeconfig()),
      this.#offered && [
        // One key for both, so that the button keeps the focus when it turns into the other.
        pause
          ? task.button("Resume", () => call("POST", `${this.#name}:resume`).then(this.#reload), { key: "pause" })
          : task.button("Pause", () => this.#pause(), { key: "pause" }),
        this.reconcile("Reconcile"),
        task.button("Delete", () => this.#delete()),
        this.edit("Edit", { primary: true }),
      ],
    ];
  }

  view() {
    return [
      this.#task.notice(buttons(button("Dismiss", () => (this.#task.error = undefined)))),
      this.#inspected && inspectionResult(this.#inspected),
      this.#offered && this.#dialog.view(),
    ];
  }

  /** @param {string} text */
  refresh(text) {
    return this.#task.button(text, () => call("POST", `${this.#name}:refresh`).then(this.#reload));
  }

  inspect() {
    return this.#task.button("Look for policies that nothing enforces", async () => {
      this.#inspected = await call("POST", `${this.#name}:inspect`);
    });
  }

  /**
   * @param {string} text
   * @param {{primary?: boolean}} [look]
   */
  edit(text, look) {
    return this.#offered && linkButton(`#${parseName(this.#name).path}/edit`, text, look);
  }

  /** @param {string} text */
  reconcile(text) {
    return this.#offered && this.#task.button(text, () => askToReconcile(this.#name, this.#dialog));
  }

  async #downloadKubeconfig() {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await (await send("GET", `v1/${this.#name}:kubeconfig`)).blob());
    link.download = `${parseName(this.#name).id}.kubeconfig`;
    link.click();
    URL.revokeObjectURL(link.href);
  }

  #pause() {
    const body = { duration: "1h", reason: "" };
    // To the API a duration of zero is none, and so the default.
    const aboveZero = { required: true, pattern: ".*[1-9].*", title: "More than zero, such as 30m, 2h or 3d" };
    this.#dialog.open({
      title: `Pause ${parseName(this.#name).id}`,
      confirm: "Pause",
      action: () => call("POST", `${this.#name}:pause`, { body }).then(this.#reload),
      body: () => [
        h("p", {}, "Slipway will write nothing to this cluster, so that you can work on it by hand."),
        field("Duration",
          h("input", { name: "duration", ...aboveZero, ...holding(body.duration, (text) => (body.duration = text)) }),
          "Such as 30m, 2h or 3d."),
        field("Reason",
          h("input", { name: "reason", ...holding(body.reason, (text) => (body.reason = text)) }),
          "For whoever meets the pause."),
      ],
    });
  }

  /**
   * Reads the cluster again, and fails if it is not the one that the user meant.
   * @param {string | undefined} uid
   */
  async #reread(uid) {
    /** @type {API.Cluster} */
    const cluster = await call("GET", this.#name);
    if (cluster.uid === uid) return cluster;
    const message = "This cluster has been deleted, and another has its name.";
    throw new APIError(0, { status: "WRONG_STATE", message });
  }

  async #delete() {
    let planned = this.#cluster();
    const { name = "", uid } = planned;
    const { id } = parseName(name);
    const missing = () => planned.state === "MISSING";
    const review = new Review({
      verb: "DELETE",
      onlyForgets: missing,
      send: ({ notBefore, inWindow, requestId, validateOnly }) => {
        // A dry run takes no etag, since its refusal would hide the button that leads to a new plan.
        const etag = validateOnly ? undefined : planned.etag;
        return call("DELETE", name, { query: { etag, notBefore, inWindow, requestId, validateOnly } });
      },
    });
    const plan = async () => {
      const cluster = await this.#reread(uid);
      await review.start();
      planned = cluster;
    };
    try {
      await plan();
    } catch (error) {
      if (reasonOf(error) !== "DELETION_PROTECTED") throw error;
      return this.#unprotect();
    }
    let typed = "";
    const nameBox = { name: "name", required: true, pattern: id, title: id, autocomplete: "off" };
    this.#dialog.open({
      title: `Delete ${id}`,
      get confirm() {
        return review.buttonText(missing() ? "Delete its record" : "Delete the cluster");
      },
      danger: true,
      possible: () => review.possible(),
      action: () => orPlanAgain(review.send(), plan).then(goTo),
      body: () => [
        review.view(),
        field("Name",
          h("input", { ...nameBox, ...holding(typed, (text) => (typed = text)) }),
          `Type \`${id}\` to confirm.`),
      ],
    });
  }

  #unprotect() {
    const { name = "", uid } = this.#cluster();
    const query = { updateMask: "deletionProtection", requestId: requestId() };
    this.#dialog.open({
      title: `${parseName(name).id} is protected`,
      confirm: "Turn protection off",
      danger: true,
      body: () => h("p", {},
        "It cannot be deleted until its protection is off. ",
        "Turning that off changes nothing else, and you are asked again before it is deleted."),
      action: async () => {
        const { etag } = await this.#reread(uid);
        /** @type {API.Operation} */
        const operation = await call("PATCH", name, { query, body: { etag, deletionProtection: false } });
        if (metadataOf(operation).hold?.waitingFor) return goTo(operation);
        await this.#reload();
        this.#task.run(() => this.#delete());
      },
    });
  }
}

/**
 * @param {string} name
 * @param {Dialog} dialog
 */
export async function askToReconcile(name, dialog) {
  await call("POST", `${name}:refresh`);
  const review = new Review({ verb: "RECONCILE", send: (body) => call("POST", `${name}:reconcile`, { body }) });
  await review.start();
  dialog.open({
    title: `Reconcile ${parseName(name).id}`,
    get confirm() {
      return review.buttonText("Reconcile");
    },
    possible: () => review.possible(),
    action: () => orPlanAgain(review.send(), () => review.start()).then(goTo),
    body: () => review.view(),
  });
}

/** @param {API.InspectClusterResponse} result */
function inspectionResult(result) {
  const { state, message } = result.inspection ?? {};
  if (result.findings || state === "FAILED") return findingList(result);
  const title = state === "OFF" ? "Not inspected" : "Nothing is amiss inside the cluster";
  return notice("plain", title, h("p", {}, message));
}
