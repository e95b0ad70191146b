// Fills each element that has data-load from that address, and again every data-poll seconds.
import { all, make, toast } from "./dom.js";
import { morphChildren } from "./morph.js";
import { messageOf, request, succeeded } from "./request.js";

/** @type {Map<HTMLElement, {address: string, stop: AbortController, timer?: number}>} */
const parts = new Map();

/**
 * Loads the parts that are new or have a new address, and tells the pages' scripts of a swap.
 * @param {boolean} again Also load the others.
 */
export function settle(again = false) {
  for (const [element, part] of parts) {
    if (element.isConnected) continue;
    part.stop.abort();
    parts.delete(element);
  }
  for (const element of all("[data-load]")) {
    if (again || parts.get(element)?.address !== element.dataset.load) load(element, false);
    else schedule(element);
  }
  document.dispatchEvent(new Event("tarn:swap"));
}

/** Gives up the parts that are still loading. The next settle loads those that are still there. */
export function abandon() {
  for (const [element, part] of parts) {
    if (part.stop.signal.aborted) continue;
    part.stop.abort();
    parts.delete(element);
  }
}

/** @param {HTMLElement} element */
function schedule(element) {
  const part = parts.get(element);
  if (!part || part.timer || !element.dataset.poll || !part.stop.signal.aborted) return;
  part.timer = setTimeout(() => {
    part.timer = undefined;
    if (parts.get(element) !== part || !element.dataset.poll) return;
    const selecting = !getSelection()?.isCollapsed && element.contains(getSelection()?.anchorNode ?? null);
    if (document.hidden || selecting) schedule(element);
    else load(element, true);
  }, 1000 * Number(element.dataset.poll));
}

/**
 * @param {HTMLElement} element
 * @param {boolean} polling If so, the old content is neither dimmed nor given up for an error.
 */
async function load(element, polling) {
  parts.get(element)?.stop.abort();
  const address = element.dataset.load ?? "";
  const stop = new AbortController();
  parts.set(element, { address, stop });
  if (!polling) element.ariaBusy = "true";
  try {
    const html = await (await succeeded(await request(new URL(address, location.href), "part", stop.signal))).text();
    if (stop.signal.aborted) return;
    const template = document.createElement("template");
    template.innerHTML = html;
    morphChildren(element, template.content, (field, changed) => changed && field !== document.activeElement);
  } catch (error) {
    if (stop.signal.aborted) return;
    if (polling) toast(`Not up to date. ${messageOf(error)}`, "bad");
    else element.replaceChildren(failure(error, () => load(element, false)));
  }
  stop.abort(); // which marks it as done
  element.ariaBusy = null;
  settle();
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
function failure(error, retry) {
  const button = make("button", "button small", "Try again");
  button.setAttribute("type", "button");
  button.onclick = retry;
  const notice = make("div", "notice bad", make("p", "", messageOf(error)), button);
  notice.role = "alert";
  notice.id = "load-failure"; // so that no morph reuses the button with its listener
  return notice;
}
