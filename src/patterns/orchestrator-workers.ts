import PQueue from "p-queue";
import { z } from "zod";
import { buildDiagram, chain, createPorts, type Diagram, entryId, exitId } from "../diagram/diagram.js";
import type { FlowDefinition } from "../graph/definition.js";
import { flowKey } from "../graph/definition.js";
import type { GraphContext, NodeIdentity } from "../graph/graph-context.js";
import { type ToolChoice, toolChoicesSchema } from "../tools/toolbox.js";
import { isUsageError, messageOf } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import { definePattern, Pattern, type PatternOptions, patternOptionsSchema } from "./pattern.js";

/** The options of `new OrchestratorWorkers()`. */
export interface OrchestratorWorkersOptions extends PatternOptions {
  /** What each worker may call. */
  readonly tools?: readonly ToolChoice[];
  /** The maximum number of rounds of tool calls for each worker. By default 25. */
  readonly maxToolRounds?: number;
  /** How many workers run at once. By default 4. */
  readonly maxConcurrency?: number;
  /** The maximum number of subtasks that the task is split into. By default 5. */
  readonly maxSubtasks?: number;
}

const resultsSchema = z.array(
  z.object({ subtask: z.string(), result: z.string().optional(), error: z.string().optional() }),
);

/** The outcome of one worker's subtask. */
export interface SubtaskResult {
  /** What the worker was asked to do. */
  subtask: string;
  /** The worker's answer, if it succeeded. */
  result?: string;
  /** Why the worker failed, if it did. */
  error?: string;
}

/** The output of an `OrchestratorWorkers`. */
export interface OrchestratedAnswer {
  /** The orchestrator's combination of the results. */
  readonly answer: string;
  /** In the order of the subtasks. Each has its `result`, or the `error` that its worker failed with. */
  readonly results: readonly SubtaskResult[];
}

const optionsSchema = patternOptionsSchema.extend({
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  maxConcurrency: z.int().positive().default(4),
  maxSubtasks: z.int().positive().default(5),
});
const inputSchema = z.object({ task: z.string().trim().min(1) });
const textSchema = z.string();
const textsSchema = z.array(textSchema);

/** An orchestrator splits a task, workers do the subtasks in parallel, and the orchestrator combines the results. */
export class OrchestratorWorkers extends Pattern<{ readonly task: string }, OrchestratedAnswer> {
  readonly #options: z.output<typeof optionsSchema>;
  readonly #splitter: NodeIdentity;
  readonly #worker: NodeIdentity;
  readonly #writer: NodeIdentity;

  constructor(options: OrchestratorWorkersOptions = {}) {
    const checked = checkOptions(optionsSchema, options, "new OrchestratorWorkers()");
    super(checked.name ?? new.target.name, options.use);
    this.#options = checked;
    this.#worker = { name: "worker", config: checked.config };
    this.#splitter = { name: "orchestrator", config: checked.config, temperature: 0.1 };
    this.#writer = { ...this.#splitter, temperature: 0.3 };
  }

  /** @internal */
  get [flowKey](): FlowDefinition<unknown, OrchestratedAnswer> {
    return definePattern<{ task: string }, OrchestratedAnswer>(this.name, {
      inputSchema,
      initialOutput: () => ({ answer: "", results: [] }),
      check: (context) => this.#check(context),
      run: (context, input, output) => this.#run(context, input, output),
      diagram: () => this.#diagram(),
      toText: ({ answer }) => answer,
    });
  }

  #diagram(): Diagram {
    return buildDiagram(
      [
        ...createPorts("task", "answer"),
        { id: "split", label: "split", kind: "agent" },
        { id: "workers", label: "workers", note: `${this.#options.maxConcurrency} at once`, kind: "agent" },
        { id: "synthesize", label: "synthesize", kind: "agent" },
      ],
      [
        { from: entryId, to: "split" },
        { from: "split", to: "workers", style: "wide" },
        ...chain(["workers", "synthesize", exitId]),
      ],
    );
  }

  /** Reports a failure if a subtask failed. */
  override failureOf({ results }: OrchestratedAnswer): string | undefined {
    const failed = results.filter(({ error }) => error !== undefined).length;
    return failed > 0 ? `${failed} of ${results.length} subtasks failed, so the answer is not whole.` : undefined;
  }

  #check(context: GraphContext): Promise<unknown> {
    return Promise.all([context.check(this.#splitter), context.check(this.#worker, this.#options.tools)]);
  }

  async #run(context: GraphContext, { task }: { task: string }, output: OrchestratedAnswer): Promise<void> {
    const { maxSubtasks } = this.#options;
    const schema = z.object({ subtasks: z.array(z.string().trim().min(1)).min(1).max(maxSubtasks) });
    const subtasks = await context.node("split", context.origin, this.#splitter, textsSchema, async (ctx) => {
      const request = `Split this task into ${maxSubtasks} subtasks at most. Each goes to a worker of its own, at the same time, so none may need the result of another.`;
      return (await ctx.ask(`${task}\n\n${request}`, { schema })).subtasks;
    });
    // One step contains all workers, so that a resume during the synthesis does not retry the failed ones.
    const results = await context.node("workers", [context.idOf("split")], this.#worker, resultsSchema, (_, inner) =>
      this.#runWorkers(inner(), task, subtasks, output.results as SubtaskResult[]),
    );
    Object.assign(output, { results });
    for (const { error } of results.filter((result) => "error" in result))
      context.run.reporter.warn(
        {},
        "TASK_DROPPED",
        `A worker of ${this.name} failed, and the answer is written without it. ${error}`,
      );

    const parts = results.map(
      ({ subtask, result, error }, index) =>
        `Subtask ${index + 1}: ${subtask}\n${error === undefined ? result : "(This one failed, and has no result.)"}`,
    );
    const request = `The task: ${task}\n\n${parts.join("\n\n")}\n\nFrom these results, write the answer to the task. Say so if a part is missing.`;
    Object.assign(output, {
      answer: await context.node("synthesize", [context.idOf("workers")], this.#writer, textSchema, (ctx) =>
        ctx.ask(request),
      ),
    });
  }

  async #runWorkers(
    context: GraphContext,
    task: string,
    subtasks: readonly string[],
    partial: SubtaskResult[],
  ): Promise<SubtaskResult[]> {
    const { tools, maxToolRounds, maxConcurrency } = this.#options;
    const { run } = context;
    const queue = new PQueue({ concurrency: maxConcurrency });
    const outcomes = await Promise.allSettled(
      subtasks.map((subtask, index) => {
        const prompt = `Others are working on the other parts of this goal: ${task}\n\nDo only your part: ${subtask}`;
        return queue.add(() =>
          context.node(`${index + 1}`, context.origin, this.#worker, textSchema, (ctx) =>
            ctx.ask(prompt, { tools, maxToolRounds }),
          ),
        );
      }),
    );
    for (const [index, outcome] of outcomes.entries()) {
      if (outcome.status === "fulfilled") partial.push({ subtask: subtasks[index] as string, result: outcome.value });
    }
    const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
    run.throwMostSevere(
      errors.length === subtasks.length ? errors : errors.filter((error) => run.isPause(error) || isUsageError(error)),
    );
    return outcomes.map((outcome, index) => ({
      subtask: subtasks[index] as string,
      ...(outcome.status === "fulfilled"
        ? { result: outcome.value }
        : { error: run.secrets.scrub(messageOf(outcome.reason)) }),
    }));
  }
}
