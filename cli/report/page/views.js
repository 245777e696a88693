// The two graphs that the page can show: the model's own operators, and the compiled instructions.
//
// A node of either has a `kind` and a `title`, the `sources` that name it, the nodes that it reads `from`, the `label` of
// its result, a `pattern` that its twins in a repeat share, the `instructions` that run it, and its `details()`.

function description(each) {
  const lines = [`${each.step}: ${[each.kernel, ...each.ops].join(" ")}`, each.sources.join(", ")];
  if (each.timing) {
    const { ms, share, gbps, roofline: fraction, bound } = each.timing;
    lines.push(`${ms.toFixed(4)} ms, ${percent(share)} of the run; ${gbps.toFixed(1)} GB/s; ${percent(fraction)} of the ${bound} roof`);
  }
  if (each.weight_bytes !== undefined)
    lines.push(`${scaled(each.operations)} operations, ${bytes(each.weight_bytes)} of weights, ${bytes(each.activation_bytes)} of activations`);
  return lines.join("\n");
}

function port(kind, name, type) {
  return { kind, title: kind, sources: [name], from: [], label: type, pattern: name, instructions: [], details: () => `${kind} ${name}: ${type}` };
}

function listBy(items, keys) {
  const lists = new Map();
  for (const item of items) {
    for (const key of keys(item)) {
      if (!lists.has(key)) lists.set(key, []);
      lists.get(key).push(item);
    }
  }
  return (key) => lists.get(key) ?? [];
}

const errorsAt = listBy(contract.accuracy ?? [], (each) => [each.node]);
const obstaclesAt = listBy(obstacles, (each) => each.nodes);
const worstSnr = (names) => names.flatMap(errorsAt).reduce((worst, each) => Math.min(worst, each.snr_db), Infinity);
const snrLines = (snr) => (snr < Infinity ? [`${snr.toFixed(1)} dB against float`] : []);
const reasons = (name) => obstaclesAt(name).map((each) => `Cannot be compiled: ${each.reason}`);

function modelView() {
  const instructionsOf = listBy(plan?.instructions ?? [], (each) => each.sources);
  const valueLine = (arrow) => (value) =>
    `${arrow} ${value.is_weight ? "weight " : ""}${[value.name, value.type].filter(Boolean).join(": ")}${value.range ? `, ${value.range}` : ""}`;
  const writers = new Map();
  const inputs = model.inputs.map((index) => {
    const { name, type } = model.values[index];
    const node = port("input", name, type);
    node.isBlocked = reasons(name).length > 0;
    node.details = () => [`input ${name}: ${type}`, ...reasons(name)].join("\n");
    return writers.set(index, node).get(index);
  });
  const operators = model.nodes.map(({ name, op, reads, writes, attributes }) => {
    const [operands, results] = [reads, writes].map((indices) => indices.map((index) => model.values[index]).filter((each) => each.name || each.type));
    const instructions = instructionsOf(name);
    const node = {
      kind: op, title: op, sources: [name], label: results[0]?.type ?? "", instructions,
      from: reads.map((index) => writers.get(index)).filter(Boolean),
      pattern: `${op} ${results[0]?.type} ${reasons(name).length}`, isBlocked: reasons(name).length > 0, snr: worstSnr([name]),
      // A kernel's time goes to the first of its nodes.
      share: sum(instructions, (each) => (each.sources[0] === name ? each.timing?.share ?? 0 : 0)),
      details: () => [
        `${op} ${name}`, ...reasons(name), attributes.map(([key, value]) => `${key} = ${value}`).join("; "),
        ...operands.map(valueLine("←")), ...results.map(valueLine("→")), ...snrLines(node.snr),
        ...instructions.slice(0, 8).map((each) => `Runs in ${description(each).replace(/\n.*/, "")}`),
        plan && instructions.length === 0 ? "No kernel is left of it." : "",
      ].filter(Boolean).join("\n"),
    };
    for (const index of writes) writers.set(index, node);
    return node;
  });
  const outputs = model.outputs.map((index) => (
    { ...port("output", model.values[index].name, model.values[index].type), label: "", from: [writers.get(index)].filter(Boolean) }));
  return { noun: "operators", nodes: [...inputs, ...operators, ...outputs] };
}

function compiledView() {
  const slotBytes = new Map(plan.slots.map((each) => [each.slot, bytes(each.bytes)]));
  const typeOf = (ports, name) => ports.filter((each) => each.name === name).map(typeText).join();
  const kernel = (each) => ({
    kind: each.kernel, title: [each.kernel, ...each.ops].join(" "), sources: each.sources, reads: each.reads, writes: each.writes,
    label: slotBytes.get(each.writes[0]) ?? "", pattern: `${each.kernel} ${each.operations} ${each.ops}`, instructions: [each],
    share: each.timing?.share ?? 0, snr: worstSnr(each.sources),
    details: () => [description(each), ...snrLines(worstSnr(each.sources))].join("\n"),
  });
  const nodes = [
    ...plan.inputs.map(({ name, slot }) => ({ ...port("input", name, typeOf(contract.inputs, name)), reads: [], writes: [slot] })),
    ...plan.instructions.filter((each) => each.reads.length + each.writes.length > 0).map(kernel),
    ...plan.outputs.map(({ name, slot }) => ({ ...port("output", name, typeOf(contract.outputs, name)), label: "", reads: [slot], writes: [] })),
  ];
  // Slots are reused in place and filled in parts, so a read depends on every write since the slot was last read.
  const slots = new Map();
  for (const node of nodes) {
    node.from = node.reads.flatMap((slot) => slots.get(slot)?.writers ?? []);
    for (const slot of node.reads) if (slots.has(slot)) slots.get(slot).wasRead = true;
    for (const slot of node.writes) {
      if (slots.get(slot)?.wasRead !== false) slots.set(slot, { writers: [], wasRead: false });
      slots.get(slot).writers.push(node);
    }
  }
  return { noun: "kernels", nodes };
}
