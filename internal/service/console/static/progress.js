// Says how far an operation or a rollout has come.

import { metadataOf } from "./api.js";
import { badge } from "./parts.js";
import { words } from "./text.js";

/** @param {API.Operation} operation */
export function outcomeBadge(operation) {
  const cancelled = 1; // the gRPC code
  const { hold, cancelRequested, waitingFor, steps = [] } = metadataOf(operation);
  if (operation.error?.code === cancelled) return badge("Cancelled", "plain");
  if (operation.error) return badge(hold?.rejectedBy ? "Rejected" : "Failed", "bad");
  if (operation.done) return badge("Succeeded", "good");
  if (hold?.waitingFor) return badge("Held", "warn");
  if (cancelRequested) return badge("Cancelling", "busy");
  if (steps.some(({ state }) => state === "RUNNING") || !waitingFor) return badge("Running", "busy");
  return badge(steps.every(({ state }) => state === "PENDING") ? "Queued" : "Waiting", "plain");
}

/** @type {Record<API.RolloutState, import("./parts.js").Tone>} */
const tones = {
  RUNNING: "busy",
  WAITING: "warn",
  PAUSED: "warn",
  HALTED: "bad",
  SUCCEEDED: "good",
  CANCELLED: "plain",
};

/** @param {API.Rollout} rollout */
export function rolloutBadge({ state = "RUNNING" }) {
  return badge(words(state), tones[state]);
}

/**
 * @param {API.TargetCounts} [counts]
 * @param {number} [waiting] how many of those that the API counts as running only wait
 */
export function progressText(counts = {}, waiting = 0) {
  const { total = 0, succeeded = 0, unchanged = 0, running = 0, soaking = 0, failed = 0, skipped = 0 } = counts;
  const others = Object.entries({ running: running - waiting, waiting, soaking, failed, skipped })
    .filter(([, n]) => n > 0)
    .map(([state, n]) => `${n} ${state}`);
  return [`${succeeded + unchanged} of ${total} done`, ...others].join(", ");
}
