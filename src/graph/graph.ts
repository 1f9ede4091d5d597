import { z } from "zod";
import { actionClass } from "../agent/action.js";
import { actionName, type Named } from "../agent/message.js";
import type { RunOptions } from "../agent/run-options.js";
import { protocolOf } from "../agent/runnable.js";
import type { Team } from "../team/team.js";
import { TroupeError } from "../util/errors.js";
import { check, checkOptions, didYouMean, listOf } from "../util/validate.js";
import { flowKey, servicesKey } from "./definition.js";
import { Flow } from "./flow.js";
import { GraphDefinition } from "./graph-definition.js";
import { defaultKey, type Fields, fieldsSchema, type Keys, keysSchema, toKeyMap } from "./keys.js";
import {
  type GraphNode,
  isGraphNode,
  type NodeOptions,
  nodeKey,
  nodeOptionsSchema,
  type Reducers,
  reducersSchema,
} from "./node.js";
import { FunctionNode, type FunctionNodeOptions, type NodeFunction } from "./nodes/function-node.js";
import { type NodeLike, type NodeLikeOptions, RunnableNode } from "./nodes/runnable-node.js";
import { entry, exit, terminate } from "./topology.js";

/** A node of this graph, its name, or one of "entry" and "exit". In a loop, also "controller" and "terminate". */
export type EdgeEnd = GraphNode | string;

/** The options of `graph.run`. */
export interface GraphRunOptions extends RunOptions {
  /** The initial values of the graph's attributes, which nodes read through `pullKeys`. */
  readonly attributes?: Fields;
}

/** The options of `new Graph()`. */
export interface GraphOptions extends Partial<NodeOptions>, Pick<RunOptions, "use" | "services"> {
  /** A list of nodes, or a map from names to functions, actions, roles, teams and patterns. */
  readonly nodes?:
    | readonly (GraphNode | Exclude<NodeLike, Team>)[]
    | Readonly<Record<string, GraphNode | NodeFunction | NodeLike>>;
  /** The edges, each as the arguments of `addEdge`. */
  readonly edges?: readonly (readonly [from: EdgeEnd, to: EdgeEnd, keys?: Keys])[];
  /** How to combine a field that several edges deliver to the exit. */
  readonly exitReducers?: Reducers;
}

export const graphOptionsSchema = nodeOptionsSchema.partial({ name: true }).extend({
  nodes: z.union([z.array(z.unknown()), fieldsSchema], "expected a list or a map").optional(),
  edges: z
    .array(z.tuple([z.unknown(), z.unknown(), z.unknown().optional()], "expected [from, to] or [from, to, keys]"))
    .optional(),
  exitReducers: reducersSchema,
  use: z.unknown().optional(),
  services: z.unknown().optional(),
});

const ports = new Map([
  [entry, entry],
  [exit, exit],
  ["controller", "controller"],
  [terminate, terminate],
]);
/** The method by which Loop and its subclasses supply their own definition. */
export const createDefinition = Symbol("createDefinition");

/**
 * A dataflow graph: its edges carry named fields between nodes, and independent nodes run in parallel. Each node's
 * result is saved, so a resumed run does not repeat it. A Graph has no cycles: nest a `Loop` to repeat, or use a
 * `StateGraph`.
 */
export class Graph extends Flow<Fields, Fields, GraphRunOptions, { readonly attributes: Fields }> implements GraphNode {
  readonly "~node" = true;
  readonly #definition: GraphDefinition;

  constructor(options: GraphOptions = {}) {
    checkOptions(graphOptionsSchema, options, `The graph ${options?.name ?? new.target.name}`, {
      extensible: new.target !== Graph,
    });
    super(options.name ?? (new.target === Graph ? "graph" : new.target.name), options.use, new.target !== Graph);
    if (options.services) Reflect.set(this, servicesKey, options.services);
    this.#definition = this[createDefinition](options);
    const { nodes = [], edges = [] } = options;
    if (Array.isArray(nodes)) for (const node of nodes) this.addNode(node);
    else for (const [name, node] of Object.entries(nodes)) this.addNode(name, node as NodeLike);
    for (const [from, to, keys] of edges) this.addEdge(from, to, keys);
  }

  /** Adds a node and returns it. An action, a role, a team, a StateGraph or a pattern is wrapped in a node. */
  addNode<Node extends GraphNode>(node: Node): Node;
  /** Adds an action, a role, a graph or a pattern under its own name, and returns its node. */
  addNode(runnable: Exclude<NodeLike, Team>): GraphNode;
  /** Adds a function as a node, and returns the node. */
  addNode<Input = Fields, Attributes = Fields>(
    name: string,
    run: NodeFunction<Input, Attributes>,
    options?: Omit<FunctionNodeOptions, "name" | "run">,
  ): GraphNode;
  /** Adds an action, a role, a team, a graph or a pattern under this name, and returns its node. */
  addNode(name: string, runnable: NodeLike | GraphNode, options?: NodeLikeOptions): GraphNode;
  addNode(first: unknown, second?: unknown, options: NodeLikeOptions = {}): GraphNode {
    const given = typeof first === "string" ? second : first;
    const name = typeof first === "string" ? first : actionName(Object(first) as Named);
    const refuse = (problem: string): TroupeError =>
      new TroupeError("INVALID_GRAPH", `${this.name} cannot take the node "${name}": ${problem}`);
    const isNode = isGraphNode(given);
    const isPlainFunction = typeof given === "function" && !(actionClass in given) && !protocolOf(given.prototype);
    if (isNode && (given.name !== name || Object.keys(options).length > 0))
      throw refuse(`a node takes its name and options when it is made, and this one is "${given.name}".`);
    if (ports.has(String(name).toLowerCase()) || this.#definition.nodes.has(name))
      throw refuse("that name is taken. Choose another.");
    const node = isNode
      ? given
      : isPlainFunction
        ? new FunctionNode({ ...options, name, run: given as NodeFunction })
        : new RunnableNode(given as NodeLike, { ...options, name });
    this.#definition.nodes.set(name, node);
    return node;
  }

  /**
   * Connects two nodes. `keys` are the fields that the edge carries, by default "message". With `[]` it only sets the
   * order.
   */
  addEdge(from: EdgeEnd, to: EdgeEnd, keys: Keys = [defaultKey]): this {
    const edge = { from: this.#resolveEnd(from, entry), to: this.#resolveEnd(to, exit) };
    const what = `The edge from ${edge.from} to ${edge.to}`;
    if (this.#definition.edges.has(`${edge.from}.${edge.to}`))
      throw new TroupeError("INVALID_GRAPH", `${what} is there already. Put all its fields on one.`);
    this.#definition.edges.set(`${edge.from}.${edge.to}`, { ...edge, keys: toKeyMap(check(keysSchema, keys, what)) });
    return this;
  }

  /** Sends fields of the graph's input to a node. By default the field "message". */
  edgeFromEntry(to: EdgeEnd, keys?: Keys): this {
    return this.addEdge(entry, to, keys);
  }

  /** Makes fields of a node a part of the graph's output. By default the field "message". */
  edgeToExit(from: EdgeEnd, keys?: Keys): this {
    return this.addEdge(from, exit, keys);
  }

  /** @internal */
  get [flowKey](): GraphDefinition {
    return this.#definition;
  }

  /** @internal */
  get [nodeKey](): GraphDefinition {
    return this.#definition;
  }

  /** @internal The constructor calls it, before the fields of a subclass exist. */
  [createDefinition](options: GraphOptions): GraphDefinition {
    return new GraphDefinition(this, options);
  }

  #resolveEnd(end: EdgeEnd, allowedPort: string): string {
    const name = typeof end === "string" ? end : String(end?.name);
    const { isLoop } = this.#definition;
    const port = typeof end === "string" ? ports.get(name.toLowerCase()) : undefined;
    const refuse = (problem: string): TroupeError => new TroupeError("INVALID_GRAPH", `${this.name} ${problem}`);
    if (port === allowedPort || (isLoop && port !== undefined && port !== terminate)) return allowedPort;
    if (port === terminate && isLoop && allowedPort === exit) return terminate;
    if (port)
      throw refuse(
        `can have no edge ${allowedPort === entry ? "from" : "to"} "${name}".${isLoop ? "" : " Only a Loop has a controller and terminate."}`,
      );
    const known = this.#definition.nodes.get(name);
    if (known && (typeof end === "string" || known === end || !isGraphNode(end))) return name;
    const names = [...this.#definition.nodes.keys()];
    throw refuse(
      known
        ? `has another node of the name "${name}". Use that one.`
        : `has no node "${name}".${didYouMean(name, names)} Add it before its edges. It has ${listOf(names)}.`,
    );
  }
}
