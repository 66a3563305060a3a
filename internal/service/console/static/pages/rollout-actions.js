// What can be done to a rollout from its page.

import { goTo } from "../address.js";
import { call } from "../api.js";
import { buttons, commentField, errorNotice, tick } from "../parts.js";
import { mayEditAny } from "../session.js";
import { Dialog, Task } from "../task.js";
import { h, redraw } from "../view.js";
import { permissionNotice, Preview, previewView } from "./rollout-preview.js";

/** What a revert may do beyond its impact. It takes no consent from the rollout that it reverts. */
const revertPermissions = {
  ignoreWindows: "Do not wait for maintenance windows",
  ignoreFreeze: "Disrupt clusters that are in a freeze",
  acceptFindings: "Go ahead even if that breaks workloads",
};

export class RolloutActions {
  #task = new Task(() => this.#rollout().state ?? "");
  #dialog = new Dialog();
  #rollout;
  #reload;

  /**
   * @param {() => API.Rollout} rollout
   * @param {() => Promise<void>} reload
   */
  constructor(rollout, reload) {
    this.#rollout = rollout;
    this.#reload = reload;
  }

  /**
   * @param {string} verb
   * @param {object} [body]
   */
  #post(verb, body = {}) {
    return call("POST", `${this.#rollout().name}:${verb}`, { body }).then(this.#reload);
  }

  buttons() {
    const { state, endTime } = this.#rollout();
    return mayEditAny() && [
      (state === "RUNNING" || state === "WAITING") && this.#task.button("Pause", () => this.#post("pause")),
      !endTime && this.#task.button("Cancel", () => this.#cancel()),
      state !== "HALTED" && this.#revertButton(),
    ];
  }

  view() {
    return [this.#task.notice(), this.#dialog.view()];
  }

  /** @param {number} failed */
  afterHalt(failed) {
    const those = failed === 1 ? "that cluster" : "those clusters";
    return mayEditAny() && [
      h("p", {}, `Mend the cause and resume, or go on without ${those}, or put back what was changed.`),
      buttons(
        this.resume("Resume, and try again"),
        this.#task.button("Skip what failed, and go on", () => this.#post("resume", { skipFailed: true })),
        this.#revertButton()),
    ];
  }

  /** @param {string} text */
  resume(text) {
    return mayEditAny() && this.#task.button(text, () => this.#post("resume"));
  }

  /** @param {string} wave */
  advance(wave) {
    const open = () => this.#post("advance", { wave });
    return mayEditAny() && this.#task.button("Open the gate", open, { class: "primary" });
  }

  approve() {
    return this.#task.button("Review and approve", async () => {
      /** @type {API.Rollout} */
      const { preview, actor } = await call("GET", this.#rollout().name ?? "");
      let comment = "";
      this.#dialog.open({
        title: "Approve this rollout",
        confirm: "Approve",
        action: () => this.#post("approve", { comment }),
        body: () => [
          h("p", {},
            `${actor} asks for these plans. `,
            "A cluster whose plan has grown by its turn, or whose workloads it would break, is asked about again."),
          previewView(preview),
          permissionNotice(this.#rollout()),
          commentField(comment, (text) => (comment = text)),
        ],
      });
    }, { class: "primary" });
  }

  #cancel() {
    this.#dialog.open({
      title: "Cancel this rollout",
      confirm: "Cancel it",
      danger: true,
      possible: () => !this.#rollout().endTime,
      action: () => this.#post("cancel"),
      body: () => h("p", {},
        "It stops for good, and undoes nothing. A change that has reached GKE goes on to its end."),
    });
  }

  #revertButton() {
    const { reverts, counts: { total = 0, pending = 0, unchanged = 0 } = {} } = this.#rollout();
    return !reverts && pending + unchanged < total && this.#task.button("Revert", () => this.#revert());
  }

  async #revert() {
    const revert = `${this.#rollout().name}:revert`;
    const previewWith = (/** @type {Record<string, boolean>} */ permitted) =>
      Preview.of((terms) => call("POST", revert, { body: { ...permitted, ...terms } }));
    /** @type {Record<string, boolean>} */
    let given = {};
    let preview = await previewWith(given);
    /** Whether the preview is of what is ticked now. */
    let current = true;
    /** @type {unknown} */
    let failure;
    const permit = async (/** @type {string} */ name, /** @type {boolean} */ on) => {
      const asked = (given = { ...given, [name]: on });
      current = false;
      failure = undefined;
      const [outcome] = await Promise.allSettled([previewWith(asked)]);
      if (asked !== given) return; // a later tick has overtaken this one
      current = outcome.status === "fulfilled";
      if (outcome.status === "fulfilled") preview = outcome.value;
      else failure = outcome.reason;
      redraw();
    };
    this.#dialog.open({
      title: "Revert this rollout",
      confirm: "Start the revert",
      danger: true,
      possible: () => current && preview.possible(),
      action: () => preview.send().then(goTo),
      body: () => [
        h("p", {}, "This cancels the rollout, and starts another that puts back what it changed, last wave first."),
        preview.view(),
        h("fieldset", {},
          h("legend", {}, "It may also"),
          Object.entries(revertPermissions).map(([name, label]) =>
            tick(label, Boolean(given[name]), (on) => permit(name, on), { name }))),
        errorNotice(failure),
      ],
    });
  }
}
