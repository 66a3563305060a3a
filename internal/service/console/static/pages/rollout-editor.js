// Making a rollout: which clusters, what change, in which waves; and then its preview.

import { href, param } from "../address.js";
import { allClusters, call, loadFile, refusal } from "../api.js";
import { orRefusal } from "../filters.js";
import { children, membersOf, rootOf } from "../form/draft.js";
import { Form } from "../form/form.js";
import { twoSteps } from "../form/steps.js";
import { button, buttons, card, emptyState, heading, link, notice, tick } from "../parts.js";
import { mayEditAny } from "../session.js";
import { count } from "../text.js";
import { h, redraw } from "../view.js";
import { permissions, Preview } from "./rollout-preview.js";

/** @import {Visit} from "../address.js" */
/** @import {Schema, Value} from "../form/draft.js" */
/** @import {Child} from "../view.js" */

/**
 * @typedef {object} Kind
 * @property {string} title
 * @property {string} help
 * @property {string} [trouble] the condition that it mends; it is chosen for whoever comes from that list
 * @property {(spec: Record<string, Value>) => object} change returns the rollout's change, from what was typed
 */

/** @type {Record<string, Kind>} */
const kinds = {
  policy: {
    title: "Enforce network policy",
    help: "On the legacy dataplane this turns Calico on, which recreates the nodes.",
    trouble: "NetworkPolicyEnforced",
    change: () => ({ spec: { networking: { networkPolicy: true } } }),
  },
  upgrade: {
    title: "Upgrade",
    help: "The control plane and the nodes, one minor version at a time.",
    change: ({ minVersion }) => ({ spec: { minVersion, minNodeVersion: minVersion } }),
  },
  class: {
    title: "Take the class",
    help: "Gives each cluster its class as that is now.",
    trouble: "ClassCurrent",
    change: () => ({ takeClass: true }),
  },
  other: {
    title: "Any settings",
    help: "What you set is merged into each cluster's own.",
    change: (spec) => ({ spec }),
  },
};

/** The choice is kept as an edit inside the change, so that a draft with nothing else is still announced. */
const kindKey = "/change/kind";

/** @type {Record<string, string>[]} */
const byEnvironment = [
  { name: "canary", filter: 'labels.env != "prod"', count: "1" },
  { name: "others", filter: 'labels.env != "prod"' },
  { name: "production", gate: "true", maxParallel: "3" },
];

/** @param {Visit} visit */
export async function newRolloutPage(visit) {
  const title = heading("New rollout", { above: link("#/rollouts", "Rollouts") });
  if (!mayEditAny()) {
    return () => [title, emptyState("You cannot start rollouts", h("p", {}, "That takes an editor of a team."))];
  }
  const { signal } = visit;
  /** @type {Schema} */
  const schema = await loadFile("rollout.schema.json", signal);
  const form = new Form(`rollout ${param("filter")}`, () => rootOf(schema, { filter: param("filter") }));
  const { draft } = form;
  form.help = {
    name: "Lowercase letters, digits and hyphens. One is made up if you leave it empty.",
    filter: 'Such as `labels.env = "dev" AND version < "1.35"`. Empty means all that you may edit.',
    "waves[].gate": "Whether it waits, before it starts, for someone to open its gate.",
    "change.spec.nodePools": "Name a pool to change it in each cluster, or to add it where there is none.",
  };
  form.composites.rolloutId = ["name"];
  const isResumed = draft.isEdited(form.root()) && !param("step");
  const filter = () => draft.text(form.at("filter"));

  let matches = "";
  async function countMatches() {
    const asked = filter();
    /** @type {Promise<API.ListClustersResponse>} */
    const list = call("GET", allClusters, { signal, query: { filter: asked, pageSize: 1 } });
    const { totalSize = 0, refusal: error } = await orRefusal(list);
    if (asked !== filter()) return;
    matches = error instanceof Error ? error.message : `It matches ${count(totalSize, "cluster")}.`;
    redraw();
  }
  await countMatches();
  // The count is only a hint, and leaving the page aborts it.
  const recount = () => countMatches().catch(() => undefined);
  const startAfresh = () => {
    form.discard();
    recount();
  };

  const steps = twoSteps(visit, form, "Start the rollout", () => propose(form));

  return () => [
    title,
    steps(undefined,
      isResumed && draft.isEdited(form.root()) && notice("warn", "This is a draft that you began earlier",
        h("p", {}, "Its filter, change, waves and limits are as you left them."),
        buttons(button("Start afresh", startAfresh))),
      card("Clusters",
        h("div", { class: "roomy", change: recount },
          form.fields([form.at("filter"), form.at("name")])),
        h("p", { role: "status" }, matches, " ", link(href("/clusters", { q: filter() }), "See them"))),
      changeCard(form),
      wavesCard(form),
      limitsCard(form)),
  ];
}

/** @param {Form} form */
function chosenKind({ draft }) {
  return draft.kept(kindKey) ?? Object.keys(kinds).find((name) => kinds[name].trouble === param("trouble"));
}

/** @param {Form} form */
async function propose(form) {
  const { body: { name = "", change, maxImpact, ...rest } } = await form.read();
  const spec = membersOf(membersOf(change).spec);
  const kind = chosenKind(form);
  if (!kind) throw refusal([{ field: "change", description: "choose what to change" }]);
  if (kind === "upgrade" && !spec.minVersion) {
    throw refusal([{ field: "change.spec.minVersion", description: "give the version, such as 1.35" }]);
  }
  if (kind === "other" && Object.keys(spec).length === 0) {
    throw refusal([{ field: "change", description: "set at least one of the settings" }]);
  }
  const rollout = { ...rest, filter: form.draft.text(form.at("filter")), change: kinds[kind].change(spec) };
  return Preview.of(
    ({ maxImpact, ...terms }) =>
      call("POST", "rollouts", { body: { ...rollout, maxImpact }, query: { rolloutId: String(name), ...terms } }),
    maxImpact === "REPLACE_CLUSTER" ? maxImpact : undefined);
}

/** @param {Form} form */
function changeCard(form) {
  const kind = chosenKind(form);
  const choices = Object.entries(kinds).map(([value, { title, help }]) => {
    const input = () => form.draft.keep(kindKey, value);
    return h("label", { class: "choice" },
      h("input", { type: "radio", name: "kind", value, checked: value === kind, input }),
      h("div", {}, h("strong", {}, title), h("small", {}, help)));
  });
  const group = { class: "fields", role: "radiogroup", "aria-label": "Change" };
  return card("Change",
    form.region(form.at("change"), h("div", group, choices)),
    kind === "upgrade" && form.fields([form.at("change.spec.minVersion")]),
    kind === "other" && form.fields(children(form.at("change.spec"))));
}

/** @param {Form} form */
function wavesCard(form) {
  const waves = form.at("waves");
  const addUsual = () => byEnvironment.forEach((wave) => form.draft.add(waves, wave));
  return card("Waves",
    h("p", { class: "faint" },
      "Each wave starts when the one before is over. With none, it is one cluster, then a tenth, then the rest."),
    !form.draft.isEdited(waves) && buttons(button("Use a canary, then the others, then production", addUsual)),
    form.region(waves, form.rows(waves, "Add a wave")));
}

/** @param {Form} form */
function limitsCard(form) {
  /** @type {(path: string, label: string, value: string) => Child} */
  const permit = (path, label, value) => {
    const spot = form.at(path);
    return tick(label, form.draft.text(spot) === value, (on) => form.draft.type(spot, on ? value : ""), { name: path });
  };
  const replace = "Replace clusters, losing everything in them, where there is no other way";
  return card("Limits",
    form.fields([form.at("maxFailures")]),
    h("fieldset", {},
      h("legend", {}, "It may also"),
      Object.entries(permissions).map(([path, label]) => permit(path, label, "true")),
      permit("maxImpact", replace, "REPLACE_CLUSTER")));
}
