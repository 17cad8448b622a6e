// Finding and making elements. Text only ever becomes a text node, so a file cannot add markup.

/** @typedef {Record<string, string | number | boolean | ((event: any) => unknown)>} Attributes */
/** @typedef {(Node | string)[]} Children */

const ERROR_MILLISECONDS = 10000;

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const selectById = (id) => /** @type {HTMLSelectElement} */ (byId(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Give an element its attributes and children. An attribute such as `onclick` is a listener.
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Children} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, String(value));
  }
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Set the text of the element with this id.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Set a list's options, and keep its choice if that is still among them.
 * @param {HTMLSelectElement} select
 * @param {[value: string | number, text: string][]} options
 */
export function setOptions(select, options) {
  const chosen = select.value;
  const elements = options.map(([value, text]) => html("option", { value }, text));
  if (!haveSameChildren(select, elements)) select.replaceChildren(...elements);
  if (options.some(([value]) => String(value) === chosen)) select.value = chosen;
}

/**
 * @param {Element} parent
 * @param {Element[]} children
 */
export const haveSameChildren = (parent, children) =>
  children.length === parent.children.length &&
  children.every((child, number) => child.isEqualNode(parent.children[number]));

/**
 * Enable or disable a button. Unlike `disabled`, this does not take the keyboard's focus from it.
 * @param {string} id
 * @param {boolean} isEnabled
 */
export function enable(id, isEnabled) {
  byId(id).ariaDisabled = String(!isEnabled);
}

/**
 * Give a button its action, which a double click takes only once.
 * @param {string} id
 * @param {() => unknown} action
 */
export function onPress(id, action) {
  byId(id).onclick = (event) => {
    if (event.detail < 2 && byId(id).ariaDisabled !== "true") action();
  };
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export async function whenVisible() {
  while (document.hidden) {
    await new Promise((done) => addEventListener("visibilitychange", done, { once: true }));
  }
}

let hidingError = 0;

/** @param {Error} error */
export function showError(error) {
  if (error.name === "AbortError") return;
  Object.assign(byId("error"), { textContent: error.message, hidden: false });
  clearTimeout(hidingError);
  hidingError = setTimeout(() => (byId("error").hidden = true), ERROR_MILLISECONDS);
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}
