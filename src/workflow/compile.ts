import {
  type CompiledWorkflow,
  type Edge,
  type GraphOrigin,
  type LoadContext,
  type Node,
  type NodeHandler,
  workspace,
} from "./compiled-workflow.js";
import { compileEdge } from "./edge.js";
import type { EdgeSpec, GraphSpec, NodeSpec } from "./file/schema.js";
import { sharedResources } from "./layers.js";
import { MemoryStore } from "./memory.js";
import { agentHandler } from "./nodes/agent.js";
import { pythonHandler } from "./nodes/python.js";
import { counterHandler, humanHandler, literalHandler, passthroughHandler, timerHandler } from "./nodes/simple.js";
import { compileFanOut, fanOutSignature } from "./split.js";
import { validateGraph } from "./validate.js";

export interface CompileContext extends LoadContext {
  /** Undefined if the file cannot be used, which has then been reported. */
  loadSubgraph(config: { readonly path: string }): CompiledWorkflow | undefined;
}

function createHandler(
  node: NodeSpec,
  stores: ReadonlyMap<string, MemoryStore>,
  compileContext: CompileContext,
): NodeHandler {
  switch (node.type) {
    case "agent":
      return agentHandler(node.id, node.context_window, node.config, stores, compileContext);
    case "human":
      return humanHandler(node.id, node.config);
    case "python":
      return pythonHandler(node.id, node.config, compileContext);
    case "literal":
      return literalHandler(node.config);
    case "passthrough":
      return passthroughHandler(node.config);
    case "loop_counter":
      return counterHandler(node.config);
    case "loop_timer":
      return timerHandler(node.config);
    case "subgraph": {
      const { type, config } = node.config;
      const subgraph =
        type === "file"
          ? compileContext.loadSubgraph(config)
          : compileWorkflow(config as GraphSpec, "inline", compileContext);
      const shares = [...new Set(subgraph?.nodes.flatMap(sharedResources))].filter(
        (shared) => shared === workspace || typeof shared === "string",
      );
      return {
        shares,
        subgraph,
        run: (input, execution) => execution.runSubgraph(subgraph as CompiledWorkflow, input),
      };
    }
  }
}

/** Things by their names. Of two with one name, the second is reported and left out. */
function byName<Spec extends object, Made>(
  specs: readonly Spec[],
  key: keyof Spec & string,
  make: (spec: Spec) => Made,
  { report }: LoadContext,
): Map<string, Made> {
  const made = new Map<string, Made>();
  const lines = new Map<string, number>();
  for (const spec of specs) {
    const [name, location, thing] = [spec[key] as string, report.at(spec, key), make(spec)];
    if (made.has(name))
      report.error(location, "REPEATED_NAME", `the ${key} "${name}" is taken on line ${lines.get(name)}. Rename one.`);
    else {
      made.set(name, thing);
      lines.set(name, location.item.line);
    }
  }
  return made;
}

export function compileWorkflow(
  graph: GraphSpec,
  origin: GraphOrigin,
  compileContext: CompileContext,
): CompiledWorkflow {
  const { report } = compileContext;
  const stores = byName(graph.memory, "name", (spec) => new MemoryStore(spec, compileContext), compileContext);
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
        handler: createHandler(spec, stores, compileContext),
      };
      specs.set(node, spec);
      return node;
    },
    compileContext,
  );
  if (graph.is_majority_voting) {
    if (graph.edges.length > 0)
      report.warn(
        report.at(graph, "edges"),
        "UNSUPPORTED",
        "a graph that votes has no use for edges: every node is given the task.",
      );
  } else connect(graph.edges, nodes, compileContext);
  const hasDroppedEdges =
    report.hasGaps(graph.edges) || graph.edges.some(({ from, to }) => !nodes.has(from) || !nodes.has(to));
  const { start, end } = validateGraph(
    { graph, origin, nodes, hasDroppedEdges, locate: (node) => report.at(specs.get(node) as NodeSpec) },
    report,
  );
  return { nodes: [...nodes.values()], start, end, isVoting: graph.is_majority_voting };
}

function connect(specs: readonly EdgeSpec[], nodes: ReadonlyMap<string, Node>, loadContext: LoadContext): void {
  const { report } = loadContext;
  const pairs = new Map<string, { spec: EdgeSpec; from: Node; edge: Edge; fanOut: Node["fanOut"] }>();
  for (const spec of specs) {
    const [from, to] = (["from", "to"] as const).map(
      (key) => nodes.get(spec[key]) ?? report.unknown(report.at(spec, key), "node", spec[key], nodes.keys()),
    );
    // Made even if it leads nowhere, for the other mistakes in it.
    const [edge, fanOut] = [
      compileEdge(spec, to as Node, loadContext),
      spec.dynamic && compileFanOut(spec.dynamic, loadContext),
    ];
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
    const isSerial = edge.to.type === "subgraph" && edge.to.handler.shares?.some((shared) => shared !== workspace);
    edge.to.fanOut ??= fanOut && isSerial ? { ...fanOut, maxParallel: 1 } : fanOut;
    if (fanOutSignature(first) !== fanOutSignature(spec.dynamic))
      report.error(
        report.at(spec, "dynamic"),
        "INVALID_VALUE",
        `its dynamic differs from the one on line ${report.at(first).item.line}, which leads to the same node. Make them the same.`,
      );
  }
}
