// Keeps what a page shows of the server up to date.

import { APIError } from "./api.js";
import { drawOnTrial, h, redraw } from "./view.js";

/** @import {Visit} from "./address.js" */

/**
 * @template T
 * @typedef {object} Live
 * @property {T} data
 * @property {unknown} [error] why the last load failed, if it did; data is then from before
 * @property {boolean} gone whether the server no longer has it
 * @property {() => Promise<void>} reload for after something that the user did
 */

/**
 * Loads data now, again when the address's query changes, and from time to time until the visit ends.
 * @template T
 * @param {Visit} visit
 * @param {(signal: AbortSignal) => Promise<T>} load
 * @param {(data: T) => number} pause the milliseconds until the next load
 * @returns {Promise<Live<T>>}
 */
export async function live(visit, load, pause) {
  let round = new AbortController();
  let timer = 0;
  /** @type {Live<T>} */
  const state = { data: await load(visit.signal), gone: false, reload: () => refresh(false) };

  /** @param {boolean} unasked */
  async function refresh(unasked) {
    round.abort();
    clearTimeout(timer);
    round = new AbortController();
    const signal = AbortSignal.any([visit.signal, round.signal]);
    const fresh = unasked && document.hidden ? {} : await load(signal).then(
      (data) => ({ data, error: undefined, gone: false }),
      (/** @type {unknown} */ error) => ({ error, gone: error instanceof APIError && error.httpStatus === 404 }));
    if (signal.aborted) return;
    const before = { error: undefined, ...state };
    const show = () => Object.assign(state, fresh);
    if (unasked) showUnlessItMoves(show, () => Object.assign(state, before), signal);
    else show();
    redraw();
    schedule();
  }
  function schedule() {
    if (pause(state.data) < Infinity) timer = setTimeout(() => refresh(true), pause(state.data));
  }
  schedule();
  visit.signal.addEventListener("abort", () => clearTimeout(timer));
  visit.onQuery(state.reload);
  return state;
}

/** @typedef {{x: number, y: number}} Point */

/**
 * Where the mouse is, while it is in the window.
 * @type {Point | undefined}
 */
let pointer;
/**
 * An update that waits for the pointer to leave a control.
 * @type {{control: Element, retry: () => void, signal: AbortSignal} | undefined}
 */
let waiting;

/** A pointer that has been still for this many milliseconds is not about to click, and holds nothing back. */
const restingAfter = 15_000;
let resting = 0;

function controlUnderPointer() {
  if (!pointer) return undefined;
  const element = document.elementFromPoint(pointer.x, pointer.y);
  return element?.closest("a, button, input, select, label, summary") ?? undefined;
}

/**
 * Makes an update, and takes it back before it is painted if it moves or removes what the user may be about to click.
 * @param {() => void} update
 * @param {() => void} undo
 * @param {AbortSignal} signal
 */
function showUnlessItMoves(update, undo, signal) {
  const control = controlUnderPointer();
  const place = () => {
    const box = control?.getBoundingClientRect();
    return `${control?.isConnected} ${box?.x} ${box?.y}`;
  };
  const before = place();
  waiting = undefined;
  if (drawOnTrial(update, undo, () => place() === before)) return;
  const retry = () => showUnlessItMoves(update, undo, signal);
  waiting = { control: controlUnderPointer() ?? document.body, retry, signal };
  redraw();
}

/** @param {Point | undefined} now */
function pointerMoved(now) {
  pointer = now;
  clearTimeout(resting);
  if (now) resting = setTimeout(() => pointerMoved(undefined), restingAfter);
  if (waiting && !waiting.signal.aborted && controlUnderPointer() !== waiting.control) waiting.retry();
}

document.addEventListener("pointermove", ({ pointerType, clientX, clientY }) => {
  pointerMoved(pointerType === "mouse" ? { x: clientX, y: clientY } : undefined);
});
document.documentElement.addEventListener("pointerleave", () => pointerMoved(undefined));
// Someone who types, or has just come to another page, may have left the mouse anywhere.
for (const type of ["keydown", "hashchange"]) addEventListener(type, () => pointerMoved(undefined));

/** Says so while an update waits. It floats, and so moves nothing itself. */
export function waitingUpdate() {
  const waits = waiting && !waiting.signal.aborted;
  return h("div", { role: "status" },
    waits && h("p", { class: "toast" }, "There is news. It shows when you move the pointer away."));
}
