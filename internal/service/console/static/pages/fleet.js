import { APIError, call } from "../api.js";
import { fill, h } from "../dom.js";
import { badge, card, clusterLink, dataplaneText, emptyState, errorNotice, heading, live, pager, policyText, stateBadges, states, table, words } from "../parts.js";

/** @import {Visit} from "../app.js" */

const pageSize = 50;

/**
 * The server filters and pages, so the size of the fleet does not matter here.
 * @param {Visit} visit
 */
export async function fleetPage({ query, signal }) {
  const results = h("div");
  const form = h("form", { class: "filters", role: "search", input: search, submit: (event) => event.preventDefault() },
    h("input", {
      type: "search", name: "q", value: query.get("q") ?? "", "aria-label": "Search", autocomplete: "off", spellcheck: "false",
      placeholder: 'Search by name, or filter: team = "payments" AND labels.env = "prod"',
    }),
    h("select", { name: "state", "aria-label": "State" }, h("option", { value: "" }, "Any state"),
      states.map((state) => h("option", { value: state, selected: state === query.get("state") }, words(state)))),
    h("label", {}, h("input", { type: "checkbox", name: "drifted", checked: query.has("drifted") }), "Drifted only"));

  let current = new AbortController();
  /** @param {URLSearchParams} wanted */
  async function show(wanted) {
    current.abort();
    current = new AbortController();
    const stop = AbortSignal.any([signal, current.signal]);
    try {
      const { view } = await live({
        signal: stop,
        /** @returns {Promise<API.ListClustersResponse>} */
        load: () => call("GET", "projects/-/locations/-/clusters", { signal: stop, query: { filter: filterOf(wanted), pageSize, pageToken: wanted.get("page") ?? "" } }),
        render: (page) => fleet(page, wanted),
        pause: () => 5000,
      });
      if (!stop.aborted) fill(results, view);
    } catch (error) {
      if (error instanceof APIError && error.httpStatus === 401 && !results.isConnected) throw error;
      if (!stop.aborted) fill(results, errorNotice(error));
    }
  }

  let typing = 0;
  function search() {
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (signal.aborted) return;
      const wanted = new URLSearchParams([...new FormData(form)].filter(([, value]) => value).map(([name, value]) => [name, String(value)]));
      history.replaceState(null, "", `#/clusters?${wanted}`);
      show(wanted);
    }, 200);
  }

  await show(query);
  return [heading("Clusters", { actions: h("a", { class: "button primary", href: "#/clusters/new" }, "New cluster") }), form, results];
}

/** @param {URLSearchParams} query */
function filterOf(query) {
  const text = query.get("q")?.trim();
  return [
    text && (/[=<>:]/.test(text) ? `(${text})` : `name = ${JSON.stringify(`*${text.toLowerCase()}*`)}`),
    query.get("state") && `state = ${query.get("state")}`,
    query.has("drifted") && "drifted = true",
  ].filter(Boolean).join(" AND ");
}

/**
 * @param {API.ListClustersResponse} page
 * @param {URLSearchParams} query
 */
function fleet({ clusters, nextPageToken }, query) {
  if (!clusters && (filterOf(query) || query.get("page"))) {
    return emptyState("No cluster matches", h("p", {}, "Try a shorter search, or fewer filters."));
  }
  if (!clusters) {
    return emptyState("No clusters yet",
      h("p", {}, "Create one here, or from a file with ", h("code", {}, "slipway apply"), ". To take over one that exists, use ", h("code", {}, "slipway adopt"), "."),
      h("a", { class: "button", href: "#/clusters/new" }, "Create a cluster"));
  }
  const rows = clusters.map((cluster) => {
    const { controlPlaneVersion, drift } = cluster.status ?? {};
    return [
      clusterLink(cluster.name), cluster.team, stateBadges(cluster), controlPlaneVersion, dataplaneText(cluster), policyText(cluster),
      drift && badge(drift.length === 1 ? "1 field" : `${drift.length} fields`, "warn"),
    ];
  });
  return [card("", table(["Cluster", "Team", "State", "Version", "Dataplane", "Network policy", "Drift"], rows)), pager("#/clusters", query, nextPageToken)];
}
