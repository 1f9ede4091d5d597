import { fieldsToText } from "../graph/keys.js";
import { PendingQuestions, type SavedQuestion } from "../human/pending-questions.js";
import type { Usage } from "../run/budget/ledger.js";
import type { Entry, RunStatus } from "../run/entries.js";
import { outermostOf } from "../run/paths.js";
import { Run } from "../run/run.js";
import { restoreRun } from "../run/snapshot.js";
import type { RunIdentity } from "../store/store.js";
import { isTeam, type SavedSnapshot } from "./saved.js";

/** For a list of runs. It does not cut a character in two. */
export function shortenIdea(idea: string): string {
  return [...idea.slice(0, 400)].slice(0, 200).join("");
}

/** A saved run's status, usage and open questions, without its messages and results. */
export class RunProgress {
  readonly name: string;
  readonly idea: string;
  /** When its latest entry was made. */
  updated: number;
  /** The message of the error that it stopped with. */
  error: string | undefined;
  /** Whether it is a fork that has not been started. */
  isNewFork = false;
  readonly #run = new Run("team", () => undefined);
  readonly #questions = new PendingQuestions(this.#run);

  constructor(saved: SavedSnapshot) {
    this.name = isTeam(saved) ? "team" : saved.name;
    const idea = isTeam(saved) ? (saved.idea ?? saved.messages[0]?.content ?? "") : fieldsToText(saved.input);
    this.idea = shortenIdea(idea);
    this.updated = Date.parse(saved.run.started);
    restoreRun(this.#run, saved.run, []);
    this.#questions.restore(saved.questions);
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
    return this.#questions.saved;
  }

  /** The number of the newest entry. */
  get length(): number {
    return this.#run.journal.length;
  }

  /** Entries that the snapshot includes may be given too. */
  apply(entry: Entry): void {
    const { n, time, kind, path, value } = entry;
    const { journal } = this.#run;
    this.updated = Math.max(this.updated, time);
    if (kind === "start" || kind === "fork") {
      this.error = undefined;
      this.isNewFork = kind === "fork";
    }
    if (kind === "stop") this.error = value.message;
    if (n <= journal.length) return;
    journal.apply(entry);
    if (path !== undefined) journal.deleteResult(outermostOf(path));
  }
}
