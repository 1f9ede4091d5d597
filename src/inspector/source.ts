import type { HumanAnswer } from "../human/question.js";
import type { DeleteOptions, RunReader } from "../store/store.js";
import { messageOf } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import type { LiveRun } from "./live.js";
import type { RunSummary } from "./view.js";

/** Where runs are kept: in folders, in a database or in Valkey. */
export interface RunSource {
  /** Newest first. */
  list(): Promise<RunSummary[]>;
  open(run: RunSummary): RunAccess;
  /** Returns whether it deleted the run. It fails while that is being written. */
  delete(location: string, options?: DeleteOptions): Promise<boolean>;
  /** Set while its connection is known to be down. */
  readonly outage?: string;
}

/** Reads one run, and answers its questions. The other members are as of the latest call of `summary`. */
export interface RunAccess {
  summary(): Promise<RunSummary>;
  /** Undefined if it has not begun. */
  peek(): Promise<RunReader | undefined>;
  /** Set if its events are available. */
  readonly live: LiveRun | undefined;
  /** Why a question cannot be answered from here, if it cannot. */
  lockReason(question: string): string | undefined;
  answer(question: string, answer: HumanAnswer): Promise<void>;
  /** The arguments of the command that resumes it, if it can be, without its limits. `started` are those that it began with. */
  resumeCommand(started: readonly string[]): string[] | undefined;
  /** The arguments of the command that forks it, if it can be. */
  readonly forkCommand: string[] | undefined;
}

export function damagedSummary(location: string, error: unknown): RunSummary {
  const usage = { calls: 0, inputTokens: 0, outputTokens: 0, cost: null };
  const unknown = { name: "", idea: "", usage, started: 0, updated: 0, questions: 0 };
  return { key: shortHash(location), location, state: "damaged", error: messageOf(error), ...unknown };
}
