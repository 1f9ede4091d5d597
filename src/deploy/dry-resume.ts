import { launch } from "../agent/launch.js";
import type { AgentRun } from "../agent/services.js";
import { beginAsExchange } from "../history/exchange-start.js";
import { RunHistory } from "../history/run-history.js";
import { isTeam } from "../history/saved.js";
import { isContainer, isEffect } from "../run/entries.js";
import { outermostOf, segmentOf } from "../run/paths.js";
import type { RunStore, StoredRun } from "../store/store.js";
import { madeMigration } from "../team/migration/migration.js";
import { initialStates } from "../team/nested/nested-team.js";
import type { TeamState } from "../team/team-state.js";
import { carryOver } from "../threads/carry-over.js";
import { readWork } from "../threads/exchange-work.js";
import { messageOf } from "../util/errors.js";
import { NewWork, type SavedWork } from "./new-work.js";
import { type Problem, ProblemSearch } from "./problems.js";
import { type ProgramRun, teamOf } from "./program.js";
import { useCheckServices } from "./services.js";

export interface DryResult {
  readonly problems: readonly Problem[];
  /** What a real resume would warn of, and what the check had to assume. */
  readonly notes: readonly string[];
}

/** Resumes a run in memory, up to the first new work of each of its parts. */
export async function dryResume(served: ProgramRun, store: RunStore, stored: StoredRun): Promise<DryResult> {
  const { execution } = served;
  const { run } = execution;
  const team = teamOf(served);
  const notes: string[] = [];
  run.reporter.events$.subscribe((event) => {
    if (event.type === "warning" && event.code === "RECOVERY") notes.push(event.message);
  });
  let history: RunHistory;
  try {
    execution.restore(stored);
    history = new RunHistory(stored);
    for (const entry of history.entries) history.apply(entry);
  } catch (error) {
    return { problems: [{ verdict: "refuse", reason: run.secrets.scrub(messageOf(error)) }], notes };
  }

  const thread = history.entries.findLast((entry) => entry.kind === "start")?.value.thread;
  const savedMax = thread?.maxHistory ?? Infinity;
  // A file that exports only the team does not tell today's.
  const { maxHistory = savedMax } = served;
  if (team && thread) beginAsExchange(team, { maxHistory });

  const questions = run.services.questions.saved;
  const work = new NewWork(run, savedWork(run, team), team && openActions(team));
  const problems = team ? workOfUnhiredRoles(team, history) : [];
  if (team && thread && maxHistory < savedMax) problems.push(...forgottenMessages(team, history, savedMax, maxHistory));
  // Only so that the workspace is found from its folder. The services take it away again.
  run.store = store;
  const services = useCheckServices(run, history, () => work.holdTool());
  if (run.unsavedOptions.hasServices && !run.services.user.hasServices)
    notes.push("The run had services, and the check ran without them. A resume fails unless it passes `services`.");
  const missingServices = watchMissingServices(run);
  run.beforeInnerRun = () => work.refuseRun();
  // Subscribers hear of no message, since they may pass it on to a user.
  if (team) team.recovery = ({ name }) => team.members.get(name)?.role as never;
  const { middleware, teamMiddleware = [] } = run.services.user;
  const use =
    run.unsavedOptions.hasMiddleware?.includes("run") && middleware.length === teamMiddleware.length ? [] : undefined;
  if (use) notes.push("The run had middleware in the options of run(). The check ran without it.");
  try {
    const input = team ? { mayGoOn: true } : { options: {} };
    await work.watch((signal) => launch(execution, input, { signal, use, interceptor: work }));
    const search = new ProblemSearch(work, questions, history, (text) => services.asSaved(text));
    problems.push(...(await search.find()));
  } catch (error) {
    const what = `A resume fails: ${services.asSaved(messageOf(error))}`;
    const [name] = missingServices;
    problems.push(
      name === undefined
        ? { verdict: "refuse", reason: what }
        : {
            verdict: "unknown",
            reason: `The code reads ctx.services.${name}, which the check does not have. ${what}`,
            remedy:
              "Give the services to new Team() or new Threads() in the file, or use them only inside ctx.step() and tools.",
          },
    );
  } finally {
    services.close();
  }
  return { problems, notes };
}

/** Without what costs nothing to do again, and without the work of roles that take no part. */
function savedWork({ journal, services }: AgentRun, team: TeamState | undefined): SavedWork[] {
  const absent = new Set([...(team?.absent.values() ?? [])].map(({ nextStep }) => segmentOf(nextStep)));
  const results = journal
    .finishedWithin("")
    .filter(({ kind, path }) => (isContainer(kind) || isEffect(kind)) && !isFree(kind, path))
    .map((result) => ({ path: result.path, kind: result.kind, result }));
  const questions = services.questions.saved.map(({ path }) => ({ path, kind: "question" }));
  return [...results, ...questions].filter(({ path }) => !absent.has(outermostOf(path)));
}

function isFree(kind: string, path: string): boolean {
  return kind === "file" || (kind === "step" && path.endsWith(`/${initialStates.name}`));
}

function openActions({ members }: TeamState): Set<string> {
  const open = [...members.values()].filter(({ turn }) => turn && !turn.finished);
  return new Set(open.map(({ nextStep }) => segmentOf(nextStep)));
}

/** A resume goes on without a role that is no longer hired, and without the wake-ups of an action that nobody watches. */
function workOfUnhiredRoles(team: TeamState, { saved }: RunHistory): Problem[] {
  const before = isTeam(saved) ? saved.roles : [];
  const unhired = [...team.absent.values()]
    .filter(({ role, hasWork }) => hasWork && !before.some(({ name, absent }) => absent && name === role.name))
    .map(({ role }) => `${role.name} has work left and is not hired. A resume drops that work and its questions.`);
  const members = [...team.members.values()];
  const waiting = members.flatMap(({ turn }) => (turn ? turn.outbox.concat(turn.held, turn.reply ?? []) : []));
  const unwatched = [...new Set(waiting.map(({ cause_by }) => cause_by))]
    .filter((cause) => before.some(({ watch }) => watch.includes(cause)))
    .filter((cause) => !team.roles.some(({ watch }) => watch.includes(cause)))
    .map((cause) => `A message of ${cause} is yet to be delivered, and no role watches that any more.`);
  return [...unhired, ...unwatched].map((reason) => ({ verdict: "ask again", reason }));
}

/** What the next message of a thread takes from its roles with no summary, only because `maxHistory` is now lower. */
function forgottenMessages(team: TeamState, { entries }: RunHistory, savedMax: number, maxHistory: number): Problem[] {
  const work = readWork(entries, team.run.identity.id, madeMigration(team.run));
  const before = carryOver(team, work, savedMax).memories;
  return [...carryOver(team, work, maxHistory).memories].flatMap(([name, { length }]): Problem[] => {
    const remembered = before.get(name)?.length ?? 0;
    if (length >= remembered) return [];
    const reason = `${name} remembers ${remembered} messages. With maxHistory ${maxHistory}, the thread's next message makes it forget most of them, with no summary.`;
    return [{ verdict: "ask again", reason, remedy: "Keep maxHistory as it was, or accept the loss." }];
  });
}

/** Collects the services that the code reads, if the file gives none. They may be given only to `run`. */
function watchMissingServices({ services: { user } }: AgentRun): string[] {
  const names: string[] = [];
  if (!user.hasServices)
    user.services = new Proxy({}, { get: (_, name) => void (typeof name === "string" && names.push(name)) });
  return names;
}
