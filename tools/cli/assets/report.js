// Lays out the page's words and tables, which the program wrote: the decision first, and the details folded away.

function tableNode({ columns, rows }) {
  const minor = (i) => (columns[i].minor ? " minor" : "");
  const kind = (i, text) => (columns[i].numeric ? "numeric" : text.length > 44 ? "long" : text.length > 22 ? "" : "short") + minor(i);
  const head = columns.map((column, i) => html("th", { class: (column.numeric ? "numeric" : "") + minor(i), scope: "col" }, breakable(column.title)));
  const body = rows.map((row) =>
    html("tr", { class: row.marked ? "marked" : "" }, row.cells.map((text, i) => html("td", { class: kind(i, text) }, breakable(text)))));
  return html("div", { class: "table" }, html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)));
}

function codeNode(lines) {
  const text = html("pre", {}, lines.join("\n"));
  const button = html("button", { type: "button", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(text);
    const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  });
  return html("div", { class: "code" }, text, button);
}

function factsNode({ facts }) {
  return facts.length > 0 && html("dl", {}, facts.flatMap((fact) => [fact.label && html("dt", {}, fact.label), html("dd", {}, fact.text)]));
}

const closingNodes = (section) => [...section.notes.map((note) => html("p", {}, note)), section.code.length > 0 && codeNode(section.code)];

function choiceNodes(index) {
  const choice = page.choices[index];
  const [figures, split] = choice.tables.map(tableNode);
  const times = Object.entries(data.explorer.points[index].trainer_s ?? {}).map(([part, time]) => [part, time.value]);
  const tables = figures && html("div", { class: "charts" }, figures, html("div", {}, timeStack("split", "The split of the step", times, false), split));
  return [factsNode(choice), tables, ...closingNodes(choice)].filter((node) => node);
}

function bodyNodes(section) {
  if (section.id === "pipeline") return [pipelinePicture(section.tables[0]), ...closingNodes(section)];
  if (section.id === "explorer") return [...explorerNodes(data.explorer, choiceNodes), ...closingNodes(section)];
  const charts = CHARTS[section.id]?.(section);
  return [
    factsNode(section),
    charts && html("div", { class: section.id === "metrics" ? "charts thirds" : "charts" }, charts),
    ...section.tables.map(tableNode),
    ...closingNodes(section),
  ];
}

// A terminal ends with what to paste, where the eye is. A page is read from the top.
const OPEN = {
  tune: ["misfit", "decision", "obstacles", "paste", "renting", "pipeline", "explorer", "lead"],
  run: ["misfit", "lead", "pipeline", "advice"],
  replay: ["misfit", "decision", "what_if", "lead", "pipeline", "advice"],
  sweep: ["misfit", "decision", "lead", "points"],
}[data.command];
const FOLDED_FIRST = ["warnings", "advice", "current", "commands", "measure", "stragglers", "time", "points", "front"];
const TITLES = { tune: { lead: "Why, and how sure it is" }, replay: { what_if: "With the change", lead: "As it ran" } }[data.command] ?? {};
const isOpen = (section) => (OPEN ? OPEN.includes(section.id) : !["warnings", "costs", "limits", "command"].includes(section.id));
const placeIn = (ids, section) => (ids.includes(section.id) ? ids.indexOf(section.id) : ids.length);

function sectionNode(section) {
  const title = section.id === "warnings" ? `Warnings (${section.facts.length})` : section.title || TITLES[section.id];
  const heading = title && html("h2", {}, breakable(title));
  return html("section", { id: section.id },
    isOpen(section) || !title ? [heading, ...bodyNodes(section)] : html("details", {}, html("summary", {}, heading), bodyNodes(section)));
}

const opening = page.sections.filter(isOpen).sort((a, b) => placeIn(OPEN ?? [], a) - placeIn(OPEN ?? [], b));
const folded = page.sections.filter((section) => !isOpen(section)).sort((a, b) => placeIn(FOLDED_FIRST, a) - placeIn(FOLDED_FIRST, b));

document.title = `grposim ${data.command}: ${page.title}`;
document.querySelector("main").replaceChildren(
  html("header", {}, html("h1", {}, breakable(page.title)), page.headline && html("p", { id: "headline" }, breakable(page.headline))),
  ...opening.map(sectionNode),
  html("div", { class: "folded" }, folded.map(sectionNode)));
drawPlots();
// A notebook's frame can get its width after this script has run, and no resize event tells of that. The drawing waits
// for the next frame, since it changes the size that is observed.
new ResizeObserver(() => requestAnimationFrame(drawPlots)).observe(document.querySelector("main"));
addEventListener("toggle", drawPlots, true);
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  drawPlots();
});
