// Creating and editing: a form, then the plan, then consent.

import { parseName } from "../address.js";
import { APIError, call, loadFile, refusal, send } from "../api.js";
import { children, membersOf, rootOf } from "../form/draft.js";
import { Form } from "../form/form.js";
import { twoSteps } from "../form/steps.js";
import { card, emptyState, heading, link, notice } from "../parts.js";
import { fieldChanges } from "../plan.js";
import { Review } from "../review.js";
import { editableTeams, mayEdit, mayEditAny, session } from "../session.js";
import { changesBetween, flatten } from "../settings.js";
import { h, redraw } from "../view.js";

/** @import {Visit} from "../address.js" */
/** @import {Schema, Value} from "../form/draft.js" */

const help = {
  name: "Lowercase letters, digits and hyphens.",
  project: "The Google Cloud project's id.",
  location: "A region, such as `europe-west1`, or a zone.",
  ttl: "How long until the cluster is deleted, such as 8h or 7d. It counts from when you set or change it.",
  "spec.nodePools": "The pools that Slipway keeps. A new cluster with none gets one small pool that scales by itself.",
};

/** @param {Visit} visit */
export async function createPage(visit) {
  const title = heading("New cluster", { above: link("#/clusters", "Clusters") });
  if (!mayEditAny()) {
    return () => [title, emptyState("You cannot create clusters", h("p", {}, "That takes an editor of a team."))];
  }
  const { schema, classes } = await loadMenus(visit.signal);
  const teams = editableTeams();
  const team = teams.length === 1 ? teams[0].name : "";
  const formSchema = withTextFields(schema, ["project", "location"]);
  /** @type {Form} */
  const form = new Form("new cluster", () => rootOf(formSchema, {}, { team, spec: classSpec(form, classes) }));
  addHints(form);
  form.composites.name = ["name", "project", "location"];
  form.suggestions.project = [...new Set(teams.flatMap(({ projects = [] }) => projects))];
  const typed = (/** @type {string} */ path) => form.draft.text(form.at(path)).trim();
  const parent = () => `projects/${typed("project")}/locations/${typed("location")}`;

  const steps = twoSteps(visit, form, "Create cluster", async () => {
    const { body: { name, project, location, ...body } } = await form.read();
    const missing = Object.entries({ name, project, location })
      .filter(([, value]) => !value || String(value).includes("/"))
      .map(([field]) => ({ field, description: "this is needed, without a slash" }));
    if (missing.length > 0) throw refusal(missing);
    return new Review({
      verb: "CREATE",
      ttl: typed("ttl"),
      send: ({ notBefore, inWindow, planDigest, requestId, validateOnly }) => {
        const query = { clusterId: String(name), notBefore, inWindow, planDigest, requestId, validateOnly };
        return call("POST", `${parent()}/clusters`, { body, query });
      },
    }, form.draft).start();
  });
  const suggest = () => typed("project") && typed("location") && suggestVersions(form, parent());
  const strong = (/** @type {string} */ path) => h("strong", {}, typed(path));
  return () => [
    title,
    steps(
      h("p", {}, "Create ", strong("name"), " in the project ", strong("project"), ", in ", strong("location"), "."),
      card("", h("div", { focusout: suggest },
        form.fields(["name", "project", "location", "team"].map((path) => form.at(path))))),
      settingsCards(form, classes)),
  ];
}

/**
 * @param {Schema} schema
 * @param {string[]} names
 * @returns {Schema}
 */
function withTextFields(schema, names) {
  return {
    ...schema,
    properties: { ...schema.properties, ...Object.fromEntries(names.map((name) => [name, { type: "string" }])) },
    propertyOrder: [...(schema.propertyOrder ?? []), ...names],
  };
}

/** @param {Visit} visit */
export async function editPage(visit) {
  const { name, signal } = visit;
  const { project, location, id, path } = parseName(name);
  const load = () => /** @type {Promise<API.Cluster>} */ (call("GET", name, { signal }));
  const [{ schema, classes }, first] = await Promise.all([loadMenus(signal), load()]);
  let cluster = first;
  const title = heading(`Edit ${id}`, {
    above: [link("#/clusters", "Clusters"), ` / ${project} / ${location} / `, link(`#${path}`, id)],
  });
  if (!mayEdit(cluster)) {
    const why = h("p", {}, "Changing it takes an editor of its team.");
    return () => [title, emptyState("You can only view this cluster", why)];
  }

  /** @type {Form} */
  const form = new Form(`${name} ${cluster.uid}`, () => {
    const keepsClass = form.draft.kept("/class") === undefined;
    return rootOf(schema, cluster, { spec: keepsClass ? inheritedBy(cluster) : classSpec(form, classes) });
  });
  // The cluster as it was when the typing began, to show what others have changed since.
  const begun = () => /** @type {API.Cluster} */ (JSON.parse(form.draft.kept("begun") ?? "null") ?? cluster);
  const begin = () => form.draft.keep("begun", JSON.stringify({ ...cluster, status: undefined }));
  if (!form.draft.isEdited(form.root())) begin();
  form.afterDiscard = begin;
  addHints(form);
  suggestVersions(form, `projects/${project}/locations/${location}`);

  const steps = twoSteps(visit, form, "Apply", async () => {
    cluster = await load();
    if (cluster.uid !== first.uid) {
      const message = "This cluster has been deleted, and another has its name.";
      throw new APIError(0, { status: "WRONG_STATE", message });
    }
    const { body, mask } = await form.read();
    if (mask.length === 0) return new Review({ verb: "UPDATE", send: async () => ({}) });
    const updateMask = mask.join(",");
    const pinned = { ...body, etag: cluster.etag };
    return new Review({
      verb: "UPDATE",
      plan: (terms) => call("POST", `${name}:plan`, { body: pinned, query: { updateMask, ...terms } }),
      send: (terms) => call("PATCH", name, { body: pinned, query: { updateMask, ...terms } }),
    }, form.draft).start();
  });
  return () => {
    const meanwhile = changesBetween(begun(), cluster);
    return [
      title,
      meanwhile.length > 0 && notice("warn", "Someone has changed this cluster since you began",
        h("p", {}, "Your edits are on top of theirs. Where you both changed a field, yours wins."),
        fieldChanges(meanwhile)),
      steps(undefined, session.access.admin && card("", form.fields([form.at("team")])), settingsCards(form, classes)),
    ];
  };
}

/**
 * Returns what a cluster has beneath its own spec. A value that it sets itself hides the one that it would inherit.
 * @param {API.Cluster} cluster
 */
function inheritedBy({ spec, effectiveSpec }) {
  return without(effectiveSpec, spec);
}

/**
 * Returns the parts of all that own does not set, or undefined if there are none. Rows are matched by name.
 * @param {Value} all
 * @param {Value} own
 * @returns {Value}
 */
function without(all, own) {
  if (own === undefined) return all;
  if (Array.isArray(all) && Array.isArray(own)) {
    const rows = all.flatMap((row) => {
      const { name } = membersOf(row);
      const rest = name && without(row, own.find((other) => membersOf(other).name === name));
      return rest ? [{ ...membersOf(rest), name }] : [];
    });
    return rows.length > 0 ? rows : undefined;
  }
  const fields = Object.entries(membersOf(all))
    .map(([name, value]) => [name, without(value, membersOf(own)[name])])
    .filter(([, value]) => value !== undefined);
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}

/**
 * @param {Form} form
 * @param {API.ClusterClass[]} classes
 */
function classSpec(form, classes) {
  return classes.find(({ name }) => name === form.draft.kept("/class"))?.spec;
}

/** @param {AbortSignal} signal */
async function loadMenus(signal) {
  const [schema, { classes = [] }] = await Promise.all([
    /** @type {Promise<Schema>} */ (loadFile("cluster.schema.json", signal)),
    /** @type {Promise<API.ListClassesResponse>} */ (call("GET", "classes", { signal })),
  ]);
  return { schema, classes };
}

/** @param {Form} form */
function addHints(form) {
  form.help = help;
  form.suggestions.team = editableTeams().map(({ name = "" }) => name);
}

/**
 * @param {Form} form
 * @param {string} parent
 */
async function suggestVersions(form, parent) {
  // These are only hints: a bad project or location is reported with the plan.
  /** @type {API.ListChannelsResponse} */
  const { channels = [] } = await send("GET", `v1/${parent}/channels`).then((response) => response.json(), () => ({}));
  const versions = channels.flatMap((channel) => channel.versions ?? []);
  const minors = [...new Set(versions.map((version) => version.split(".", 2).join(".")))].sort().reverse();
  form.suggestions["spec.minVersion"] = minors;
  form.suggestions["spec.minNodeVersion"] = minors;
  redraw();
}

/**
 * @param {Form} form
 * @param {API.ClusterClass[]} classes
 */
function settingsCards(form, classes) {
  return [
    classPicker(form, classes),
    card("Settings",
      h("p", { class: "faint" },
        "What you set, Slipway keeps that way. What you leave empty comes from the class, or is left to GKE."),
      form.fields(children(form.at("spec")))),
    card("Lifecycle",
      form.fields(["deletionProtection", "driftPolicy", "ttl", "annotations"].map((path) => form.at(path)))),
  ];
}

/**
 * @param {Form} form
 * @param {API.ClusterClass[]} classes
 */
function classPicker(form, classes) {
  const spot = form.at("class");
  /** @type {API.ClusterClass[]} */
  const all = [{ name: "", description: "Only the settings below" }, ...classes];
  if (spot.stored && !all.some(({ name }) => name === spot.stored)) {
    all.push({ name: String(spot.stored), description: "No longer configured" });
  }
  const choices = all.map(({ name = "", description, spec }) => {
    const settings = [...flatten(spec, "")].filter(([path]) => !path.endsWith("].name"));
    const checked = name === form.draft.text(spot);
    return h("label", { key: name, class: "choice" },
      h("input", { type: "radio", name: "class", value: name, checked, input: () => form.draft.type(spot, name) }),
      h("div", {},
        h("strong", {}, name || "No class"),
        h("p", {}, description),
        settings.map(([path, value]) => h("small", {}, h("code", {}, `${path}: ${value}`)))));
  });
  const group = { class: "fields classes", role: "radiogroup", "aria-label": "Class" };
  return all.length > 1 && card("Class", h("div", { ...group, tabindex: -1, "data-key": spot.key }, choices));
}
