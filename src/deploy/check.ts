import { RunProgress } from "../history/run-progress.js";
import { isTeam, parseEntries, readSnapshot, type SavedSnapshot } from "../history/saved.js";
import type { RunStatus } from "../run/entries.js";
import type { RunStore, Store, StoredRun } from "../store/store.js";
import { checkMigration, type Migration, migrationOf } from "../team/migration/migration.js";
import { saveRole } from "../team/persistence/saved-role.js";
import { continuableRuns } from "../threads/saved-thread.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { dryResume } from "./dry-resume.js";
import type { Problem } from "./problems.js";
import { createRun, type Program, type ProgramRun, teamOf } from "./program.js";
import { suggestMigration } from "./suggest.js";

/** The best first. */
export const verdicts = ["carry on", "unknown", "ask again", "refuse"] as const;
export type Verdict = (typeof verdicts)[number];

/** What today's code would do to one saved run. */
export interface RunCheck {
  /** The name by which to resume it. */
  readonly run: string;
  /** Absent if it cannot be read. */
  readonly status?: RunStatus;
  readonly verdict: Verdict;
  /** Empty if it carries on. */
  readonly reasons: readonly string[];
  readonly remedies: readonly string[];
  /** What a resume would warn of. */
  readonly notes: readonly string[];
  /** A migration that was tried on this run, and helps. */
  readonly migrate?: Migration;
}

export interface CheckOptions {
  /** In place of the team's own. */
  readonly migrate?: Migration;
  /** The start of the names of the runs to check. */
  readonly prefix?: string;
  /** Set to check finished runs too, which a new message may continue. */
  readonly all?: boolean;
}

/** Says what today's code would do to each unfinished run of a store. It calls no model or tool, and writes nothing. */
export async function* checkRuns(program: Program, store: Store, options: CheckOptions = {}): AsyncIterable<RunCheck> {
  // Once at the start, so that a mistake in the code is not reported as one of every run.
  const first = await createRun(program, options.migrate);
  const migration = migrationOf(first.execution.run).given;
  const team = teamOf(first);
  if (migration && !team) throw new TroupeError("INVALID_ARGUMENT", "migrate is for a team, and this is a graph.");
  if (migration && team) checkMigration(migration, team.roles);

  for (const { name, thread } of continuableRuns((await store.list(options.prefix)).sort())) {
    const handle = store.run(name);
    const read = await readRun(handle).catch((error: unknown) => ({ error }));
    const create = (migrate?: Migration): Promise<ProgramRun> => createRun(program, migrate, thread);
    if ("error" in read)
      yield { run: handle.location, verdict: "refuse", reasons: [messageOf(read.error)], remedies: [], notes: [] };
    else if (options.all || read.status !== "done") yield await checkRun(create, migration, handle, read);
  }
}

interface SavedRun {
  readonly stored: StoredRun;
  readonly saved: SavedSnapshot;
  readonly status: RunStatus;
}

async function readRun(handle: RunStore): Promise<SavedRun> {
  const stored = await handle.peek();
  const saved = readSnapshot(stored);
  const progress = new RunProgress(saved);
  for (const entry of parseEntries(saved, stored.journal)) progress.apply(entry);
  return { stored, saved, status: progress.status };
}

async function checkRun(
  create: (migration?: Migration) => Promise<ProgramRun>,
  migration: Migration | undefined,
  handle: RunStore,
  { stored, saved, status }: SavedRun,
): Promise<RunCheck> {
  const served = await create(migration);
  const today = teamOf(served)?.roles.map(saveRole) ?? [];
  const { problems, notes } = await dryResume(served, handle, stored);
  const verdict = verdictOf(problems);
  const remedies = [...new Set(problems.flatMap(({ remedy }) => remedy ?? []))];
  const result = {
    run: handle.location,
    status,
    verdict,
    reasons: problems.map(({ reason }) => reason),
    remedies,
    notes,
  };

  const migrate = isTeam(saved) && today.length > 0 ? suggestMigration(saved.roles, today, migration) : undefined;
  if (!migrate) return result;
  const then = verdictOf((await dryResume(await create(migrate), handle, stored)).problems);
  if (then !== "carry on" && verdicts.indexOf(then) >= verdicts.indexOf(verdict)) return result;
  const remedy = `If this is what you changed, give migrate: ${JSON.stringify(migrate)}. The verdict is then "${then}".`;
  return { ...result, remedies: then === "carry on" ? [remedy] : [remedy, ...remedies], migrate };
}

function verdictOf(problems: readonly Problem[]): Verdict {
  return verdicts.findLast((verdict) => problems.some((problem) => problem.verdict === verdict)) ?? "carry on";
}
