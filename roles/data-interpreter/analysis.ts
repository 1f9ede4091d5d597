import { type ActionContext, type Cell, extractCode, type Message, type ToolChoice } from "../../src/index.js";
import { examplesFor, type Turn } from "./examples.js";
import { type Attempt, buildNotebook, isWritten, type NotebookSummary } from "./notebook.js";
import { latestPlots } from "./plots.js";
import { codeRequest, describeTools, describeWork, retryRequest, shortCodeRequest } from "./prompts.js";
import { rankingHint, rankingIn } from "./ranking.js";
import { withJoin, withLoadedTables } from "./repairs.js";
import { survey } from "./survey.js";
import { csvFilesIn, describeLoaded, describeTables, findTables, loadingCode, type Table } from "./tables.js";

/** The work on one requirement. The cells are all that is needed to rebuild its Python session. */
export type Analysis = {
  turn: string;
  setting: string;
  notebook: string;
  cells: Attempt[];
  /** The paths of the CSV files. */
  tables?: string[];
  /** The tables that are loaded for a small model, and the setting that it is then told. */
  preload?: { tables: Table[]; setting: string };
};

/** An analysis while an action works on it. */
export interface Work {
  readonly ctx: ActionContext;
  readonly analysis: Analysis;
  readonly tools: readonly ToolChoice[];
  readonly maxAttempts: number;
}

export function requirementText({ news }: ActionContext): string {
  return news.map(({ content }) => content).join("\n\n");
}

export async function startAnalysis(ctx: ActionContext, turn: string): Promise<Analysis> {
  const requirement = requirementText(ctx);
  const listing = await survey(ctx, requirement);
  const paths = csvFilesIn(listing);
  const tables = await findTables(ctx, paths, requirement);
  const setting = [listing, describeTables(tables)].filter(Boolean).join("\n\n");
  const isPreloaded = tables.length > 0 && (await isSmallModel(ctx));
  const preload = isPreloaded ? { tables, setting: describeLoaded(listing, tables, requirement) } : undefined;
  const notebook = await ctx.files.create("analysis.ipynb", buildNotebook(ctx, requirement, []));
  return { turn, setting, notebook, cells: [], tables: paths, ...(preload && { preload }) };
}

export async function saveNotebook({ ctx, analysis }: Work, ending?: NotebookSummary): Promise<void> {
  await ctx.files.write(analysis.notebook, buildNotebook(ctx, requirementText(ctx), analysis.cells, ending));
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
  const { cells } = analysis;
  const done = cells.filter((cell) => cell.error === undefined && !cell.isReplaced && isWritten(cell));
  const mayBeDone = done.length > 0 && !isNeeded;
  const tools = describeTools(await ctx.findTools(work.tools, task));
  const isSmall = await isSmallModel(ctx);
  const context = [describeWork(cells), tools];
  const images = await latestPlots(ctx, done.slice(-1));
  const tries: Turn[] = [];
  let ready = first;
  for (let attempt = 1; ; attempt++) {
    // A try that failed may have changed them.
    if (done.length === 0) await loadTables(work, analysis.preload?.tables ?? []);
    const prompt = [...promptFor(work, task, context, mayBeDone), ...tries];
    // Without sampling, a small model answers an error with the same code.
    const hasFailed = cells.some((cell) => cell.task === task && cell.error !== undefined);
    const config = isSmall && hasFailed ? { llm: { temperature: 0.7 } } : undefined;
    // The tools are for the code to call, and not for the model.
    const reply = ready || (await ctx.ask(prompt, { tools: [], images, config }));
    const { code, reread } = withLoadedTables(extractPython(reply), analysis.preload?.tables ?? []);
    const isDone = /^\W*DONE\W*$/i.test(code) || (/^\W*DONE\b/.test(reply) && !reply.includes("```"));
    if (mayBeDone && attempt === 1 && (isDone || done.some((cell) => bare(cell.code) === bare(code)))) return undefined;
    // Code that reads a file expects all of its rows, whatever earlier cells did to the variable.
    if (done.length > 0) await loadTables(work, reread);
    const cell = await ctx.runCell(code, { after: cells, tools: work.tools });
    cells.push({ ...cell, task });
    await saveNotebook(work);
    if (cell.error === undefined || attempt === maxAttempts) return cell;
    const joined = withJoin(code, cell.error, analysis.preload?.tables ?? []);
    ready = joined && `\`\`\`python\n${joined}\n\`\`\``;
    // A model repeats a wrong approach that it is shown. So it fixes only simple mistakes, and otherwise starts over.
    if (isSmall && !/^(ModuleNotFound|Import|Name|Syntax)Error/m.test(cell.error)) tries.length = 0;
    else tries.push({ role: "assistant", content: reply }, { role: "user", content: retryRequest(cell) });
  }
}

function promptFor(
  { ctx, analysis }: Work,
  task: string,
  context: readonly string[],
  mayBeDone: boolean,
): (Message | Turn | string)[] {
  const joined = (setting: string, request: string): string =>
    [setting, ...context, request].filter(Boolean).join("\n\n");
  if (!analysis.preload) return [...ctx.history, joined(analysis.setting, codeRequest(task, mayBeDone))];
  const { tables, setting } = analysis.preload;
  const columns = tables.flatMap((table) => table.columns);
  const ranking = rankingIn(task, columns);
  // The task is often the request itself, which need not be read twice.
  const history = ctx.history.filter(({ content }) => content !== task);
  return [
    ...examplesFor(task, tables),
    ...history,
    joined(`Now other data. ${setting}`, shortCodeRequest(task, rankingHint(ranking), mayBeDone)),
  ];
}

async function loadTables({ ctx, analysis }: Work, tables: readonly Table[]): Promise<void> {
  const { cells } = analysis;
  if (tables.length === 0) return;
  const cell = await ctx.runCell(loadingCode(tables), { after: cells });
  cells.push({ ...cell, task: "Load the data", isLoading: true });
  // A file may be too large, or change its form further down. The model then reads it in its own way.
  if (cell.error !== undefined) delete analysis.preload;
}

/** Such a model writes the whole analysis for each task of a plan, and needs to be told more plainly what to do. */
export async function isSmallModel(ctx: ActionContext): Promise<boolean> {
  return ((await ctx.model())?.billions ?? Number.POSITIVE_INFINITY) < 7;
}

/** A reply with no Python in it becomes a cell that says so, and counts as a try like any other. */
function extractPython(reply: string): string {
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
