// @ts-nocheck
// Draws a flow from left to right, each node in the column after the last that feeds it.
import { h, svg } from "./dom.js";
import { widthOf, wrapped } from "./measure.js";

// A box grows with its name up to its widest, and from there by a line at a time.
const box = { narrowest: 112, widest: 220, height: 48, line: 16, padding: 12 };
const fonts = { name: "600 13px", about: "11.5px" };
const gap = { x: 40, y: 18 };
const margin = 6;
const mostNodes = 300;

const forward = (edges) => edges.filter(({ loops }) => !loops);

function feeds(source, sink, seen = new Set()) {
  if (seen.has(source)) return false;
  seen.add(source);
  return source === sink || forward(source.outward).some((edge) => feeds(edge.sink, sink, seen));
}

function columnOf(node) {
  return (node.column ??= Math.max(0, ...forward(node.inward).map((edge) => columnOf(edge.source) + 1)));
}

function boxFor(name, about) {
  const lines = wrapped(name, box.widest - 2 * box.padding, fonts.name);
  const text = Math.max(widthOf(about, fonts.about), ...lines.map((line) => widthOf(line, fonts.name)));
  return { lines, about, width: Math.max(box.narrowest, Math.ceil(text) + 2 * box.padding), height: box.height + (lines.length - 1) * box.line };
}

/** Places nodes, and gives an edge a lane in each column that it crosses, so that none runs under a node. */
function layOut(shape, aboutOf) {
  const nodes = new Map(shape.nodes.map((node) => [node.name, { ...node, ...boxFor(node.name, aboutOf(node)), inward: [], outward: [] }]));
  const edges = shape.edges.map((edge) => ({ ...edge, source: nodes.get(edge.from), sink: nodes.get(edge.to) }));
  for (const edge of edges) edge.sink.inward.push(edge), edge.source.outward.push(edge);
  // Only a fork or a loop can close a circle, by calling a node that needs it.
  for (const edge of edges) edge.loops = ["fork", "loop"].includes(edge.sink.kind) && edge.call && feeds(edge.sink, edge.source);
  nodes.forEach(columnOf);

  const columns = [];
  const place = (slot) => ((columns[slot.column] ??= []).push(slot), Object.assign(slot, { before: [] }));
  for (const node of nodes.values()) {
    const next = forward(node.outward).map((edge) => edge.sink.column);
    if (!node.inward.length && next.length) node.column = Math.min(...next) - 1; // beside what it feeds
    place(node);
  }
  for (const edge of forward(edges)) {
    edge.route = [edge.source];
    for (let column = edge.source.column + 1; column <= edge.sink.column; column++) {
      const slot = column === edge.sink.column ? edge.sink : place({ column, width: 0, height: 2 });
      slot.before.push(edge.route.at(-1));
      edge.route.push(slot);
    }
  }

  const heightOf = (slots) => slots.reduce((sum, slot) => sum + slot.height + gap.y, -gap.y);
  const height = Math.max(...columns.map(heightOf));
  let left = 0;
  for (const slots of columns) {
    const width = Math.max(...slots.map((slot) => slot.width));
    const level = ({ before }) => (before.length ? before.reduce((sum, slot) => sum + slot.y, 0) / before.length : height);
    let top = (height - heightOf(slots)) / 2;
    for (const slot of slots.sort((a, b) => level(a) - level(b))) {
      Object.assign(slot, { x: left, y: top + slot.height / 2, width });
      top += slot.height + gap.y;
    }
    left += width + gap.x;
  }
  const below = edges.some(({ loops }) => loops) ? 2 * gap.y : 0;
  return { nodes: [...nodes.values()], edges, width: left - gap.x, height: height + below };
}

function lineOf({ route, source, sink }, floor) {
  if (!route) {
    const [from, to] = [source.x + source.width * 0.6, sink.x + sink.width * 0.4];
    return `M${from} ${source.y + source.height / 2}C${from} ${floor} ${to} ${floor} ${to} ${sink.y + sink.height / 2}`;
  }
  const steps = route.slice(1).map((slot, i) => {
    const middle = slot.x - gap.x / 2;
    return `H${slot.x - gap.x}C${middle} ${route[i].y} ${middle} ${slot.y} ${slot.x - 6} ${slot.y}`;
  });
  return `M${source.x + source.width} ${source.y}${steps.join("")}`;
}

/** statusOf, if given, gives each node a word and a tone. onChoose, if given, makes them buttons. */
export function graph(shape, { statusOf, onChoose } = {}) {
  if (shape.nodes.length > mostNodes) return h("p.muted", `This flow has ${shape.nodes.length} nodes, too many to draw.`);
  const aboutOf = (node) => statusOf?.(node.name).word ?? [node.kind, node.guarded && "when", node.name === shape.target && "result"].filter(Boolean).join(" · ");
  const { nodes, edges, width, height } = layOut(shape, aboutOf);
  const drawEdge = (edge) => [
    svg("path.edge", { d: lineOf(edge, height + gap.y / 2), class: edge.call ? "call" : edge.undo && "undo" }),
    svg("path.arrow", { d: edge.loops ? `M${edge.sink.x + edge.sink.width * 0.4} ${edge.sink.y + edge.sink.height / 2}l-4 7h8z` : `M${edge.sink.x} ${edge.sink.y}l-7 -4v8z` })];
  const drawNode = (node) => {
    const choose = () => onChoose(node.name);
    const asButton = onChoose && { role: "button", tabindex: 0, onclick: choose, onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose()) };
    const classes = [statusOf?.(node.name).tone, node.name === shape.target && "target"];
    return svg("g.node", { transform: `translate(${node.x} ${node.y - node.height / 2})`, class: classes.filter(Boolean).join(" "), "data-key": `graph ${node.name}`, ...asButton },
      svg("rect", { width: node.width, height: node.height, rx: 8 }),
      svg("text.name", node.lines.map((line, i) => svg("tspan", { x: box.padding, y: 20 + i * box.line }, line))),
      svg("text.about", { x: box.padding, y: node.height - 11 }, node.about));
  };
  const [outerWidth, outerHeight] = [width + 2 * margin, height + 2 * margin];
  return h("div.graph", { "data-key": "graph" },
    svg("svg", { viewBox: `${-margin} ${-margin} ${outerWidth} ${outerHeight}`, role: "group", "aria-label": "The flow's nodes",
      style: { maxWidth: `${outerWidth}px`, minWidth: `${outerWidth * 0.72}px` } }, edges.map(drawEdge), nodes.map(drawNode)));
}
