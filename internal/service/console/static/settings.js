// Lays specs out as rows of paths and values.

import { duration } from "./text.js";

/** The lists whose items go by name in the API's paths. */
const namedLists = ["nodePools", "exclusions"];
const maps = ["labels", "resourceLabels", "metadata", "annotations"];

/**
 * Returns each value that is set, by a path such as spec.nodePools[general].machineType.
 * @param {object | undefined} message
 * @param {string} prefix
 * @returns {Map<string, string>}
 */
export function flatten(message, prefix, into = /** @type {Map<string, string>} */ (new Map())) {
  for (const [name, value] of Object.entries(message ?? {})) {
    const path = prefix ? `${prefix}.${name}` : name;
    if (maps.includes(name)) {
      for (const [key, entry] of Object.entries(value)) into.set(`${path}[${key}]`, entry || '""');
    } else if (namedLists.includes(name) && Array.isArray(value)) {
      for (const item of value) flatten(item, `${path}[${item.name}]`, into);
    } else if (Array.isArray(value)) {
      into.set(path, value.map(itemText).join("\n"));
    } else if (typeof value === "object") {
      flatten(value, path, into);
    } else if (value !== undefined) {
      into.set(path, String(value));
    }
  }
  return into;
}

/** @param {string | object} item */
function itemText(item) {
  if (typeof item !== "object") return item;
  return Object.entries(item)
    .map(([name, value]) => `${name}: ${typeof value === "object" ? JSON.stringify(value) : value}`)
    .join(", ");
}

/**
 * Reports whether one path is the other or lies inside it.
 * @param {string} a
 * @param {string} b
 * @returns {boolean}
 */
export function overlaps(a, b) {
  if (a.length > b.length) return overlaps(b, a);
  return b.startsWith(a) && /^($|[.[])/.test(b.slice(a.length));
}

/**
 * Lists how two revisions differ, as `slipway history` does.
 * @param {API.Cluster} older
 * @param {API.Cluster} newer
 * @returns {API.FieldChange[]}
 */
export function changesBetween(older, newer) {
  const sameClass = older.class === newer.class;
  const before = settingsOf(older, sameClass);
  const after = settingsOf(newer, sameClass);
  return [...new Set([...before.values.keys(), ...after.values.keys()])].flatMap((field) => {
    const oldValue = before.values.get(field);
    const newValue = after.values.get(field);
    if (oldValue !== newValue) return [{ field, oldValue, newValue }];
    if (before.own.has(field) === after.own.has(field)) return [];
    const inherited = `${oldValue} (inherited)`;
    return [{ field, oldValue: before.own.get(field) ?? inherited, newValue: after.own.get(field) ?? inherited }];
  });
}

/**
 * Returns all of a revision's values, and those that its own spec sets.
 * @param {API.Cluster} cluster
 * @param {boolean} withDigest whether to include the class's version, which says nothing if the class is another
 */
function settingsOf(cluster, withDigest) {
  const record = {
    team: cluster.team,
    class: cluster.class,
    classDigest: withDigest ? cluster.classDigest : undefined,
    ttl: cluster.ttl && duration(cluster.ttl),
    deletionProtection: cluster.deletionProtection,
    driftPolicy: cluster.driftPolicy,
    spec: cluster.effectiveSpec,
    annotations: cluster.annotations ?? {},
  };
  return { values: flatten(record, ""), own: flatten(cluster.spec, "spec") };
}
