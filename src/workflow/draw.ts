import {
  buildDiagram,
  createPorts,
  type Diagram,
  type DiagramEdge,
  entryId,
  exitId,
  type NestedNode,
} from "../diagram/diagram.js";
import type { CompiledWorkflow } from "./compiled-workflow.js";

/** Files that each use the next twice double with every level. Past so many nodes, a subgraph is a plain box. */
const maxNodes = 5000;

/** A weak edge only carries data, and a wide one fans out. */
export function drawWorkflow({ nodes, start, end, isVoting }: CompiledWorkflow, drawn = { nodes: 0 }): Diagram {
  drawn.nodes += nodes.length;
  const boxes = nodes.map(
    ({ id, type, handler: { subgraph } }): NestedNode => ({
      id,
      label: id,
      note: type,
      kind: type === "agent" ? "agent" : type === "human" ? "person" : "code",
      ...(subgraph && drawn.nodes < maxNodes && { inside: drawWorkflow(subgraph, drawn) }),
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
  return buildDiagram(
    [...createPorts("task", "result"), ...boxes],
    [
      ...start.map(({ id }) => ({ from: entryId, to: id })),
      ...arrows,
      ...finals.map(({ id }) => ({ from: id, to: exitId })),
    ],
  );
}
