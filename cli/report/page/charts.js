// The arena over time, and the roofline.
const CHART = { width: 760, left: 62, right: 14, top: 12, bottom: 34 };

// More marks would make the page slow, and could not be told apart.
const largest = (items, size) => [...items].sort((a, b) => size(b) - size(a)).slice(0, 2000);

// Draws the axes, and returns the picture with the two functions that place a value in it.
function chart(id, height, horizontal, vertical) {
  const picture = svg(byId(id), "svg", { viewBox: `0 0 ${CHART.width} ${height}`, width: "100%", role: "img" });
  const scale = ({ low, high, isLog }, from, to) => (value) =>
    from + (to - from) * (isLog ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low));
  const [floor, end] = [height - CHART.bottom, CHART.width - CHART.right];
  const [x, y] = [scale(horizontal, CHART.left, end), scale(vertical, floor, CHART.top)];
  for (const tick of ticks(horizontal)) {
    svg(picture, "line", { class: "grid", x1: x(tick), x2: x(tick), y1: CHART.top, y2: floor });
    svg(picture, "text", { class: "faint", x: x(tick), y: floor + 14, "text-anchor": "middle" }, horizontal.text(tick));
  }
  for (const tick of ticks(vertical)) {
    svg(picture, "line", { class: "grid", x1: CHART.left, x2: end, y1: y(tick), y2: y(tick) });
    svg(picture, "text", { class: "faint", x: CHART.left - 6, y: y(tick) + 4, "text-anchor": "end" }, vertical.text(tick));
  }
  svg(picture, "text", { class: "faint", x: end, y: height - 3, "text-anchor": "end" }, horizontal.title);
  if (vertical.title) svg(picture, "text", { class: "faint", transform: `translate(12,${floor / 2}) rotate(-90)`, "text-anchor": "middle" }, vertical.title);
  return { picture, x, y };
}

function ticks({ low, high, isLog }) {
  const values = [];
  if (isLog) {
    for (let power = Math.ceil(Math.log10(low)); 10 ** power <= high; power++) values.push(10 ** power);
    return values;
  }
  const unit = 10 ** Math.floor(Math.log10(Math.max((high - low) / 5, 1)));
  const step = unit * [1, 2, 5, 10].find((factor) => (high - low) / (unit * factor) <= 7);
  for (let value = 0; value <= high; value += step) values.push(value);
  return values;
}

function drawArena(plan, stats) {
  const { picture, x, y } = chart("arena", 250,
    { low: -1, high: plan.instructions.length + 1, text: String, title: "instruction" },
    { low: 0, high: Math.max(stats.arena_bytes, 1) * 1.08, text: bytes });
  for (const slot of largest(plan.slots, (each) => each.bytes * (each.last - each.first + 1))) {
    const maker = plan.instructions[slot.first];
    const box = svg(picture, "rect", {
      x: x(slot.first), width: x(slot.last + 1) - x(slot.first), y: y(slot.offset + slot.bytes),
      height: Math.max(y(slot.offset) - y(slot.offset + slot.bytes), 0.6), fill: colour(maker?.kernel ?? "input"),
      "fill-opacity": 0.7, stroke: "var(--paper)", "stroke-width": 0.3,
    });
    svg(box, "title", {}, `b${slot.slot}: ${bytes(slot.bytes)}, live ${slot.first}..${slot.last}\n${maker?.sources[0] ?? "an input or state"}`);
    if (maker) link(box, maker);
  }
  const bound = y(stats.arena_lower_bound);
  svg(picture, "path", { class: "roof dashed", d: `M${CHART.left},${bound} H${CHART.width - CHART.right}` });
  svg(picture, "text", { x: CHART.width - CHART.right, y: bound - 4, "text-anchor": "end" }, `lower bound, ${bytes(stats.arena_lower_bound)}`);
  byId("arena-note").textContent = "A box is a slot, at its offset, for as long as it is live. Slots have room for the largest sizes, or where there is no bound, for those at hand. Gray ones are inputs or state.";
}

function drawRoofline(instructions, roofline, isMeasured) {
  const rates = roofline.bandwidths.map((each) => each.gbps);
  const [fastest, slowest] = [Math.max(...rates), rates.at(-1)];
  const dots = instructions.filter((each) => each.executed_operations > 0 && (each.timing || !isMeasured)).map((each) => {
    const intensity = each.executed_operations / (each.weight_bytes + each.activation_bytes);
    const ceiling = Math.min(each.is_integer ? roofline.int8_gops : roofline.gflops, intensity * slowest);
    return { each, intensity, rate: isMeasured ? (each.executed_operations * each.timing.calls) / each.timing.ms / 1e6 : ceiling };
  });
  const roofs = [[roofline.gflops, "f32"]];
  if (dots.some((dot) => dot.each.is_integer)) roofs.push([roofline.int8_gops, "int8"]);
  const peak = Math.max(...roofs.map(([rate]) => rate));
  const range = (key, least, most) => ({
    low: dots.reduce((low, dot) => Math.min(low, dot[key]), least) / 1.6,
    high: dots.reduce((high, dot) => Math.max(high, dot[key]), most) * 1.6, isLog: true, text: String,
  });
  const horizontal = { ...range("intensity", roofline.gflops / fastest / 4, (4 * peak) / slowest), title: "operations per byte" };
  const vertical = { ...range("rate", roofline.gflops / 12, peak), title: "G operations/s" };
  const { picture, x, y } = chart("roofline", 290, horizontal, vertical);
  for (const [rate, name] of roofs) {
    svg(picture, "path", { class: "roof", d: `M${x(rate / fastest)},${y(rate)} H${x(horizontal.high)}` });
    svg(picture, "text", { x: x(horizontal.high), y: y(rate) - 5, "text-anchor": "end" }, `${name}: ${rate.toFixed(0)}`);
  }
  for (const [rate, style] of [[slowest, "roof"], [fastest, "roof dashed"]]) {
    const start = Math.max(horizontal.low, vertical.low / rate);
    svg(picture, "path", { class: style, d: `M${x(start)},${y(start * rate)} L${x(peak / rate)},${y(peak)}` });
  }
  for (const { each, intensity, rate } of largest(dots, (dot) => dot.each.executed_operations)) {
    const dot = svg(picture, "circle", {
      cx: x(intensity), cy: y(rate), r: 3 + 16 * Math.sqrt(each.timing?.share ?? 0), stroke: colour(each.kernel),
      fill: colour(each.kernel), "fill-opacity": isMeasured ? 0.45 : 0.05,
    });
    svg(dot, "title", {}, description(each));
    link(dot, each);
  }
  const workingSet = bytes(roofline.bandwidths.at(-1).working_set_bytes);
  byId("roofline-note").textContent =
    `Measured on this machine: it reads ${slowest.toFixed(0)} GB/s from a working set of ${workingSet}, and ${fastest.toFixed(0)} GB/s from its nearest cache (dashed). ` +
    (isMeasured ? "A dot is a product; its size shows its share of the time." : "Nothing was run: each product is drawn on the roof that limits it, at the sizes that a profile would make up.");
}
