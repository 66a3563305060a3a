// What the user sets going: the work of a button or a form, and dialogs.

import { button, errorNotice } from "./parts.js";
import { h, redraw, redrawNow } from "./view.js";

/** @import {Child, Props} from "./view.js" */

/** Runs one action at a time, and keeps its error until the next. */
export class Task {
  busy = false;
  /** @type {unknown} */
  error;
  #situation;
  #failedIn = "";

  /** @param {() => string} [situation] describes what the actions work on; an error shows only while that holds */
  constructor(situation = () => "") {
    this.#situation = situation;
  }

  /** @param {() => unknown} action */
  async run(action) {
    if (this.busy) return;
    this.busy = true;
    this.error = undefined;
    redraw();
    try {
      await action();
    } catch (error) {
      this.error = error;
      this.#failedIn = this.#situation();
    }
    this.busy = false;
    redrawNow();
    if (this.error) [...document.querySelectorAll("[role=alert]")].at(-1)?.scrollIntoView({ block: "nearest" });
  }

  /**
   * @param {string} text
   * @param {() => unknown} action
   * @param {Props} [props]
   */
  button(text, action, props) {
    return button(text, () => this.run(action), { key: text, "aria-disabled": this.busy && "true", ...props });
  }

  /** @param {...Child} waysOut */
  notice(...waysOut) {
    return this.#failedIn === this.#situation() && errorNotice(this.error, waysOut);
  }
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {() => Child} body
 * @property {string} confirm the button's text
 * @property {() => Promise<unknown>} action
 * @property {() => boolean} [possible] whether the button is offered just now
 * @property {boolean} [danger]
 */

/** Asks one question at a time. It stays open, with the error, if confirming fails. */
export class Dialog {
  /** @type {Question | undefined} */
  #question;
  #task = new Task();

  /** @param {Question} question */
  open(question) {
    this.#question = question;
    this.#task = new Task();
  }

  close() {
    this.#question = undefined;
  }

  view() {
    if (!this.#question) return undefined;
    const { title, body, confirm, action, possible = () => true, danger } = this.#question;
    const task = this.#task;
    const submit = () => possible() && task.run(() => action().then(() => this.close()));
    return h("dialog", { key: title, "aria-label": title, cancel: () => this.close() },
      h("form", { submit }, h("h2", {}, title), body(), task.notice(),
        h("div", { class: "actions" },
          button("Back", () => this.close()),
          possible() &&
            h("button", { class: danger ? "danger" : "primary", "aria-disabled": task.busy && "true" }, confirm))));
  }
}
