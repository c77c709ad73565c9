// @ts-nocheck
// Draws a flow from left to right, each node in the column after the last that feeds it.
import { h, svg } from "./dom.js";
import { toneOf } from "./parts.js";

const box = { width: 148, height: 48 };
const gap = { x: 48, y: 18 };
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

/** Places nodes, and gives an edge a lane in each column that it crosses, so that none runs under a node. */
function layOut(shape) {
  const nodes = new Map(shape.nodes.map((node) => [node.name, { ...node, inward: [], outward: [], height: box.height }]));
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
      const slot = column === edge.sink.column ? edge.sink : place({ column, height: 2 });
      slot.before.push(edge.route.at(-1));
      edge.route.push(slot);
    }
  }

  const heightOf = (slots) => slots.reduce((sum, slot) => sum + slot.height + gap.y, -gap.y);
  const height = Math.max(...columns.map(heightOf));
  for (const slots of columns) {
    const level = ({ before }) => (before.length ? before.reduce((sum, slot) => sum + slot.y, 0) / before.length : height);
    let top = (height - heightOf(slots)) / 2;
    for (const slot of slots.sort((a, b) => level(a) - level(b))) {
      Object.assign(slot, { x: slot.column * (box.width + gap.x), y: top + slot.height / 2 });
      top += slot.height + gap.y;
    }
  }
  const below = edges.some(({ loops }) => loops) ? 2 * gap.y : 0;
  return { nodes: [...nodes.values()], edges, width: columns.length * (box.width + gap.x) - gap.x, height: height + below };
}

function lineOf({ route, source, sink }, floor) {
  if (!route) {
    const [from, to] = [source.x + box.width * 0.6, sink.x + box.width * 0.4];
    return `M${from} ${source.y + box.height / 2}C${from} ${floor} ${to} ${floor} ${to} ${sink.y + box.height / 2}`;
  }
  const steps = route.slice(1).map((slot, i) => {
    const middle = slot.x - gap.x / 2;
    return `H${slot.x - gap.x}C${middle} ${route[i].y} ${middle} ${slot.y} ${slot.x - 6} ${slot.y}`;
  });
  return `M${source.x + box.width} ${source.y}${steps.join("")}`;
}

const cut = (text, length) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

/** statusOf, if given, colours the nodes. onChoose, if given, makes them buttons. */
export function graph(shape, { statusOf, onChoose } = {}) {
  if (shape.nodes.length > mostNodes) return h("p.muted", `This flow has ${shape.nodes.length} nodes, too many to draw.`);
  const { nodes, edges, width, height } = layOut(shape);
  const drawEdge = (edge) => [
    svg("path.edge", { d: lineOf(edge, height + gap.y / 2), class: edge.call ? "call" : edge.undo && "undo" }),
    svg("path.arrow", { d: edge.loops ? `M${edge.sink.x + box.width * 0.4} ${edge.sink.y + box.height / 2}l-4 7h8z` : `M${edge.sink.x} ${edge.sink.y}l-7 -4v8z` })];
  const drawNode = (node) => {
    const status = statusOf?.(node.name);
    const about = status ?? [node.kind, node.guarded && "when", node.name === shape.target && "result"].filter(Boolean).join(" · ");
    const choose = () => onChoose(node.name);
    const asButton = onChoose && { role: "button", tabindex: 0, onclick: choose, onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose()) };
    const classes = [status && toneOf(status), ["skipped", "not run"].includes(status) && "idle", node.name === shape.target && "target"];
    return svg("g.node", { transform: `translate(${node.x} ${node.y - box.height / 2})`, class: classes.filter(Boolean).join(" "), "data-key": `graph ${node.name}`, ...asButton },
      svg("title", `${node.name}: ${about}`),
      svg("rect", { ...box, rx: 8 }),
      svg("text.name", { x: 12, y: 20 }, cut(node.name, 17)),
      svg("text.about", { x: 12, y: 37 }, about));
  };
  const [outerWidth, outerHeight] = [width + 2 * margin, height + 2 * margin];
  return h("div.graph", { "data-key": "graph" },
    svg("svg", { viewBox: `${-margin} ${-margin} ${outerWidth} ${outerHeight}`, role: "group", "aria-label": "The flow's nodes",
      style: { maxWidth: `${outerWidth}px`, minWidth: `${outerWidth * 0.72}px` } }, edges.map(drawEdge), nodes.map(drawNode)));
}
