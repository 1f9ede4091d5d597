import { z } from "zod";
import {
  Action,
  type ActionContext,
  type Cell,
  extractCode,
  Role,
  type RoleOptions,
  type ToolChoice,
  TroupeError,
} from "../../src/index.js";
import { type Attempt, notebookOf } from "./notebook.js";
import { answerRequest, codeRequest, describeResult, describeTools, describeWork, retryRequest } from "./prompts.js";
import { survey } from "./survey.js";

export interface DataInterpreterOptions extends Omit<RoleOptions, "actions" | "mode"> {
  /** What its code may call, as Python functions. */
  readonly tools?: readonly ToolChoice[];
  /** How often it writes code for one task before the task has failed. By default 3. */
  readonly maxAttempts?: number;
  /** By default it plans. In "react" it writes one cell after another, up to `maxSteps` (10), until it can answer. */
  readonly mode?: "plan_and_act" | "react";
}

/** The work on one requirement. The cells are all that is needed to rebuild its Python session. */
type Analysis = { turn: string; setting: string; notebook: string; cells: Attempt[] };

const nextStepSchema = z.object({
  done: z.boolean(),
  next: z.string().default("").describe("the next step, if not done"),
});

/** Plans, writes and runs Python in the sandbox, mends its errors, and answers in prose. It leaves a notebook. */
export class DataInterpreter extends Role {
  /** @internal */
  override state: { analysis?: Analysis } = {};
  readonly tools: readonly ToolChoice[];
  readonly maxAttempts: number;
  /** A "react" turn is one action, which counts its own steps. */
  private readonly maxCells: number;

  constructor({ tools = [], maxAttempts = 3, maxSteps = 10, ...options }: DataInterpreterOptions = {}) {
    const defaults = { name: "David", profile: "DataInterpreter", mode: "plan_and_act", maxTasks: 4 } as const;
    super({ ...defaults, ...options, actions: [new Action({ name: "Analyze", tools })] });
    if (
      ![maxAttempts, maxSteps].every((most) => Number.isInteger(most) && most > 0) ||
      (this.mode as string) === "by_order"
    )
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `${this.name}: maxAttempts and maxSteps must be 1 or more, and mode "plan_and_act" or "react".`,
      );
    this.maxCells = maxSteps;
    this.tools = tools;
    this.maxAttempts = maxAttempts;
  }

  /** @internal */
  override async briefing(ctx: ActionContext): Promise<string> {
    const { setting } = await this.analysis(ctx);
    const tools = describeTools(await ctx.findTools(this.tools, requirementOf(ctx)));
    return [
      setting,
      tools,
      "Each task will be one piece of Python code. The answer is written afterwards, and is no task.",
    ]
      .filter(Boolean)
      .join("\n\n");
  }

  /** @internal */
  override async act(ctx: ActionContext): Promise<string | undefined> {
    if (ctx.task) {
      const cell = await this.work(ctx, ctx.task.instruction);
      return `${cell.error === undefined ? "Output:\n" : "FAILED: "}${describeResult(cell)}`;
    }
    return this.react(ctx);
  }

  /** @internal */
  override async conclude(ctx: ActionContext): Promise<string> {
    const { notebook, cells } = await this.analysis(ctx);
    const answer = await ctx.ask(answerRequest(requirementOf(ctx), cells), { tools: [] });
    await ctx.files.write(notebook, notebookOf(ctx, requirementOf(ctx), cells, answer));
    return answer;
  }

  private async react(ctx: ActionContext): Promise<string> {
    let task = requirementOf(ctx);
    for (let steps = 1; ; steps++) {
      const cell = await this.work(ctx, task);
      if (cell.error !== undefined)
        throw new TroupeError(
          "PLAN_FAILED",
          `Its code failed ${this.maxAttempts} times. Raise maxAttempts and resume, or reword the request. It ended with: ${cell.error}`,
        );
      const { cells } = await this.analysis(ctx);
      const question = `${describeWork(cells)}\n\nIs that enough to answer the request?`;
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

  /** Writes code for a task until it runs, and gives the last try. */
  private async work(ctx: ActionContext, task: string): Promise<Cell> {
    const { setting, notebook, cells } = await this.analysis(ctx);
    const tools = describeTools(await ctx.findTools(this.tools, task));
    const request = [setting, describeWork(cells), tools, codeRequest(task)].filter(Boolean).join("\n\n");
    const tries: { role: "assistant" | "user"; content: string }[] = [];
    for (let attempt = 1; ; attempt++) {
      // The tools are for the code to call, and not for the model.
      const reply = await ctx.ask([...ctx.history, request, ...tries], { tools: [] });
      const cell = await ctx.runCell(codeIn(reply), { after: cells, tools: this.tools });
      cells.push({ ...cell, task });
      await ctx.files.write(notebook, notebookOf(ctx, requirementOf(ctx), cells));
      if (cell.error === undefined || attempt === this.maxAttempts) return cell;
      tries.push({ role: "assistant", content: reply }, { role: "user", content: retryRequest(cell) });
    }
  }

  /** Each requirement gets a session and a notebook of its own. */
  private async analysis(ctx: ActionContext): Promise<Analysis> {
    const turn = ctx.news[0]?.id ?? "";
    if (this.state.analysis?.turn === turn) return this.state.analysis;
    const setting = await survey(ctx, requirementOf(ctx));
    const notebook = await ctx.files.create("analysis.ipynb", notebookOf(ctx, requirementOf(ctx), []));
    this.state.analysis = { turn, setting, notebook, cells: [] };
    return this.state.analysis;
  }
}

function requirementOf({ news }: ActionContext): string {
  return news.map(({ content }) => content).join("\n\n");
}

/** A reply with no Python in it becomes a cell that says so, and counts as a try like any other. */
function codeIn(reply: string): string {
  try {
    return extractCode(reply, "python");
  } catch {
    return 'raise SyntaxError("The answer held no fenced python block.")';
  }
}
