import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { z } from "zod";
import { readReport, readRows, reportName, rowsName } from "../../evals/report/read.js";
import type { EvalRow, SavedEvalReport } from "../../evals/report/schema.js";
import { toText } from "../../graph/keys.js";
import type { EvalResultView, EvalRowView, EvalTableView, EvalView } from "../../inspector/control-view.js";
import type { Routes } from "../../inspector/routes.js";
import { snapshotName } from "../../store/run-files.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { takeStart } from "../../util/text.js";
import type { Project } from "../project.js";
import type { SavedRuns } from "./saved-runs.js";

const maxDepth = 3;
const pageSize = 100;
const maxTextLength = 400;
const tableSchema = z.object({
  folder: z.string(),
  only: z.enum(["worse", "better", "failed"]).optional(),
  from: z.coerce.number().int().nonnegative().default(0),
});

/** The folders that hold an eval. It follows no link, and does not look inside a run. */
function findEvals(folder: string, depth = 0): string[] {
  if ([reportName, rowsName].every((name) => existsSync(join(folder, name)))) return [folder];
  if (depth === maxDepth || !existsSync(folder) || existsSync(join(folder, snapshotName))) return [];
  const inside = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return inside.flatMap(({ name }) => findEvals(`${folder}/${name}`, depth + 1));
}

function toEvalView(folder: string): EvalView {
  try {
    return { folder, report: readReport(folder) };
  } catch (error) {
    return { folder, error: messageOf(error) };
  }
}

function shorten(value: unknown): string {
  const text = toText(value ?? "");
  // A copy, since a slice would keep the whole text in memory.
  return text.length > maxTextLength ? Buffer.from(`${takeStart(text, maxTextLength)}…`).toString() : text;
}

function shortenEach(texts: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, shorten(text)]));
}

/** Its run failed, or one of its scorers did. */
function hasFailed(result: EvalResultView | undefined): boolean {
  return result?.status === "failed" || Object.keys(result?.scorerErrors ?? {}).length > 0;
}

type ShortRow = EvalRowView & { readonly result: EvalResultView; readonly hash: string };

function toShortRow(folder: string, row: EvalRow): ShortRow {
  const { id, repetition, hash, status, scores, run } = row;
  const said = { reasons: shortenEach(row.reasons), scorerErrors: shortenEach(row.scorerErrors) };
  const error = shorten(row.error?.message ?? row.failure) || undefined;
  const result = { status, scores, ...said, output: shorten(row.output), error, run: run && `${folder}/${run}` };
  const expected = row.expected === undefined ? undefined : shorten(row.expected);
  return { id, repetition, hash, input: shorten(row.input), expected, result };
}

/** By the case and the repetition. */
async function readShortRows(project: Project, folder: string): Promise<Map<string, ShortRow>> {
  const rows = new Map<string, ShortRow>();
  for (const row of readRows(project.resolve(folder))) {
    rows.set(`${row.repetition} ${row.id}`, toShortRow(folder, row));
    if (rows.size % 200 === 0) await nextTick();
  }
  return rows;
}

async function readBaseline(project: Project, folder: string, { comparison }: SavedEvalReport) {
  if (!comparison) return {};
  const baseline = project.pathOf(join(folder, comparison.baseline));
  try {
    if (readReport(project.resolve(baseline)).id === comparison.baselineId)
      return { baseline, rows: await readShortRows(project, baseline) };
    return { baseline, baselineError: `Another eval has replaced the baseline in ${baseline} since.` };
  } catch (error) {
    return { baseline, baselineError: messageOf(error) };
  }
}

async function readTable(
  project: Project,
  { folder, only, from }: z.output<typeof tableSchema>,
): Promise<EvalTableView> {
  const report = readReport(project.resolve(folder));
  const own = await readShortRows(project, folder);
  const { rows: others, ...baseline } = await readBaseline(project, folder, report);
  const rows = [...new Set([...own.keys(), ...(others?.keys() ?? [])])].map((key): EvalRowView => {
    const [row, other] = [own.get(key), others?.get(key)];
    const { hash, ...shown } = (row ?? other) as ShortRow;
    return { ...shown, result: row?.result, baseline: other?.result, isChanged: other && other.hash !== hash };
  });
  const scores = Object.values(report.comparison?.scores ?? {});
  const ids = new Set(only === "worse" || only === "better" ? scores.flatMap((score) => score[only]) : []);
  const shown = rows.filter(({ id, result }) => !only || (only === "failed" ? hasFailed(result) : ids.has(id)));
  return { report, ...baseline, rows: shown.slice(from, from + pageSize), total: shown.length };
}

/** The routes that show the evals in `storage`. */
export function evalRoutes(project: Project, runs: SavedRuns): Routes {
  return {
    "GET /api/studio/evals": () => {
      const started = ({ report }: EvalView): string => report?.started ?? "";
      return [
        200,
        findEvals("storage")
          .map(toEvalView)
          .sort((a, b) => started(b).localeCompare(started(a))),
      ];
    },
    "GET /api/studio/eval": async ({ query }) => [200, await readTable(project, query(tableSchema))],
    // An eval may have thousands of runs, so one is listed only once it is opened.
    "POST /api/studio/eval-run": async ({ body }) => {
      const folder = project.pathOf(project.resolve((await body(z.object({ folder: z.string() }))).folder));
      if (existsSync(join(folder, snapshotName))) runs.addFolder(folder);
      const run = (await runs.list()).find(({ location }) => project.pathOf(location) === folder);
      if (!run) throw new TroupeError("UNKNOWN_RUN", `There is no run in ${folder}. It may have been deleted.`);
      return [200, { run: run.key }];
    },
  };
}
