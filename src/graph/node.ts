import { z } from "zod";
import type { ActionContext } from "../agent/action.js";
import type { Box } from "../diagram/diagram.js";
import type { Finding } from "../util/finding.js";
import { copyJson } from "../util/json.js";
import { checkOptions } from "../util/validate.js";
import { functionSchema, nameSchema } from "./flow.js";
import type { GraphContext, TriggeredBy } from "./graph-context.js";
import { type Fields, fieldsSchema, type KeyMap, type Keys, keyMapOf, keysSchema, mergeKeys } from "./keys.js";

/** A node's access to its run. What goes through it is recorded, and is never paid for twice. */
export type NodeContext = Pick<
  ActionContext,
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

/** How the values that several edges bring for one field become one. It is given a list, even of one value. */
export type Reducers = Readonly<Record<string, "list" | ((values: never[]) => unknown)>>;

export interface NodeOptions {
  /** Unique in its graph. */
  readonly name: string;
  /** Which attributes of its graph it sees. */
  readonly pullKeys?: Keys | "all" | "none";
  /** Which of its fields become attributes of its graph. */
  readonly pushKeys?: Keys | "all" | "none";
  /** Its own attributes. Those that it pulls go over them. */
  readonly attributes?: Fields;
  /** By default it waits for every edge that is not skipped. With "any" it fires on the first. Either way, once. */
  readonly join?: "all" | "any";
  readonly reducers?: Reducers;
}

const choiceSchema = z
  .union([z.enum(["all", "none"]), keysSchema], 'expected "all", "none", a list or a map')
  .optional();
export const reducersSchema = z
  .record(z.string(), z.union([z.literal("list"), functionSchema], 'expected "list" or a function'))
  .optional();
export const nodeOptionsSchema = z.object({
  name: nameSchema,
  pullKeys: choiceSchema,
  pushKeys: choiceSchema,
  attributes: fieldsSchema.optional(),
  join: z.enum(["all", "any"]).optional(),
  reducers: reducersSchema,
});

/** A node's options, with its defaults filled in. */
export interface Settings {
  readonly pull: KeyMap | "all";
  readonly push: KeyMap | "all";
  readonly attributes: Fields;
  readonly joinsAny: boolean;
  readonly reducers: Reducers;
}

/** @internal */
export function settingsOf(options: Omit<NodeOptions, "name">, usual: "all" | "none"): Settings {
  const { pullKeys = usual, pushKeys = usual, attributes = {}, join, reducers = {} } = options;
  const chosen = (keys: Keys | "all" | "none"): KeyMap | "all" =>
    keys === "all" ? keys : keyMapOf(keys === "none" ? [] : keys);
  return {
    pull: chosen(pullKeys),
    push: chosen(pushKeys),
    attributes: copyJson(attributes, "attributes", { freeze: true }),
    joinsAny: join === "any",
    reducers,
  };
}

/** What is known of a node's surroundings before the run. */
export interface Site {
  /** Its name within the outermost graph. */
  readonly path: string;
  readonly inputs: KeyMap;
  readonly outputs: KeyMap;
  /** The names of the nodes that its edges lead to. */
  readonly receivers: readonly string[];
  /** The attributes that it sees. */
  readonly attributes: ReadonlySet<string>;
  /** The attributes that its graph has by then. */
  readonly existing: ReadonlySet<string>;
  /** The fields of its graph's input. */
  readonly fallback: ReadonlySet<string>;
  /** The graphs that it lies in. */
  readonly parents: readonly object[];
  report(code: Finding["code"], problem: string, severity?: Finding["severity"]): void;
  /** For a graph, to hand on what its own nodes report. */
  readonly findings: Finding[];
}

export interface Arrival {
  readonly input: Fields;
  readonly attributes: Fields;
  readonly fallback: Fields;
  readonly from: TriggeredBy;
}

export interface Outcome {
  readonly output: Fields;
  /** The receivers that get it, if not all do. */
  readonly chosen?: readonly string[];
  /** For a graph that gave nothing, its switches that chose no route. */
  readonly unrouted?: ReadonlyMap<string, Outcome>;
  /** Has a switch that led nowhere judge anew on resume, by which time its code may be mended. */
  readonly reconsider?: () => void;
  /** For a graph, the attributes that were written inside it. */
  readonly written?: Fields;
  /** For a graph, which is no firing itself: the nodes whose output this is. */
  readonly from?: TriggeredBy;
}

/** A node, fitted to its site. */
export interface Fitted {
  /** The fields that it can send, with the types that they have been checked against. */
  readonly gives: KeyMap;
  /** For a graph, the attributes that may be written inside it. */
  readonly writes?: ReadonlySet<string>;
  /** Set if it can leave an edge without a message. */
  readonly maySkip?: boolean;
  check?(play: GraphContext): Promise<unknown>;
  fire(play: GraphContext, arrival: Arrival): Promise<Outcome>;
}

export type Look = Pick<Box, "kind" | "note" | "inside">;

/** What can stand in a Graph. It is not for you to implement: use a FunctionNode, or subclass Graph or Loop. */
export interface GraphNode {
  readonly name: string;
  readonly "~node": true;
  /** @internal */
  readonly settings: Settings;
  /** @internal Set if it sends what it got, and makes nothing. */
  readonly passesOn?: boolean;
  /** @internal */
  fit(site: Site): Fitted;
  /** @internal How it is drawn, if not as code. */
  draw?(site: Pick<Site, "inputs" | "outputs" | "parents">): Look;
}

/** A node that is not a graph. */
export abstract class Leaf implements GraphNode {
  readonly "~node" = true;
  readonly name: string;
  /** @internal */
  readonly settings: Settings;

  /** @internal */
  constructor(schema: z.ZodObject, options: NodeOptions, usual: "all" | "none") {
    checkOptions(schema, options, `The node ${options?.name ?? "with no name"}`);
    this.name = options.name;
    this.settings = settingsOf(options, usual);
  }

  /** @internal */
  abstract fit(site: Site): Fitted;

  /** @internal The fields of its outgoing edges, and the push keys that it names. */
  protected givesAt({ outputs }: Site): KeyMap {
    return this.settings.push === "all" ? outputs : mergeKeys([outputs, this.settings.push]);
  }
}

/** A recorded output, frozen like a new one, so that no receiver can change what another gets. */
export const outputSchema = fieldsSchema.transform(
  (fields): Fields => copyJson(fields, "A saved output", { freeze: true }),
);
