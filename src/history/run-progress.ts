import { contentOf } from "../graph/keys.js";
import { PendingQuestions, type SavedQuestion } from "../human/pending-questions.js";
import type { Usage } from "../run/budget/ledger.js";
import type { Entry, RunStatus } from "../run/entries.js";
import { outermostOf } from "../run/paths.js";
import { Run } from "../run/run.js";
import { restoreRun } from "../run/snapshot.js";
import type { RunIdentity } from "../store/store.js";
import { isTeam, type Saved } from "./saved.js";

/** As much of an idea as a list needs. */
export function startOf(idea: string): string {
  return [...idea.slice(0, 400)].slice(0, 200).join("");
}

/** What a saved run comes to, without what was said in it. */
export class RunProgress {
  readonly name: string;
  readonly idea: string;
  /** When its latest entry was made. */
  updated: number;
  /** The message of the error that it stopped with. */
  error: string | undefined;
  readonly #run = new Run("team", () => undefined);
  readonly #desk = new PendingQuestions(this.#run);

  constructor(saved: Saved) {
    this.name = isTeam(saved) ? "team" : saved.name;
    const idea = isTeam(saved) ? (saved.idea ?? saved.messages[0]?.content ?? "") : contentOf(saved.input);
    this.idea = startOf(idea);
    this.updated = Date.parse(saved.run.started);
    restoreRun(this.#run, saved.run, []);
    this.#desk.restore(saved.questions);
  }

  get identity(): RunIdentity {
    return this.#run.identity;
  }

  get status(): RunStatus {
    return this.#run.status;
  }

  get usage(): Usage {
    return this.#run.ledger.usage;
  }

  get questions(): SavedQuestion[] {
    return this.#desk.saved;
  }

  /** The number of the newest entry. */
  get length(): number {
    return this.#run.journal.length;
  }

  /** Entries that the snapshot includes may be given too. */
  take(entry: Entry): void {
    const { n, time, kind, path, value } = entry;
    const { journal } = this.#run;
    this.updated = Math.max(this.updated, time);
    if (kind === "start" || kind === "stop") this.error = (value as { message?: string }).message;
    if (n <= journal.length) return;
    journal.apply(entry);
    if (path !== undefined) journal.deleteResult(outermostOf(path));
  }
}
