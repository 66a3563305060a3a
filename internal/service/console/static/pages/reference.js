// The API reference, drawn from the OpenAPI document.

import { param } from "../address.js";
import { loadFile } from "../api.js";
import { badge, card, heading, link, linkButton, table } from "../parts.js";
import { prose } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */
/** @import {Tone} from "../parts.js" */
/** @import {Child} from "../view.js" */

/**
 * @typedef {object} Type
 * @property {string} [$ref]
 * @property {string} [type]
 * @property {string} [format]
 * @property {string} [title]
 * @property {string} [description]
 * @property {boolean} [readOnly]
 * @property {string[]} [enum]
 * @property {Type} [items]
 * @property {Type} [additionalProperties]
 * @property {Record<string, Type>} [properties]
 */
/** @typedef {Type & {name: string, in: string, schema?: Type}} Parameter */
/**
 * @typedef {object} Method
 * @property {string} operationId
 * @property {string} [summary]
 * @property {string} [description]
 * @property {Parameter[]} [parameters]
 * @property {Record<string, {schema: Type}>} responses
 */
/**
 * @typedef {object} OpenAPI
 * @property {{description: string}} info
 * @property {Record<string, Record<string, Method>>} paths
 * @property {Record<string, Type>} definitions
 */

const files = ["openapi/v3.json", "openapi.json", "cluster.schema.json", "rollout.schema.json"];
const mainTypes = ["Cluster", "ClusterSpec", "NodePool", "Plan", "OperationMetadata", "ErrorResponse"];
/** @type {Record<string, Tone>} */
const verbTones = { GET: "good", DELETE: "bad" };

/** @param {Visit} visit */
export async function referencePage({ signal }) {
  /** @type {OpenAPI} */
  const { info, paths, definitions } = await loadFile("openapi.json", signal);
  const methods = Object.entries(paths)
    .flatMap(([path, verbs]) =>
      Object.entries(verbs).map(([verb, method]) => ({ ...method, path, verb: verb.toUpperCase() })))
    .sort((a, b) => Number(a.path.includes("/operations")) - Number(b.path.includes("/operations")));

  function shown() {
    const method = methods.find(({ operationId }) => operationId === param("method"));
    if (method) return methodCard(method, definitions);
    const type = param("type");
    if (Object.hasOwn(definitions, type)) return card(type, typeBody(definitions[type]));
    return overview(info.description, methods);
  }

  return () => [
    heading("API reference", { actions: files.map((file) => linkButton(file, file)) }),
    h("div", { class: "split" },
      h("nav", { "aria-label": "Reference" },
        h("h2", {}, "Methods"), methods.map(({ operationId }) => entryLink("method", operationId)),
        h("h2", {}, "Main types"), mainTypes.map((name) => entryLink("type", name))),
      shown()),
  ];
}

/**
 * @param {"method" | "type"} kind
 * @param {string} name
 */
function entryLink(kind, name) {
  return h("a", { href: `#/api?${kind}=${name}`, "aria-current": param(kind) === name && "page" }, name);
}

/**
 * @param {string} description
 * @param {Method[]} methods
 */
function overview(description, methods) {
  return card("",
    h("p", {}, description),
    h("p", {},
      prose("Send a token as `Authorization: Bearer TOKEN`. "),
      prose('Bodies are JSON or YAML; `""`, `null`, `{}` and `[]` mean unset. '),
      "Errors are an ", entryLink("type", "ErrorResponse"), "."),
    table(["Method", "What it does"], methods, ({ operationId }) => operationId, ({ operationId, summary }) =>
      [entryLink("method", operationId), prose(summary)]));
}

/**
 * @param {Method & {path: string, verb: string}} method
 * @param {Record<string, Type>} definitions
 */
function methodCard({ operationId, summary, description, verb, path, parameters = [], responses }, definitions) {
  const inQuery = parameters.filter((parameter) => parameter.in === "query");
  const body = parameters.find((parameter) => parameter.in === "body")?.schema;
  const fields = (body?.$ref ? definitions[body.$ref.split("/")[2]] : body)?.properties;
  return card(operationId,
    h("p", { class: "badges" }, badge(verb, verbTones[verb] ?? "busy"), h("code", {}, path)),
    h("p", {}, prose(summary), " ", prose(description)),
    h("p", {}, "Returns ", typeText(responses[200].schema), "."),
    h("h3", {}, "Example"), h("pre", {}, example(operationId, verb, path)),
    inQuery.length > 0 &&
      [h("h3", {}, "Query parameters"), fieldTable(inQuery.map((parameter) => [parameter.name, parameter]))],
    fields && [h("h3", {}, "Body"), fieldTable(Object.entries(fields).filter(([, field]) => !field.readOnly))]);
}

/**
 * The query and the body of an example, for the methods that need either.
 * @type {Record<string, [query: string, body?: object]>}
 */
const examples = {
  CreateCluster: ["clusterId=shop", { spec: { networking: { networkPolicy: true } } }],
  UpdateCluster: ["updateMask=spec.labels.env", { spec: { labels: { env: "prod" } } }],
  PlanCluster: ["", { spec: { labels: { env: "prod" } } }],
  PauseCluster: ["", { duration: "2h", reason: "incident 4711" }],
  CreateRollout: [
    "rolloutId=upgrade&validateOnly=true",
    { filter: 'version < "1.35"', change: { spec: { minVersion: "1.35" } } },
  ],
};

/**
 * @param {string} operationId
 * @param {string} verb
 * @param {string} path
 */
function example(operationId, verb, path) {
  /** @type {Record<string, string>} */
  const ids = { project: "acme-dev", location: "europe-west1", cluster: "shop", rollout: "upgrade", operation: "ID" };
  const [query = "", body] = examples[operationId] ?? [];
  const url = new URL(`.${path.replace(/\{(\w+)\}/g, (_, name) => ids[name])}`, document.baseURI);
  url.search = query;
  const command = [`curl -X ${verb} '${url}'`, '-H "Authorization: Bearer $TOKEN"'];
  if (body) command.push(`-d '${JSON.stringify(body)}'`);
  return command.join(" \\\n  ");
}

/** @param {Type} type */
function typeBody(type) {
  return [
    h("p", { class: type.enum && "lines" }, prose(type.description ?? type.title)),
    type.enum && h("p", {}, "One of ", typeText(type), "."),
    type.properties && fieldTable(Object.entries(type.properties)),
  ];
}

/** @param {[string, Type][]} fields */
function fieldTable(fields) {
  return table(["Name", "Type", "Meaning"], fields, ([name]) => name, ([name, field]) => [
    h("div", {}, h("code", { class: "strong" }, name), field.readOnly && h("small", {}, "Output only")),
    typeText(field),
    // The generator appends an enum's own comments as a list.
    h("span", {}, prose((field.description ?? field.title)?.split("\n\n - ")[0])),
  ]);
}

/**
 * @param {Type} type
 * @returns {Child}
 */
function typeText(type) {
  const name = type.$ref?.split("/")[2];
  if (name) return link(`#/api?type=${name}`, name);
  if (type.enum) return type.enum.join(", ");
  if (type.items) return h("span", {}, "list of ", typeText(type.items));
  if (type.additionalProperties) return h("span", {}, "map of ", typeText(type.additionalProperties));
  return type.format === "date-time" ? "timestamp" : type.type ?? "object";
}
