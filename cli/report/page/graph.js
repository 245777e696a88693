// The graph: a node for each instruction, input and output, in layers from top to bottom.
const NODE = { width: 168, height: 34, across: 14, down: 16 };
// An edge across more layers than this would hide the rest, so its reader lists it in words.
const LONGEST_EDGE = 16;

// Slots are reused in place and filled in parts, so a read depends on every write since the slot was last read.
function graphNodes(plan) {
  const nodes = [
    ...plan.inputs.map((port) => ({ kernel: "input", sources: [port.name], reads: [], writes: [port.slot] })),
    ...plan.instructions.filter((each) => each.reads.length + each.writes.length > 0),
    ...plan.outputs.map((port) => ({ kernel: "output", sources: [port.name], reads: [port.slot], writes: [] })),
  ];
  const slots = new Map();
  for (const node of nodes) {
    node.from = [...new Set(node.reads.flatMap((slot) => slots.get(slot)?.writers ?? []))];
    for (const slot of node.reads) if (slots.has(slot)) slots.get(slot).wasRead = true;
    for (const slot of node.writes) {
      const known = slots.get(slot);
      slots.set(slot, { writers: known && !known.wasRead ? [...known.writers, node] : [node] });
    }
  }
  return nodes;
}

// The longest stretch in which the same instructions come three times or more, as a transformer's layers do.
function findRepeat(nodes) {
  const keys = nodes.map((node) => `${node.kernel} ${node.operations} ${node.ops}`);
  let best = null;
  for (let period = 3; period <= Math.min(keys.length / 3, 400); period++) {
    for (let at = period, run = 0; at < keys.length; at++) {
      run = keys[at] === keys[at - period] ? run + 1 : 0;
      const count = Math.floor(run / period) + 1;
      const hidden = (count - 1) * period;
      if (count >= 3 && hidden > (best?.hidden ?? keys.length / 3)) best = { start: at + 1 - run - period, period, count, hidden };
    }
  }
  return best;
}

// What stands for each node: itself, or its twin in the first turn of a folded repeat.
function standIns(nodes, repeat) {
  const isHidden = (index) => repeat && index >= repeat.start && index < repeat.start + repeat.period * repeat.count;
  return new Map(nodes.map((node, index) =>
    [node, isHidden(index) ? nodes[repeat.start + ((index - repeat.start) % repeat.period)] : node]));
}

function layOut(shown, standIn) {
  const places = new Map(shown.map((node) => [node, { node, layer: 0, readers: [] }]));
  for (const place of places.values()) {
    place.from = [...new Set(place.node.from.map((node) => places.get(standIn.get(node))))];
    for (const source of place.from) source.readers.push(place);
    place.layer = Math.max(-1, ...place.from.map((source) => source.layer)) + 1;
  }
  // A side branch sinks to just above its first reader, which keeps the top of the graph narrow.
  for (const place of [...places.values()].reverse()) {
    if (place.readers.length >= Math.max(place.from.length, 1))
      place.layer = Math.min(...place.readers.map((reader) => reader.layer)) - 1;
  }
  const layers = [];
  for (const place of places.values()) (layers[place.layer] ??= []).push(place);
  layers.filter(Boolean).forEach((layer, row) => {
    const pull = (place) => place.from.reduce((sum, source) => sum + source.x, 0) / (place.from.length || 1);
    layer.sort((a, b) => pull(a) - pull(b)).forEach((place, column) => {
      place.x = (column - (layer.length - 1) / 2) * (NODE.width + NODE.across);
      place.y = row * (NODE.height + NODE.down) + 6;
    });
  });
  return [...places.values()];
}

function edgePath(source, reader) {
  const span = reader.layer - source.layer;
  if (span === 1) {
    const [top, middle] = [source.y + NODE.height, reader.y - NODE.down / 2];
    return `M${source.x},${top} C${source.x},${middle} ${reader.x},${middle} ${reader.x},${reader.y}`;
  }
  const side = source.x + reader.x < 0 ? -1 : 1;
  const [x1, x2] = [source.x, reader.x].map((x) => x + (side * NODE.width) / 2);
  const [y1, y2] = [source.y, reader.y].map((y) => y + NODE.height / 2);
  const bow = side * (Math.max(side * x1, side * x2) + 16 + 6 * span);
  return `M${x1},${y1} C${bow},${y1} ${bow},${y2} ${x2},${y2}`;
}

function drawGraph(nodes, repeat) {
  const standIn = standIns(nodes, repeat);
  const places = layOut(nodes.filter((node) => standIn.get(node) === node), standIn);
  const half = places.reduce((most, place) => Math.max(most, Math.abs(place.x)), 0) + NODE.width / 2 + 60;
  const height = places.reduce((most, place) => Math.max(most, place.y), 0) + NODE.height + 8;
  const picture = svg(null, "svg", { viewBox: `${-half} 0 ${2 * half} ${height}` });
  for (const place of places) {
    for (const source of place.from.filter((each) => place.layer - each.layer <= LONGEST_EDGE))
      svg(picture, "path", { class: "edge", d: edgePath(source, place) });
  }
  const turns = new Map();
  for (const node of nodes) turns.set(standIn.get(node), [...(turns.get(standIn.get(node)) ?? []), node]);
  for (const { node, x, y } of places) {
    const twins = turns.get(node);
    const box = svg(picture, "g", { transform: `translate(${x - NODE.width / 2},${y})` });
    const fill = colour(node.kernel);
    svg(box, "rect", { width: NODE.width, height: NODE.height, rx: 5, fill, "fill-opacity": 0.18, stroke: fill });
    const share = twins.reduce((sum, twin) => sum + (twin.timing?.share ?? 0), 0);
    const corner = [twins.length > 1 ? `×${twins.length}` : "", node.timing ? percent(share) : ""].join(" ").trim();
    svg(box, "text", { x: 7, y: 14, "font-weight": 600 }, shortened([node.kernel, ...(node.ops ?? [])].join(" "), 21 - corner.length));
    svg(box, "text", { x: NODE.width - 6, y: 14, "text-anchor": "end" }, corner);
    svg(box, "text", { x: 7, y: 28, class: "faint" }, shortened(node.sources[0] ?? "", 24, true));
    svg(box, "title", {}, node.sources.join("\n"));
    if (node.step !== undefined) link(box, twins);
  }
  const pane = byId("graph");
  // A graph that is a little too wide shrinks to fit; a wider one scrolls.
  const zoom = Math.min(1, Math.max(0.7, (pane.clientWidth - 20) / (2 * half)));
  attach(null, picture, { width: 2 * half * zoom, height: height * zoom });
  pane.replaceChildren(picture);
  pane.scrollLeft = (pane.scrollWidth - pane.clientWidth) / 2;
}
