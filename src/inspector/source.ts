import type { HumanAnswer } from "../human/question.js";
import type { RunReader } from "../store/store.js";
import { messageOf } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import type { Live } from "./live.js";
import type { RunSummary } from "./view.js";

/** Where runs are kept: in folders, or in Valkey. */
export interface Source {
  /** Newest first. */
  list(): Promise<RunSummary[]>;
  open(run: RunSummary): Access;
}

/** The way to one run. All else is as of the latest `summary`. */
export interface Access {
  summary(): Promise<RunSummary>;
  /** Undefined if it has not begun. */
  peek(): Promise<RunReader | undefined>;
  /** Set if its events can be had. */
  readonly live: Live | undefined;
  /** Why a question cannot be answered from here, if it cannot. */
  lockOn(question: string): string | undefined;
  answer(question: string, answer: HumanAnswer): Promise<void>;
  /** The words of the commands that carry it on and fork it, where those can. */
  readonly toResume: string[] | undefined;
  readonly toFork: string[] | undefined;
}

export function damagedAt(location: string, error: unknown): RunSummary {
  const usage = { calls: 0, inputTokens: 0, outputTokens: 0, cost: null };
  const unknown = { name: "", idea: "", usage, started: 0, updated: 0, questions: 0 };
  return { key: shortHash(location), location, state: "damaged", error: messageOf(error), ...unknown };
}
