// Draws only the part of the graph that is in sight, so its size does not matter.

// An edge across more rows than this would hide the rest, so it is drawn only for the chosen node.
const LONGEST_EDGE = 16;

function edgePath(source, reader) {
  const span = reader.row - source.row;
  if (span === 1) {
    const [top, middle] = [source.y + NODE.height, reader.y - NODE.down / 2];
    return `M${source.x},${top} C${source.x},${middle} ${reader.x},${middle} ${reader.x},${reader.y}`;
  }
  const side = source.x + reader.x < 0 ? -1 : 1;
  const [x1, x2] = [source.x, reader.x].map((x) => x + (side * NODE.width) / 2);
  const [y1, y2] = [source.y, reader.y].map((y) => y + NODE.height / 2);
  const bow = side * (Math.max(side * x1, side * x2) + 16 + 6 * Math.min(span, LONGEST_EDGE));
  return `M${x1},${y1} C${bow},${y1} ${bow},${y2} ${x2},${y2}`;
}

class Graph {
  // `isFound(node)` says whether the search finds a node, and `onChoose(node)` is told of a click.
  constructor(pane, isFound, onChoose) {
    Object.assign(this, { pane, isFound, onChoose, chosen: null });
    this.extent = html(pane, "div");
    this.picture = svg(this.extent, "svg");
    pane.addEventListener("scroll", () => this.draw());
    addEventListener("resize", () => this.draw());
  }

  show(nodes, repeat) {
    Object.assign(this, layOut(nodes, repeat));
    const widest = this.rows.reduce((most, row) => Math.max(most, row.length), 1);
    const width = widest * (NODE.width + NODE.across) + 240;
    // A graph that is a little too wide shrinks to fit; a wider one scrolls.
    this.zoom = Math.min(1, Math.max(0.8, this.pane.clientWidth / width));
    this.extent.style.cssText = `min-width: ${Math.floor(width * this.zoom)}px; height: ${(this.rows.length * ROW + 6) * this.zoom}px`;
    this.picture.setAttribute("height", 0);
    this.pane.scrollTo((this.pane.scrollWidth - this.pane.clientWidth) / 2, 0);
    this.draw();
  }

  reveal(node) {
    const { pane, zoom } = this;
    const { x, y } = this.placeOf.get(node);
    pane.scrollTo(x * zoom + (pane.scrollWidth - pane.clientWidth) / 2, y * zoom - pane.clientHeight / 2);
  }

  draw() {
    const { pane, picture, rows, zoom } = this;
    if (!rows) return;
    const [shownWidth, shownHeight] = [pane.clientWidth, Math.min(pane.clientHeight, this.extent.clientHeight)];
    const [left, top] = [(pane.scrollLeft - this.extent.clientWidth / 2) / zoom, pane.scrollTop / zoom];
    const [width, height] = [shownWidth / zoom, shownHeight / zoom];
    attach(null, picture, { width: shownWidth, height: shownHeight, viewBox: `${left} ${top} ${width} ${height}` });
    picture.replaceChildren();
    const [first, end] = [Math.max(Math.floor(top / ROW) - 1, 0), Math.ceil((top + height) / ROW)];
    const isNear = (place) => place.x > left - NODE.width && place.x < left + width + NODE.width;
    const chosen = this.placeOf.get(this.chosen);
    for (const reader of rows.slice(first, end + LONGEST_EDGE).flat()) {
      for (const source of reader.from) {
        const isInFan = reader.from.length + source.readers.length > 64;
        const isInSight = isInFan ? isNear(source) && isNear(reader) : isNear(source) || isNear(reader);
        if (isInSight && source.row < end && reader.row - source.row <= LONGEST_EDGE)
          svg(picture, "path", { class: "edge", d: edgePath(source, reader) });
      }
    }
    for (const other of [...(chosen?.from ?? []), ...(chosen?.readers ?? [])].slice(0, 256))
      svg(picture, "path", { class: "edge chosen", d: other.row < chosen.row ? edgePath(other, chosen) : edgePath(chosen, other) });
    for (const place of rows.slice(first, end).flat().filter(isNear)) this.drawNode(place, place === chosen);
  }

  drawNode({ node, twins, x, y }, isChosen) {
    const marks = ["node", isChosen && "chosen", node.isBlocked && "blocked", !twins.some(this.isFound) && "dim"];
    const box = svg(this.picture, "g", { class: marks.filter(Boolean).join(" "), transform: `translate(${x - NODE.width / 2},${y})` });
    const [fill, shape] = [colour(node.kind), { width: NODE.width, height: NODE.height, rx: 5 }];
    svg(box, "rect", { ...shape, class: "paper" });
    svg(box, "rect", { ...shape, class: "body", fill, "fill-opacity": 0.18, stroke: fill });
    const share = sum(twins, (twin) => twin.share ?? 0);
    const snr = twins.reduce((worst, twin) => Math.min(worst, twin.snr ?? Infinity), Infinity);
    const corner = [twins.length > 1 && `×${twins.length}`, share > 0 && percent(share)].filter(Boolean).join(" ");
    const error = snr < Infinity ? `${snr.toFixed(0)} dB` : "";
    const right = { x: NODE.width - 6, "text-anchor": "end" };
    svg(box, "text", { x: 7, y: 14, "font-weight": 600 }, shortened((node.isBlocked ? "✕ " : "") + node.title, 22 - corner.length));
    svg(box, "text", { ...right, y: 14 }, corner);
    svg(box, "text", { x: 7, y: 28, class: "faint" }, shortened(node.sources[0] ?? "", 25 - error.length * 1.4, true));
    svg(box, "text", { ...right, y: 28 }, error);
    svg(box, "text", { x: NODE.width / 2, y: NODE.height + 14, class: "label", "text-anchor": "middle" }, shortened(node.label, 32));
    svg(box, "title", {}, node.sources.slice(0, 16).join("\n"));
    box.addEventListener("click", () => this.onChoose(node));
  }
}
