// The API reference, drawn from the OpenAPI document.

import { param } from "../address.js";
import { send } from "../api.js";
import { badge, card, heading, table } from "../parts.js";
import { prose } from "../text.js";
import { h } from "../view.js";

/** @import {Visit} from "../address.js" */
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
/** @typedef {{operationId: string, summary?: string, description?: string, parameters?: Parameter[], responses: Record<string, {schema: Type}>}} Method */
/** @typedef {{info: {description: string}, paths: Record<string, Record<string, Method>>, definitions: Record<string, Type>}} OpenAPI */

/** @param {Visit} visit */
export async function referencePage({ signal }) {
  /** @type {OpenAPI} */
  const { info, paths, definitions } = await (await send("GET", "openapi.json", { signal })).json();
  const methods = Object.entries(paths)
    .flatMap(([path, verbs]) => Object.entries(verbs).map(([verb, method]) => ({ ...method, path, verb: verb.toUpperCase() })))
    .sort((a, b) => Number(a.path.includes("/operations")) - Number(b.path.includes("/operations")));
  const shown = () => {
    const method = methods.find(({ operationId }) => operationId === param("method"));
    const typeName = Object.keys(definitions).find((name) => name === param("type"));
    return method ? methodCard(method, definitions) : typeName ? card(typeName, typeBody(definitions[typeName])) : overview();
  };

  const link = (/** @type {string} */ key, /** @type {string} */ name) =>
    h("a", { href: `#/api?${key}=${name}`, "aria-current": param(key) === name && "page" }, name);
  const overview = () => card("", h("p", {}, info.description),
    h("p", {}, "Send a token as ", h("code", {}, "Authorization: Bearer TOKEN"), ". Bodies are JSON or YAML; ", h("code", {}, '""'), ", ",
      h("code", {}, "null"), ", ", h("code", {}, "{}"), " and ", h("code", {}, "[]"), " mean unset. Errors are an ", link("type", "ErrorResponse"), "."),
    table(["Method", "What it does"], methods, ({ operationId }) => operationId, ({ operationId, summary }) => [link("method", operationId), prose(summary)]));
  return () => [
    heading("API reference", { actions: ["openapi/v3.json", "openapi.json", "cluster.schema.json", "rollout.schema.json"].map((file) => h("a", { class: "button", href: file }, file)) }),
    h("div", { class: "split" },
      h("nav", { "aria-label": "Reference" },
        h("h2", {}, "Methods"), methods.map(({ operationId }) => link("method", operationId)),
        h("h2", {}, "Main types"), ["Cluster", "ClusterSpec", "NodePool", "Plan", "OperationMetadata", "ErrorResponse"].map((name) => link("type", name))),
      shown()),
  ];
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
    h("p", { class: "badges" }, badge(verb, verb === "GET" ? "good" : verb === "DELETE" ? "bad" : "busy"), h("code", {}, path)),
    h("p", {}, prose(summary), " ", prose(description)),
    h("p", {}, "Returns ", typeText(responses[200].schema), "."),
    h("h3", {}, "Example"), h("pre", {}, example(operationId, verb, path)),
    inQuery.length > 0 && [h("h3", {}, "Query parameters"), fieldTable(inQuery.map((parameter) => [parameter.name, parameter]))],
    fields && [h("h3", {}, "Body"), fieldTable(Object.entries(fields).filter(([, field]) => !field.readOnly))]);
}

/** The query and the body of an example, for the methods that need either. @type {Record<string, [query: string, body?: object]>} */
const examples = {
  CreateCluster: ["clusterId=shop", { spec: { networking: { networkPolicy: true } } }],
  UpdateCluster: ["updateMask=spec.labels.env", { spec: { labels: { env: "prod" } } }],
  PlanCluster: ["", { spec: { labels: { env: "prod" } } }],
  PauseCluster: ["", { duration: "2h", reason: "incident 4711" }],
  CreateRollout: ["rolloutId=upgrade&validateOnly=true", { filter: 'version < "1.35"', change: { spec: { minVersion: "1.35" } } }],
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
  const url = new URL(`.${path.replace(/\{(\w+)\}/g, (_, name) => ids[name])}${query && "?"}${query}`, document.baseURI);
  return [`curl -X ${verb} '${url}'`, '-H "Authorization: Bearer $TOKEN"', ...(body ? [`-d '${JSON.stringify(body)}'`] : [])].join(" \\\n  ");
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
  if (name) return h("a", { href: `#/api?type=${name}` }, name);
  if (type.enum) return type.enum.join(", ");
  if (type.items) return h("span", {}, "list of ", typeText(type.items));
  if (type.additionalProperties) return h("span", {}, "map of ", typeText(type.additionalProperties));
  return type.format === "date-time" ? "timestamp" : type.type ?? "object";
}
