import { type Message, revived } from "../agent/message.js";
import { asTranscript } from "../agent/messages/transcript.js";
import { createRun } from "../agent/services.js";
import { handoffCause } from "../agent/tool-calls/handoff-offer.js";
import { parseEntries } from "../history/saved.js";
import type { OpenQuestion } from "../human/question.js";
import type { Usage } from "../run/budget/ledger.js";
import type { Entry, RunStatus } from "../run/entries.js";
import { type RunResult, resultOfRun } from "../run/lifecycle.js";
import { numberOfRecord } from "../store/repeats.js";
import type { ReadOptions, RunReader, RunStore, StoredRun } from "../store/store.js";
import type { Member } from "../team/member.js";
import { placeholderRole } from "../team/persistence/rebuild.js";
import { readTeamFile, restoreTeam } from "../team/persistence/restore.js";
import { teamFormat } from "../team/persistence/team-file.js";
import { TeamState } from "../team/team-state.js";
import { findFailure } from "../team/validation/failure.js";
import { type ErrorCode, TroupeError } from "../util/errors.js";
import type { ThreadResult } from "./request.js";

/** One exchange, read with none of the user's code. */
export interface SavedExchange {
  readonly runId: string;
  readonly status: RunStatus;
  readonly usage: Usage;
  /** The thread's folder as a path from the working folder of its process, if it has used one. */
  readonly workspace: string | undefined;
  readonly messages: readonly Message[];
  readonly questions: readonly OpenQuestion[];
  /** Whether `cancel` or a newer message has ended it, and not a signal or the end of its process. */
  wasWithdrawn(): boolean;
  isOwned(): Promise<boolean>;
  /** What the call that ran it gave or threw. */
  result(roles: readonly Member[]): ThreadResult;
}

/** Undefined if it is not there, as when it has just been deleted. */
export async function peekIfSaved(handle: RunStore, options?: ReadOptions): Promise<RunReader | undefined> {
  try {
    return await handle.peek(options);
  } catch (error) {
    // Once more, since it may have been saved just now.
    return (await handle.exists()) ? handle.peek(options).catch(() => Promise.reject(error)) : undefined;
  }
}

/** What an exchange has published. Unlike `readExchange`, it does not need what the roles remembered. */
export async function readMessages(handle: RunStore): Promise<readonly Message[]> {
  const stored = await peekIfSaved(handle, { recent: true, historyOnly: true });
  if (!stored) return [];
  const { run, messages } = readTeamFile(stored).file;
  const newest = stored.journal?.records.at(-1);
  // After a kill, the snapshot is behind the journal.
  if (newest && numberOfRecord(newest) > run.entries) return (await readExchange(handle))?.messages ?? [];
  return messages.filter(({ round }) => round !== undefined).map(revived);
}

export async function readExchange(handle: RunStore): Promise<SavedExchange | undefined> {
  const stored = await peekIfSaved(handle);
  if (!stored) return undefined;
  const team = new TeamState(createRun());
  restoreTeam(team, stored, placeholderRole, { onlyToRead: true });
  const { run, history: messages } = team;
  const { status } = run;
  const questions = run.services.questions.open;
  const lastStop = (): Entry<"stop">["value"] | undefined => lastStopIn(entriesOf(stored));
  return {
    runId: run.identity.id,
    status,
    usage: run.ledger.usage,
    workspace: run.savedWorkspace,
    messages,
    questions,
    wasWithdrawn: () => lastStop()?.error === "ABORTED",
    isOwned: () => stored.isOwned(),
    result(roles) {
      if (status === "failed") {
        const { error = "ACTION_FAILED", message = "The exchange failed." } = lastStop() ?? {};
        throw new TroupeError(error as ErrorCode, message);
      }
      const stop = resultOfRun(run, status === "new" || status === "running" ? "aborted" : status);
      const failure = status === "done" ? findFailure(messages, roles) : undefined;
      return toResult({ ...stop, ...(failure && { failure }), storage: handle.location }, messages, questions);
    },
  };
}

export function toResult(
  { reason, failure, usage, warnings, storage }: RunResult,
  messages: readonly Message[],
  questions: readonly OpenQuestion[],
): ThreadResult {
  const reply = messages.findLast(({ sent_from, cause_by }) => sent_from !== "" && cause_by !== handoffCause);
  return {
    reason,
    ...(failure && { failure }),
    reply,
    messages: asTranscript(messages),
    questions,
    usage,
    warnings,
    storage,
  };
}

export function entriesOf({ journal }: StoredRun): Entry[] {
  return parseEntries(teamFormat, journal);
}

export function lastStopIn(entries: readonly Entry[]): Entry<"stop">["value"] | undefined {
  return entries.findLast((entry) => entry.kind === "stop")?.value;
}
