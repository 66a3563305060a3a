// Calls the REST API as the person signed in.

/** @typedef {{reason?: string, fieldViolations?: {field: string}[]}} ErrorDetail */

/** A refusal or failure, from a response or an operation. */
export class APIError extends Error {
  /**
   * @param {number} httpStatus 0 if there was none
   * @param {{message?: string, status?: string, details?: API.Any[]}} body
   */
  constructor(httpStatus, body) {
    super(body.message);
    const details = /** @type {ErrorDetail[]} */ (body.details ?? []);
    this.httpStatus = httpStatus;
    this.reason = details.find((detail) => detail.reason)?.reason ?? body.status ?? "";
    this.fields = details.flatMap((detail) => detail.fieldViolations ?? []).map((violation) => violation.field);
  }
}

/** The token lasts as long as the tab. Behind an identity-aware proxy there is none. */
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/** @typedef {{query?: Record<string, string | number | boolean | undefined>, body?: object, signal?: AbortSignal}} Options */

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
  const response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
    throw new APIError(0, { status: "UNAVAILABLE", message: "The server did not answer. Check your connection." });
  });
  if (response.ok) return response;
  /** @type {API.ErrorResponse} */
  const envelope = await response.json().catch(() => ({}));
  throw new APIError(response.status, envelope.error ?? { message: `The server answered ${response.status} ${response.statusText}.` });
}

/**
 * @template T
 * @param {string} method
 * @param {string} resource such as operations/ID
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export async function call(method, resource, options) {
  return (await send(method, `v1/${resource}`, options)).json();
}

/** @param {API.Operation} operation */
export function metadataOf(operation) {
  return /** @type {API.OperationMetadata} */ (operation.metadata ?? {});
}

/** Returns an id that makes it safe to send a request twice. */
export function requestId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** @param {string} [name] projects/P/locations/L/clusters/NAME */
export function parseName(name = "") {
  const [, project = "", , location = "", , id = ""] = name.split("/");
  return { project, location, id, href: `#/clusters/${project}/${location}/${id}` };
}
