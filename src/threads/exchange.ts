import { threadMemoryPaths } from "../agent/effects/thread-memory.js";
import { type LaunchOptions, launch } from "../agent/launch.js";
import { type CheckedSetup, configure } from "../agent/run-options.js";
import { protocol } from "../agent/runnable.js";
import type { AgentRun } from "../agent/services.js";
import { beginAsExchange } from "../history/exchange-start.js";
import { Ledger } from "../run/budget/ledger.js";
import { resultOfRun } from "../run/lifecycle.js";
import type { Warning } from "../run/reporting/events.js";
import { restoreRun } from "../run/snapshot.js";
import type { RunStore, StoredRun } from "../store/store.js";
import type { TeamExecution, TeamInput } from "../team/execution.js";
import { madeMigration } from "../team/migration/migration.js";
import type { ExchangeStart } from "../team/persistence/exchange-start.js";
import { keepSavedJson } from "../team/persistence/saved-json.js";
import { serializeTeam } from "../team/persistence/serialize.js";
import type { RoleState } from "../team/role-state.js";
import type { Team } from "../team/team.js";
import { shareEarlierExchanges } from "./added-roles.js";
import { carryOver } from "./carry-over.js";
import { readWork } from "./exchange-work.js";
import type { ThreadResult } from "./request.js";
import { entriesOf, toResult } from "./saved-exchange.js";
import { newIdentity } from "./saved-thread.js";
import { type ThreadFiles, useThreadFiles } from "./thread-files.js";

/**
 * A thread's team during one call. Each exchange is a run of its own, which begins with what the roles remember.
 * So its usage, its budget, its recorded steps and the ids of its questions are its own.
 */
export class Exchange {
  readonly run: AgentRun;
  /** The team's workspace, in which the thread has a folder. */
  readonly workspace: string;
  readonly #execution: TeamExecution;
  readonly #maxHistory: number;
  #start: ExchangeStart;
  #stored: StoredRun | undefined;
  /** What loading has said of today's team. */
  readonly #loadWarnings: Warning[] = [];

  constructor(team: Team, threadName: string, setup: CheckedSetup, maxHistory: number) {
    this.#execution = team[protocol].execution();
    this.#maxHistory = maxHistory;
    this.#start = { maxHistory: maxHistory === Infinity ? undefined : maxHistory };
    const { run } = this.#execution;
    this.run = run;
    configure(run, setup);
    // A question stops the exchange, and is never asked at a server's console.
    configure(run, { human: run.services.questions.human ?? (() => undefined) });
    run.isUnattended = true;
    keepSavedJson(run);
    this.workspace = useThreadFiles(this.#execution.state, threadName);
  }

  /** What it uses outside the store, so far. */
  get files(): ThreadFiles {
    const { run } = this;
    return { workspaces: run.savedWorkspace === undefined ? [] : [this.workspace], memories: threadMemoryPaths(run) };
  }

  async load(handle: RunStore): Promise<void> {
    this.#stored = await handle.load();
    const subscription = this.run.reporter.events$.subscribe((event) => {
      if (event.type === "warning") this.#loadWarnings.push({ code: event.code, message: event.message });
    });
    try {
      this.#execution.restore(this.#stored);
    } finally {
      subscription.unsubscribe();
    }
    shareEarlierExchanges(this.#execution.state, this.#stored);
    this.run.store = handle;
  }

  async launch(input: TeamInput, options: LaunchOptions): Promise<ThreadResult> {
    beginAsExchange(this.#execution.state, this.#start);
    // A role that this message does not wake may be woken by the next.
    const result = await launch(this.#execution, { mayGoOn: true, thread: this.#start, ...input }, options);
    return toResult(result, result.history, result.questions);
  }

  /** For a loaded exchange that has nothing left to do. */
  doneResult(): ThreadResult {
    const result = this.#execution.result(resultOfRun(this.run, "done"));
    return toResult(result, result.history, result.questions);
  }

  /** Withdraws the open questions. The turns stay, for a resume. */
  async cancel(): Promise<void> {
    if (this.#withdrawQuestions()) await serializeTeam(this.#execution, undefined);
  }

  /** Ends the loaded exchange for good, so that nothing can answer or resume it. */
  async supersede(): Promise<void> {
    const { state } = this.#execution;
    // A role remembers a reply that it has finished, so that is published.
    if ([...state.members.values()].some(({ turn }) => turn?.finished || turn?.outbox.length))
      void state.record("deliver", {});
    const hasWork = this.#members.some((member) => member.hasWork);
    if (!this.#withdrawQuestions() && !hasWork) return;
    for (const member of this.#members) {
      member.endTurn();
      member.load({ inbox: [] });
    }
    await serializeTeam(this.#execution, undefined);
  }

  /** Turns the team into that of a new exchange, to be saved at `handle`. */
  beginNext(handle: RunStore): void {
    const { run } = this;
    const { state } = this.#execution;
    const stored = this.#stored;
    run.store = handle;
    this.#stored = undefined;
    if (!stored) return;

    const needsJournal =
      run.status === "failed" || stored.journal?.records.some((record) => record.includes('"toolCalls"'));
    const work = readWork(needsJournal ? entriesOf(stored) : [], run.identity.id, madeMigration(run));
    const next = carryOver(state, work, this.#maxHistory);

    this.#start = {
      maxHistory: this.#start.maxHistory,
      handedTo: state.handoffs.handedTo,
      summaries: next.summaries.length > 0 ? next.summaries : undefined,
      followsRefusal: work.refusalsInARow > 0 || undefined,
    };
    const { savedWorkspace: workspace } = run;
    const fresh = { status: "new", entries: 0, budget: {}, spent: new Ledger().spent } as const;
    restoreRun(run, { workspace, warnings: this.#loadWarnings, ...fresh, ...newIdentity() }, []);
    for (const { code, message } of next.warnings) run.reporter.warn({}, code, message);
    Object.assign(state, { history: [], ideas: [], round: 0, limit: undefined, isIdeaFinished: false });
    state.roundOf.clear();
    state.formerTurns.clear();
    for (const member of this.#members) member.load({ memory: next.memories.get(member.role.name), turns: 0 });
  }

  get #members(): RoleState[] {
    const { members, absent } = this.#execution.state;
    return [...members.values(), ...absent.values()];
  }

  /** Says whether it has changed anything. */
  #withdrawQuestions(): boolean {
    const { journal, services, status } = this.run;
    for (const { path } of services.questions.saved) void journal.append({ kind: "withdrawn", value: { path } });
    // Its process died after the last reply.
    const isDone = status === "running" && this.#execution.state.isIdle;
    if (status === "waiting" || status === "running" || status === "aborted")
      void journal.append({
        kind: "stop",
        value: isDone ? { reason: "done" } : { reason: "aborted", error: "ABORTED" },
      });
    return journal.hasUnwritten;
  }
}
