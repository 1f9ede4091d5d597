import { z } from "zod";
import type { ActionContext } from "../agent/action.js";
import type { NestedNode } from "../diagram/diagram.js";
import type { Finding } from "../util/finding.js";
import { copyJson } from "../util/json.js";
import { checkOptions } from "../util/validate.js";
import type { GraphContext, TriggeredBy } from "./graph-context.js";
import { type Fields, fieldsSchema, type KeyMap, type Keys, keysSchema, mergeKeys, toKeyMap } from "./keys.js";
import { functionSchema, nameSchema } from "./schemas.js";

/** A node's access to its run. Every call on it is recorded, and a resume does not repeat it. */
export type NodeContext = Pick<
  ActionContext,
  | "context"
  | "services"
  | "ask"
  | "model"
  | "run"
  | "step"
  | "now"
  | "random"
  | "exec"
  | "runCell"
  | "findTools"
  | "files"
  | "workspace"
  | "signal"
>;

/** How to combine the values that several edges deliver for one field. A function always gets a list. */
export type Reducers = Readonly<Record<string, "list" | ((values: never[]) => unknown)>>;

/** The options that every node of a Graph takes. */
export interface NodeOptions {
  /** Unique in its graph. */
  readonly name: string;
  /** The attributes of its graph that it can read. */
  readonly pullKeys?: Keys | "all" | "none";
  /** Which of its fields become attributes of its graph. */
  readonly pushKeys?: Keys | "all" | "none";
  /** Its own attributes. The ones that it pulls override them. */
  readonly attributes?: Fields;
  /** By default it waits for every edge that is not skipped. With "any" it runs on the first message. It runs only once. */
  readonly join?: "all" | "any";
  /** How to combine a field that several incoming edges deliver. */
  readonly reducers?: Reducers;
}

const keyChoiceSchema = z
  .union([z.enum(["all", "none"]), keysSchema], 'expected "all", "none", a list or a map')
  .optional();
export const reducersSchema = z
  .record(z.string(), z.union([z.literal("list"), functionSchema], 'expected "list" or a function'))
  .optional();
export const nodeOptionsSchema = z.object({
  name: nameSchema,
  pullKeys: keyChoiceSchema,
  pushKeys: keyChoiceSchema,
  attributes: fieldsSchema.optional(),
  join: z.enum(["all", "any"]).optional(),
  reducers: reducersSchema,
});

/** A node's options, with its defaults filled in. */
export interface NodeSettings {
  readonly pull: KeyMap | "all";
  readonly push: KeyMap | "all";
  readonly attributes: Fields;
  readonly joinsOnAny: boolean;
  readonly reducers: Reducers;
}

export function resolveSettings(options: Omit<NodeOptions, "name">, defaultKeys: "all" | "none"): NodeSettings {
  const { pullKeys = defaultKeys, pushKeys = defaultKeys, attributes = {}, join, reducers = {} } = options;
  const resolve = (keys: Keys | "all" | "none"): KeyMap | "all" =>
    keys === "all" ? keys : toKeyMap(keys === "none" ? [] : keys);
  return {
    pull: resolve(pullKeys),
    push: resolve(pushKeys),
    attributes: copyJson(attributes, "attributes", { freeze: true }),
    joinsOnAny: join === "any",
    reducers,
  };
}

/** What is known before the run about where a node is used. */
export interface NodeSite {
  /** Its name within the outermost graph. */
  readonly path: string;
  readonly inputs: KeyMap;
  readonly outputs: KeyMap;
  /** The names of the nodes that its edges lead to. */
  readonly receivers: readonly string[];
  /** The attributes that it can read. */
  readonly attributes: ReadonlySet<string>;
  /** The attributes that its graph has when it starts. */
  readonly existing: ReadonlySet<string>;
  /** The fields of its graph's input. */
  readonly fallback: ReadonlySet<string>;
  /** The graphs that contain it. */
  readonly parents: readonly object[];
  report(code: Finding["code"], problem: string, severity?: Finding["severity"]): void;
  /** A nested graph adds the findings of its own nodes here. */
  readonly findings: Finding[];
}

export interface NodeInput {
  readonly input: Fields;
  readonly attributes: Fields;
  readonly fallback: Fields;
  readonly from: TriggeredBy;
}

export interface NodeResult {
  readonly output: Fields;
  /** The receivers that get the output, if not all of them do. */
  readonly chosen?: readonly string[];
  /** For a graph with no output: its switches that chose no route. */
  readonly unrouted?: ReadonlyMap<string, NodeResult>;
  /** Makes a resume evaluate a switch again, since its code may have been fixed by then. */
  readonly discardResult?: () => void;
  /** For a graph, the attributes that were written inside it. */
  readonly written?: Fields;
  /** For a graph, which is not a step itself: the inner nodes that made the output. */
  readonly from?: TriggeredBy;
}

/** A node that is compiled for one place in a graph and for one run. */
export interface CompiledNode {
  /** The fields that it can send, with the types that they have been checked against. */
  readonly provides: KeyMap;
  /** For a graph, the attributes that may be written inside it. */
  readonly writes?: ReadonlySet<string>;
  /** Set if it may skip an outgoing edge. */
  readonly maySkip?: boolean;
  check?(context: GraphContext): Promise<unknown>;
  execute(context: GraphContext, received: NodeInput): Promise<NodeResult>;
}

export type NodeAppearance = Pick<NestedNode, "kind" | "note" | "inside">;

/** A symbol, so that no member of a subclass can collide with it. Registered, for other copies of this package. */
export const nodeKey = Symbol.for("troupe.node");

/** The internal side of a node. */
export interface NodeDefinition {
  readonly name: string;
  readonly settings: NodeSettings;
  /** Set if its output is its input, unchanged. */
  readonly forwardsInput?: boolean;
  readonly isGraph?: boolean;
  /** Set if each untyped field of its output is its model's text, unchanged. */
  readonly givesAnswer?: boolean;
  compile(site: NodeSite): CompiledNode;
  /** By default it is drawn as code. */
  draw?(site: Pick<NodeSite, "inputs" | "outputs" | "parents">): NodeAppearance;
}

/** A node of a Graph. Do not implement it: use a FunctionNode, or subclass Graph or Loop. */
export interface GraphNode {
  readonly name: string;
  readonly "~node": true;
  /** @internal */
  readonly [nodeKey]: NodeDefinition;
}

export function isGraphNode(value: unknown): value is GraphNode {
  return typeof value === "object" && value !== null && nodeKey in value;
}

/** The base class of the nodes that are not graphs. */
export abstract class BaseNode implements GraphNode {
  readonly "~node" = true;
  readonly name: string;
  readonly #definition: NodeDefinition;

  /** @internal */
  constructor(definition: NodeDefinition) {
    this.name = definition.name;
    this.#definition = definition;
  }

  /** @internal */
  get [nodeKey](): NodeDefinition {
    return this.#definition;
  }
}

export function checkNodeOptions(schema: z.ZodObject, options: NodeOptions): void {
  checkOptions(schema, options, `The node ${options?.name ?? "with no name"}`);
}

/** The fields that a node must return: those of its outgoing edges, and its named push keys. */
export function providedKeys({ push }: NodeSettings, { outputs }: NodeSite): KeyMap {
  return push === "all" ? outputs : mergeKeys([outputs, push]);
}
