import type { ToolRound } from "../agent/prompt/own-notes.js";
import { toolResultSchema } from "../agent/tool-calls/call-tool.js";
import { withResult } from "../agent/tool-calls/tool-rounds.js";
import { Prompts } from "../history/prompts.js";
import { answerSchema } from "../llm/answer.js";
import type { ToolCall } from "../llm/provider.js";
import type { Entry } from "../run/entries.js";
import { outermostOf, parentOf, roleAt } from "../run/paths.js";
import { combineRenames, newName, type Renames } from "../run/recovery/renames.js";
import type { ErrorCode } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { lastStopIn } from "./saved-exchange.js";

/** What one role did in an exchange, as its journal tells. */
export interface RoleWork {
  /** `before` is the id of the reply that a round led to, if there is one. */
  readonly rounds: { readonly round: ToolRound; readonly before?: string }[];
  /** Whether a model answered it, or one of its actions finished. */
  hasProgress: boolean;
  hasFailed: boolean;
}

export interface ExchangeWork {
  readonly roles: ReadonlyMap<string, RoleWork>;
  /** Set if it failed in a way that its content may have caused. The same content would fail the next one too. */
  readonly wasRefused: boolean;
  /** 1 if it was the model that refused it, and 2 if that refused the exchange before it too. */
  readonly refusalsInARow: number;
}

/** Failures that no message causes. */
const outages: readonly ErrorCode[] = [
  "MODEL_UNAVAILABLE",
  "MODEL_TIMEOUT",
  "RATE_LIMITED",
  "QUOTA_EXHAUSTED",
  "BAD_KEY",
  "INVALID_CONFIG",
  "MCP_FAILED",
  "STORAGE_FAILED",
  "DOWNLOAD_FAILED",
];

const notApproved = "This call was not made. It needed a person's approval, and the conversation went on without one.";
const unfinished = "The turn ended before this call did. It may or may not have taken effect.";
const leftOut = "This call was made. Its result is left out, since the request that held it failed.";

/** The path of a call that a role makes itself, or in an inner action. Those of other agents and of tools do not count. */
const ownCall = /^[^/]+(\/run [^/ ]+#\d+)*\/[^/ ]+$/;

/** `unsaved` is a migration that is not among the entries. */
export function readWork(entries: readonly Entry[], runId: string, unsaved?: Renames): ExchangeWork {
  const migrations = entries.flatMap(({ kind, value }) => (kind === "migrate" ? [value] : []));
  const renames = combineRenames(unsaved ? [...migrations, unsaved] : migrations);
  const stop = lastStopIn(entries);
  const wasRefused = stop?.reason === "failed" && !outages.includes(stop.error as ErrorCode);
  const roles = new Map<string, RoleWork>();
  function workAt(path: string): RoleWork {
    const name = newName(renames.roles, roleAt(outermostOf(path)));
    const work = roles.get(name) ?? { rounds: [], hasProgress: false, hasFailed: false };
    roles.set(name, work);
    return work;
  }

  const prompts = new Prompts(() => undefined);
  const calls = new Map<string, Entry>();
  const actions = new Map<string, Entry<"action">["value"]>();
  const unanswered = new Set<string>();
  for (const entry of entries) {
    const { kind, path = "", value } = entry;
    if (kind === "tool") prompts.apply(entry);
    if (kind === "call" && ownCall.test(path)) calls.set(path, entry);
    if (kind === "action" && parentOf(path) === "")
      actions.set(path, { ...value, action: value.action && newName(renames.actions, value.action) });
    if (kind === "error" && parentOf(value.path) === "") workAt(value.path).hasFailed = true;
    if (kind === "question") unanswered.add(value.path);
    if (kind === "answer") unanswered.delete(path);
  }
  for (const path of actions.keys()) workAt(path).hasProgress = true;

  const lastCalls = new Map([...calls.keys()].map((path) => [outermostOf(path), path]));
  for (const [path, entry] of calls) {
    const work = workAt(path);
    work.hasProgress = true;
    const action = actions.get(outermostOf(path));
    const isSuspect = !action && wasRefused && work.hasFailed && lastCalls.get(outermostOf(path)) === path;
    const { text = "", cutOff } = answerSchema.safeParse(entry.value).data ?? {};
    const made = prompts.toolCalls(entry).flatMap(([call, saved], index) => {
      // The calls of an answer that was cut off are not made.
      if (!saved && (action || cutOff)) return [];
      const whole = saved && (isSuspect ? leftOut : toolResultSchema.safeParse(saved.value).data?.text);
      const result = whole ?? (awaitsApproval(call, path, unanswered) ? notApproved : unfinished);
      const { name, arguments: args } = withResult(call, result);
      // A server may give the same id in each exchange, and refuse a prompt that has one twice.
      return { id: shortHash(`${runId} ${path} ${index}`, 9), name, arguments: args, result };
    });
    if (made.length === 0) continue;
    work.rounds.push({ round: { action: action?.action, text, calls: made }, before: action?.reply?.id });
  }
  const followsRefusal = entries.find((entry) => entry.kind === "start")?.value.thread?.followsRefusal;
  const isByModel = wasRefused && (stop.error === "MODEL_REFUSED" || stop.error === "CONTEXT_OVERFLOW");
  return { roles, wasRefused, refusalsInARow: isByModel ? (followsRefusal ? 2 : 1) : 0 };
}

/** The same round, without what its tools gave. */
export function withoutResults(round: ToolRound): ToolRound {
  const calls = round.calls.map((call) =>
    call.result === notApproved || call.result === unfinished ? call : { ...call, result: leftOut },
  );
  return { ...round, calls };
}

/** An approval is a question directly inside the step of its call. */
function awaitsApproval(call: ToolCall, origin: string, unanswered: ReadonlySet<string>): boolean {
  const step = `${origin} ${call.name} ${shortHash(`${call.name} ${call.arguments}`)}`;
  return [...unanswered].some((question) => parentOf(question).replace(/#\d+$/, "") === step);
}
