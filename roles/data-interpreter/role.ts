import { z } from "zod";
import { Action, type ActionContext, Role, type RoleOptions, type ToolChoice, TroupeError } from "../../src/index.js";
import { type Analysis, doTask, isSmallModel, requirementText, startAnalysis, type Work } from "./analysis.js";
import { writeAnswer } from "./answer.js";
import { describeResult, describeTools, describeWork } from "./prompts.js";

/** The options of `new DataInterpreter()`. */
export interface DataInterpreterOptions extends Omit<RoleOptions, "actions" | "mode"> {
  /** What its code may call, as Python functions. */
  readonly tools?: readonly ToolChoice[];
  /** The maximum attempts at the code for one task, and at the answer. By default 3. */
  readonly maxAttempts?: number;
  /** By default it plans. In "react" it writes one cell after another, up to `maxSteps` (10), until it can answer. */
  readonly mode?: "plan_and_act" | "react";
}

const nextStepSchema = z.object({
  done: z.boolean(),
  next: z.string().default("").describe("the next step, if not done"),
});

/** Plans, writes and runs Python in the sandbox, fixes its errors, and answers in prose. It saves a notebook. */
export class DataInterpreter extends Role {
  /** @internal */
  override state: { analysis?: Analysis } = {};
  /** The tools that its code may call, as Python functions. */
  readonly tools: readonly ToolChoice[];
  /** The maximum number of attempts at the code for one task, and at the answer. By default 3. */
  readonly maxAttempts: number;
  /** A "react" turn is one action, which counts its own steps. */
  private readonly maxCells: number;
  private readonly alwaysPlans: boolean;

  constructor({ tools = [], maxAttempts = 3, maxSteps = 10, ...options }: DataInterpreterOptions = {}) {
    const defaults = { name: "David", profile: "DataInterpreter", mode: "plan_and_act", maxTasks: 4 } as const;
    super({ ...defaults, ...options, actions: [new Action({ name: "Analyze", tools })] });
    if (
      ![maxAttempts, maxSteps].every((max) => Number.isInteger(max) && max > 0) ||
      (this.mode as string) === "by_order"
    )
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `${this.name}: maxAttempts and maxSteps must be 1 or more, and mode "plan_and_act" or "react".`,
      );
    this.maxCells = maxSteps;
    this.alwaysPlans = options.maxTasks !== undefined;
    this.tools = tools;
    this.maxAttempts = maxAttempts;
  }

  /** @internal */
  override async briefing(ctx: ActionContext): Promise<string> {
    const { setting } = (await this.work(ctx)).analysis;
    const tools = describeTools(await ctx.findTools(this.tools, requirementText(ctx)));
    return [
      setting,
      tools,
      "Each task will be one piece of Python code. A question that one script can answer is one task, loading and printing included. The answer is written afterwards, and is no task.",
    ]
      .filter(Boolean)
      .join("\n\n");
  }

  /** @internal */
  async firstTasks(ctx: ActionContext): Promise<string[] | undefined> {
    // So that a sandbox or a file that cannot be used is found before a model is loaded.
    await this.work(ctx);
    return this.alwaysPlans || !(await isSmallModel(ctx)) ? undefined : [requirementText(ctx)];
  }

  /** @internal */
  override async act(ctx: ActionContext): Promise<string | undefined> {
    const work = await this.work(ctx);
    if (!ctx.task) return this.react(work);
    const { instruction, result } = ctx.task;
    // A task that has a result already is one that a person wants done again.
    for (const cell of work.analysis.cells)
      if (result !== undefined && cell.task === instruction) cell.isReplaced = true;
    const cell = await doTask(work, instruction, { isNeeded: result !== undefined });
    if (!cell) return "Earlier code has already done this.";
    return `${cell.error === undefined ? "Output:\n" : "FAILED: "}${describeResult(cell)}`;
  }

  /** @internal */
  override async conclude(ctx: ActionContext): Promise<string> {
    return writeAnswer(await this.work(ctx));
  }

  private async react(work: Work): Promise<string> {
    const { ctx, analysis } = work;
    let task = requirementText(ctx);
    for (let steps = 1; ; steps++) {
      const cell = await doTask(work, task);
      // It has nothing new to run.
      if (!cell) return this.conclude(ctx);
      if (cell.error !== undefined)
        throw new TroupeError(
          "PLAN_FAILED",
          `Its code failed ${this.maxAttempts} times. Raise maxAttempts and resume, or reword the request. It ended with: ${cell.error}`,
        );
      const question = `${describeWork(analysis.cells)}\n\nIs that enough to answer the request?`;
      const { done, next } = await ctx.ask([...ctx.history, question], { schema: nextStepSchema, tools: [] });
      if (done) return this.conclude(ctx);
      if (steps >= this.maxCells)
        throw new TroupeError(
          "PLAN_FAILED",
          `It had not finished after ${steps} steps. Raise maxSteps and resume, or reword the request.`,
        );
      task = next || task;
    }
  }

  /** Each requirement gets a session and a notebook of its own. */
  private async work(ctx: ActionContext): Promise<Work> {
    const turn = ctx.news[0]?.id ?? "";
    if (this.state.analysis?.turn !== turn) this.state.analysis = await startAnalysis(ctx, turn);
    return { ctx, analysis: this.state.analysis, tools: this.tools, maxAttempts: this.maxAttempts };
  }
}
