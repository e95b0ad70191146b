// Keeps a view up to date, and tells the search for a filter's value which column it is about.
import { all, on } from "./frame/dom.js";
import { morphChildren } from "./frame/morph.js";
import { settle } from "./frame/parts.js";
import { currentURL, request, succeeded } from "./frame/request.js";

/** A view that is slow to answer takes at most about a tenth of the time. */
const restFactor = 10;

let timer = 0;
let latest = new AbortController();
let rest = 0;
let restingAt = "";

function schedule() {
  clearTimeout(timer);
  latest.abort();
  const seconds = Number(all("[data-refresh]")[0]?.dataset.refresh);
  if (seconds) timer = setTimeout(refresh, Math.max(1000 * seconds, restingAt === location.href ? rest : 0));
}

/** Nothing may move under somebody who is choosing, typing or selecting. */
function occupied() {
  return document.hidden || document.body.ariaBusy || all("main details[open], dialog[open]").length > 0 || !getSelection()?.isCollapsed;
}

async function refresh() {
  if (occupied()) return schedule();
  const { signal } = (latest = new AbortController());
  const start = performance.now();
  const template = document.createElement("template");
  try {
    template.innerHTML = await (await succeeded(await request(currentURL(), "part", signal))).text();
  } catch {
    if (signal.aborted) return;
    const freshness = document.getElementById("freshness");
    freshness?.setAttribute("class", "view-freshness stale");
    freshness?.replaceChildren("Not up to date. Trying again…");
  }
  [rest, restingAt] = [Math.max(restFactor * (performance.now() - start), 5000), location.href];
  if (signal.aborted) return;
  if (!template.innerHTML || occupied()) return schedule();
  morphChildren(/** @type {HTMLElement} */ (document.getElementById("main")), template.content, (_, changed) => changed);
  settle();
}

document.addEventListener("tarn:swap", schedule);
// A click's queries get the server to themselves.
on("click", "main a[href]", schedule);

// This comes before the frame's listener, which reads the address.
for (const type of ["focusin", "input"]) {
  document.addEventListener(type, ({ target }) => {
    if (!(target instanceof HTMLInputElement && target.matches("[data-values]") && target.form)) return;
    const address = new URL(target.dataset.suggest ?? "", location.href);
    address.searchParams.set("column", String(new FormData(target.form).get("column")));
    target.dataset.suggest = address.pathname + address.search;
  }, true);
}

// The frame closes a menu when its form is sent. It opens again for the form's error.
new MutationObserver((changes) => {
  for (const { target } of changes) {
    if (target instanceof Element && target.matches(".view-form [data-error], .view-choices [data-error]") && target.textContent) {
      target.closest("details")?.setAttribute("open", "");
    }
  }
}).observe(document.body, { childList: true, subtree: true });

// The frame sends this event when a suggestion is picked. The browser's own comes when the field is left.
on("change", "input[data-values]", (field, event) => {
  if (!event.isTrusted) /** @type {HTMLInputElement} */ (field).form?.requestSubmit();
});
