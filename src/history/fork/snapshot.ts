import { graphSnapshot, runInputSchema } from "../../graph/graph-file.js";
import type { Usage } from "../../run/budget/ledger.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import type { Warning } from "../../run/reporting/events.js";
import type { RunIdentity, StoredRun } from "../../store/store.js";
import { pickMessages } from "../../team/persistence/restore.js";
import { type SavedRole, savedRoleSchema } from "../../team/persistence/saved-role.js";
import { teamSnapshot } from "../../team/persistence/team-file.js";
import { defaultRounds, roundsDone } from "../../team/scheduler.js";
import { RunHistory } from "../run-history.js";
import { isTeam } from "../saved.js";
import type { Plan } from "./plan.js";

/** The team.json that a fork's journal adds up to, and what the calls in it have used. */
export function snapshotOf(
  original: StoredRun,
  entries: readonly Entry[],
  fork: { identity: RunIdentity; records: readonly string[]; plan: Plan },
): { snapshot: string[]; usage: Usage } {
  const { identity, records, plan } = fork;
  // Read beside the original's snapshot, which has the roles and what was put into their memories by hand.
  const journal = { ...(original.journal as NonNullable<StoredRun["journal"]>), records };
  const chronicle = new RunHistory({ ...original, journal });
  for (const entry of chronicle.entries) chronicle.apply(entry);
  const { saved, team: stage } = chronicle;
  const { run } = stage;
  const valuesOf = <Kind extends keyof EntryValues>(kind: Kind): EntryValues[Kind][] =>
    entries.filter((entry) => entry.kind === kind).map(({ value }) => value as EntryValues[Kind]);

  // It may go as far as the original was last allowed to, and an interrupted run is the one that keeps its limit.
  const lastStart = valuesOf("start").at(-1);
  const isCut = plan.dropped.size > 0 || plan.values.size > 0 || plan.input !== undefined;
  run.identity = identity;
  run.ledger.load(lastStart ?? saved.run);
  const warnings = chronicle.entries.flatMap(({ kind, value }) => (kind === "warning" ? [value as Warning] : []));
  // What was said of the original's folders and resumes is not true of the fork.
  run.reporter.restoreWarnings(
    warnings.filter(({ code }) => code !== "RECOVERY"),
    false,
  );
  if (isCut || run.status === "running") run.status = "aborted";
  const { usage } = run.ledger;
  if (!isTeam(saved)) {
    const given = { ...runInputSchema.parse(saved), input: plan.input ?? saved.input };
    return { usage, snapshot: [...graphSnapshot(run, saved.name, given, saved.diagram)] };
  }

  stage.limit = lastStart?.limit;
  if (isCut && roundsDone(stage) >= (stage.limit?.round ?? 0)) run.status = "limit";
  if (run.status === "limit" && !stage.isIdle)
    plan.notes.push(`The original's rounds are used up here. Give --n-round, or it plays up to ${defaultRounds} more.`);
  const ideas = new Set(pickMessages(saved.ideas, saved.messages, "ideas").map(({ id }) => id));
  stage.ideas = stage.history.filter(({ id }) => ideas.has(id));
  stage.isIdeaFinished = run.status === "done";
  const joined = new Set(
    [...saved.roles.filter(({ joined }) => joined), ...valuesOf("hire").map(({ role }) => role)].map(
      ({ name }) => name,
    ),
  );
  for (const seat of stage.members.values()) seat.joined = joined.has(seat.role.name);
  const everyone = [...valuesOf("hire").map(({ role }) => role), ...saved.roles];
  const roles = new Map(everyone.map((role) => [role.name, savedRoleSchema.parse(role)]));
  return {
    usage,
    snapshot: [...teamSnapshot(stage, { describe: ({ name }) => roles.get(name) as SavedRole })],
  };
}
