// Fills the page. Names from a model go in through textContent only.
const byId = (id) => document.getElementById(id);
const { contract, plan, roofline, profile } = JSON.parse(byId("data").textContent);
const PALETTE = ["#3b7dd8", "#e8892b", "#2f9e6e", "#9a62c9", "#d9534f", "#1aa3b8", "#b59a1c", "#d46ab0", "#7a9a3a", "#a9714b"];
const kinds = [...new Set(plan.instructions.map((each) => each.kernel))];
const linked = new Map();

function attach(parent, element, attributes, text) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  parent?.append(element);
  return element;
}
const html = (parent, tag, attributes = {}, text) => attach(parent, document.createElement(tag), attributes, text);
const svg = (parent, tag, attributes = {}, text) =>
  attach(parent, document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, text);

const colour = (kernel) => (kinds.includes(kernel) ? PALETTE[kinds.indexOf(kernel) % PALETTE.length] : "#8a939b");
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const bytes = (count) => scaled(count, "B");

function scaled(count, unit = "") {
  const power = Math.min(Math.max(Math.floor(Math.log10(count || 1) / 3), 0), 5);
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T", "P"][power]}${unit}`.trim();
}

function shortened(text, length, keepsEnd = false) {
  if (text.length <= length) return text;
  return keepsEnd ? `…${text.slice(1 - length)}` : `${text.slice(0, length - 1)}…`;
}

function description(each) {
  const lines = [`${each.step}: ${[each.kernel, ...each.ops].join(" ")}`, each.sources.join(", ")];
  if (each.timing) {
    const { ms, share, gbps, roofline: fraction, bound } = each.timing;
    lines.push(`${ms.toFixed(4)} ms, ${percent(share)} of the run; ${gbps.toFixed(1)} GB/s; ${percent(fraction)} of the ${bound} roof`);
  }
  if (each.weight_bytes !== undefined)
    lines.push(`${scaled(each.operations)} operations, ${bytes(each.weight_bytes)} of weights, ${bytes(each.activation_bytes)} of activations`);
  if (each.from?.length) lines.push(`reads ${each.from.map((node) => node.sources[0] ?? node.kernel).join(", ")}`);
  return lines.join("\n");
}

// Ties an element to instructions, so that choosing or finding one shows it everywhere.
function link(element, instructions) {
  element.dataset.step = instructions[0].step;
  linked.set(element, instructions);
  element.addEventListener("click", () => choose(instructions[0], element));
}

function choose(instruction, clicked) {
  byId("details").textContent = description(instruction);
  const pane = byId("graph");
  for (const [element, instructions] of linked) {
    if (!element.isConnected) linked.delete(element);
    const isChosen = element.classList.toggle("chosen", instructions.includes(instruction));
    if (isChosen && element !== clicked && pane.contains(element))
      pane.scrollTop += element.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 2;
  }
}

function search() {
  const wanted = byId("search").value.toLowerCase();
  const matches = (each) => [each.kernel, ...each.ops, ...each.sources].some((text) => text.toLowerCase().includes(wanted));
  for (const [element, instructions] of linked) element.classList.toggle("dim", !instructions.some(matches));
}

// A column is [title, the value to sort by, its text].
function fillTable(id, columns, rows, onRow = () => {}) {
  const table = byId(id);
  table.replaceChildren();
  const head = html(table, "tr");
  for (const [title, value, text] of columns) {
    html(head, "th", text ? { class: "number" } : {}, title).addEventListener("click", () => {
      const order = (a, b) => (text ? (value(b) - value(a)) * (title === "step" ? -1 : 1) : value(a).localeCompare(value(b)));
      fillTable(id, columns, [...rows].sort(order), onRow);
      search();
    });
  }
  for (const row of rows) {
    const line = html(table, "tr");
    for (const [, value, text] of columns) html(line, "td", text ? { class: "number" } : {}, (text ?? String)(value(row)));
    onRow(line, row);
  }
}

function showKernels() {
  const fixed = (digits) => (value) => (value ? value.toFixed(digits) : "");
  const timed = [
    ["ms", (each) => each.timing.ms, fixed(4)], ["share", (each) => each.timing.share, percent],
    ["GFLOP/s", (each) => each.timing.gflops ?? 0, fixed(1)], ["GB/s", (each) => each.timing.gbps, fixed(1)],
    ["of roofline", (each) => each.timing.roofline, percent],
  ];
  const counted = [
    ["operations", (each) => each.operations, scaled], ["weights", (each) => each.weight_bytes, bytes],
    ["activations", (each) => each.activation_bytes, bytes],
  ];
  const rows = profile ? profile.kernels.map((row) => plan.instructions[row.instruction]) : plan.instructions;
  fillTable("kernels", [
    ["step", (each) => each.step, String], ...(profile ? timed : roofline ? counted : []),
    ["kernel", (each) => each.kernel], ["source nodes", (each) => shortened(each.sources.join(", "), 120)],
  ], rows, (line, each) => link(line, [each]));
  for (const kind of kinds) {
    const own = plan.instructions.filter((each) => each.kernel === kind);
    const share = profile ? `, ${percent(own.reduce((sum, each) => sum + (each.timing?.share ?? 0), 0))}` : "";
    html(byId("legend"), "span", { style: `border-color: ${colour(kind)}` }, `${own.length} ${kind}${share}`);
  }
}

function showFacts() {
  const { stats, route } = contract;
  document.title = byId("title").textContent = `${contract.model} · ${contract.target}`;
  const facts = [
    ["median", profile && `${profile.latency_ms.median.toFixed(3)} ms`], ["p99", profile && `${profile.latency_ms.p99.toFixed(3)} ms`],
    ["threads", profile && `${profile.threads} (${profile.isa})`], ["peak memory", profile && bytes(profile.peak_memory_bytes)],
    ["parameters", scaled(stats.parameters)], ["weights", bytes(stats.weight_bytes)],
    ["arena", stats.arena_lower_bound && `${bytes(stats.arena_bytes)} (${(stats.arena_bytes / stats.arena_lower_bound).toFixed(2)}× the bound)`],
    ["source nodes", stats.source_nodes], ["instructions", stats.instructions],
  ];
  for (const [name, value] of facts.filter((fact) => fact[1])) {
    const fact = html(byId("facts"), "div");
    html(fact, "dt", {}, name);
    html(fact, "dd", {}, value);
  }
  const ports = (list) => list.map((port) => `${port.name}: ${port.dtype}[${port.shape.join(", ")}]`).join(", ");
  const notes = [`${ports(contract.inputs)} → ${ports(contract.outputs)}`];
  if (profile) notes.push(`Run on ${Object.entries(profile.inputs).map(([name, shape]) => `${name} [${shape.join(", ")}]`).join(", ")}`);
  if (route.pre_kernels.length + route.post_kernels.length > 0) notes.push(`Route: ${[...route.pre_kernels, "model", ...route.post_kernels].join(" → ")}`);
  for (const note of [...notes, ...contract.warnings.map((each) => `Warning: ${each.message}; ${each.hint}`)]) html(byId("notes"), "li", {}, note);
}

plan.instructions.forEach((each, step) => (each.step = step));
for (const row of profile?.kernels ?? []) plan.instructions[row.instruction].timing = row;
showFacts();

const nodes = graphNodes(plan);
const repeat = findRepeat(nodes);
const redraw = () => {
  drawGraph(nodes, byId("fold").checked ? repeat : null);
  search();
};
byId("fold-label").hidden = !repeat;
if (repeat) byId("fold-text").textContent = `Fold ${repeat.count} repeats of ${repeat.period} kernels`;
byId("fold").addEventListener("change", redraw);
byId("search").addEventListener("input", search);
redraw();

byId("arena-pane").hidden = byId("roofline-pane").hidden = !roofline;
if (roofline) {
  drawArena(plan, contract.stats);
  drawRoofline(plan.instructions, roofline, Boolean(profile));
}
showKernels();
byId("missed-pane").hidden = !contract.fusions?.missed.length;
fillTable("missed", ["producer", "reader", "reason"].map((key) => [key, (row) => row[key]]), contract.fusions?.missed ?? []);
