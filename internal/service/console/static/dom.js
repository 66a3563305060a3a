// Builds the page from nodes and text, never from markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

/**
 * Makes an element. A function is a listener, as in {click: f}; false and undefined leave an attribute out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | EventListener>} [attributes]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const present = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(...present.map((child) => (child instanceof Node ? child : String(child))));
}

/**
 * Replaces an element's children with a newer rendering, keeping the keyboard's place.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const stops = () => [...element.querySelectorAll("a, button, input, select, summary")];
  const focused = stops().find((stop) => stop === document.activeElement);
  fill(element, ...children);
  const again = focused && stops().find((stop) => stop.tagName === focused.tagName && stop.textContent === focused.textContent);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * Resolves after a delay, or sooner once the signal aborts.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(milliseconds, signal) {
  const end = AbortSignal.any([signal, AbortSignal.timeout(milliseconds)]);
  return new Promise((resolve) => (end.aborted ? resolve() : end.addEventListener("abort", () => resolve())));
}
