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
  return typeof item === "object" ? Object.entries(item).map(([name, value]) => `${name}: ${typeof value === "object" ? JSON.stringify(value) : value}`).join(", ") : item;
}

/**
 * Reports whether one path is the other or lies inside it.
 * @param {string} a
 * @param {string} b
 */
export function overlaps(a, b) {
  const [outer, inner] = a.length < b.length ? [a, b] : [b, a];
  return inner.startsWith(outer) && /^($|[.[])/.test(inner.slice(outer.length));
}

/**
 * Lists how two revisions differ, as `slipway history` does.
 * @param {API.Cluster} older
 * @param {API.Cluster} newer
 * @returns {API.FieldChange[]}
 */
export function changesBetween(older, newer) {
  const [before, after] = [older, newer].map((cluster) => {
    const { team, annotations = {}, ttl, deletionProtection, driftPolicy } = cluster;
    const classDigest = older.class === newer.class ? cluster.classDigest : undefined;
    const values = flatten({ team, class: cluster.class, classDigest, ttl: ttl && duration(ttl), deletionProtection, driftPolicy, spec: cluster.effectiveSpec, annotations }, "");
    return { values, own: flatten(cluster.spec, "spec") };
  });
  return [...new Set([...before.values.keys(), ...after.values.keys()])].flatMap((field) => {
    const [oldValue, newValue] = [before.values.get(field), after.values.get(field)];
    if (oldValue !== newValue) return [{ field, oldValue, newValue }];
    if (before.own.has(field) === after.own.has(field)) return [];
    const inherited = `${oldValue} (inherited)`;
    return [{ field, oldValue: before.own.get(field) ?? inherited, newValue: after.own.get(field) ?? inherited }];
  });
}
