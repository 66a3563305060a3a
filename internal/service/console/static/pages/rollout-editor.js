// Making a rollout: which clusters, what change, in which waves; and then its preview.

import { href, param } from "../address.js";
import { allClusters, call, refusal, send } from "../api.js";
import { orRefusal } from "../filters.js";
import { children, membersOf, rootOf } from "../form/draft.js";
import { Form } from "../form/form.js";
import { twoSteps } from "../form/steps.js";
import { buttons, card, heading, notice, tick } from "../parts.js";
import { count } from "../text.js";
import { h, redraw } from "../view.js";
import { permissions, Preview } from "./rollout-preview.js";

/** @import {Visit} from "../address.js" */
/** @import {Schema, Value} from "../form/draft.js" */

/** The usual changes. Each gives the rollout's `change`, from the spec that was typed. @type {Record<string, {title: string, help: string, trouble?: string, change: (spec: Record<string, Value>) => object}>} */
const changes = {
  policy: {
    title: "Enforce network policy", help: "On the legacy dataplane this turns Calico on, which recreates the nodes.", trouble: "NetworkPolicyEnforced",
    change: () => ({ spec: { networking: { networkPolicy: true } } }),
  },
  upgrade: { title: "Upgrade", help: "The control plane and the nodes, one minor version at a time.", change: ({ minVersion }) => ({ spec: { minVersion, minNodeVersion: minVersion } }) },
  class: { title: "Take the class", help: "Gives each cluster its class as that is now.", trouble: "ClassCurrent", change: () => ({ takeClass: true }) },
  other: { title: "Any settings", help: "What you set is merged into each cluster's own.", change: (spec) => ({ spec }) },
};

/** @type {Record<string, string>[]} */
const byEnvironment = [
  { name: "canary", filter: 'labels.env != "prod"', count: "1" },
  { name: "others", filter: 'labels.env != "prod"' },
  { name: "production", gate: "true", maxParallel: "3" },
];

/** @param {Visit} visit */
export async function newRolloutPage(visit) {
  const { signal } = visit;
  /** @type {Schema} */
  const schema = await (await send("GET", "rollout.schema.json", { signal })).json();
  const form = new Form(`rollout ${param("filter")}`, () => rootOf(schema, { filter: param("filter") }));
  const { draft } = form;
  form.help = {
    name: "Lowercase letters, digits and hyphens. One is made up if you leave it empty.",
    filter: 'Such as `labels.env = "dev" AND version < "1.35"`. Empty means all that you may edit.',
    "waves[].gate": "Whether it waits, before it starts, for someone to open its gate.",
    "change.spec.nodePools": "Name a pool to change it in each cluster, or to add it where there is none.",
  };
  const isResumed = draft.isEdited(form.root()) && !param("step");
  const kind = () => draft.kept("kind") ?? Object.keys(changes).find((name) => changes[name].trouble === param("trouble")) ?? "";
  const filter = () => draft.text(form.at("filter"));

  let matches = "";
  async function countMatches() {
    const asked = filter();
    const { totalSize = 0, refusal: bad } = await orRefusal(/** @type {Promise<API.ListClustersResponse>} */ (call("GET", allClusters, { signal, query: { filter: asked, pageSize: 1 } })));
    if (asked === filter()) matches = bad instanceof Error ? bad.message : `It matches ${count(totalSize, "cluster")}.`;
    redraw();
  }
  await countMatches();
  const startAfresh = () => {
    form.discard();
    return countMatches();
  };

  const steps = twoSteps(visit, form, "Start the rollout", async () => {
    const { body: { name, change, maxImpact, ...rest } } = await form.read();
    const spec = membersOf(membersOf(change).spec);
    if (!kind()) throw refusal([{ field: "change", description: "choose what to change" }]);
    if (kind() === "upgrade" && !spec.minVersion) throw refusal([{ field: "change.spec.minVersion", description: "give the version, such as 1.35" }]);
    const body = { ...rest, filter: filter(), change: changes[kind()].change(spec) };
    return Preview.of(({ maxImpact, ...query }) => call("POST", "rollouts", { body: { ...body, maxImpact }, query: { rolloutId: String(name ?? ""), ...query } }),
      maxImpact === "REPLACE_CLUSTER" ? maxImpact : undefined);
  });
  const permit = (/** @type {string} */ path, /** @type {string} */ label, value = "true") =>
    tick(label, draft.text(form.at(path)) === value, (on) => draft.type(form.at(path), on ? value : ""), { name: path });

  return () => [
    heading("New rollout", { above: h("a", { href: "#/rollouts" }, "Rollouts") }),
    steps(undefined,
      isResumed && draft.isEdited(form.root()) && notice("warn", "This is a draft that you began earlier",
        h("p", {}, "Its filter and its limits are as you left them."), buttons(h("button", { type: "button", click: startAfresh }, "Start afresh"))),
      card("Clusters", h("div", { class: "roomy", change: () => countMatches().catch(() => undefined) }, form.fields([form.at("filter"), form.at("name")])),
        h("p", { role: "status" }, matches, " ", h("a", { href: href("/clusters", { q: filter() }) }, "See them"))),
      card("Change",
        h("div", { class: "fields", role: "radiogroup", "aria-label": "Change", tabindex: -1, "data-key": form.at("change").key }, Object.entries(changes).map(([name, { title, help }]) =>
          h("label", { class: "choice" }, h("input", { type: "radio", name: "kind", value: name, checked: name === kind(), input: () => draft.keep("kind", name) }),
            h("div", {}, h("strong", {}, title), h("small", {}, help))))),
        kind() === "upgrade" && form.fields([form.at("change.spec.minVersion")]),
        kind() === "other" && form.fields(children(form.at("change.spec")))),
      card("Waves", h("p", { class: "faint" }, "Each wave starts when the one before is over. With none, it is one cluster, then a tenth, then the rest."),
        !draft.isEdited(form.at("waves")) && buttons(h("button", { type: "button", click: () => byEnvironment.forEach((wave) => draft.add(form.at("waves"), wave)) },
          "Use a canary, then the others, then production")),
        form.rows(form.at("waves"))),
      card("Limits", form.fields([form.at("maxFailures")]),
        h("fieldset", {}, h("legend", {}, "It may also"),
          Object.entries(permissions).map(([path, label]) => permit(path, label)),
          permit("maxImpact", "Replace clusters, losing everything in them, where there is no other way", "REPLACE_CLUSTER")))),
  ];
}
