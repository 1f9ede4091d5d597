import { type Box, type Diagram, type DiagramEdge, diagramOf, entryId, exitId, portsOf } from "../diagram/diagram.js";
import type { Chart } from "./chart.js";

/** Files that each use the next twice double with every level. Past so many nodes, a subgraph is a plain box. */
const mostNodes = 5000;

/** A weak edge only carries data, and a wide one fans out. */
export function drawChart({ nodes, start, end, isVoting }: Chart, drawn = { nodes: 0 }): Diagram {
  drawn.nodes += nodes.length;
  const boxes = nodes.map(
    ({ id, type, work: { subgraph } }): Box => ({
      id,
      label: id,
      note: type,
      kind: type === "agent" ? "agent" : type === "human" ? "person" : "code",
      ...(subgraph && drawn.nodes < mostNodes && { inside: drawChart(subgraph, drawn) }),
    }),
  );
  const arrows = nodes.flatMap(({ id, edges }) =>
    edges.map(
      ({ to, triggers, isDynamic, label }): DiagramEdge => ({
        from: id,
        to: to.id,
        ...(label && { label }),
        ...(isDynamic ? { style: "wide" } : !triggers && { style: "weak" }),
      }),
    ),
  );
  const finals = isVoting ? nodes : end.length > 0 ? end : nodes.filter(({ edges }) => edges.length === 0).slice(0, 1);
  return diagramOf(
    [...portsOf("task", "result"), ...boxes],
    [
      ...start.map(({ id }) => ({ from: entryId, to: id })),
      ...arrows,
      ...finals.map(({ id }) => ({ from: id, to: exitId })),
    ],
  );
}
