import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, TroupeError } from "../../util/errors.js";
import { tryJson } from "../../util/json.js";
import { check } from "../../util/validate.js";
import { readRecords } from "../json-lines.js";
import {
  type EvalReport,
  type EvalRow,
  reportFormat,
  reportSchema,
  rowSchema,
  type SavedEvalReport,
} from "./schema.js";

export const reportName = "report.json";
export const rowsName = "rows.jsonl";

/** The report that an eval has saved in a folder. */
export function readReport(storage: string): EvalReport {
  const file = join(storage, reportName);
  const invalid = (message: string): TroupeError => new TroupeError("INVALID_SAVE", message);
  if (!existsSync(file)) throw invalid(`There is no eval in ${storage}: it has no ${reportName}.`);
  let saved: Record<string, unknown>;
  try {
    saved = Object(tryJson(readFileSync(file, "utf8")));
  } catch (error) {
    throw invalid(`Cannot read ${file} (${messageOf(error)}).`);
  }
  if (saved.format !== reportFormat.format) throw invalid(`${file} is not the report of an eval. Give another folder.`);
  if (Number(saved.version) > reportFormat.version)
    throw invalid(`${file} was saved by a newer version of Troupe. Update Troupe to read it.`);
  return toReport(check(reportSchema, saved, `${file} is damaged`, "INVALID_SAVE"), storage);
}

/** The rows of an eval, one at a time. Once it has stopped they are in the order of its cases. */
export function readRows(storage: string): Generator<EvalRow> {
  readReport(storage);
  return readRecords(join(storage, rowsName), rowSchema);
}

/** Adds what follows from a saved report. */
export function toReport(saved: SavedEvalReport, storage: string, scorers = Object.keys(saved.summaries)): EvalReport {
  const scores = Object.fromEntries(scorers.map((name) => [name, saved.summaries[name]?.mean ?? Number.NaN]));
  const passed = saved.reason === "done" && saved.failures.length === 0;
  return { ...saved, scores, passed, storage: resolve(storage) };
}
