// Places a graph's nodes in layers from top to bottom, with repeats folded.
const NODE = { width: 168, height: 34, across: 14, down: 24 };
const ROW = NODE.height + NODE.down;

// The longest stretch in which the same nodes come three times or more, as a transformer's layers do.
function findRepeat(nodes) {
  const numbers = new Map(nodes.map((node, index) => [node.pattern, index]));
  const keys = Int32Array.from(nodes, (node) => numbers.get(node.pattern));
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

// Returns the rows, and the place of each node: its own, or its stand-in's.
function layOut(nodes, repeat) {
  const standIn = standIns(nodes, repeat);
  const placeOf = new Map();
  const places = [];
  for (const node of nodes) {
    const isShown = standIn.get(node) === node;
    const place = isShown ? { node, twins: [], readers: [] } : placeOf.get(standIn.get(node));
    place.twins.push(node);
    placeOf.set(node, place);
    if (!isShown) continue;
    places.push(place);
    place.from = [...new Set(node.from.map((source) => placeOf.get(source)))];
    for (const source of place.from) source.readers.push(place);
    place.layer = place.from.reduce((deepest, source) => Math.max(deepest, source.layer), -1) + 1;
  }
  // A side branch sinks to just above its first reader, which keeps the top of the graph narrow.
  for (const place of [...places].reverse()) {
    if (place.readers.length >= Math.max(place.from.length, 1))
      place.layer = place.readers.reduce((first, reader) => Math.min(first, reader.layer), Infinity) - 1;
  }
  const layers = [];
  for (const place of places) (layers[place.layer] ??= []).push(place);
  const rows = layers.filter(Boolean);
  rows.forEach((layer, row) => {
    for (const place of layer) place.pull = sum(place.from, (source) => source.x) / (place.from.length || 1);
    layer.sort((a, b) => a.pull - b.pull).forEach((place, column) => {
      Object.assign(place, { row, x: (column - (layer.length - 1) / 2) * (NODE.width + NODE.across), y: row * ROW + 6 });
    });
  });
  return { rows, placeOf };
}
