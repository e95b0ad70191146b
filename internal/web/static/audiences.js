// Sends each change of the audience builder, and keeps the focus where the next choice is.
import { all, on, visit } from "./frame.js";
import { abandon, settle } from "./frame/parts.js";

/** @type {string[]} What was asked, as the values of buttons, with "" for a changed field. The first is under way. */
const edits = [];

/**
 * Edits take turns, since each is made to the draft that the last one gave.
 * @param {string} button
 */
async function edit(button) {
  if (button && button === edits.at(-1)) return; // a double click
  if (edits.push(button) > 1) return;
  for (; edits.length; edits.shift()) {
    const form = document.getElementById("builder");
    if (form instanceof HTMLFormElement && (edits[0] || all(fields, form).some(isChanged))) await send(form, edits[0]);
  }
}

const fields = "input:not([type=hidden]), select, textarea";

/** @param {HTMLElement} element */
function isChanged(element) {
  if (element instanceof HTMLSelectElement) return [...element.options].some((option) => option.selected !== option.defaultSelected);
  const field = /** @type {HTMLInputElement} */ (element);
  return field.type === "radio" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
}

/**
 * @param {HTMLFormElement} form
 * @param {string} button
 */
async function send(form, button) {
  const body = new URLSearchParams([...new FormData(form), ["do", button]].map(([name, value]) => [name, String(value)]));
  const before = new Set(all(fields, form).map((field) => field.getAttribute("name")));
  const focused = document.activeElement;
  const around = all(".aud-block", form).filter((block) => block.contains(focused)).reverse();
  abandon(); // the counts for the old draft would compete with the new size
  await visit("/audiences/edit", { form, body });
  settle(); // in case the edit was refused
  const now = document.activeElement;
  if (now !== focused && now !== document.body) return; // the visitor has moved on
  const added = all(fields, form).find((field) => !before.has(field.getAttribute("name")) && !field.matches("[data-skip], [type=radio]"));
  if (added && button) added.focus();
  else if (!(now instanceof HTMLElement && form.contains(now) && now.checkVisibility())) {
    all(".aud-head summary, .aud-add summary", around.find((block) => block.isConnected) ?? form)[0]?.focus();
  }
}

on("submit", "#builder", (_, event) => {
  event.preventDefault();
  event.submitter?.closest("details.menu")?.removeAttribute("open");
  edit(event.submitter?.getAttribute("value") ?? "");
});

// A date changes with every digit of its year, so it waits until it is likely.
on("change", "#builder :is(input, select, textarea)", (field) => field.matches("[type=date]") && /^0/.test(/** @type {HTMLInputElement} */ (field).value) || edit(""));

on("keydown", "#builder textarea", (_, event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  edit("");
});

// Narrower ranges come after the page, with the total.
document.addEventListener("tarn:swap", () => {
  for (const size of all(".aud-settled [data-size-for]")) {
    all(`#builder [data-size="${size.dataset.sizeFor}"]`)[0]?.replaceChildren(...size.cloneNode(true).childNodes);
  }
});

for (const type of /** @type {const} */ (["pointerover", "pointerout"])) {
  on(type, "[data-region]", (row) => document.getElementById(row.dataset.region ?? "")?.classList.toggle("pointed", type === "pointerover"));
}
