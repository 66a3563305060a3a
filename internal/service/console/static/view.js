// The one way in which pages reach the screen. A page keeps its state in variables and describes
// itself with h(). Each redraw compares that with the last description, and changes only what
// differs, so that focus, typing, selection and scroll stay. Nothing is ever built from markup.

/** @typedef {(event: Event) => unknown} Listener */
/**
 * Attributes, and these:
 * - `key` tells an element from its siblings, so that it keeps its place in the page when they change;
 * - a function is a listener, as in {click: f}, after which the page is redrawn;
 * - `value` and `checked` are what the control holds now.
 * False and undefined leave an attribute out.
 * @typedef {Record<string, string | number | boolean | undefined | Listener>} Props
 */
/** @typedef {{tag: string, props: Props, children: Child[]}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {{node: HTMLElement | Text, props: Props, children: Map<string, Drawn>}} Drawn */

/**
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {Props} [props]
 * @param {...Child} children
 * @returns {Tag}
 */
export function h(tag, props = {}, ...children) {
  return { tag, props, children };
}

/** @type {() => void} */
let draw = () => undefined;
let due = false;
/**
 * During a trial, the children that each element had before it.
 * @type {Map<Drawn, Map<string, Drawn>> | undefined}
 */
let beforeTrial;

/**
 * Shows what describe returns inside root, now and at each redraw.
 * @param {HTMLElement} root
 * @param {() => Child} describe
 */
export function mount(root, describe) {
  /** @type {Drawn} */
  const drawn = { node: root, props: {}, children: new Map() };
  root.replaceChildren();
  draw = () => {
    const focused = document.activeElement;
    const refuges = surroundings(focused);
    patchChildren(drawn, [describe()]);
    for (const dialog of root.querySelectorAll("dialog")) if (!dialog.open) dialog.showModal();
    if (document.activeElement !== document.body) return;
    // An element loses the focus when it is moved among its siblings, as well as when it is removed.
    if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
    else refuges.some(takesFocus);
  };
  draw();
}

/**
 * Returns what comes before an element and what is around it, nearest first: where the focus goes if it is removed.
 * Controls are left out, or a second press of Enter would set off something else.
 * @param {Element | null} element
 * @returns {HTMLElement[]}
 */
function surroundings(element) {
  if (!element?.closest("main")) return [];
  const { previousElementSibling, parentElement } = element;
  const near = [previousElementSibling, parentElement]
    .filter((other) => other instanceof HTMLElement)
    .filter((other) => other.matches("main, main :not(a, button, input, select, textarea, label, summary)"));
  return [...near, ...surroundings(parentElement)];
}

/** @param {HTMLElement} element */
function takesFocus(element) {
  if (!element.isConnected) return false;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  return element === document.activeElement;
}

/** Redraws before the browser next paints. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => due && redrawNow());
}

export function redrawNow() {
  due = false;
  draw();
}

/**
 * Draws a change of state, and takes it back before it is painted unless it passes a check.
 * The page then has the same elements, focus and scroll position as before.
 * @param {() => void} change
 * @param {() => void} undo
 * @param {() => boolean} passes
 */
export function drawOnTrial(change, undo, passes) {
  const focused = document.activeElement;
  const scroll = { left: scrollX, top: scrollY };
  beforeTrial = new Map();
  change();
  redrawNow();
  const passed = passes();
  if (!passed) {
    undo();
    redrawNow();
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    scrollTo(scroll);
  }
  beforeTrial = undefined;
  return passed;
}

/**
 * Redraws, and puts the keyboard on an element.
 * @param {string} selector
 */
export function focusOn(selector) {
  redrawNow();
  const element = document.querySelector(selector);
  if (element instanceof HTMLElement) element.focus();
  return element;
}

/**
 * Gives each child its key. One that has none goes by its place in the code, which an absent sibling does not shift.
 * @param {Child[]} children
 * @param {string} place
 * @param {Map<string, Tag | string>} into
 */
function keyed(children, place, into) {
  children.forEach((child, i) => {
    if (Array.isArray(child)) {
      keyed(child, `${place}${i}.`, into);
    } else if (typeof child === "object" && child) {
      const { key } = child.props;
      into.set(`${place}${key === undefined ? i : `=${key}`} ${child.tag}`, child);
    } else if (child || child === 0) {
      into.set(`${place}${i}`, String(child));
    }
  });
  return into;
}

/**
 * @param {Drawn} parent
 * @param {Child[]} children
 */
function patchChildren(parent, children) {
  const wanted = keyed(children, "", new Map());
  const before = parent.children;
  if (beforeTrial && !beforeTrial.has(parent)) beforeTrial.set(parent, before);
  for (const [key, { node }] of before) if (!wanted.has(key)) remove(node);
  parent.children = new Map();
  let next = parent.node.firstChild;
  for (const [key, child] of wanted) {
    const drawn = before.get(key) ?? beforeTrial?.get(parent)?.get(key) ?? create(child);
    patch(drawn, child);
    if (drawn.node === next) next = next.nextSibling;
    else parent.node.insertBefore(drawn.node, next);
    parent.children.set(key, drawn);
  }
}

/**
 * @param {Tag | string} child
 * @returns {Drawn}
 */
function create(child) {
  const node = typeof child === "string" ? new Text() : document.createElement(child.tag);
  return { node, props: {}, children: new Map() };
}

/** @param {HTMLElement | Text} node */
function remove(node) {
  if (node instanceof HTMLDialogElement) node.close(); // which gives the focus back to what opened it
  node.remove();
}

/**
 * @param {Drawn} drawn
 * @param {Tag | string} child
 */
function patch(drawn, child) {
  const { node, props: before } = drawn;
  if (typeof child === "string") {
    if (node.textContent !== child) node.textContent = child;
    return;
  }
  if (node instanceof Text) return;
  drawn.props = child.props;
  patchChildren(drawn, child.children); // first, as a menu can take only a value that it offers
  for (const name of new Set([...Object.keys(before), ...Object.keys(child.props)])) {
    const value = child.props[name];
    if (typeof value === "function") {
      if (!before[name]) node.addEventListener(name, (event) => dispatch(drawn, event));
    } else if ((name === "value" || name === "checked") && node.matches("input, select, textarea")) {
      if (Reflect.get(node, name) !== value) Reflect.set(node, name, value ?? "");
    } else if (name !== "key" && value !== before[name]) {
      if (value === false || value === undefined) node.removeAttribute(name);
      else node.setAttribute(name, value === true ? "" : String(value));
    }
  }
}

/**
 * @param {Drawn} drawn
 * @param {Event} event
 */
function dispatch({ props }, event) {
  const listener = props[event.type];
  if (event.type === "submit") event.preventDefault(); // no form is sent by the browser
  if (typeof listener === "function") listener(event);
  redraw();
}

/**
 * Returns the props of a control that holds text.
 * @param {string} value
 * @param {(value: string) => unknown} change
 * @returns {Props}
 */
export function holding(value, change) {
  return { value, input: ({ target }) => change(/** @type {HTMLInputElement} */ (target).value) };
}
