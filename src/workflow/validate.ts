import { listOf } from "../util/validate.js";
import type { CompiledWorkflow, Edge, GraphOrigin, Node } from "./compiled-workflow.js";
import type { Report, SourceLocation } from "./file/report.js";
import type { GraphSpec } from "./file/schema.js";
import { findComponents, isCycle } from "./layers.js";

interface GraphDraft {
  readonly graph: GraphSpec;
  readonly origin: GraphOrigin;
  readonly nodes: ReadonlyMap<string, Node>;
  /** Set if an edge was left out over a mistake. What follows from that is not reported too. */
  readonly hasDroppedEdges: boolean;
  locate(node: Node): SourceLocation;
}

const canTrigger = ({ triggers, condition }: Edge): boolean => triggers && condition !== false;
const listIds = (nodes: readonly Node[]): string =>
  listOf(
    nodes.map(({ id }) => `"${id}"`),
    10,
  );

/** Finds where a graph starts and ends, and reports what is wrong with how its nodes hang together. */
export function validateGraph(draft: GraphDraft, report: Report): Pick<CompiledWorkflow, "start" | "end"> {
  const { graph } = draft;
  const all = [...draft.nodes.values()];
  if (all.length === 0)
    report.error(report.at(graph, "nodes"), "NO_ENTRY", "the graph has no nodes. Add one under nodes.");
  if (graph.is_majority_voting || all.length === 0) return { start: all, end: [] };
  const start = findStart(draft, all, report);
  const end = findEnd(draft, all, report);

  if (draft.hasDroppedEdges) return { start, end };
  const reached = new Set(start);
  for (const node of reached) for (const edge of node.edges) if (canTrigger(edge)) reached.add(edge.to);
  const remedy = "Add it to start, or lead an edge with a trigger to it.";
  for (const node of start.length > 0 ? all : [])
    if (!reached.has(node))
      report.warn(draft.locate(node), "UNREACHABLE", `nothing can start it, so it never runs. ${remedy}`);

  for (const members of findComponents(all, () => true)) {
    if (isCycle(members, () => true)) checkLoop(members, start, draft, report);
    else checkOutsideLoop(members[0] as Node, draft, report);
  }
  return { start, end };
}

function findStart({ graph, origin, nodes }: GraphDraft, all: readonly Node[], report: Report): Node[] {
  if (graph.start.length > 0)
    return [
      ...new Set(
        graph.start.flatMap(
          (id, index) => nodes.get(id) ?? report.unknown(report.at(graph.start, index), "node", id, nodes.keys()) ?? [],
        ),
      ),
    ];
  const targets = new Set(all.flatMap(({ edges }) => edges.map(({ to }) => to)));
  const roots = all.filter((node) => !targets.has(node));
  const location = report.at(graph, "start");
  if (origin === "root" || roots.length === 0) {
    const example = `start: [${(roots[0] ?? all[0])?.id}]`;
    return (
      report.error(
        location,
        "NO_ENTRY",
        `the graph has no start. List the nodes that are given the task, such as "${example}".`,
      ) ?? []
    );
  }
  report.warn(
    location,
    "NO_ENTRY",
    `the subgraph has no start, so it starts at ${listIds(roots)}, to which no edge leads. Add start to say so.`,
  );
  return roots;
}

function findEnd({ graph, origin, nodes, hasDroppedEdges }: GraphDraft, all: readonly Node[], report: Report): Node[] {
  const { end } = graph;
  const sinks = all.filter(({ edges }) => edges.length === 0);
  // ChatDev does not look at the end of a subgraph's file, so a working one may be wrong.
  const level = origin === "file" ? "warn" : "error";
  if (!end && sinks.length !== 1 && !hasDroppedEdges) {
    const why = sinks.length === 0 ? "every node has an edge that leads on" : `no edge leads on from ${listIds(sinks)}`;
    report[level](
      report.at(graph),
      "DEAD_END",
      `it is not clear which node gives the result, since ${why}. Name it under "end".`,
    );
  }
  const severity = origin === "file" ? "warning" : "error";
  return (end ?? []).flatMap(
    (id, index) =>
      nodes.get(id) ?? report.unknown(report.at(end as string[], index), "node", id, nodes.keys(), "", severity) ?? [],
  );
}

function checkLoop(
  members: readonly Node[],
  start: readonly Node[],
  { graph, locate }: GraphDraft,
  report: Report,
): void {
  const inside = new Set(members);
  const starts = start.filter((node) => inside.has(node));
  if (starts.length > 1)
    report.error(
      report.at(graph, "start"),
      "CYCLE",
      `${listIds(starts)} lie in one loop, which can have only one entry. Keep one of them in start.`,
    );
  if (members.some(({ edges }) => edges.some((edge) => canTrigger(edge) && !inside.has(edge.to)))) return;
  // Without an exit, a loop still ends when a condition on the way round fails.
  const isCertain = ({ triggers, condition, process }: Edge): boolean => triggers && condition === true && !process;
  const endless = findComponents(
    members.filter(({ handler }) => handler.rounds === undefined),
    isCertain,
  ).find((part) => isCycle(part, isCertain));
  if (!endless) return;
  const remedy = "Add an edge that leads out of it, from a loop_counter or with a condition.";
  report.warn(
    locate(endless[0] as Node),
    "CYCLE",
    `the loop of ${listIds(endless)} has no exit, so it runs until its rounds are used up. ${remedy}`,
  );
}

function checkOutsideLoop(node: Node, { locate }: GraphDraft, report: Report): void {
  if (node.type !== "loop_counter" || node.handler.rounds === 1 || node.fanOut) return;
  const what =
    "it lies outside any loop, so it runs once at most and stays silent, and an edge to it ends a loop at once.";
  report.warn(locate(node), "DEAD_END", `${what} Add an edge from it back into the loop.`);
}
