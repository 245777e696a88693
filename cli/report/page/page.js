// Fills the page, and ties its parts together: what is chosen or found in one shows in all.
const views = { model: model && modelView(), compiled: plan && compiledView() };
const linked = new Map();
let view = null;
let wanted = "";

const holdsWanted = (texts) => texts.some((text) => text.toLowerCase().includes(wanted));
const isNodeFound = (node) => holdsWanted([node.title, ...node.sources]);
const isInstructionFound = (each) => holdsWanted([each.kernel, ...each.ops, ...each.sources]);
const graph = new Graph(byId("graph"), isNodeFound, (node) => choose(node, false));

// Ties a dot, a box or a row to an instruction.
function link(element, instruction) {
  element.dataset.step = instruction.step;
  linked.set(element, instruction);
  element.addEventListener("click", () => choose(view.nodes.find((node) => node.instructions.includes(instruction)), true, instruction));
}

function choose(node, reveals, instruction) {
  graph.chosen = node;
  byId("details").textContent = node ? node.details() : instruction ? description(instruction) : "Choose a node, a dot or a row.";
  const marked = new Set(instruction ? [instruction] : node?.instructions);
  for (const [element, each] of linked) element.classList.toggle("chosen", marked.has(each));
  if (node && reveals) graph.reveal(node);
  graph.draw();
}

function search() {
  wanted = byId("search").value.trim().toLowerCase();
  byId("found").textContent = wanted && `${view.nodes.filter(isNodeFound).length} found`;
  fillKernels?.();
  for (const [element, each] of linked) {
    if (element.isConnected) element.classList.toggle("dim", !isInstructionFound(each));
    else linked.delete(element);
  }
  graph.draw();
}

function chooseNextFound() {
  const found = view.nodes.filter(isNodeFound);
  choose(found[(found.indexOf(graph.chosen) + 1) % found.length], true);
}

function showView(name) {
  const before = graph.chosen;
  view = views[name];
  view.repeat ??= findRepeat(view.nodes);
  for (const each in views) byId(`${each}-view`).setAttribute("aria-pressed", each === name);
  byId("fold-label").hidden = !view.repeat;
  if (view.repeat) byId("fold-text").textContent = `Fold ${view.repeat.count} repeats of ${view.repeat.period} ${view.noun}`;
  graph.show(view.nodes, byId("fold").checked ? view.repeat : null);
  search();
  const isSame = (node) => node === before || node.instructions.includes(before.instructions[0]);
  choose(before && (view.nodes.includes(before) ? before : view.nodes.find(isSame)), true);
}

function showObstacles() {
  const chooseBlocked = (obstacle) => choose(view.nodes.find((node) => obstacle.nodes.includes(node.sources[0])), true);
  makeTable("obstacles", [["node", (each) => each.nodes.join(", ")], ["reason", (each) => each.reason]], obstacles, () => true,
    (line, obstacle) => line.addEventListener("click", () => chooseBlocked(obstacle)));
  const cut = contract.cut?.length ? `What comes before them compiles with --outputs ${contract.cut.join(",")}` : "";
  byId("obstacles-note").textContent = obstacles.length > 0 ? cut : "No one node is the cause; the command's error names it.";
  if (obstacles.length > 0 && model) chooseBlocked(obstacles[0]);
}

function showOperators() {
  const withKind = listBy(views.model.nodes, (node) => [node.kind]);
  const kinds = [...new Set(model.nodes.map((node) => node.op))].sort((a, b) => withKind(b).length - withKind(a).length);
  const timed = profile ? [["share", (kind) => sum(withKind(kind), (node) => node.share), percent]] : [];
  makeTable("operators", [["operator", String], ["nodes", (kind) => withKind(kind).length, String], ...timed], kinds, () => true,
    (line, kind) => line.addEventListener("click", () => {
      byId("search").value = kind;
      showView("model");
      chooseNextFound();
    }));
}

showFacts();
const panes = { obstacles: isBlocked, arena: roofline, roofline, kernels: plan, operators: model, missed: contract.fusions?.missed.length };
for (const [name, isShown] of Object.entries(panes)) byId(`${name}-pane`).hidden = !isShown;
if (roofline) {
  drawArena(plan, contract.stats);
  drawRoofline(plan.instructions, roofline, Boolean(profile));
}
const fillKernels = plan && showKernels();
if (model) showOperators();
makeTable("missed", ["producer", "reader", "reason"].map((key) => [key, (row) => row[key]]), contract.fusions?.missed ?? []);

byId("graph-pane").hidden = !model && !plan;
byId("views").hidden = !model || !plan;
for (const name in views) byId(`${name}-view`).addEventListener("click", () => showView(name));
byId("fold").addEventListener("change", () => showView(view === views.model ? "model" : "compiled"));
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", (event) => event.key === "Enter" && chooseNextFound());
if (model || plan) showView(model ? "model" : "compiled");
if (isBlocked) showObstacles();
