import type { ActionContext } from "../agent/action.js";
import type { StepContext } from "../agent/action-context.js";
import type { GraphContext, NodeIdentity } from "../graph/graph-context.js";
import type { Tool } from "../tools/tool.js";
import type { Report } from "./file/report.js";
import type { RecordInput } from "./input-recorder.js";
import type { NodeOutput, WorkflowMessage } from "./message.js";

/** Whether a message crosses an edge. */
export type EdgeCondition = (text: string, ctx: ActionContext) => boolean | Promise<boolean>;
/** The text that crosses an edge in place of the message's own. Null drops the message. */
export type EdgeProcessor = (text: string, ctx: ActionContext) => string | null | Promise<string | null>;

export const functionsAdvice = "Give your own with --functions.";

/** What the parts of a file are loaded with. */
export interface LoadContext {
  readonly report: Report;
  /** The folder of the outermost file. */
  readonly folder: string;
  /** Blanks the user's keys, and nothing that the file has written. */
  scrub(text: string): string;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly conditions: ReadonlyMap<string, EdgeCondition>;
  readonly processors: ReadonlyMap<string, EdgeProcessor>;
  /** What must hold before a model is paid. Each is run once before the run, and once as it begins. */
  readonly checks: ((context: GraphContext) => unknown)[];
}

/** Where a graph is written. ChatDev checks each place by other rules. */
export type GraphOrigin = "root" | "inline" | "file";

/** A graph of a file, checked and ready to run any number of times. */
export interface CompiledWorkflow {
  /** In the order of the file. */
  readonly nodes: readonly Node[];
  readonly start: readonly Node[];
  readonly end: readonly Node[];
  readonly isVoting: boolean;
}

/** Stands for the run's files, among what nodes share. */
export const workspace = { name: "workspace" };
/** What nodes can affect each other through, besides edges. A store that outlasts the run is known by its namespace. */
export type SharedResource = WritableStore | string | typeof workspace;

/** What the scheduler needs of a memory store. */
export interface WritableStore {
  readonly shared: SharedResource;
  write(context: GraphContext, stepName: string, outputs: readonly NodeOutput[]): void;
}

export interface Node {
  readonly id: string;
  readonly type: string;
  readonly window: number;
  readonly edges: Edge[];
  readonly handler: NodeHandler;
  fanOut?: FanOut;
}

interface BaseHandler {
  readonly identity?: NodeIdentity;
  readonly shares?: readonly SharedResource[];
  /** The stores that its outputs are written to. */
  readonly writes?: readonly WritableStore[];
  /** For one that ends a loop: the most rounds that it lets pass. */
  readonly rounds?: number;
  /** The graph that it runs, if it does. */
  readonly subgraph?: CompiledWorkflow;
}

/** Work that follows from its input and the time alone, so that its outputs need no record. */
export interface PureHandler extends BaseHandler {
  /** Makes the node's state for one run of its graph. */
  begin(): (input: readonly WorkflowMessage[], now: number) => readonly NodeOutput[];
  readonly readsClock?: boolean;
}

export interface RecordedHandler extends BaseHandler {
  run(input: readonly WorkflowMessage[], execution: NodeExecution): Promise<readonly NodeOutput[]>;
}

export type NodeHandler = PureHandler | RecordedHandler;

/** One execution of a node, from inside its step. */
export interface NodeExecution {
  readonly ctx: StepContext;
  readonly context: GraphContext;
  /** Tells it from the node's other executions: "" for the first, and then such as "_run-2" or "_unit-3". */
  readonly suffix: string;
  /** Tells this run of its graph from any other, for the memories that last no longer. */
  readonly instance: string;
  /** For whatever it reads from outside that is no step of its own. */
  readonly record: RecordInput;
  runSubgraph(workflow: CompiledWorkflow, task: readonly WorkflowMessage[]): Promise<readonly NodeOutput[]>;
}

/** A function on an edge. One that takes `ctx` runs as a step. */
export type EdgeFunction<Result> =
  | { readonly pure: (text: string) => Result }
  | { readonly recorded: (text: string, ctx: StepContext, context: GraphContext) => Promise<Result> };

export interface Edge {
  readonly to: Node;
  /** Its file, line and ends, for an error. */
  readonly name: string;
  /** Its condition in a few words. */
  readonly label: string;
  readonly triggers: boolean;
  readonly carries: boolean;
  readonly keeps: boolean;
  readonly clears: boolean;
  readonly clearsKept: boolean;
  readonly isDynamic: boolean;
  readonly condition: boolean | EdgeFunction<boolean>;
  /** Undefined leaves the message as it is, and null drops it. */
  readonly process?: EdgeFunction<string | null | undefined>;
}

export interface FanOut {
  readonly maxParallel: number;
  /** Set for a tree. */
  readonly groupSize?: number;
  split(message: WorkflowMessage, warn: (message: string) => void): readonly WorkflowMessage[];
}
