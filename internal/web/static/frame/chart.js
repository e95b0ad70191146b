// Shows a chart's values at the pointer, or at a cursor that the arrow keys move.
import { make, on } from "./dom.js";

/**
 * Positions are percentages of the plot.
 * @typedef {object} Readout
 * @property {string[]} labels
 * @property {string[]} notes
 * @property {number[]} x
 * @property {{name: string, class: string, texts: string[], y: number[]}[]} lines
 */

const cursor = make("div", "chart-cursor");
const tip = make("div", "chart-tip");
tip.role = "status";

/** @type {{plot: HTMLElement, source: string, readout: Readout, index: number}|undefined} */
let current;

/** @param {HTMLElement} plot */
function stateOf(plot) {
  const source = plot.dataset.readout ?? "";
  if (current?.plot !== plot || current.source !== source) {
    current = { plot, source, readout: JSON.parse(source), index: current?.plot === plot ? current.index : Infinity };
  }
  return current;
}

/**
 * @param {HTMLElement} plot
 * @param {number} wanted
 */
function show(plot, wanted) {
  const state = stateOf(plot);
  const { labels, notes, x, lines } = state.readout;
  const i = (state.index = Math.max(0, Math.min(wanted, x.length - 1)));
  const rows = lines.map((line) => make("p", "", make("i", `swatch ${line.class}`), make("span", "truncate", line.name), make("b", "", line.texts[i])));
  tip.replaceChildren(make("p", "muted", labels[i]), ...rows, ...(notes[i] ? [make("p", "muted", notes[i])] : []));
  for (const dot of cursor.querySelectorAll(":scope > i")) dot.remove();
  for (const line of lines.filter(({ y }) => y[i] >= 0)) {
    const dot = make("i", line.class);
    dot.style.top = `${line.y[i]}%`;
    cursor.prepend(dot);
  }
  if (!cursor.isConnected) document.body.append(cursor);
  const box = plot.getBoundingClientRect();
  const left = box.left + (box.width * x[i]) / 100;
  Object.assign(cursor.style, { left: `${left}px`, top: `${box.top}px`, height: `${box.height}px` });
  tip.style.left = `${x[i] > 55 || left + tip.offsetWidth + 20 > innerWidth ? Math.max(-tip.offsetWidth - 12, 4 - left) : 12}px`;
}

const plots = ".chart-plot";
const hide = () => cursor.remove();
cursor.append(tip);

/**
 * @param {HTMLElement} plot
 * @param {PointerEvent} event
 */
function point(plot, event) {
  const box = plot.getBoundingClientRect();
  const at = (100 * (event.clientX - box.left)) / box.width;
  const { x } = stateOf(plot).readout;
  show(plot, x.reduce((best, position, i) => (Math.abs(position - at) < Math.abs(x[best] - at) ? i : best), 0));
}

on("pointermove", plots, point);
on("pointerdown", plots, point);
on("pointerout", plots, (plot, event) => event.pointerType === "touch" || plot.matches(":focus-visible") || hide());
on("focusin", plots, (plot, event) => event.target === plot && show(plot, stateOf(plot).index));
on("focusout", plots, hide);
on("keydown", plots, (plot, event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -1e9, End: 1e9 }[event.key];
  if (event.key === "Escape") hide();
  if (!step || event.altKey) return;
  event.preventDefault();
  show(plot, stateOf(plot).index + step);
});

function follow() {
  if (cursor.isConnected && current?.plot.matches(`${plots}:is(:hover, :focus-visible)`)) show(current.plot, current.index);
  else hide();
}

addEventListener("scroll", follow, true);
document.addEventListener("tarn:swap", follow);
