// The two steps of every form that changes something: fill it in, then review the plan.

import { goTo, hrefWith, param } from "../address.js";
import { orPlanAgain } from "../api.js";
import { button, card } from "../parts.js";
import { Dialog, Task } from "../task.js";
import { focusOn, h } from "../view.js";

/** @import {Visit} from "../address.js" */
/** @import {Child} from "../view.js" */
/** @import {Form} from "./form.js" */

/**
 * A plan, with the consent that it needs.
 * @typedef {object} Reviewed
 * @property {() => Child} view
 * @property {() => boolean} possible whether it can be sent just now
 * @property {(usual: string) => string} buttonText
 * @property {() => Promise<{name?: string}>} send returns the operation or the rollout to go to
 */

/**
 * Returns the view of a form and its plan. The plan has an address of its own, so that Back leads to the form.
 * @param {Visit} visit
 * @param {Form} form
 * @param {string} verb
 * @param {() => Promise<Reviewed>} propose
 * @returns {(subject: Child, ...fields: Child[]) => Child}
 */
export function twoSteps(visit, form, verb, propose) {
  /** @type {Reviewed | undefined} */
  let review;
  const planning = new Task();
  const sending = new Task();
  const discarding = new Dialog();
  /** Whether the form is the entry before this one in the browser's history. It is not after a reload, or a sign-in. */
  let cameFromForm = false;
  const backToForm = () => (cameFromForm ? history.back() : location.replace(hrefWith({ step: "" })));
  const discard = () => discarding.open({
    title: "Discard your edits",
    body: () => h("p", {}, "All that you have typed in this form is lost."),
    confirm: "Discard them",
    danger: true,
    action: async () => form.discard(),
  });
  const plan = () => planning.run(async () => {
    try {
      review = await propose();
      if (!param("step")) {
        history.pushState(null, "", hrefWith({ step: "plan" }));
        cameFromForm = true;
      }
      focusOn("#review");
      scrollTo(0, 0);
    } catch (error) {
      review = undefined;
      history.replaceState(null, "", hrefWith({ step: "" }));
      form.refuse(error);
    }
  });
  const follow = () => {
    review = undefined;
    sending.error = undefined;
    if (param("step")) plan();
  };
  visit.onQuery(follow);
  follow();

  /** @param {Reviewed} reviewed */
  async function apply(reviewed) {
    const started = await orPlanAgain(reviewed.send(), plan);
    form.draft.discard();
    history.replaceState(null, "", hrefWith({ step: "" }));
    goTo(started);
  }

  /**
   * @param {Reviewed} reviewed
   * @param {Child} subject
   */
  function planStep(reviewed, subject) {
    const submit = () => reviewed.possible() && sending.run(() => apply(reviewed));
    return h("form", { key: "plan", id: "review", tabindex: -1, submit },
      card("Plan", subject, reviewed.view(), sending.notice(),
        h("div", { class: "actions" },
          button("Back to the form", backToForm),
          reviewed.possible() && submitButton(reviewed.buttonText(verb), sending))));
  }

  /** @param {Child[]} fields */
  function formStep(fields) {
    return h("form", { key: "form", class: "stack", submit: plan },
      fields,
      h("div", { class: "footer" },
        form.errors(),
        h("div", { class: "actions" },
          form.draft.isEdited(form.root()) && button("Discard my edits", discard),
          submitButton("Review plan", planning))));
  }

  return (subject, ...fields) => (review ? planStep(review, subject) : [discarding.view(), formStep(fields)]);
}

/**
 * @param {string} text
 * @param {Task} task
 */
function submitButton(text, task) {
  return h("button", { class: "primary", "aria-disabled": task.busy && "true" }, text);
}
