import { describeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { takeStart } from "../../util/text.js";
import type { EvalRow } from "../report/schema.js";
import type { Outcome } from "../target.js";

/** How the run of a case ended. */
export type Ending = Pick<EvalRow, "status" | "error"> & { readonly outcome: Outcome; readonly hasStarted?: boolean };

/** That of a run that made nothing. */
export const noOutcome: Outcome = { reason: "aborted", output: "", text: "", history: [], questions: [] };

/** The status and the error of a run that did not throw. */
export function endingOf(outcome: Outcome, isEvalBudgetSpent: boolean): Ending {
  const end = (status: Ending["status"], code: string, message: string): Ending => ({
    outcome,
    status,
    error: { code, message },
  });
  const [question] = outcome.questions;
  switch (outcome.reason) {
    case "done":
      return { outcome, status: "done" };
    case "limit":
      return end("done", "LIMIT", "Its rounds ran out.");
    case "waiting":
      return end(
        "waiting",
        "WAITING",
        `${question?.role} waits for a person: ${takeStart(question?.prompt ?? "", 200)}`,
      );
    case "aborted":
      return end("unfinished", "ABORTED", "The eval was cancelled.");
    case "budget":
      return isEvalBudgetSpent
        ? end("unfinished", "BUDGET", "The eval's budget is spent.")
        : end("failed", "BUDGET", "The run's own budget is spent.");
  }
}

/** By this a resume tells whether a run would still make the same. */
export function hashOf({ reason, failure, text, data, history }: Outcome): string {
  return shortHash(JSON.stringify([reason, failure, text, data, history.map(({ content }) => content)]));
}

/** An error as a row has it. */
export function errorOf(error: unknown): EvalRow["error"] {
  const { code, message } = describeError(error);
  return { code, message };
}
