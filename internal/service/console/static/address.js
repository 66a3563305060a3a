// The page's address, whose fragment has the path and the query.

/**
 * What a page is opened with.
 * @typedef {object} Visit
 * @property {string} name the resource that it shows, if any
 * @property {AbortSignal} signal aborts when the user leaves the page
 * @property {(listener: () => unknown) => void} onQuery calls listener whenever the query changes
 */

export function currentPath() {
  return location.hash.slice(1).split("?")[0];
}

/** @param {string} name */
export function param(name) {
  return currentQuery().get(name) ?? "";
}

function currentQuery() {
  return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} [query] in which empty values are left out
 */
export function href(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#${path}${search.size ? "?" : ""}${search}`;
}

/**
 * Returns this page's address with some of its query changed. A list starts from its first page again.
 * @param {Record<string, string>} changes
 */
export function hrefWith(changes) {
  return href(currentPath(), { ...Object.fromEntries(currentQuery()), page: "", ...changes });
}

/** @type {() => void} */
let follow = () => undefined;
let typing = 0;

/** @param {() => void} listener is called whenever the address has changed */
export function followAddress(listener) {
  follow = listener;
  addEventListener("hashchange", () => {
    clearTimeout(typing);
    listener();
  });
}

/**
 * Changes the query with no new entry in the history. The page follows once the typing pauses.
 * @param {Record<string, string>} changes
 */
export function typeIntoQuery(changes) {
  history.replaceState(null, "", hrefWith(changes));
  clearTimeout(typing);
  typing = setTimeout(follow, 200);
}

/** @param {string} [name] projects/P/locations/L/clusters/NAME */
export function parseName(name = "") {
  const [, project = "", , location = "", , id = ""] = name.split("/");
  return { project, location, id, path: `/clusters/${project}/${location}/${id}` };
}

/**
 * Leaves only the last part of each cluster's name in a message.
 * @param {string} message
 */
export function withShortNames(message) {
  return message.replace(/projects\/\S+\/clusters\//g, "");
}

/** @param {{name?: string}} resource an operation or a rollout */
export function goTo({ name }) {
  location.hash = `#/${name}`;
}
