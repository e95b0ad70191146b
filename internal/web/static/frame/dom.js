// Small helpers on the document.

/**
 * Listens on the document, so that it also hears elements that a swap brings.
 * @template {keyof DocumentEventMap} K
 * @param {K} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[K]) => void} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) listener(/** @type {HTMLElement} */ (element), event);
  });
}

/**
 * @param {string} selector
 * @param {ParentNode} root
 */
export function all(selector, root = document) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * Makes an element. Strings become text, never markup.
 * @param {string} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * Shows a note for a moment.
 * @param {string} text
 * @param {""|"bad"} kind
 */
export function toast(text, kind = "") {
  const note = make("div", `toast ${kind}`, text);
  document.getElementById("toasts")?.replaceChildren(note);
  setTimeout(() => note.remove(), kind ? 8000 : 3000);
}
