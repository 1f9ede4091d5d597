import { inspect } from "node:util";
import { Action, type ActionContext, type AskOptions, type Prompt } from "../../agent/action.js";
import { teamOfOne } from "../../team/alone.js";
import { Role } from "../../team/role.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { clip } from "../../util/text.js";
import type { EvalRow } from "../report/schema.js";
import { type Scorer, type ScorerInput, scoreSchema } from "../scorer.js";
import { findInterruption } from "../stops.js";
import { type CaseRun, type Outcome, teamRun } from "../target.js";

export type Scores = Pick<EvalRow, "scores" | "reasons" | "scorerErrors">;

/** Launches a run that a scorer needs. `number` counts that scorer's runs. */
export type ScorerLauncher = (run: CaseRun, scorer: string, number: number) => Promise<Outcome>;

const maxReasonLength = 4000;

/**
 * Calls each scorer in turn. One that fails gives 0, since leaving the row out would raise the mean.
 * This throws if a scorer could not do its work, as when the budget is spent, even if the scorer caught that error.
 */
export async function score(
  scorers: Readonly<Record<string, Scorer>>,
  seen: Omit<ScorerInput, "ask" | "exec">,
  launch: ScorerLauncher,
): Promise<Scores> {
  const result: Scores = { scores: {}, reasons: {}, scorerErrors: {} };
  let interruption: TroupeError | undefined;

  for (const [name, scorer] of Object.entries(scorers)) {
    const runs: Promise<unknown>[] = [];
    function inOwnRun<T>(work: (ctx: ActionContext) => Promise<T>): Promise<T> {
      const running = runAsAction(work, (run) => launch(run, name, runs.length + 1));
      const noted = running.catch((error) => {
        interruption ??= ["BUDGET", "ABORTED"].includes(error?.code) ? error : findInterruption(error);
      });
      runs.push(noted);
      return running;
    }
    const ask = ((prompt: Prompt, options?: AskOptions) =>
      inOwnRun((ctx) => ctx.ask(prompt, options))) as ActionContext["ask"];
    const exec: ActionContext["exec"] = (program) => inOwnRun((ctx) => ctx.exec(program));
    try {
      const given = await scorer(
        Object.defineProperties({ ask, exec }, Object.getOwnPropertyDescriptors(seen)) as ScorerInput,
      );
      const { score, reason } = scoreSchema.safeParse(given).data ?? refuse(given);
      result.scores[name] = score;
      if (reason) result.reasons[name] = clip(reason, maxReasonLength);
    } catch (error) {
      interruption ??= findInterruption(error);
      // A scorer that heeds the signal has not failed.
      if (seen.signal.aborted) interruption ??= new TroupeError("ABORTED", "The eval was cancelled.");
      result.scores[name] = 0;
      result.scorerErrors[name] = clip(messageOf(error), maxReasonLength);
    }
    await Promise.all(runs);
    if (interruption) throw interruption;
  }
  return result;
}

function refuse(given: unknown): never {
  const shown =
    typeof given === "function" ? "a function. Call it, as in exact()" : inspect(given, { maxStringLength: 80 });
  throw new Error(`It gave ${shown}. A score is true, false, a number of 0 or more, or { score, reason }.`);
}

async function runAsAction<T>(
  work: (ctx: ActionContext) => Promise<T>,
  launch: (run: CaseRun) => Promise<Outcome>,
): Promise<T> {
  let value: T | undefined;
  const run = async (ctx: ActionContext): Promise<void> => {
    value = await work(ctx);
  };
  const role = new Role({ name: "Scorer", actions: [new Action({ name: "Score", run })] });
  const { reason } = await launch(teamRun(teamOfOne(role), "Score the case.", undefined, role.name));
  if (reason === "done") return value as T;
  if (reason === "budget") throw new TroupeError("BUDGET", "The eval's budget is spent.");
  throw new TroupeError("ABORTED", "The eval was cancelled.");
}
