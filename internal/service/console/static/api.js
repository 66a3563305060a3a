// Calls the REST API as the person signed in.

/** @typedef {{field?: string, description?: string, line?: number}} Violation */
/** @typedef {{reason?: string, fieldViolations?: Violation[]}} ErrorDetail */

/** A refusal or failure, from a response or an operation. */
export class APIError extends Error {
  /**
   * @param {number} httpStatus 0 if there was none
   * @param {{message?: string, status?: string, details?: (API.Any & ErrorDetail)[]}} body
   */
  constructor(httpStatus, { message = "", status = "", details = [] }) {
    super(message);
    this.httpStatus = httpStatus;
    this.reason = details.find((detail) => detail.reason)?.reason ?? status;
    const atFields = details.flatMap((detail) => detail.fieldViolations ?? []);
    const isAtField = (/** @type {string} */ line) => atFields.some(({ field }) => line.startsWith(`${field}: `));
    const others = message.split("\n").filter((line) => line && !isAtField(line));
    /**
     * Every problem, with its field if it has one.
     * @type {Violation[]}
     */
    this.violations = [...atFields, ...others.map((description) => ({ description }))];
  }
}

/**
 * Returns the error that names the fields at fault, for what the console refuses itself.
 * @param {Violation[]} violations
 */
export function refusal(violations) {
  const message = violations.map(({ field, description }) => `${field}: ${description}`).join("\n");
  return new APIError(0, { message, details: [{ reason: "INVALID_SPEC", fieldViolations: violations }] });
}

/** @param {unknown} error */
export function reasonOf(error) {
  return error instanceof APIError ? error.reason : "";
}

/**
 * Waits for a change to be accepted. If its plan is out of date, this plans again and fails, so that the user reads it.
 * @template T
 * @param {Promise<T>} sending
 * @param {() => Promise<unknown>} planAgain
 */
export async function orPlanAgain(sending, planAgain) {
  try {
    return await sending;
  } catch (error) {
    if (!["ETAG_MISMATCH", "PLAN_CHANGED"].includes(reasonOf(error))) throw error;
    await planAgain();
    const message = "Something changed while you were reading, so nothing was sent. This is the plan now.";
    throw new APIError(0, { status: "PLAN_CHANGED", message });
  }
}

/** A pasted token lasts as long as the tab. With a cookie, or behind an identity-aware proxy, there is none. */
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** @type {() => Promise<void>} */
let signIn = () => Promise.reject(new Error("nothing can ask the user to sign in"));

/** @param {() => Promise<void>} ask resolves once the user has signed in */
export function whenSignedOut(ask) {
  signIn = ask;
}

/**
 * @typedef {object} Options
 * @property {Record<string, string | number | boolean | undefined>} [query] in which empty values are left out
 * @property {object | string} [body]
 * @property {AbortSignal} [signal]
 */

/**
 * @param {string} method
 * @param {string} path relative to the console, so that a proxy may add a prefix
 * @param {Options} [options]
 * @returns {Promise<Response>}
 */
export async function send(method, path, { query = {}, body, signal } = {}) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, String(value));
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);

  const url = `${path.replace(/[^\w/:.-]/gu, encodeURIComponent)}?${search}`;
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const response = await fetch(url, { method, headers, signal, body: text }).catch(() => {
    throw new APIError(0, { status: "UNAVAILABLE", message: "The server did not answer. Check your connection." });
  });
  if (response.ok) return response;
  /** @type {API.ErrorResponse} */
  const envelope = await response.json().catch(() => ({}));
  const { status, statusText } = response;
  throw new APIError(status, envelope.error ?? { message: `The server answered ${status} ${statusText}.` });
}

/**
 * Has the user sign in if need be. A read then goes on by itself, and anything else is for them to send again.
 * @template T
 * @param {string} method
 * @param {string} resource such as operations/ID
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function call(method, resource, options) {
  try {
    return await (await send(method, `v1/${resource}`, options)).json();
  } catch (error) {
    if (reasonOf(error) !== "UNAUTHENTICATED") throw error;
    token.set(""); // or it would be sent in place of the cookie that signing in may bring
    await signIn();
    if (method === "GET") return call(method, resource, options);
    const message = "Your sign-in had expired, so that was not sent. Try it again.";
    throw new APIError(0, { status: "NOT_SENT", message });
  }
}

/**
 * Loads a JSON file that the server publishes beside the API.
 * @template T
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function loadFile(name, signal) {
  return (await send("GET", name, { signal })).json();
}

/**
 * Reports whether the server would accept a request, which it is not asked to carry out.
 * @param {string} resource such as operations/ID:approve
 * @param {AbortSignal} signal
 */
export function mayPost(resource, signal) {
  return send("POST", `v1/${resource}`, { signal, body: { validateOnly: true } }).then(() => true, () => false);
}

/** @param {API.Operation} operation */
export function metadataOf(operation) {
  return /** @type {API.OperationMetadata} */ (operation.metadata ?? {});
}

/** Returns an id that makes it safe to send a request twice. */
export function requestId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export const allClusters = "projects/-/locations/-/clusters";

/**
 * Joins the terms of a filter, leaving out the empty ones.
 * @param {...(string | false)} terms
 */
export function allOf(...terms) {
  const present = terms.filter((term) => typeof term === "string").filter(Boolean);
  if (present.length === 1) return present[0];
  return present.map((term) => (/ (OR|AND) /.test(term) ? `(${term})` : term)).join(" AND ");
}

/** Quotes text for a filter. */
export const quote = JSON.stringify;
