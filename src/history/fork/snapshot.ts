import { graphSnapshot, runInputSchema } from "../../graph/graph-file.js";
import type { Usage } from "../../run/budget/ledger.js";
import type { Entry, RunStatus } from "../../run/entries.js";
import type { RunIdentity, StoredRun } from "../../store/store.js";
import { pickMessages } from "../../team/persistence/restore.js";
import { type SavedRole, savedRoleSchema } from "../../team/persistence/saved-role.js";
import { teamSnapshot } from "../../team/persistence/team-file.js";
import { defaultRounds, roundsDone } from "../../team/scheduler.js";
import { RunHistory } from "../run-history.js";
import { isTeam } from "../saved.js";
import type { ForkPlan } from "./plan.js";

/** The team.json that results from a fork's journal, and the usage of its calls. `entries` are the original's. */
export function buildSnapshot(
  original: StoredRun,
  entries: readonly Entry[],
  fork: { identity: RunIdentity; records: readonly string[]; plan: ForkPlan },
): { snapshot: string[]; usage: Usage; status: RunStatus } {
  const { identity, records, plan } = fork;
  // Read beside the original's snapshot, which has the roles and what the user added to their memories.
  const journal = { ...(original.journal as NonNullable<StoredRun["journal"]>), records };
  const history = new RunHistory({ ...original, journal }, { state: true, plan: true });
  for (const entry of history.entries) history.apply(entry);
  const { saved, team } = history;
  const { run } = team;

  // The fork gets the original's latest limits. It is saved as interrupted, since only then does a resume keep its limit.
  const lastStart = entries.findLast((entry) => entry.kind === "start")?.value;
  const isCut = plan.dropped.size > 0 || plan.values.size > 0 || plan.input !== undefined;
  run.identity = identity;
  run.ledger.load(lastStart ?? saved.run);
  const warnings = history.entries.flatMap(({ kind, value }) => (kind === "warning" ? [value] : []));
  // Warnings about the original's folders and resumes do not apply to the fork.
  run.reporter.restoreWarnings(
    warnings.filter(({ code }) => code !== "RECOVERY"),
    false,
  );
  if (isCut || run.status === "running") run.status = "aborted";
  const { usage } = run.ledger;
  if (!isTeam(saved)) {
    const given = { ...runInputSchema.parse(saved), input: plan.input ?? saved.input };
    return { usage, status: run.status, snapshot: [...graphSnapshot(run, saved.name, given, saved.diagram)] };
  }

  team.limit = lastStart?.limit;
  if (isCut && roundsDone(team) >= (team.limit?.round ?? 0)) run.status = "limit";
  if (run.status === "limit" && !team.isIdle)
    plan.notes.push(`The original's rounds are used up here. Give --n-round, or it runs up to ${defaultRounds} more.`);
  const ideas = new Set(pickMessages(saved.ideas, saved.messages, "ideas").map(({ id }) => id));
  team.ideas = team.history.filter(({ id }) => ideas.has(id));
  team.isIdeaFinished = run.status === "done";
  const hired = entries.flatMap(({ kind, value }) => (kind === "hire" ? [value.role] : []));
  const joined = new Set([...saved.roles.filter(({ joined }) => joined), ...hired].map(({ name }) => name));
  for (const member of team.members.values()) member.joined = joined.has(member.role.name);
  const everyone = [...hired, ...saved.roles];
  const roles = new Map(everyone.map((role) => [role.name, savedRoleSchema.parse(role)]));
  return {
    usage,
    status: run.status,
    snapshot: [...teamSnapshot(team, { describe: ({ name }) => roles.get(name) as SavedRole })],
  };
}
