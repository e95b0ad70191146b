// Lists what the server suggests under an input that has data-suggest.
import { all, make, on } from "./dom.js";
import { messageOf, request, succeeded } from "./request.js";

const list = make("div", "suggestions");
Object.assign(list, { id: "suggestions", role: "listbox", popover: "manual" });

/** @type {HTMLInputElement|undefined} */
let input;
let latest = new AbortController();
let timer = 0;

function close() {
  clearTimeout(timer);
  latest.abort();
  list.remove();
  input?.setAttribute("aria-expanded", "false");
  input?.removeAttribute("aria-activedescendant");
}

/**
 * @param {HTMLElement} field
 * @param {boolean} typed If not, everything is suggested, so that a value can be swapped for another.
 */
function open(field, typed) {
  clearTimeout(timer);
  latest.abort();
  const { signal } = (latest = new AbortController());
  const asking = (input = /** @type {HTMLInputElement} */ (field));
  const url = new URL(asking.dataset.suggest ?? "", location.href);
  url.searchParams.set("q", typed ? asking.value : "");
  select(undefined);
  timer = setTimeout(async () => {
    let rows;
    try {
      const found = /** @type {{value: string, note: string}[]} */ (await (await succeeded(await request(url, "part", signal))).json());
      rows = found.length ? found.map(option) : [make("div", "muted", "No suggestions")];
    } catch (error) {
      rows = [make("div", "down", messageOf(error))];
    }
    if (signal.aborted || document.activeElement !== asking) return;
    list.replaceChildren(...rows);
    (asking.closest("dialog") ?? document.body).append(list); // all outside an open dialog is inert
    list.showPopover();
    asking.setAttribute("aria-expanded", "true");
    asking.setAttribute("aria-controls", list.id);
    place();
  }, typed ? 100 : 0);
}

/**
 * @param {{value: string, note: string}} suggestion
 * @param {number} index
 */
function option({ value, note }, index) {
  const row = make("div", "", make("span", "truncate", value), make("span", "muted small num", note));
  return Object.assign(row, { id: `suggestion-${index}`, role: "option" });
}

function place() {
  if (!input || !list.isConnected) return;
  const box = input.getBoundingClientRect();
  list.style.minWidth = `${Math.max(box.width, 200)}px`;
  list.style.left = `${Math.max(8, Math.min(box.left, innerWidth - list.offsetWidth - 8))}px`;
  const above = box.bottom + list.offsetHeight + 8 > innerHeight && box.top > list.offsetHeight;
  list.style.top = `${above ? box.top - list.offsetHeight - 4 : box.bottom + 4}px`;
}

/** @param {HTMLElement|undefined} row */
function select(row) {
  for (const other of list.children) other.ariaSelected = String(other === row);
  input?.setAttribute("aria-activedescendant", row?.id ?? "");
  row?.scrollIntoView({ block: "nearest" });
}

/** @param {Element} row */
function pick(row) {
  close();
  if (!input) return;
  input.value = row.firstChild?.textContent ?? "";
  input.dispatchEvent(new Event("change", { bubbles: true }));
}

const field = "input[data-suggest]";
on("focusin", field, (element) => open(element, false));
on("click", field, (element) => list.isConnected || open(element, false));
on("input", field, (element) => open(element, true));
on("focusout", field, close);
on("keydown", field, (element, event) => {
  const rows = list.isConnected ? all("[role=option]", list) : [];
  const at = rows.findIndex((row) => row.ariaSelected === "true");
  if (event.key === "ArrowDown" && !list.isConnected) open(element, false);
  else if (event.key === "ArrowDown") select(rows[(at + 1) % rows.length]);
  else if (event.key === "ArrowUp") select(rows.at(Math.max(at, 0) - 1));
  else if (event.key === "Enter" && at >= 0) pick(rows[at]);
  else if (event.key === "Escape" && list.isConnected) close();
  else return event.key === "Enter" && close();
  event.preventDefault();
});
list.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
list.addEventListener("click", (event) => {
  event.stopPropagation(); // and a menu around it stays open
  const row = event.target instanceof Element && event.target.closest("[role=option]");
  if (row) pick(row);
});
addEventListener("scroll", place, true);
document.addEventListener("tarn:swap", () => {
  for (const element of all(field)) Object.assign(element, { role: "combobox", autocomplete: "off", ariaExpanded: String(element === input && list.isConnected) });
  if (input?.isConnected) place();
  else close();
});
