import type { ActionContext } from "../agent/action.js";
import type { StepContext } from "../agent/action-context.js";
import type { GraphContext, NodeIdentity } from "../graph/graph-context.js";
import type { Tool } from "../tools/tool.js";
import type { Report } from "./file/report.js";
import type { RecordInput } from "./input-recorder.js";
import type { NodeOutput, WorkflowMessage } from "./message.js";

/** Whether a message is sent over an edge. */
export type EdgeCondition = (text: string, ctx: ActionContext) => boolean | Promise<boolean>;
/** Returns the text to send over an edge instead of the message's own. Null drops the message. */
export type EdgeProcessor = (text: string, ctx: ActionContext) => string | null | Promise<string | null>;

export const functionsAdvice = "Give your own with --functions.";

/** What is needed to compile the parts of a file. */
export interface LoadContext {
  readonly report: Report;
  /** The folder of the outermost file. */
  readonly folder: string;
  /** Throws for a path that may not be read. */
  readonly checkFile?: (path: string) => void;
  /** Redacts the user's keys, but no text that comes from the file. */
  scrub(text: string): string;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly conditions: ReadonlyMap<string, EdgeCondition>;
  readonly processors: ReadonlyMap<string, EdgeProcessor>;
  /** Checks to pass before any model call. Each runs once before the run, and once as it starts. */
  readonly checks: ((context: GraphContext) => unknown)[];
}

/** Where a graph is defined. ChatDev validates each case by different rules. */
export type GraphOrigin = "root" | "inline" | "file";

/** A validated graph of a file. It can run any number of times. */
export interface CompiledWorkflow {
  /** In the order of the file. */
  readonly nodes: readonly Node[];
  readonly start: readonly Node[];
  readonly end: readonly Node[];
  readonly isVoting: boolean;
}

/** The shared resource that stands for the run's files. */
export const workspace = { name: "workspace" };
/** How nodes can affect each other apart from edges. A persistent store is identified by its namespace. */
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
  /** For a counter or a timer: the maximum number of rounds that it allows. */
  readonly rounds?: number;
  /** Set if its output is the text of its one ask, unchanged. */
  readonly givesAnswer?: boolean;
  /** The graph that it runs, if it does. */
  readonly subgraph?: CompiledWorkflow;
}

/** A node whose outputs depend only on its input and the time, so they need not be recorded. */
export interface PureHandler extends BaseHandler {
  /** Creates the node's state for one run of its graph. */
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
  /** Distinguishes the node's executions: "" for the first, then for example "_run-2" or "_unit-3". */
  readonly suffix: string;
  /** Identifies this run of its graph, for the memories that last only that long. */
  readonly instance: string;
  /** Records an external read that is not a step itself. */
  readonly record: RecordInput;
  runSubgraph(workflow: CompiledWorkflow, task: readonly WorkflowMessage[]): Promise<readonly NodeOutput[]>;
}

/** A condition or a processor. One that takes `ctx` runs as a step. */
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
