import type { Usage } from "../../run/budget/ledger.js";
import { shortHash } from "../../util/ids.js";
import type { CheckedCase } from "../cases/case.js";
import type { EvalRow } from "../report/schema.js";
import { addUsage, noUsage } from "../report/usage.js";
import type { SavedAnswer } from "./log.js";

/** The row of a case that has not run. */
export function emptyRow({ id, input, expected, context, metadata }: CheckedCase, repetition: number): EvalRow {
  return {
    id,
    repetition,
    status: "notRun",
    input,
    expected,
    metadata,
    hash: shortHash(JSON.stringify([input, context, expected])),
    scores: {},
    reasons: {},
    scorerErrors: {},
    ...usageOfRow([], [], ""),
    seconds: 0,
  };
}

/** What the answers of a run and of its scorers cost. Those that another eval paid for are reused. */
export function usageOfRow(
  ofRun: readonly SavedAnswer[],
  ofScorers: readonly SavedAnswer[],
  evalId: string,
): Pick<EvalRow, "usage" | "scorerUsage" | "reused" | "models" | "callSeconds"> {
  const sum = (answers: readonly SavedAnswer[]): Usage =>
    answers.reduce((total, { charge }) => addUsage(total, charge), noUsage);
  return {
    usage: sum(ofRun),
    scorerUsage: sum(ofScorers),
    reused: sum([...ofRun, ...ofScorers].filter(({ paidBy }) => paidBy !== evalId)),
    models: [...new Set(ofRun.map(({ model }) => model))],
    callSeconds: ofRun.reduce((total, { seconds }) => total + Math.round(seconds * 1000), 0) / 1000,
  };
}
