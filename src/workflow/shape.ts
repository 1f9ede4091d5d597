import { listOf } from "../util/validate.js";
import type { Chart, Edge, Home, Node } from "./chart.js";
import type { Report, Spot } from "./file/report.js";
import type { GraphSpec } from "./file/schema.js";
import { componentsOf, isCycle } from "./layout.js";

interface Draft {
  readonly graph: GraphSpec;
  readonly home: Home;
  readonly nodes: ReadonlyMap<string, Node>;
  /** Set if an edge was left out over a mistake. What follows from that is not reported too. */
  readonly lacksEdges: boolean;
  spotOf(node: Node): Spot;
}

const canLight = ({ triggers, condition }: Edge): boolean => triggers && condition !== false;
const idsOf = (nodes: readonly Node[]): string =>
  listOf(
    nodes.map(({ id }) => `"${id}"`),
    10,
  );

/** Finds where a graph starts and ends, and reports what is wrong with how its nodes hang together. */
export function checkShape(draft: Draft, report: Report): Pick<Chart, "start" | "end"> {
  const { graph } = draft;
  const all = [...draft.nodes.values()];
  if (all.length === 0)
    report.error(report.at(graph, "nodes"), "NO_ENTRY", "the graph has no nodes. Add one under nodes.");
  if (graph.is_majority_voting || all.length === 0) return { start: all, end: [] };
  const start = startOf(draft, all, report);
  const end = endOf(draft, all, report);

  if (draft.lacksEdges) return { start, end };
  const reached = new Set(start);
  for (const node of reached) for (const edge of node.edges) if (canLight(edge)) reached.add(edge.to);
  const remedy = "Add it to start, or lead an edge with a trigger to it.";
  for (const node of start.length > 0 ? all : [])
    if (!reached.has(node))
      report.warn(draft.spotOf(node), "UNREACHABLE", `nothing can start it, so it never runs. ${remedy}`);

  for (const members of componentsOf(all, () => true)) {
    if (isCycle(members, () => true)) checkLoop(members, start, draft, report);
    else checkOutsideLoop(members[0] as Node, draft, report);
  }
  return { start, end };
}

function startOf({ graph, home, nodes }: Draft, all: readonly Node[], report: Report): Node[] {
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
  const spot = report.at(graph, "start");
  if (home === "root" || roots.length === 0) {
    const example = `start: [${(roots[0] ?? all[0])?.id}]`;
    return (
      report.error(
        spot,
        "NO_ENTRY",
        `the graph has no start. List the nodes that are given the task, such as "${example}".`,
      ) ?? []
    );
  }
  report.warn(
    spot,
    "NO_ENTRY",
    `the subgraph has no start, so it starts at ${idsOf(roots)}, to which no edge leads. Add start to say so.`,
  );
  return roots;
}

function endOf({ graph, home, nodes, lacksEdges }: Draft, all: readonly Node[], report: Report): Node[] {
  const { end } = graph;
  const sinks = all.filter(({ edges }) => edges.length === 0);
  // ChatDev does not look at the end of a subgraph's file, so a working one may be wrong.
  const say = home === "file" ? "warn" : "error";
  if (!end && sinks.length !== 1 && !lacksEdges) {
    const why = sinks.length === 0 ? "every node has an edge that leads on" : `no edge leads on from ${idsOf(sinks)}`;
    report[say](
      report.at(graph),
      "DEAD_END",
      `it is not clear which node gives the result, since ${why}. Name it under "end".`,
    );
  }
  const severity = home === "file" ? "warning" : "error";
  return (end ?? []).flatMap(
    (id, index) =>
      nodes.get(id) ?? report.unknown(report.at(end as string[], index), "node", id, nodes.keys(), "", severity) ?? [],
  );
}

function checkLoop(members: readonly Node[], start: readonly Node[], { graph, spotOf }: Draft, report: Report): void {
  const inside = new Set(members);
  const starts = start.filter((node) => inside.has(node));
  if (starts.length > 1)
    report.error(
      report.at(graph, "start"),
      "CYCLE",
      `${idsOf(starts)} lie in one loop, which can have only one entry. Keep one of them in start.`,
    );
  if (members.some(({ edges }) => edges.some((edge) => canLight(edge) && !inside.has(edge.to)))) return;
  // Without an exit, a loop still ends when a condition on the way round fails.
  const isCertain = ({ triggers, condition, process }: Edge): boolean => triggers && condition === true && !process;
  const endless = componentsOf(
    members.filter(({ work }) => work.rounds === undefined),
    isCertain,
  ).find((part) => isCycle(part, isCertain));
  if (!endless) return;
  const remedy = "Add an edge that leads out of it, from a loop_counter or with a condition.";
  report.warn(
    spotOf(endless[0] as Node),
    "CYCLE",
    `the loop of ${idsOf(endless)} has no exit, so it runs until its rounds are used up. ${remedy}`,
  );
}

function checkOutsideLoop(node: Node, { spotOf }: Draft, report: Report): void {
  if (node.type !== "loop_counter" || node.work.rounds === 1 || node.fanOut) return;
  const what =
    "it lies outside any loop, so it fires once at most and stays silent, and an edge to it ends a loop at once.";
  report.warn(spotOf(node), "DEAD_END", `${what} Add an edge from it back into the loop.`);
}
