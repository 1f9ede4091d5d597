import { answerSaved } from "../history/answer.js";
import { assertAnswerFits } from "../human/changed-arguments.js";
import { answerText } from "../human/pending-questions.js";
import type { HumanAnswer } from "../human/question.js";
import type { RunReader, Store } from "../store/store.js";
import { TroupeError } from "../util/errors.js";
import type { LiveRun, LiveRuns } from "./live.js";
import type { RunAccess } from "./source.js";
import type { RunSummary } from "./view.js";

const askedElsewhere = "The run is asking where it was started. To answer here, start it with --inspect.";

interface AccessOptions {
  readonly store: Store;
  /** They name the store on the command line. */
  readonly flags: readonly string[];
  /** The run as it is now, and where. */
  readonly find: (last: RunSummary) => Promise<RunSummary>;
  readonly live: LiveRuns | undefined;
}

/** A run in a folder or a database. */
export class SavedRunAccess implements RunAccess {
  readonly #store: Store;
  readonly #flags: readonly string[];
  readonly #find: (last: RunSummary) => Promise<RunSummary>;
  readonly #live: LiveRuns | undefined;
  #run: RunSummary;

  constructor(run: RunSummary, { store, flags, find, live }: AccessOptions) {
    this.#store = store;
    this.#flags = flags;
    this.#run = run;
    this.#find = find;
    this.#live = live;
  }

  get live(): LiveRun | undefined {
    return this.#live?.get(this.#run.key);
  }

  resumeCommand(started: readonly string[]): string[] | undefined {
    const { state, reason, location } = this.#run;
    const canResume = state === "killed" || (state === "stopped" && reason !== "done");
    return canResume ? [...started, "--recover-path", location, ...this.#flags] : undefined;
  }

  get forkCommand(): string[] {
    return ["fork", this.#run.location, ...this.#flags];
  }

  async summary(): Promise<RunSummary> {
    this.#run = await this.#find(this.#run);
    return this.#run;
  }

  async peek(): Promise<RunReader> {
    const { location } = this.#run;
    const reader = this.#store.run(location).peek();
    await Promise.allSettled([reader]);
    // If it was moved aside meanwhile, what was read may be the newer run.
    const now = await this.summary();
    if (now.state === "damaged") throw new TroupeError("INVALID_SAVE", now.error ?? `${location} cannot be read.`);
    return now.location === location ? reader : this.peek();
  }

  lockReason(): string | undefined {
    return this.#run.state === "running" && !this.live ? askedElsewhere : undefined;
  }

  async answer(id: string, answer: HumanAnswer): Promise<void> {
    const pending = this.live?.questions.get(id);
    if (pending) {
      assertAnswerFits(pending.question, answerText(answer));
      return pending.answer(answer);
    }
    if (this.#run.state !== "running") return answerSaved(this.#store.run(this.#run.location), id, answer);
    throw new TroupeError("STORAGE_IN_USE", this.live ? "That question is no longer open." : askedElsewhere);
  }
}
