import { z } from "zod";
import type { StepContext } from "../agent/action-context.js";
import type { GraphContext, NodeIdentity, TriggeredBy } from "../graph/graph-context.js";
import { ResultPatcher } from "../graph/result-patcher.js";
import { messageOf, TroupeError } from "../util/errors.js";
import type {
  CompiledWorkflow,
  Edge,
  EdgeFunction,
  Node,
  PureHandler,
  RecordedHandler,
  SharedResource,
} from "./compiled-workflow.js";
import { fanOut } from "./fan-out.js";
import type { InputRecorder } from "./input-recorder.js";
import {
  maxMessages,
  messageText,
  type NodeOutput,
  outputsSchema,
  trimQueue,
  typeChanged,
  type WorkflowMessage,
  withText,
} from "./message.js";

/** What all graphs of one run of a workflow have in common. */
export interface WorkflowRunState {
  readonly n_round?: number;
  readonly inputs: InputRecorder;
  /** The loop that ran out of rounds, once one has. */
  limit?: { readonly loop: readonly string[]; readonly n_round: number };
}

/** A change to a node's queue or to a store, which the scheduler makes when its turn has come. */
export type Delivery =
  | { readonly to: Node; readonly triggeredBy?: string; apply(target: NodeState): void }
  | { readonly to: SharedResource; readonly triggeredBy?: undefined; write(): void };

type RunSubgraph = (
  workflow: CompiledWorkflow,
  task: readonly WorkflowMessage[],
  context: GraphContext,
  runState: WorkflowRunState,
) => Promise<readonly NodeOutput[]>;

const timeSchema = z.number(typeChanged).optional();
const conditionSchema = z.boolean();
const textSchema = z.string().nullish();

/** In a step's name, so that after a change to the file no result is taken for that of another input. */
function hashTexts(texts: readonly string[], { run }: GraphContext): string {
  return run.secrets.hashOf(JSON.stringify(texts), 8);
}

/** A node in one run of its graph. */
export class NodeState {
  queue: WorkflowMessage[] = [];
  /** The ids of the nodes that have triggered it since it last fired. */
  readonly triggeredBy = new Set<string>();
  readonly history: WorkflowMessage[] = [];
  readonly #node: Node;
  readonly #identity: NodeIdentity;
  readonly #runState: WorkflowRunState;
  readonly #runSubgraph: RunSubgraph;
  #pure: ReturnType<PureHandler["begin"]> | undefined;
  #patcher: ResultPatcher<NodeOutput[]> | undefined;
  #executionCount = 0;
  /** So many messages at the start of the queue outlasted the last clearing, and need not be looked at by its like. */
  #cleared = { ofKept: false, upTo: 0 };

  constructor(node: Node, runState: WorkflowRunState, runSubgraph: RunSubgraph) {
    this.#node = node;
    this.#identity = node.handler.identity ?? { name: node.id };
    this.#runState = runState;
    this.#runSubgraph = runSubgraph;
  }

  /** Whether it fires when its turn comes. */
  get isTriggered(): boolean {
    return this.triggeredBy.size > 0;
  }

  /** Fires once on the whole queue, and gives what that sends. */
  async execute(context: GraphContext): Promise<Delivery[]> {
    const node = this.#node;
    const name = `${node.id}#${++this.#executionCount}`;
    const from = [...this.triggeredBy];
    this.triggeredBy.clear();
    try {
      if (this.queue.length > maxMessages)
        throw new TroupeError(
          "GRAPH_STUCK",
          `Its queue is over the limit of ${maxMessages} messages. Lower its context_window, or use keep_message less.`,
        );
      const outputs = await ("run" in node.handler
        ? this.#runRecorded(context, name, from, node.handler)
        : this.#runPure(context, name, from, node.handler));
      const messages = outputs.map(
        ({ trace: _, about: __, ...message }): WorkflowMessage => ({ ...message, source: node.id }),
      );
      for (const message of messages) this.history.push(message);

      const trace = outputs[0]?.trace;
      this.queue = trimQueue(
        trace ? [...this.queue, ...trace, messages[0] as WorkflowMessage] : this.queue,
        node.window,
      );
      this.#cleared.upTo = 0;
      const sent: Delivery[] = [];
      for (const [index, message] of messages.entries()) {
        for (const edge of node.edges)
          sent.push(...(await this.#sendOver(context, edge, message, `${name} message ${index + 1}`)));
      }
      for (const message of node.window === 0 || trace ? [] : messages)
        sent.push({
          to: node,
          apply: ({ queue }) => queue.push({ ...message, role: message.pinned ? message.role : "assistant" }),
        });
      for (const store of node.handler.writes ?? [])
        sent.push({ to: store.shared, write: () => store.write(context, name, outputs) });
      return sent;
    } catch (error) {
      throw context.withLocation(error, name);
    }
  }

  #clear(ofKept: boolean): void {
    const rest = this.queue.splice(this.#cleared.ofKept === ofKept ? this.#cleared.upTo : 0);
    for (const message of rest) if ((message.keep ?? false) !== ofKept) this.queue.push(message);
    this.#cleared = { ofKept, upTo: this.queue.length };
  }

  async #runPure(
    context: GraphContext,
    name: string,
    from: TriggeredBy,
    handler: PureHandler,
  ): Promise<readonly NodeOutput[]> {
    const now = await context.node(
      name,
      from,
      this.#identity,
      timeSchema,
      () => (handler.readsClock ? Date.now() : undefined),
      { readsOutside: handler.readsClock },
    );
    this.#pure ??= handler.begin();
    const pure = this.#pure;
    return fanOut(this.#node, this.queue, context, async (input) => pure(input, now ?? 0));
  }

  async #runRecorded(
    outer: GraphContext,
    name: string,
    from: TriggeredBy,
    handler: RecordedHandler,
  ): Promise<readonly NodeOutput[]> {
    const count = this.#executionCount > 1 ? `_run-${this.#executionCount}` : "";
    const runHandler = async (
      input: readonly WorkflowMessage[],
      ctx: StepContext,
      context: GraphContext,
      unit = "",
    ): Promise<NodeOutput[]> => [
      ...(await handler.run(input, {
        ctx,
        context,
        suffix: count + unit,
        instance: outer.path,
        record: this.#runState.inputs.recorderFor(context),
        runSubgraph: (workflow, task) => this.#runSubgraph(workflow, task, context, this.#runState),
      })),
    ];
    const runAll = (ctx: StepContext, inner: () => GraphContext): Promise<NodeOutput[]> => {
      const context = inner();
      return fanOut(this.#node, this.queue, context, (input, unit) => {
        if (unit === undefined) return runHandler(input, ctx, context);
        const unitName = `unit ${unit} ${hashTexts(input.map(messageText), context)}`;
        return context.part(unitName, this.#identity, outputsSchema, (unitCtx, unitContext) =>
          runHandler(input, unitCtx, unitContext(), `_unit-${unit}`),
        );
      });
    };
    if (!handler.subgraph) return outer.node(name, from, this.#identity, outputsSchema, runAll);
    // A subgraph may pass a large message on in every round of a loop.
    this.#patcher ??= new ResultPatcher(outputsSchema);
    const patcher = this.#patcher;
    const saved = await outer.node(name, from, this.#identity, patcher.schema, async (ctx, inner) =>
      patcher.encode(await runAll(ctx, inner), outer.run.secrets),
    );
    return patcher.decode(saved);
  }

  async #sendOver(context: GraphContext, edge: Edge, message: WorkflowMessage, name: string): Promise<Delivery[]> {
    const text = messageText(message);
    const call = async <T>(what: string, part: EdgeFunction<T>, schema: z.ZodType<T>): Promise<T> => {
      try {
        if ("pure" in part) return part.pure(text);
        return await context.part(
          `${name} to "${edge.to.id}": ${what} ${hashTexts([text], context)}`,
          { name: this.#node.id },
          schema,
          (ctx, inner) => part.recorded(text, ctx, inner()),
        );
      } catch (cause) {
        if (context.run.isPause(cause)) throw cause;
        const code = cause instanceof TroupeError ? cause.code : "ACTION_FAILED";
        throw new TroupeError(code, `The ${what} of ${edge.name} failed: ${messageOf(cause)}`, { cause });
      }
    };
    const { condition, process, to } = edge;
    if (!(typeof condition === "boolean" ? condition : await call("condition", condition, conditionSchema))) return [];
    const processed = process && edge.carries ? await call("processor", process, textSchema) : undefined;
    const copy: WorkflowMessage = {
      ...(typeof processed === "string" ? withText(message, processed) : message),
      role: message.pinned ? message.role : to === this.#node ? "assistant" : "user",
      ...(edge.keeps && { keep: true }),
      ...(edge.isDynamic && { dynamic: true }),
    };
    const apply = (target: NodeState): void => {
      if (edge.clears) target.#clear(false);
      if (edge.clearsKept) target.#clear(true);
      if (edge.carries && processed !== null) target.queue.push(copy);
    };
    return [{ to, apply, triggeredBy: edge.triggers && processed !== null ? context.idOf(this.#node.id) : undefined }];
  }
}
