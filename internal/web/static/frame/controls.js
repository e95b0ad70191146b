// Menus, dialogs, copying and the theme.
import { all, on, toast } from "./dom.js";

document.addEventListener("click", (event) => {
  for (const menu of all("details.menu[open]")) {
    if (!event.composedPath().includes(menu)) menu.removeAttribute("open");
  }
});

on("focusout", "details.menu[open]", (menu, { relatedTarget }) => {
  if (relatedTarget instanceof Node && !menu.contains(relatedTarget) && !relatedTarget.contains(menu)) menu.removeAttribute("open");
});

// An open menu stays on the screen, and its search field takes the focus.
document.addEventListener("toggle", ({ target }) => {
  const list = target instanceof Element && target.matches(".menu[open]") && all(".menu-list", target)[0];
  if (!list) return;
  list.style.translate = "";
  const { left, right } = list.getBoundingClientRect();
  list.style.translate = `${Math.max(8 - left, Math.min(0, document.documentElement.clientWidth - 8 - right))}px`;
  if (!list.contains(document.activeElement)) all("[autofocus], [data-focus]", list)[0]?.focus();
}, true);

on("keydown", "details.menu[open]", (menu, event) => {
  const focused = /** @type {HTMLElement} */ (event.target);
  if (focused.ariaExpanded === "true") return; // its suggestions take the keys
  const items = all("summary, a[href], button, input:not([type=hidden]), select", menu).filter((item) => item.checkVisibility());
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") {
    menu.removeAttribute("open");
    items[0].focus();
  } else if (step && !focused.matches("select, textarea, [data-suggest], [type=radio], [type=date], [type=number]")) {
    items.at((items.indexOf(focused) + step) % items.length)?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById(button.dataset.open ?? "");
  if (!(dialog instanceof HTMLDialogElement)) return;
  if (!button.closest("details.menu")?.contains(dialog)) button.closest("details.menu")?.removeAttribute("open");
  dialog.showModal();
});

on("click", "[data-close]", (button, event) => {
  event.preventDefault();
  button.closest("dialog")?.close();
});

on("click", "[data-back]", () => history.back());

on("click", "[data-copy]", async (button) => {
  const source = button.dataset.copy ? document.getElementById(button.dataset.copy) : button.previousElementSibling;
  if (!source) return;
  try {
    await navigator.clipboard.writeText(source instanceof HTMLInputElement || source instanceof HTMLTextAreaElement ? source.value : source.textContent ?? "");
    toast("Copied.");
  } catch { // a page that came over plain HTTP has no clipboard
    getSelection()?.selectAllChildren(source);
    toast("Selected. Press Ctrl+C or ⌘C to copy.");
  }
});

on("click", "[data-set-theme]", (button) => {
  const theme = button.dataset.setTheme;
  document.documentElement.dataset.theme = theme;
  document.cookie = `tarn_theme=${theme}; Path=/; Max-Age=31536000; SameSite=Lax`;
});

// On a narrow screen the navigation and the tabs scroll sideways.
document.addEventListener("tarn:swap", () => {
  for (const current of all(":is(.sidebar nav, .tabs) > [aria-current]")) {
    const strip = /** @type {HTMLElement} */ (current.parentElement);
    if (!strip.scrollLeft) strip.scrollLeft = current.getBoundingClientRect().right + 24 - strip.getBoundingClientRect().right;
  }
});
