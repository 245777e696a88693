// The facts at the top, and the tables.

// More rows would make the page slow. Sorting and searching reach them all.
const MOST_ROWS = 300;

// A column is [title, the value to sort by, its text]. Returns a function that fills the table again.
function makeTable(id, columns, rows, isShown = () => true, onRow = () => {}) {
  const fill = () => {
    const table = byId(id);
    table.replaceChildren();
    const head = html(table, "tr");
    for (const [title, value, text] of columns) {
      html(head, "th", text ? { class: "number" } : {}, title).addEventListener("click", () => {
        rows = [...rows].sort((a, b) => (text ? (value(b) - value(a)) * (title === "step" ? -1 : 1) : value(a).localeCompare(value(b))));
        fill();
      });
    }
    const shown = rows.filter(isShown);
    for (const row of shown.slice(0, MOST_ROWS)) {
      const line = html(table, "tr");
      for (const [, value, text] of columns) html(line, "td", text ? { class: "number" } : {}, (text ?? String)(value(row)));
      onRow(line, row);
    }
    if (shown.length > MOST_ROWS) html(html(table, "tr"), "td", { colspan: columns.length, class: "note" }, `and ${shown.length - MOST_ROWS} more`);
  };
  fill();
  return fill;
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
  const fill = makeTable("kernels", [
    ["step", (each) => each.step, String], ...(profile ? timed : roofline ? counted : []),
    ["kernel", (each) => each.kernel], ["source nodes", (each) => shortened(each.sources.join(", "), 120)],
  ], rows, isInstructionFound, link);
  for (const kind of new Set(plan.instructions.map((each) => each.kernel))) {
    const own = plan.instructions.filter((each) => each.kernel === kind);
    const share = profile ? `, ${percent(sum(own, (each) => each.timing?.share ?? 0))}` : "";
    html(byId("legend"), "span", { style: `border-color: ${colour(kind)}` }, `${own.length} ${kind}${share}`);
  }
  return fill;
}

const typeText = (port) => `${port.dtype}[${port.shape.join(", ")}]`;

function showFacts() {
  const { stats, route } = contract;
  document.title = byId("title").textContent = [contract.model, contract.target].filter(Boolean).join(" · ");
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
  const ports = (list) => list.map((port) => `${port.name}: ${typeText(port)}`).join(", ");
  const notes = [`${ports(contract.inputs)} → ${ports(contract.outputs)}`];
  if (profile) notes.push(`Run on ${Object.entries(profile.inputs).map(([name, shape]) => `${name} [${shape.join(", ")}]`).join(", ")}`);
  if (route.pre_kernels.length + route.post_kernels.length > 0) notes.push(`Route: ${[...route.pre_kernels, "model", ...route.post_kernels].join(" → ")}`);
  for (const note of [...notes, ...contract.warnings.map((each) => `Warning: ${each.message}; ${each.hint}`)]) html(byId("notes"), "li", {}, note);
}
