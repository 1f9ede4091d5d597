import { z } from "zod";
import { actionName, type Named } from "../agent/message.js";
import type { RunOptions } from "../agent/run-options.js";
import type { Box, Diagram } from "../diagram/diagram.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { check, checkOptions, didYouMean, listOf } from "../util/validate.js";
import { type Layout, layOut } from "./compile.js";
import { drawShape } from "./draw.js";
import type { Performance } from "./execution.js";
import { Flow } from "./flow.js";
import { checkedOutput, FunctionNode, type NodeFunction } from "./function-node.js";
import type { GraphContext, TriggeredBy } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import {
  defaultKey,
  type Fields,
  fieldsSchema,
  type KeyMap,
  type Keys,
  keyMapOf,
  keysSchema,
  mergeKeys,
} from "./keys.js";
import {
  type Fitted,
  type GraphNode,
  type Look,
  type NodeOptions,
  nodeOptionsSchema,
  type Reducers,
  reducersSchema,
  type Settings,
  type Site,
  settingsOf,
} from "./node.js";
import { ParsedFields } from "./parsed-fields.js";
import { type NodeLike, type NodeLikeOptions, RunnableNode } from "./runnable-node.js";
import { Attributes, type Ending, pass, stuck } from "./scheduler.js";
import { type Edge, entry, exit, keysOn, type Shape, terminate } from "./shape.js";

/** A node of this graph, its name, or one of "entry" and "exit". In a loop, also "controller" and "terminate". */
export type End = GraphNode | string;

export interface GraphRunOptions extends RunOptions {
  readonly attributes?: Fields;
}

export interface GraphOptions extends Partial<NodeOptions> {
  /** A list of nodes, or a map from names to functions, actions, roles, teams and patterns. */
  readonly nodes?:
    | readonly (GraphNode | Exclude<NodeLike, { hire: unknown }>)[]
    | Readonly<Record<string, GraphNode | NodeFunction | NodeLike>>;
  readonly edges?: readonly (readonly [from: End, to: End, keys?: Keys])[];
  /** For a field that several edges bring to its exit. */
  readonly exitReducers?: Reducers;
}

export const graphOptionsSchema = nodeOptionsSchema.partial({ name: true }).extend({
  nodes: z.union([z.array(z.unknown()), fieldsSchema], "expected a list or a map").optional(),
  edges: z
    .array(z.tuple([z.unknown(), z.unknown(), z.unknown().optional()], "expected [from, to] or [from, to, keys]"))
    .optional(),
  exitReducers: reducersSchema,
});

const ports = new Map([
  [entry, entry],
  [exit, exit],
  ["controller", "controller"],
  [terminate, terminate],
]);
const deepest = 100;

/** Nodes, and edges that carry named fields between them. It has no cycles: for those, put a Loop into it. */
export class Graph extends Flow<Fields, Fields, GraphRunOptions, { readonly attributes: Fields }> implements GraphNode {
  readonly "~node" = true;
  /** @internal */
  readonly settings: Settings;
  /** @internal */
  protected readonly exitReducers: Reducers;
  readonly #nodes = new Map<string, GraphNode>();
  readonly #edges = new Map<string, Edge>();

  constructor(options: GraphOptions = {}) {
    checkOptions(graphOptionsSchema, options, `The graph ${options?.name ?? new.target.name}`, {
      extensible: new.target !== Graph,
    });
    super(options.name ?? (new.target === Graph ? "graph" : new.target.name));
    this.settings = settingsOf(options, "all");
    this.exitReducers = options.exitReducers ?? {};
    const { nodes = [], edges = [] } = options;
    if (Array.isArray(nodes)) for (const node of nodes) this.addNode(node);
    else for (const [name, node] of Object.entries(nodes)) this.addNode(name, node as NodeLike);
    for (const [from, to, keys] of edges) this.addEdge(from, to, keys);
  }

  /** Adds a node, and returns it. An action, a role, a team, a state machine or a pattern is made into one. */
  addNode<Node extends GraphNode>(node: Node): Node;
  addNode(guest: Exclude<NodeLike, { hire: unknown }>): GraphNode;
  addNode<Input = Fields, Attributes = Fields>(
    name: string,
    run: NodeFunction<Input, Attributes>,
    options?: Omit<NodeOptions, "name">,
  ): GraphNode;
  addNode(name: string, guest: NodeLike | GraphNode, options?: NodeLikeOptions): GraphNode;
  addNode(first: unknown, second?: unknown, options: NodeLikeOptions = {}): GraphNode {
    const given = typeof first === "string" ? second : first;
    const name = typeof first === "string" ? first : actionName(Object(first) as Named);
    const refuse = (problem: string): TroupeError =>
      new TroupeError("INVALID_GRAPH", `${this.name} cannot take the node "${name}": ${problem}`);
    const isNode = typeof given === "object" && given !== null && "fit" in given;
    const isPlainFunction = typeof given === "function" && typeof given.prototype?.run !== "function";
    if (isNode && ((given as GraphNode).name !== name || Object.keys(options).length > 0))
      throw refuse(
        `a node takes its name and options when it is made, and this one is "${(given as GraphNode).name}".`,
      );
    if (ports.has(String(name).toLowerCase()) || this.#nodes.has(name))
      throw refuse("that name is taken. Choose another.");
    const node = isNode
      ? (given as GraphNode)
      : isPlainFunction
        ? new FunctionNode({ ...options, name, run: given as NodeFunction })
        : new RunnableNode(given as NodeLike, { ...options, name });
    this.#nodes.set(name, node);
    return node;
  }

  /** `keys` are the fields that it carries: by default "message", and with `[]` none, so that it only sets the order. */
  addEdge(from: End, to: End, keys: Keys = [defaultKey]): this {
    const edge = { from: this.#endOf(from, entry), to: this.#endOf(to, exit) };
    const what = `The edge from ${edge.from} to ${edge.to}`;
    if (this.#edges.has(`${edge.from}.${edge.to}`))
      throw new TroupeError("INVALID_GRAPH", `${what} is there already. Put all its fields on one.`);
    this.#edges.set(`${edge.from}.${edge.to}`, { ...edge, keys: keyMapOf(check(keysSchema, keys, what)) });
    return this;
  }

  edgeFromEntry(to: End, keys?: Keys): this {
    return this.addEdge(entry, to, keys);
  }

  edgeToExit(from: End, keys?: Keys): this {
    return this.addEdge(from, exit, keys);
  }

  /** @internal */
  diagram(): Diagram {
    return drawShape(this.shapeAt({ inputs: new Map(), outputs: new Map() }), [this], this.controller);
  }

  /** @internal */
  draw(site: Pick<Site, "inputs" | "outputs" | "parents">): Look {
    if (site.parents.includes(this)) return { kind: "group" };
    return { kind: "group", inside: drawShape(this.shapeAt(site), [...site.parents, this], this.controller) };
  }

  /** @internal How its controller is drawn, if it has one. */
  protected get controller(): Box | undefined {
    return undefined;
  }

  /** @internal */
  get isLoop(): boolean {
    return false;
  }

  /** @internal */
  get inputKeys(): string[] {
    return [...this.needs().keys()];
  }

  /** @internal */
  override get ownOptions(): z.ZodRawShape {
    return { attributes: fieldsSchema.optional() };
  }

  /** @internal */
  fit(site: Site): Fitted {
    if (site.parents.includes(this) || site.parents.length > deepest) {
      site.report("CYCLE", `lies inside itself, or over ${deepest} graphs deep.`);
      return { gives: site.outputs, fire: () => Promise.reject() };
    }
    const { layout, gives, run } = this.prepare(site);
    return {
      gives,
      writes: layout.writes,
      maySkip: layout.maySkip && !this.isLoop,
      check: (play) => this.checkNodes(layout, play.within(this.name)),
      fire: async (play, arrival) => {
        const attributes = new Attributes(arrival.attributes);
        const { output, unrouted, from } = await run(play, arrival.input, arrival.from, attributes, false);
        return { output: output ?? {}, written: attributes.written, from, ...(!output && { chosen: [], unrouted }) };
      },
    };
  }

  /** @internal */
  perform(given?: RunInput): Performance {
    const findings: Finding[] = [];
    const needs = this.needs();
    const attributes = new Attributes({ ...this.settings.attributes, ...given?.attributes });
    const input = given ? this.#checkedInput(given.input, needs) : {};
    const { layout, run } = this.prepare({
      path: "",
      inputs: mergeKeys([keyMapOf(Object.keys(input)), needs]),
      outputs: new Map(),
      attributes: new Set(Object.keys(attributes.values)),
      parents: [],
      findings,
      report: (code, problem, severity = "error") =>
        findings.push({ severity, code, message: `${this.name} ${problem}` }),
    });
    let output: Fields = {};
    return {
      findings,
      check: (play) => this.checkNodes(layout, play),
      play: async (play) => {
        ParsedFields.of(play).add(needs, input);
        output = (await run(play, input, play.origin, attributes, true)).output as Fields;
      },
      result: () => ({ output, attributes: attributes.values }),
    };
  }

  /** @internal A kind of graph may shape itself to the edges around it. */
  protected shapeAt(_site: Pick<Site, "inputs" | "outputs">): Shape {
    return { nodes: this.#nodes, edges: [...this.#edges.values()] };
  }

  /** @internal The fields that its input must have. */
  protected needs(): KeyMap {
    return keysOn([...this.#edges.values()].filter(({ from }) => from === entry));
  }

  /** @internal */
  protected prepare(site: Frame): Prepared {
    const { path, findings, attributes } = site;
    const around = { path, findings, attributes, parents: [...site.parents, this], exitReducers: this.exitReducers };
    const layout = layOut(this.shapeAt(site), { ...around, outputs: site.outputs, source: site.inputs, isLoop: false });
    const run: Prepared["run"] = async (play, input, from, attributes, isOutermost) => {
      const ending = await pass(
        isOutermost ? play : play.within(this.name),
        layout,
        { output: input, from },
        attributes,
        this.exitReducers,
      );
      if (isOutermost && !ending.output) throw stuck(`the exit of ${this.name}`, ending);
      return ending;
    };
    return { layout, gives: keysOn(layout.into.get(exit)), run };
  }

  /** @internal */
  protected async checkNodes({ fitted }: Layout, play: GraphContext): Promise<void> {
    await Promise.all(
      [...fitted].map(([name, node]) =>
        node.check?.(play).catch((error) => Promise.reject(play.withLocation(error, name))),
      ),
    );
  }

  #checkedInput(input: Fields, needs: KeyMap): Fields {
    const missing = [...needs].find(([name, { type }]) => !(name in input) && !type?.safeParse(undefined).success)?.[0];
    if (missing === undefined) return checkedOutput(input, needs, needs);
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The input of ${this.name} needs the field "${missing}", and has ${listOf(Object.keys(input))}.`,
    );
  }

  #endOf(end: End, usualPort: string): string {
    const name = typeof end === "string" ? end : String(end?.name);
    const port = typeof end === "string" ? ports.get(name.toLowerCase()) : undefined;
    const refuse = (problem: string): TroupeError => new TroupeError("INVALID_GRAPH", `${this.name} ${problem}`);
    if (port === usualPort || (this.isLoop && port !== undefined && port !== terminate)) return usualPort;
    if (port === terminate && this.isLoop && usualPort === exit) return terminate;
    if (port)
      throw refuse(
        `can have no edge ${usualPort === entry ? "from" : "to"} "${name}".${this.isLoop ? "" : " Only a Loop has a controller and terminate."}`,
      );
    const known = this.#nodes.get(name);
    if (known && (typeof end === "string" || known === end || !("~node" in end))) return name;
    const names = [...this.#nodes.keys()];
    throw refuse(
      known
        ? `has another node of the name "${name}". Use that one.`
        : `has no node "${name}".${didYouMean(name, names)} Add it before its edges. It has ${listOf(names)}.`,
    );
  }
}

/** @internal What a graph needs to know of its surroundings. */
export type Frame = Pick<Site, "path" | "inputs" | "outputs" | "attributes" | "parents" | "findings" | "report">;

/** @internal */
export interface Prepared {
  readonly layout: Layout;
  readonly gives: KeyMap;
  run(
    play: GraphContext,
    input: Fields,
    from: TriggeredBy,
    attributes: Attributes,
    isOutermost: boolean,
  ): Promise<Ending>;
}
