import { inCopy } from "../project/copy.js";
import type { ProjectFolder } from "../project/folder.js";
import { cut } from "../text.js";
import type { Evidence } from "./evidence.js";
import { tryCommand } from "./use/command.js";
import { tryLibrary } from "./use/library.js";
import type { TrialOutcome } from "./use/outcome.js";
import { tryPage } from "./use/page.js";
import { tryServer } from "./use/server.js";
import type { Trial } from "./use/trial.js";
import { checkTypes, mayAffectTypes, typeCheckEvidence } from "./use/types.js";

export { planTrial } from "./use/plan.js";
export { type Trial, trialSchema } from "./use/trial.js";

type Part = (copy: ProjectFolder) => Promise<TrialOutcome[]>;

/** The command that starts the project. A library has none. */
export function startOf({ programs: [first] }: Trial): string | undefined {
  return first?.start;
}

/** Runs the project as its user would, and the type checker. A failure that the base commit has too does not count. */
export async function runTrial(
  folder: ProjectFolder,
  changed: readonly string[],
  trial: Trial,
  isNew: boolean,
): Promise<Evidence[]> {
  const parts = trialParts(trial, isNew);
  if (parts.length === 0 && !mayAffectTypes(changed)) return [];
  const runIn = (paths: readonly string[], chosen: readonly Part[], withTypes: boolean) =>
    inCopy(folder, paths, async (copy) => {
      const types = withTypes ? await checkTypes(copy, changed) : [];
      const outcomes = new Map<Part, TrialOutcome[]>();
      for (const part of chosen) outcomes.set(part, await part(copy));
      return { types, outcomes };
    });

  const now = await runIn(changed, parts, true);
  const failed = parts.filter((part) => now.outcomes.get(part)?.some(({ status }) => status === "failed"));
  const hasTypeErrors = now.types.some(({ errors }) => errors.length > 0);
  const base = !isNew && (failed.length > 0 || hasTypeErrors) ? await runIn([], failed, hasTypeErrors) : undefined;
  return [
    ...[...now.outcomes].flatMap(([part, outcomes]) =>
      outcomes.map((outcome) => compareWithBase(outcome, base?.outcomes.get(part) ?? [])),
    ),
    ...(trial.skipped ? [skippedEvidence(trial.skipped)] : []),
    ...now.types.map((report) => typeCheckEvidence(report, base?.types ?? [])),
  ];
}

function skippedEvidence(skipped: readonly string[]): Evidence {
  const summary = `The change affects more programs than one job tries, so run these yourself: ${cut(skipped.join("; "), 0, 600)}`;
  return { check: "command", status: "unverified", summary };
}

function trialParts({ programs, modules }: Trial, isNew: boolean): Part[] {
  const parts = programs.map(
    (program): Part =>
      async (copy) => {
        if (program.kind === "server") return tryServer(copy, program, isNew);
        return [await (program.kind === "page" ? tryPage(copy, program, isNew) : tryCommand(copy, program))];
      },
  );
  return modules.length > 0 ? [...parts, (copy) => tryLibrary(copy, modules)] : parts;
}

function compareWithBase({ problems, ...evidence }: TrialOutcome, base: readonly TrialOutcome[]): Evidence {
  const old = base.flatMap((outcome) => outcome.problems ?? []);
  if (!problems?.every((problem) => old.includes(problem))) return evidence;
  return {
    ...evidence,
    status: "unverified",
    summary: `It fails in the same way without the change. ${evidence.summary}`,
  };
}
