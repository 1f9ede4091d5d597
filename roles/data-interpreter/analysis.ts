import { type ActionContext, type Cell, extractCode, type ToolChoice } from "../../src/index.js";
import { type Attempt, type Ending, notebookOf } from "./notebook.js";
import { plotsOf } from "./plots.js";
import { codeRequest, describeTools, describeWork, pandasExamples, retryRequest } from "./prompts.js";
import { survey } from "./survey.js";
import { describeTables } from "./tables.js";

/** The work on one requirement. The cells are all that is needed to rebuild its Python session. */
export type Analysis = { turn: string; setting: string; notebook: string; cells: Attempt[]; tables?: string[] };

/** An analysis while an action works on it. */
export interface Work {
  readonly ctx: ActionContext;
  readonly analysis: Analysis;
  readonly tools: readonly ToolChoice[];
  readonly maxAttempts: number;
}

export function requirementOf({ news }: ActionContext): string {
  return news.map(({ content }) => content).join("\n\n");
}

export async function startAnalysis(ctx: ActionContext, turn: string): Promise<Analysis> {
  const requirement = requirementOf(ctx);
  const listing = await survey(ctx, requirement);
  const tables = await describeTables(ctx, listing);
  const named = tables.filter(({ path }) => requirement.includes(path.split("/").at(-1) ?? path));
  const setting = [listing, ...(named.length > 0 ? named : tables).map(({ description }) => description)].join("\n\n");
  const notebook = await ctx.files.create("analysis.ipynb", notebookOf(ctx, requirement, []));
  return { turn, setting, notebook, cells: [], tables: tables.map(({ path }) => path) };
}

export async function saveNotebook({ ctx, analysis }: Work, ending?: Ending): Promise<void> {
  await ctx.files.write(analysis.notebook, notebookOf(ctx, requirementOf(ctx), analysis.cells, ending));
}

/**
 * Writes code for a task until it runs, and gives the last try. Gives nothing if earlier code has done the task.
 * `first` is a reply to use as the first try, and `isNeeded` is for a task that is known not to be done.
 */
export async function doTask(
  work: Work,
  task: string,
  { first, isNeeded }: { first?: string; isNeeded?: boolean } = {},
): Promise<Cell | undefined> {
  const { ctx, analysis, maxAttempts } = work;
  const { setting, cells } = analysis;
  const done = cells.filter(({ error, isReplaced, isReading }) => error === undefined && !isReplaced && !isReading);
  const mayBeDone = done.length > 0 && !isNeeded;
  const tools = describeTools(await ctx.findTools(work.tools, task));
  const isSmall = await isSmallModel(ctx);
  const examples = isSmall && setting.includes("pd.read_csv(") && pandasExamples;
  const request = [setting, examples, describeWork(cells), tools, codeRequest(task, mayBeDone)]
    .filter(Boolean)
    .join("\n\n");
  const images = await plotsOf(ctx, done.slice(-1));
  const tries: { role: "assistant" | "user"; content: string }[] = [];
  for (let attempt = 1; ; attempt++) {
    // A small model that is not sampled answers an error with the same code.
    const hasFailed = cells.some((cell) => cell.task === task && cell.error !== undefined);
    const config = isSmall && hasFailed ? { llm: { temperature: 0.7 } } : undefined;
    // The tools are for the code to call, and not for the model.
    const reply =
      (attempt === 1 && first) || (await ctx.ask([...ctx.history, request, ...tries], { tools: [], images, config }));
    const code = codeIn(reply);
    const isDone = /^\W*DONE\W*$/i.test(code) || (/^\W*DONE\b/.test(reply) && !reply.includes("```"));
    if (mayBeDone && attempt === 1 && (isDone || done.some((cell) => bare(cell.code) === bare(code)))) return undefined;
    const cell = await ctx.runCell(code, { after: cells, tools: work.tools });
    cells.push({ ...cell, task });
    await saveNotebook(work);
    if (cell.error === undefined || attempt === maxAttempts) return cell;
    // Shown its own wrong idea, it keeps to it. So it mends only a slip, and otherwise starts afresh.
    if (isSmall && !/^(ModuleNotFound|Import|Name|Syntax)Error/m.test(cell.error)) tries.length = 0;
    else tries.push({ role: "assistant", content: reply }, { role: "user", content: retryRequest(cell) });
  }
}

/** Such a model writes the whole analysis for each task of a plan, and needs to be told more plainly what to do. */
export async function isSmallModel(ctx: ActionContext): Promise<boolean> {
  return ((await ctx.model())?.billions ?? Number.POSITIVE_INFINITY) < 7;
}

/** A reply with no Python in it becomes a cell that says so, and counts as a try like any other. */
function codeIn(reply: string): string {
  try {
    return extractCode(reply, "python");
  } catch {
    return 'raise SyntaxError("The answer held no fenced python block.")';
  }
}

function bare(code: string): string {
  const lines = code.split("\n").map((line) => line.trimEnd());
  return lines.filter((line) => !/^\s*(#|$)/.test(line)).join("\n");
}
