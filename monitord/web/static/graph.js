// A directed graph from top to bottom. Its layout depends on the names and the flows alone, so figures never move it.

import { h } from "./dom.js";
import { Graph, layout } from "./vendor/dagre.js";

const MARGIN = 6;
const ARROW = 7;
const WIDEST = 740;
const LEAST_SCALE = 0.62;

/** Returns a function that draws `nodes`, each `{ id, width, height, content }` and in process order, and `flows`. */
export function graph() {
  let known, placed;
  return (label, nodes, flows) => {
    const shape = JSON.stringify([nodes.map(({ id }) => id), flows]);
    if (shape !== known) {
      [known, placed] = [shape, place(nodes, flows, false)];
      if (placed.width > WIDEST) placed = place(nodes, flows, true);
    }
    const { left, width, height, corners, routes } = placed;
    const style = { maxWidth: `${width}px`, minWidth: `${width * LEAST_SCALE}px` };
    return h("div.graph", {}, h("svg", { viewBox: `${left} 0 ${width} ${height}`, role: "group", "aria-label": label, style },
      routes.map(arrow),
      nodes.map(({ id, width, height, content }, at) =>
        h("foreignObject", { key: id, ...corners[at], width, height }, content))));
  };
}

function place(nodes, flows, inOneColumn) {
  const drawing = new Graph({ multigraph: true }), ids = nodes.map(({ id }) => id);
  drawing.setGraph({ ranksep: 26, nodesep: 16, edgesep: 14, marginx: MARGIN, marginy: MARGIN });
  nodes.forEach(({ width, height }, at) => drawing.setNode(`${at}`, { width, height }));
  // A flow that leads back is laid out as if it led on, so that the process reads downwards.
  const edges = flows.map((flow, number) => {
    const [from, to] = [ids.indexOf(flow.source), ids.indexOf(flow.target)];
    const edge = { v: `${Math.min(from, to)}`, w: `${Math.max(from, to)}`, name: `${number}` };
    drawing.setEdge(edge, { weight: 1 + Math.round(9 * flow.weight) });
    return { edge, back: to < from, weight: flow.weight };
  });
  if (inOneColumn) nodes.slice(1).forEach((_, at) => drawing.setEdge(`${at}`, `${at + 1}`, { weight: 20 }));
  layout(drawing);
  // The size that dagre gives covers the nodes, and not the flows that pass outside them.
  const across = [MARGIN, drawing.graph().width - MARGIN, ...edges.flatMap(({ edge }) => drawing.edge(edge).points.map(({ x }) => x))];
  const left = Math.min(...across) - MARGIN;
  return {
    left, width: Math.max(...across) + MARGIN - left, height: drawing.graph().height,
    corners: nodes.map((_, at) => drawing.node(`${at}`)).map(({ x, y, width, height }) => ({ x: x - width / 2, y: y - height / 2 })),
    routes: edges.map(({ edge, back, weight }) => {
      const bends = drawing.edge(edge).points.slice(1, -1);
      const points = [port(drawing.node(edge.v), bends[0], 1), ...bends, port(drawing.node(edge.w), bends.at(-1), -1)];
      return { back, weight, points: back ? points.reverse() : points };
    }),
  };
}

/** On a node's lower or upper `side`, as near to the flow's next bend as the node's corners allow. */
function port({ x, y, width, height }, bend, side) {
  const reach = width / 2 - 18;
  return { x: x + Math.max(-reach, Math.min(reach, bend.x - x)), y: y + (side * height) / 2 };
}

function arrow({ points, back, weight }) {
  const tip = points.at(-1), base = { x: tip.x, y: tip.y + (back ? ARROW : -ARROW) };
  const stops = [points[0], ...points.slice(1, -1).filter(({ y }) => Math.abs(y - tip.y) > 3 * ARROW), base];
  const curves = stops.slice(1).map(({ x, y }, at) => {
    const middle = (stops[at].y + y) / 2;
    return `C${stops[at].x},${middle} ${x},${middle} ${x},${y}`;
  });
  const thickness = 1 + 3 * Math.sqrt(weight), half = 2.5 + thickness * 0.8;
  return h(back ? "g.flow.back" : "g.flow", {},
    h("path", { d: `M${stops[0].x},${stops[0].y}${curves.join("")}`, "stroke-width": thickness }),
    h("polygon", { points: `${tip.x},${tip.y} ${base.x - half},${base.y} ${base.x + half},${base.y}` }));
}
