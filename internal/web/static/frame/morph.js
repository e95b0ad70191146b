// Changes the page into the server's new one in place, so that focus, scrolling and unsent text stay.
// The content of an element with data-keep is left to a script.

/** @typedef {HTMLInputElement|HTMLTextAreaElement|HTMLSelectElement} Field */
/**
 * Says whether a field takes the server's value, given whether that value has changed.
 * @typedef {(field: Field, changed: boolean) => boolean} Overwrites
 */

/**
 * Children are paired by id, and those without one by their order.
 * @param {Element} parent
 * @param {ParentNode} wanted
 * @param {Overwrites} overwrites
 */
export function morphChildren(parent, wanted, overwrites) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    const alike = spare.get(keyOf(child)) ?? [];
    alike.push(child);
    spare.set(keyOf(child), alike);
  }
  const pairs = [...wanted.childNodes].map((next) => ({ next, old: spare.get(keyOf(next))?.pop() }));
  for (const child of [...spare.values()].flat()) child.remove();
  let place = parent.firstChild;
  for (const { next, old } of pairs) {
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? next, place);
    if (old instanceof Element && next instanceof Element) morph(old, next, overwrites);
    else if (old && old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  }
}

/** @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return [node.nodeName, node.getAttribute("id"), node.getAttribute("name"), node.getAttribute("type"), node.hasAttribute("data-load")].join();
}

/**
 * @param {Element} old
 * @param {Element} next
 * @param {Overwrites} overwrites
 */
function morph(old, next, overwrites) {
  if (!isField(old) || !isField(next)) {
    copyAttributes(old, next);
    if (!old.matches("[data-load], [data-keep]")) morphChildren(old, next, overwrites);
    return;
  }
  const value = valueOf(overwrites(old, defaultOf(old) !== defaultOf(next)) ? next : old);
  copyAttributes(old, next);
  morphChildren(old, next, overwrites);
  if (old instanceof HTMLSelectElement) {
    for (const option of old.options) option.selected = value.includes(option.value);
  } else if (isBox(old)) {
    old.checked = value.length > 0;
  } else if (old.value !== value[0]) {
    old.value = value[0];
  }
}

/** The browser or a script sets these, and the server knows nothing of them. */
const kept = ["open", "aria-busy", "aria-expanded", "aria-controls", "aria-activedescendant", "style"];

/**
 * @param {Element} old
 * @param {Element} next
 */
function copyAttributes(old, next) {
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && !kept.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
}

/**
 * @param {Element} element
 * @returns {element is Field}
 */
function isField(element) {
  return element.matches("input:not([type=hidden]), textarea, select");
}

/**
 * @param {Field} field
 * @returns {field is HTMLInputElement & {type: "checkbox"|"radio"}}
 */
function isBox(field) {
  return field.type === "checkbox" || field.type === "radio";
}

/** @param {Field} field */
function valueOf(field) {
  if (field instanceof HTMLSelectElement) return [...field.selectedOptions].map((option) => option.value);
  return isBox(field) && !field.checked ? [] : [field.value];
}

/** @param {Field} field */
function defaultOf(field) {
  if (field instanceof HTMLSelectElement) return JSON.stringify([...field.options].map((option) => [option.value, option.defaultSelected]));
  return isBox(field) ? field.defaultChecked + field.value : field.defaultValue;
}
