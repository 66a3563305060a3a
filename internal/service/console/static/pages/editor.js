// Creating and editing: a form, then the plan, then consent.

import { APIError, call, metadataOf, parseName, requestId, send } from "../api.js";
import { fill, h } from "../dom.js";
import { group, labelled, markInvalid, suggest } from "../form.js";
import { attempt, card, heading } from "../parts.js";
import { hasChanges, migrationNotice, planReview, replacesForDataplane } from "../plan.js";
import { flatten } from "../settings.js";
import { follow } from "./actions.js";

/** @import {Visit} from "../app.js" */
/** @import {Schema, Values} from "../form.js" */
/** @typedef {{schema: Schema, classes: API.ClusterClass[], teams: API.Team[]}} Menus */
/**
 * A plan, the request that carries it out, and perhaps a migration to plan in its place.
 * @typedef {{plan: API.Plan, apply: () => Promise<API.Operation>, migrate?: (allowPolicyGap: boolean) => Promise<Proposal>}} Proposal
 */

/** The settings of a spec that most people want, shown first. */
const common = ["description", "mode", "releaseChannel", "minVersion", "minNodeVersion", "labels"];

/** @param {Visit} visit */
export async function createPage({ signal }) {
  const menus = await loadMenus(signal);
  const inputs = [h("input", { autofocus: true }), h("input"), h("input")];
  const [id, project, location] = inputs;
  for (const input of inputs) Object.assign(input, { required: true, autocomplete: "off", spellcheck: false });
  const parent = () => `projects/${project.value.trim()}/locations/${location.value.trim()}`;

  const identity = [
    labelled("name", { description: "Lowercase letters, digits and hyphens." }, id),
    labelled("project", { description: "The Google Cloud project's id." }, project),
    labelled("location", { description: "A region, such as `europe-west1`, or a zone." }, location),
  ];
  const { views, form } = editor(menus, {}, identity, "Create cluster", async (body) => {
    const [path, clusterId] = [`${parent()}/clusters`, id.value.trim()];
    const { plan = {} } = metadataOf(await call("POST", path, { body, query: { clusterId, validateOnly: true } }));
    const query = { clusterId, planDigest: plan.digest, requestId: requestId() };
    return { plan, apply: () => call("POST", path, { body, query }) };
  });
  suggest(form, "project", [...new Set(menus.teams.flatMap((team) => team.projects ?? []))]);
  for (const input of [project, location]) {
    input.addEventListener("change", () => project.value && location.value && suggestVersions(form, parent()));
  }
  return [heading("New cluster", { above: h("a", { href: "#/clusters" }, "Clusters") }), ...views];
}

/** @param {Visit} visit */
export async function editPage({ name, signal }) {
  const [menus, cluster] = await Promise.all([loadMenus(signal), /** @type {Promise<API.Cluster>} */ (call("GET", name, { signal }))]);
  const before = /** @type {Values} */ (cluster);
  const { views, form } = editor(menus, cluster, [], "Apply", async ({ spec, ...beside }) => {
    // Naming an unchanged field could still have an effect: it would restart a ttl.
    const changed = Object.entries(beside).filter(([field, value]) => value !== before[field] && (typeof value === "object" || value !== String(before[field] ?? "")));
    const body = { ...Object.fromEntries(changed), spec, etag: cluster.etag };
    return proposeUpdate(name, body, ["spec", ...changed.map(([field]) => field)].join(","), false);
  });
  const { project, location, id, href } = parseName(name);
  suggestVersions(form, `projects/${project}/locations/${location}`);
  return [heading(`Edit ${id}`, { above: [h("a", { href: "#/clusters" }, "Clusters"), ` / ${project} / ${location} / `, h("a", { href }, id)] }), ...views];
}

/**
 * @param {string} name
 * @param {object} body
 * @param {string} updateMask
 * @param {boolean} allowPreview
 * @param {boolean} [allowPolicyGap]
 * @returns {Promise<Proposal>}
 */
async function proposeUpdate(name, body, updateMask, allowPreview, allowPolicyGap = false) {
  // Whoever asks for the migration is told what the cluster lacks for it, and is not shown the replacement again.
  const maxImpact = allowPreview ? "DELETE_NODE_POOL" : "REPLACE_CLUSTER";
  /** @type {API.Plan} */
  const plan = await call("POST", `${name}:plan`, { body, query: { updateMask, allowPreview, allowPolicyGap, maxImpact } });
  const query = { updateMask, allowPreview, allowPolicyGap, maxImpact: plan.impact, planDigest: plan.digest, requestId: requestId() };
  return {
    plan,
    apply: () => call("PATCH", name, { body, query }),
    migrate: !allowPreview && replacesForDataplane(plan) ? (gap) => proposeUpdate(name, body, updateMask, true, gap) : undefined,
  };
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Menus>}
 */
async function loadMenus(signal) {
  const [schema, { classes = [] }, { teams = [] }] = await Promise.all([
    send("GET", "cluster.schema.json", { signal }).then((response) => response.json()),
    /** @type {Promise<API.ListClassesResponse>} */ (call("GET", "classes", { signal })),
    /** @type {Promise<API.ListTeamsResponse>} */ (call("GET", "teams", { signal })),
  ]);
  return { schema, classes, teams: teams.filter((team) => team.role !== "VIEWER") };
}

/**
 * @param {HTMLElement} form
 * @param {string} parent
 */
async function suggestVersions(form, parent) {
  // These are only hints: a bad project or location is reported with the plan.
  /** @type {API.ListChannelsResponse} */
  const { channels = [] } = await call("GET", `${parent}/channels`).catch(() => ({}));
  const minors = channels.flatMap((channel) => channel.versions ?? []).map((version) => version.split(".", 2).join("."));
  for (const field of ["spec.minVersion", "spec.minNodeVersion"]) suggest(form, field, [...new Set(minors)].sort().reverse());
}

/**
 * @param {Menus} menus
 * @param {API.Cluster} cluster
 * @param {HTMLElement[]} identity the controls that name a new cluster
 * @param {string} verb
 * @param {(body: Values) => Promise<Proposal>} propose
 */
function editor({ schema, classes, teams }, cluster, identity, verb, propose) {
  const specSchema = schema.properties?.spec ?? schema;
  const spec = /** @type {Values} */ (cluster.spec ?? {});
  const owner = group("", schema, { team: teams.length === 1 && !cluster.name ? teams[0].name : "", ...cluster }, ["team"]);
  owner.view.prepend(...identity);
  const chosenClass = classPicker(classes, cluster.class ?? "");
  const basics = group("spec", specSchema, spec, common);
  const rest = group("spec", specSchema, spec, specSchema.propertyOrder?.filter((name) => !common.includes(name)));
  const life = group("", schema, cluster, ["deletionProtection", "driftPolicy", "ttl", "annotations"]);
  basics.view.append(...rest.view.children);

  const [errors, review] = [h("div"), h("div")];
  const submit = attempt(errors, async () => {
    markInvalid(form, []);
    const body = { ...owner.read(), class: chosenClass.read(), ...life.read(), spec: { ...basics.read(), ...rest.read() } };
    const proposal = await propose(body).catch((error) => {
      if (error instanceof APIError) markInvalid(form, error.fields);
      throw error;
    });
    form.hidden = true;
    show(proposal);
  });
  /** @param {Proposal} proposal */
  function show(proposal) {
    fill(review, reviewForm(proposal, verb, show, () => {
      fill(review);
      form.hidden = false;
      form.querySelector("input")?.focus();
    }));
    review.querySelector("form")?.focus();
    window.scrollTo(0, 0);
  }
  const form = h("form", { class: "stack", submit },
    card("", owner.view),
    chosenClass.view,
    card("Settings", h("p", { class: "faint" }, "What you set, Slipway keeps that way. What you leave empty comes from the class, or is left to GKE."), basics.view),
    card("Lifecycle", life.view),
    h("div", { class: "footer" }, errors, h("div", { class: "actions" }, h("button", { class: "primary" }, "Review plan"))));
  suggest(form, "team", teams.map((team) => team.name ?? ""));
  return { views: [form, review], form };
}

/**
 * @param {API.ClusterClass[]} classes
 * @param {string} current
 */
function classPicker(classes, current) {
  /** @type {API.ClusterClass[]} */
  const all = [{ name: "", description: "Only the settings below" }, ...classes];
  if (!all.some(({ name }) => name === current)) all.push({ name: current, description: "No longer configured" });
  const radios = all.map(({ name }) => h("input", { type: "radio", name: "class", value: name, checked: name === current }));
  const choices = all.map(({ name, description, spec }, i) => h("label", { class: "choice" }, radios[i],
    h("div", {}, h("strong", {}, name || "No class"), h("p", {}, description),
      [...flatten(spec, "")].map(([path, value]) => h("small", {}, h("code", {}, `${path}: ${value}`))))));
  return {
    view: all.length > 1 && card("Class", h("div", { class: "fields", role: "radiogroup", "aria-label": "Class" }, choices)),
    read: () => radios.find((radio) => radio.checked)?.value,
  };
}

/**
 * @param {Proposal} proposal
 * @param {string} verb
 * @param {(other: Proposal) => void} show
 * @param {() => void} back
 */
function reviewForm({ plan, apply, migrate }, verb, show, back) {
  const [errors, obstacles] = [h("div"), h("div")];
  const gap = h("input", { type: "checkbox", id: "policy-gap" });
  const alternative = migrate && migrationNotice(
    h("label", { class: "consent" }, gap, "If Calico is on, turn it off first. NetworkPolicies are then not enforced until the migration ends."),
    h("p", {}, h("button", { type: "button", click: attempt(obstacles, async () => show(await migrate(gap.checked))) }, "Plan the migration")), obstacles);
  return h("form", { id: "review", tabindex: -1, submit: attempt(errors, async () => follow(await apply())) },
    card("Plan", alternative, planReview(plan), errors,
      h("div", { class: "actions" },
        h("button", { type: "button", click: back }, "Back to the form"),
        hasChanges(plan) && h("button", { class: "primary" }, verb))));
}
