// The SQL editor: colours, the shortcut that runs it, and the schema beside it.
import { all, make, on } from "./frame.js";

const keywords = `all and anti as asc asof between by case cast cross cube desc distinct else end except exclude exists false filter from
  full group having ilike in inner intersect interval is join lateral left like limit not null nulls offset on or order outer over partition
  pivot qualify recursive right rollup select semi then true union unpivot using values when where window with`.split(/\s+/);

const token = new RegExp([
  /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
  /(?<string>'[^']*'?)/,
  /"[^"]*"?/,
  /(?<number>\b\d+(?:\.\d+)?\b)/,
  new RegExp(`(?<keyword>\\b(?:${keywords.join("|")})\\b)`),
  /(?<call>\w+(?=\())/,
  /\w+|\s+|[^]/,
].map((part) => part.source).join("|"), "gi");

const editor = () => /** @type {HTMLTextAreaElement|undefined} */ (all(".sql-editor textarea")[0]);

function colour() {
  const area = editor();
  if (!area) return;
  const coloured = document.createDocumentFragment();
  for (const match of area.value.matchAll(token)) {
    const kind = Object.keys(match.groups ?? {}).find((name) => match.groups?.[name]);
    coloured.append(kind ? make("span", `sql-${kind}`, match[0]) : match[0]);
  }
  coloured.normalize();
  area.previousElementSibling?.replaceChildren(coloured, "\n");
}

function filterSchema() {
  const search = document.getElementById("schema-search");
  if (!(search instanceof HTMLInputElement)) return;
  const wanted = search.value.trim().toLowerCase();
  for (const table of all(".sql-schema details")) {
    const buttons = all("button", table);
    for (const button of buttons) button.hidden = !(button.dataset.insert ?? "").includes(wanted);
    table.hidden = buttons.every((button) => button.hidden);
    if (wanted) table.setAttribute("open", "");
  }
}

/** The query whose tables were last opened in the schema. */
let opened = "";

function openMentioned() {
  const query = editor()?.defaultValue ?? "";
  if (query === opened) return;
  opened = query;
  const words = query.toLowerCase().split(/[^\p{L}\p{N}_]+/u);
  const tables = all(".sql-schema details");
  const mentioned = tables.filter((table) => words.includes(table.dataset.table ?? ""));
  if (mentioned.length) for (const table of tables) table.toggleAttribute("open", mentioned.includes(table));
}

on("input", ".sql-editor textarea", colour);
on("input", "#schema-search", filterSchema);
document.addEventListener("tarn:swap", () => {
  colour();
  openMentioned();
  filterSchema();
});

on("keydown", "#sql-form", (form, event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  /** @type {HTMLFormElement} */ (form).requestSubmit();
});

on("focusin", "#sql-form [name=tz]", () => {
  document.getElementById("zones")?.replaceChildren(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
});

on("click", "[data-insert]", (button) => {
  const area = editor();
  if (!area) return;
  area.focus();
  const gap = /[\w"*,]$/.test(area.value.slice(0, area.selectionStart)) ? " " : "";
  document.execCommand("insertText", false, gap + button.dataset.insert); // the only insertion that can be undone
});
