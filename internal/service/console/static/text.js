// Turns the API's names, times and durations into words.

import { h } from "./view.js";

const acronyms = /\b(api|cidr|cpu|csi|dns|fqdn|gb|gcs|gke|http|ilb|ip|kms|l4|ssd|tpu|ttl|v2)\b/g;

/**
 * Turns RECREATE_NODES, nodePools or NetworkPolicyEnforced into words.
 * @param {string} [name]
 */
export function words(name = "") {
  const spaced = name.replaceAll("_", " ").replace(/([a-z0-9])([A-Z])/g, "$1 $2").toLowerCase();
  const cased = spaced.replace(acronyms, (word) => word.toUpperCase());
  return cased.charAt(0).toUpperCase() + cased.slice(1);
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * Shows text in which `backticks` mark code.
 * @param {string} [text]
 */
export function prose(text = "") {
  return text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/** The API's advice on a change that findings have stopped. */
export const findingsAdvice = /\bacceptFindings: .*/;

/**
 * Rewords a message of the server's where it advises a parameter that the console has a control for.
 * @param {string} [message]
 */
export function inConsoleWords(message = "") {
  return message
    .replace(findingsAdvice, "Nothing was written to GKE. Mend that and try again, or accept it in the new plan.")
    .replace(/\binWindow: (.*), or use notBefore/, "It cannot wait for a window: $1, or choose a time.")
    .replace(/\b\d+h\d+m\d+s\b/g, duration);
}

/** @param {string} [timestamp] */
export function time(timestamp) {
  if (!timestamp) return undefined;
  return h("time", { datetime: timestamp, title: timestamp }, timeFormat.format(new Date(timestamp)));
}

const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string} [timestamp] */
export function age(timestamp = "") {
  const minutes = Math.floor((Date.now() - Date.parse(timestamp)) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return "just now";
  if (hours < 1) return `${count(minutes, "minute")} ago`;
  if (hours < 48) return `${count(hours, "hour")} ago`;
  return `${count(Math.floor(hours / 24), "day")} ago`;
}

/**
 * Turns the API's 28800s, or 8h0m0s, into 8h. Anything else stays as it is.
 * @param {string} text
 */
export function duration(text) {
  const [, hours = 0, minutes = 0, rest = 0] = /^(?:(\d+)h)?(?:(\d+)m)?(\d+)s$/.exec(text) ?? [];
  let seconds = Number(hours) * 3600 + Number(minutes) * 60 + Number(rest);
  const parts = Object.entries({ d: 86400, h: 3600, m: 60, s: 1 }).map(([unit, size]) => {
    const n = Math.floor(seconds / size);
    seconds -= n * size;
    return n ? `${n}${unit}` : "";
  });
  return parts.join("") || text;
}
