import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { Evaluation } from "./evaluation.js";
import { EvalFolder, workspaceOf } from "./folder.js";
import { checkEvalOptions, defaultDollars, type EvalOptions } from "./options.js";
import { Baseline } from "./report/baseline.js";
import type { EvalReport } from "./report/schema.js";
import { type EvalTarget, type Evaluable, Target } from "./target.js";

/** The `output` that scorers see: text for a team or a role, and for a graph its own output. */
export type OutputOf<Made extends Evaluable> = Made extends Team | Role ? string : Made["~runs"]["output"];

/**
 * Runs a team, role or graph on each case, scores the outputs, and returns a report, compared with a baseline if you
 * name one. Each case is a saved run, so a stopped eval can resume. A case that fails is recorded in its row; an error
 * that would fail every case, such as a bad key, rejects after the report is saved.
 */
export async function evaluate<Made extends Evaluable, Input = string, Expected = string, Name extends string = string>(
  target: EvalTarget<Made, NoInfer<Input>, NoInfer<Expected>>,
  options: EvalOptions<OutputOf<Made>, Input, Expected, Name>,
): Promise<EvalReport<Name>> {
  const checked = checkEvalOptions(options);
  const runs = new Target(target as EvalTarget, checked.n_round);
  await runs.check(checked.cases, workspaceOf(checked.storage, checked.cases[0]?.id ?? "", 1));
  const baseline = checked.baseline === undefined ? undefined : new Baseline(checked.baseline);
  const folder = await EvalFolder.open(checked.storage, checked.budget ?? { dollars: defaultDollars });
  try {
    return (await new Evaluation(runs, checked, folder, baseline).run()) as EvalReport<Name>;
  } finally {
    folder.release();
  }
}
