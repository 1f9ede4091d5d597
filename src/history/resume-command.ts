import type { Caps, Usage } from "../run/budget/ledger.js";
import type { Entry, RunStatus, StartValue } from "../run/entries.js";
import { hasConcealed } from "../util/secrets.js";
import { restoreUserFolders } from "../util/user-folders.js";
import type { SavedSnapshot } from "./saved.js";

/** The rounds to suggest for a team that has used up a limit which nobody chose. */
export const suggestedRounds = 10;

/** The flags that cap what a run spends. */
export interface BudgetFlags {
  readonly investment?: number;
  readonly maxTokens?: number;
  readonly maxCalls?: number;
}

/** The flags that double the caps which have stopped a run. */
export function doubleSpentCaps({ dollars, tokens, calls }: Caps, usage: Usage): BudgetFlags {
  const doubled = (used: number, cap = Infinity): number | undefined => (used >= cap ? used * 2 || 1 : undefined);
  const [maxTokens, maxCalls] = [doubled(usage.inputTokens + usage.outputTokens, tokens), doubled(usage.calls, calls)];
  // With an unknown price there is no cost to compare.
  const isSpent = dollars !== undefined && ((usage.cost ?? 0) >= dollars || !(maxTokens ?? maxCalls));
  const investment = Math.ceil(Math.max(usage.cost ?? 0, dollars ?? 0) * 200) / 100 || 1;
  return { ...(isSpent && { investment }), ...(maxTokens && { maxTokens }), ...(maxCalls && { maxCalls }) };
}

/** The flags as the words of a command. */
export function budgetArguments({ investment, maxTokens, maxCalls }: BudgetFlags): string[] {
  const flags = Object.entries({ "--investment": investment, "--max-tokens": maxTokens, "--max-calls": maxCalls });
  return flags.flatMap(([flag, value]) => (value === undefined ? [] : [flag, String(value)]));
}

/** Twice the limit that a STEP_LIMIT error names. */
export function doubleSteps(message: string): number | undefined {
  return Number(/within (\d+) steps/.exec(message)?.[1]) * 2 || undefined;
}

/** What the command that resumes a saved run needs besides the run's location, read from its journal. */
export class ResumeCommand {
  readonly #saved: SavedSnapshot;
  #start: StartValue | undefined;
  #stop: Entry<"stop">["value"] | undefined;
  #words: string[] | undefined;
  #roundsDone = 0;
  #round = 0;
  /** How many rounds the user last gave a team. */
  #chosenRounds: number | undefined;

  constructor(saved: SavedSnapshot, entries: readonly Entry[] = []) {
    this.#saved = saved;
    for (const entry of entries) this.apply(entry);
  }

  /** The command that last started it, without its input, location and limits. A script's run has a placeholder. */
  get words(): string[] {
    // A variable that turned out to be a key was redacted as it was saved.
    const readable = (word: string): string => (hasConcealed(word) ? word.replace(/=.*/s, "=...") : word);
    return this.#words?.map(readable).map(restoreUserFolders) ?? ["run", "FILE"];
  }

  /** Call it for each entry, in order. */
  apply({ kind, path, value }: Entry): void {
    if (path !== undefined) return;
    if (kind === "turn") this.#round = Math.max(this.#round, value.round);
    if (kind === "deliver") this.#roundsDone = this.#round;
    if (kind === "stop") this.#stop = value;
    // A fork has a workspace of its own.
    if (kind === "fork")
      this.#words = this.#words?.filter((_, at, all) => all[at] !== "--workspace" && all[at - 1] !== "--workspace");
    if (kind !== "start") return;
    const { limit, command } = value;
    if (limit && limit.round !== this.#start?.limit?.round)
      this.#chosenRounds = limit.chosen ? limit.round - this.#roundsDone : undefined;
    this.#start = value;
    this.#stop = undefined;
    this.#words = command ?? this.#words;
  }

  /** The limits that it had. One that has stopped it is raised, as `troupe run` suggests. */
  limits(status: RunStatus, usage: Usage): string[] {
    const caps = this.#start?.budget ?? this.#saved.run.budget;
    const { dollars: investment, tokens: maxTokens, calls: maxCalls } = caps;
    const maxSteps = this.#stop?.error === "STEP_LIMIT" && doubleSteps(this.#stop.message ?? "");
    return [
      // At any other stop the run keeps the rounds that it has left, and this flag would add to them.
      ...(status === "limit" ? ["--n-round", String(this.#nextRounds)] : []),
      ...(maxSteps ? ["--max-steps", String(maxSteps)] : []),
      ...budgetArguments({ investment, maxTokens, maxCalls, ...(status === "budget" && doubleSpentCaps(caps, usage)) }),
    ];
  }

  get #nextRounds(): number | string {
    const saved = this.#saved;
    if (saved.format === "troupe-team") return this.#chosenRounds || suggestedRounds;
    // A workflow counts its rounds from the start, and its own limit is not saved.
    return saved.n_round ? saved.n_round * 2 : "ROUNDS";
  }
}
