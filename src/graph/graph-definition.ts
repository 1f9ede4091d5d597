import { z } from "zod";
import type { Diagram, NestedNode } from "../diagram/diagram.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { listOf } from "../util/validate.js";
import { type CompiledGraph, compileGraph } from "./compile.js";
import type { FlowDefinition, FlowInstance } from "./definition.js";
import { drawTopology } from "./draw.js";
import type { GraphContext } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import { type Fields, fieldsSchema, fieldsToText, type KeyMap, mergeKeys, toKeyMap } from "./keys.js";
import {
  type CompiledNode,
  type GraphNode,
  type NodeAppearance,
  type NodeDefinition,
  type NodeInput,
  type NodeOptions,
  type NodeSettings,
  type NodeSite,
  nodeKey,
  type Reducers,
  resolveSettings,
} from "./node.js";
import { checkOutput } from "./nodes/function-node.js";
import { ParsedFields } from "./parsed-fields.js";
import { Attributes, type ScheduleResult, Scheduler, stuckError } from "./scheduler.js";
import { type Edge, edgeKeys, entry, exit, type Topology } from "./topology.js";

/** What a graph needs to know of where it is used. */
export type GraphSite = Pick<
  NodeSite,
  "path" | "inputs" | "outputs" | "attributes" | "parents" | "findings" | "report"
>;

export interface PreparedGraph {
  readonly compiled: CompiledGraph;
  /** The fields of its output. */
  readonly provides: KeyMap;
  run(
    context: GraphContext,
    received: Pick<NodeInput, "input" | "from">,
    attributes: Attributes,
    isOutermost: boolean,
  ): Promise<ScheduleResult>;
}

const maxDepth = 100;
const ownOptions = { attributes: fieldsSchema.optional() };
export const unconnected: Pick<NodeSite, "inputs" | "outputs"> = { inputs: new Map(), outputs: new Map() };

/** The internal side of a `Graph`, which runs both by itself and as a node. */
export class GraphDefinition implements FlowDefinition<unknown, Fields>, NodeDefinition {
  readonly isGraph = true;
  readonly isLoop: boolean = false;
  readonly ownOptions = ownOptions;
  readonly toText = fieldsToText;
  readonly settings: NodeSettings;
  readonly nodes = new Map<string, GraphNode>();
  readonly edges = new Map<string, Edge>();
  protected readonly exitReducers: Reducers;
  readonly #graph: { readonly name: string };

  constructor(
    graph: { readonly name: string },
    options: Omit<NodeOptions, "name"> & { readonly exitReducers?: Reducers },
  ) {
    this.#graph = graph;
    this.settings = resolveSettings(options, "all");
    this.exitReducers = options.exitReducers ?? {};
  }

  get name(): string {
    return this.#graph.name;
  }

  get inputKeys(): string[] {
    return [...this.requiredKeys().keys()];
  }

  get acceptedKeys(): string[] {
    return this.inputKeys;
  }

  get inputSchema(): z.ZodType {
    const keys = this.requiredKeys();
    const fields = this.inputKeys.map((name) => {
      const { type = z.string(), description } = keys.get(name) ?? {};
      return [name, description ? type.describe(description) : type];
    });
    return z.object(Object.fromEntries(fields));
  }

  get replyNode(): string | undefined {
    const { nodes, edges } = this.topologyAt(unconnected);
    const [last, ...others] = edges.filter(({ to }) => to === exit);
    if (!last || others.length > 0 || this.isLoop || Object.keys(this.exitReducers).length > 0) return undefined;
    const isOneText = last.keys.size === 1 && [...last.keys.values()].every(({ type }) => !type);
    // Another branch could fail or wait for a person once the text is out.
    const senders = new Set(edges.filter((edge) => edge !== last).map(({ from }) => from));
    const isLast = [...nodes.keys()].every((name) => senders.has(name) !== (name === last.from));
    return isOneText && isLast && nodes.get(last.from)?.[nodeKey].givesAnswer ? last.from : undefined;
  }

  diagram(): Diagram {
    return drawTopology(this.topologyAt(unconnected), [this], this.controller);
  }

  draw(site: Pick<NodeSite, "inputs" | "outputs" | "parents">): NodeAppearance {
    if (site.parents.includes(this)) return { kind: "group" };
    return { kind: "group", inside: drawTopology(this.topologyAt(site), [...site.parents, this], this.controller) };
  }

  compile(site: NodeSite): CompiledNode {
    if (site.parents.includes(this) || site.parents.length > maxDepth) {
      site.report("CYCLE", `lies inside itself, or over ${maxDepth} graphs deep.`);
      return { provides: site.outputs, execute: () => Promise.reject() };
    }
    const { compiled, provides, run } = this.prepare(site);
    return {
      provides,
      writes: compiled.writes,
      maySkip: compiled.maySkip && !this.isLoop,
      check: (context) => this.checkNodes(compiled, context.within(this.name)),
      execute: async (context, received) => {
        const attributes = new Attributes(received.attributes);
        const { output, unrouted, from } = await run(
          context.withMiddlewareOf(this.#graph),
          received,
          attributes,
          false,
        );
        return { output: output ?? {}, written: attributes.written, from, ...(!output && { chosen: [], unrouted }) };
      },
    };
  }

  instantiate(given?: RunInput): FlowInstance {
    const findings: Finding[] = [];
    const required = this.requiredKeys();
    const attributes = new Attributes({ ...this.settings.attributes, ...given?.attributes });
    const input = given ? this.#checkInput(given.input, required) : {};
    const { compiled, run } = this.prepare({
      path: "",
      inputs: mergeKeys([toKeyMap(Object.keys(input)), required]),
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
      check: (context) => this.checkNodes(compiled, context),
      async run(context) {
        ParsedFields.of(context).add(required, input);
        output = (await run(context, { input, from: context.origin }, attributes, true)).output as Fields;
      },
      result: () => ({ output, attributes: attributes.values }),
    };
  }

  /** The diagram node of its controller, if it has one. */
  protected get controller(): NestedNode | undefined {
    return undefined;
  }

  /** A subclass may derive its nodes and edges from the edges around it. */
  protected topologyAt(_site = unconnected): Topology {
    return { nodes: this.nodes, edges: [...this.edges.values()] };
  }

  /** The fields that its input must have. */
  protected requiredKeys(): KeyMap {
    return edgeKeys([...this.edges.values()].filter(({ from }) => from === entry));
  }

  protected prepare(site: GraphSite): PreparedGraph {
    const { exitReducers } = this;
    const options = { ...site, parents: [...site.parents, this], source: site.inputs, exitReducers, isLoop: false };
    const compiled = compileGraph(this.topologyAt(site), options);
    const run: PreparedGraph["run"] = async (outer, { input, from }, attributes, isOutermost) => {
      const context = isOutermost ? outer : outer.within(this.name);
      const result = await new Scheduler(context, compiled, { output: input, from }, attributes).run(exitReducers);
      if (isOutermost && !result.output) throw stuckError(`the exit of ${this.name}`, result);
      return result;
    };
    return { compiled, provides: edgeKeys(compiled.into.get(exit)), run };
  }

  protected async checkNodes({ members }: CompiledGraph, context: GraphContext): Promise<void> {
    const checks: Promise<unknown>[] = [];
    members.forEach(({ compiled: { check } }, name) => {
      if (check) checks.push(check(context).catch((error) => Promise.reject(context.withLocation(error, name))));
    });
    await Promise.all(checks);
  }

  #checkInput(input: Fields, required: KeyMap): Fields {
    const missing = [...required].find(
      ([name, { type }]) => !(name in input) && !type?.safeParse(undefined).success,
    )?.[0];
    if (missing === undefined) return checkOutput(input, required, required);
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The input of ${this.name} needs the field "${missing}", and has ${listOf(Object.keys(input))}.`,
    );
  }
}
