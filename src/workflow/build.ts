import { type Chart, type Edge, type Home, type Loading, type Node, type Work, workspace } from "./chart.js";
import { edgeOf } from "./edge.js";
import type { EdgeSpec, GraphSpec, NodeSpec } from "./file/schema.js";
import { sharesOf } from "./layout.js";
import { Store } from "./memory.js";
import { agentWork } from "./nodes/agent.js";
import { pythonWork } from "./nodes/python.js";
import { counterWork, humanWork, literalWork, passthroughWork, timerWork } from "./nodes/simple.js";
import { checkShape } from "./shape.js";
import { essenceOf, fanOutOf } from "./split.js";

export interface Building extends Loading {
  /** Undefined if the file cannot be used, which has then been reported. */
  chartAt(config: { readonly path: string }): Chart | undefined;
}

function workOf(node: NodeSpec, stores: ReadonlyMap<string, Store>, building: Building): Work {
  switch (node.type) {
    case "agent":
      return agentWork(node.id, node.context_window, node.config, stores, building);
    case "human":
      return humanWork(node.id, node.config);
    case "python":
      return pythonWork(node.id, node.config, building);
    case "literal":
      return literalWork(node.config);
    case "passthrough":
      return passthroughWork(node.config);
    case "loop_counter":
      return counterWork(node.config);
    case "loop_timer":
      return timerWork(node.config);
    case "subgraph": {
      const { type, config } = node.config;
      const subgraph = type === "file" ? building.chartAt(config) : chartOf(config as GraphSpec, "inline", building);
      const shares = [...new Set(subgraph?.nodes.flatMap(sharesOf))].filter(
        (shared) => shared === workspace || typeof shared === "string",
      );
      return { shares, subgraph, run: (input, firing) => firing.runSubgraph(subgraph as Chart, input) };
    }
  }
}

/** Things by their names. Of two with one name, the second is reported and left out. */
function byName<Spec extends object, Made>(
  specs: readonly Spec[],
  key: keyof Spec & string,
  make: (spec: Spec) => Made,
  { report }: Loading,
): Map<string, Made> {
  const made = new Map<string, Made>();
  const lines = new Map<string, number>();
  for (const spec of specs) {
    const [name, spot, thing] = [spec[key] as string, report.at(spec, key), make(spec)];
    if (made.has(name))
      report.error(spot, "REPEATED_NAME", `the ${key} "${name}" is taken on line ${lines.get(name)}. Rename one.`);
    else {
      made.set(name, thing);
      lines.set(name, spot.item.line);
    }
  }
  return made;
}

export function chartOf(graph: GraphSpec, home: Home, building: Building): Chart {
  const { report } = building;
  const stores = byName(graph.memory, "name", (spec) => new Store(spec, building), building);
  const specs = new Map<Node, NodeSpec>();
  const nodes = byName(
    graph.nodes,
    "id",
    (spec): Node => {
      if (!spec.log_output)
        report.warn(
          report.at(spec, "log_output"),
          "UNSUPPORTED",
          "log_output has no effect: a saved run must hold every output. To save none, use --no-storage.",
        );
      const node = {
        id: spec.id,
        type: spec.type,
        window: spec.context_window,
        edges: [],
        work: workOf(spec, stores, building),
      };
      specs.set(node, spec);
      return node;
    },
    building,
  );
  if (graph.is_majority_voting) {
    if (graph.edges.length > 0)
      report.warn(
        report.at(graph, "edges"),
        "UNSUPPORTED",
        "a graph that votes has no use for edges: every node is given the task.",
      );
  } else connect(graph.edges, nodes, building);
  const lacksEdges =
    report.hasGaps(graph.edges) || graph.edges.some(({ from, to }) => !nodes.has(from) || !nodes.has(to));
  const { start, end } = checkShape(
    { graph, home, nodes, lacksEdges, spotOf: (node) => report.at(specs.get(node) as NodeSpec) },
    report,
  );
  return { nodes: [...nodes.values()], start, end, isVoting: graph.is_majority_voting };
}

function connect(specs: readonly EdgeSpec[], nodes: ReadonlyMap<string, Node>, loading: Loading): void {
  const { report } = loading;
  const pairs = new Map<string, { spec: EdgeSpec; from: Node; edge: Edge; fanOut: Node["fanOut"] }>();
  for (const spec of specs) {
    const [from, to] = (["from", "to"] as const).map(
      (key) => nodes.get(spec[key]) ?? report.unknown(report.at(spec, key), "node", spec[key], nodes.keys()),
    );
    // Made even if it leads nowhere, for the other mistakes in it.
    const [edge, fanOut] = [edgeOf(spec, to as Node, loading), spec.dynamic && fanOutOf(spec.dynamic, loading)];
    if (!from || !to) continue;
    const pair = JSON.stringify([spec.from, spec.to]);
    const earlier = pairs.get(pair);
    const remedy = "Keep one; to pass on either of two words, list both under any.";
    if (earlier)
      report.warn(
        report.at(spec),
        "REPEATED_NAME",
        `it replaces the edge between the same nodes on line ${report.at(earlier.spec).item.line}. ${remedy}`,
      );
    pairs.set(pair, { spec, from, edge, fanOut });
  }
  const firsts = new Map<Node, NonNullable<EdgeSpec["dynamic"]>>();
  for (const { spec, from, edge, fanOut } of pairs.values()) {
    from.edges.push(edge);
    if (!spec.dynamic) continue;
    const first = firsts.get(edge.to) ?? spec.dynamic;
    firsts.set(edge.to, first);
    // A subgraph writes to a lasting memory as it goes, so units side by side would read each other's by luck.
    const isInTurn = edge.to.type === "subgraph" && edge.to.work.shares?.some((shared) => shared !== workspace);
    edge.to.fanOut ??= fanOut && isInTurn ? { ...fanOut, maxParallel: 1 } : fanOut;
    if (essenceOf(first) !== essenceOf(spec.dynamic))
      report.error(
        report.at(spec, "dynamic"),
        "INVALID_VALUE",
        `its dynamic differs from the one on line ${report.at(first).item.line}, which leads to the same node. Make them the same.`,
      );
  }
}
