// The live tail, and the keys that move about a job's grid.
import { all, make, on } from "./frame.js";
import { messageOf, request, succeeded } from "./frame/request.js";

const keptEvents = 200;

/** @typedef {{list: HTMLElement, source: string}} Tail */
/** @type {Tail|undefined} */
let tail;

/** @param {Tail} own It goes on for as long as it is the page's tail. */
async function follow(own) {
  const { list, source } = own;
  const url = new URL(source, location.href);
  list.replaceChildren();
  for (; tail === own; await new Promise((done) => setTimeout(done, 1000))) {
    if (document.hidden || list.classList.contains("paused")) continue;
    const news = document.createElement("template");
    try {
      const response = await succeeded(await request(url, "part"));
      news.innerHTML = await response.text();
      url.searchParams.set("after", response.headers.get("Tarn-After") ?? "");
    } catch (error) {
      news.content.append(make("div", "notice bad", messageOf(error)));
      url.searchParams.delete("after"); // it may have left the stream
    }
    if (tail !== own) return;
    all(".notice", list)[0]?.remove();
    list.prepend(news.content);
    while (list.children.length > keptEvents) list.lastElementChild?.remove();
    list.dataset.following = source;
  }
}

document.addEventListener("tarn:swap", () => {
  const list = document.getElementById("tail");
  const source = list?.dataset.tail ?? "";
  if (!list) tail = undefined;
  else if (tail?.list !== list || tail.source !== source) follow((tail = { list, source }));
});

on("click", "#tail-pause", () => tail?.list.classList.toggle("paused"));
// An event that is being read stays where it is.
on("click", "#tail details:not([open]) > summary", () => tail?.list.classList.add("paused"));

on("keydown", ".job-grid a", (cell, event) => {
  const rows = all(".job-grid > div");
  const row = rows.indexOf(/** @type {HTMLElement} */ (cell.parentElement));
  const place = [...rows[row].children].indexOf(cell);
  const [down, right] = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key] ?? [];
  if (down === undefined || right === undefined) return;
  event.preventDefault();
  const cells = [...(rows[row + down]?.children ?? [])].slice(0, place + right + 1);
  const next = cells.findLast((other) => other.matches("a")) ?? (down ? rows[row + down]?.querySelector("a") : null);
  if (next instanceof HTMLElement) next.focus();
});
