// Follows links and sends forms without leaving the page. The server renders everything, and every view has an address.
import { all, on, toast } from "./frame/dom.js";
import { morphChildren } from "./frame/morph.js";
import { settle } from "./frame/parts.js";
import { currentURL, fromAddress, isLong, isType, messageOf, request, succeeded, toAddress } from "./frame/request.js";

export { all, make, on, toast } from "./frame/dom.js";

/**
 * @typedef {object} Visit
 * @property {boolean} [replace] Add no entry to the history.
 * @property {HTMLFormElement} [form] The form that asks. Its fields take the server's values, and it shows errors.
 * @property {URLSearchParams} [body] Post this.
 * @property {Element} [typing] A field that is still being typed in.
 * @property {boolean} [restoring] The history asks, so all fields take the server's values.
 * @property {boolean} [changed] Something was posted, so all parts are loaded again.
 */

let latest = new AbortController();
let shown = currentURL();
/** The fields that were edited since the latest request began. */
let edited = new WeakSet();
let typingTimer = 0;

/**
 * Shows another view. A later call cancels an earlier one.
 * @param {string|URL} address
 * @param {Visit} how
 * @returns {Promise<void>}
 */
export async function visit(address, how = {}) {
  const url = new URL(address, location.href);
  clearTimeout(typingTimer);
  latest.abort();
  const { signal } = (latest = new AbortController());
  edited = new WeakSet();
  document.body.ariaBusy = "true";
  const errors = how.form?.querySelector("[data-error]");
  errors?.replaceChildren();
  try {
    const response = await request(url, "page", how.body ? undefined : signal, how.body); // a change is never broken off
    const isPage = isType(response, "html") && (response.ok || response.headers.has("Content-Security-Policy"));
    const text = await (isPage ? response : await succeeded(response)).text();
    if (isPage) {
      if (how.body) closeDialogs();
      if (!signal.aborted) show(new DOMParser().parseFromString(text, "text/html"), how.body ? shown : url, how);
    } else {
      const redirect = /** @type {{location: string, note: string}} */ (JSON.parse(text));
      if (redirect.note) toast(redirect.note);
      if (how.body) closeDialogs();
      if (!signal.aborted) await visit(redirect.location, { ...how, body: undefined, changed: Boolean(how.body), replace: how.replace || how.restoring });
    }
  } catch (error) {
    if (signal.aborted && !how.body) return;
    if (errors?.isConnected) errors.textContent = messageOf(error);
    else toast(messageOf(error), "bad");
  } finally {
    if (!signal.aborted) document.body.ariaBusy = null;
  }
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * @param {Document} next
 * @param {URL} url
 * @param {Visit} how
 */
function show(next, url, how) {
  const same = url.href === shown.href;
  const elsewhere = url.pathname !== shown.pathname;
  history[how.replace || how.restoring || same ? "replaceState" : "pushState"](null, "", toAddress(url));
  shown = url;
  if (next.documentElement.dataset.version !== document.documentElement.dataset.version) return location.reload();
  const [app, wanted] = [document, next].map((page) => /** @type {HTMLElement} */ (page.getElementById("app")));
  document.title = next.title;
  if (elsewhere) document.getElementById("main")?.replaceChildren();
  app.className = wanted.className;
  morphChildren(app, wanted, (field, changed) =>
    !edited.has(field) && field !== how.typing && (changed || Boolean(how.restoring) || field.form === how.form));
  if (elsewhere) {
    if (!how.restoring) scrollTo(0, 0);
    (all("main [autofocus]:not(dialog *, details *)")[0] ?? document.getElementById("main")).focus({ preventScroll: true });
  }
  settle(same || how.changed);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement|null} submitter
 * @param {Visit} how
 */
async function submit(form, submitter, how) {
  // Fields may be named "action" or "method", which hides the form's properties.
  const setting = (/** @type {string} */ name) => submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name);
  const url = new URL(setting("action") ?? location.pathname, location.href);
  const fields = new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]));
  how = { ...how, form, replace: how.replace || form.hasAttribute("data-replace") };
  if (setting("method")?.toLowerCase() !== "post") {
    url.search = fields.toString();
    await visit(url, how);
  } else if (!form.ariaBusy) { // a double click posts once
    form.ariaBusy = "true";
    await visit(url, { ...how, body: fields });
    form.ariaBusy = null;
  }
}

/** @param {Element|null|undefined} element */
function declined(element) {
  const question = element?.getAttribute("data-confirm");
  return Boolean(question) && !confirm(question ?? "");
}

/** @param {URL} url */
async function download(url) {
  const response = await succeeded(await request(url, "part"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = /filename="?([^";]+)/.exec(response.headers.get("Content-Disposition") ?? "")?.[1] ?? "download";
  link.click();
  URL.revokeObjectURL(link.href);
}

// These two are on the window, so that a page's own listeners on the document come first.
addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href]:not([data-native], [target])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const href = link.getAttribute("href") ?? "";
  const url = fromAddress(new URL(href, location.href));
  if (url.origin !== location.origin || href.startsWith("#")) return;
  link.closest("details.menu")?.removeAttribute("open");
  if (link.hasAttribute("download") && !isLong(url)) return;
  event.preventDefault();
  if (link.hasAttribute("download")) download(url).catch((error) => toast(messageOf(error), "bad"));
  else visit(url, { replace: link.hasAttribute("data-replace") });
});

addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (event.defaultPrevented || declined(form) || declined(event.submitter)) return event.preventDefault();
  if (form.matches("[data-native], [method=dialog]") || event.submitter?.matches("[data-native], [formmethod=dialog]")) return;
  event.preventDefault();
  (event.submitter ?? form).closest("details.menu")?.removeAttribute("open");
  submit(form, event.submitter, {});
});

const typed = "textarea, input:not([type=checkbox], [type=radio], [type=date], [data-suggest])";
/** @type {Element|undefined} One stretch of typing makes one entry in the history. */
let lastTyped;

/** @param {HTMLElement} field */
function autoForm(field) {
  const { form } = /** @type {HTMLInputElement} */ (field);
  return form?.hasAttribute("data-auto") && !field.closest("[data-manual]") && form.checkValidity() ? form : null;
}

on("input", "input, textarea, select", (field) => {
  edited.add(field);
  const form = autoForm(field);
  if (!form || !field.matches(typed)) return;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => {
    submit(form, null, { typing: field, replace: lastTyped === field });
    lastTyped = field;
  }, 250);
});

on("change", "input, textarea, select", (field) => {
  const form = autoForm(field);
  lastTyped = undefined;
  if (form && !field.matches(typed)) submit(form, null, {});
});

// A long link also works when it is copied, or opened in a new tab.
document.addEventListener("tarn:swap", () => {
  for (const link of all("a[href*='?']:not([download])")) {
    const url = new URL(link.getAttribute("href") ?? "", location.href);
    if (isLong(url)) link.setAttribute("href", toAddress(url));
  }
});

addEventListener("popstate", () => {
  const url = currentURL();
  if (url.pathname + url.search !== shown.pathname + shown.search) visit(url, { restoring: true });
});

// The pages' scripts listen for the first swap too.
addEventListener("DOMContentLoaded", () => {
  if (location.hash.startsWith("#?") && document.querySelector(".shell")) visit(shown, { restoring: true });
  else settle();
});
