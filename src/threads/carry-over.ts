import { withLeftOutNote } from "../agent/compaction/summarise.js";
import type { Message } from "../agent/message.js";
import { summaryCause, summaryMessage, toolRoundMessage, toolRoundOf } from "../agent/prompt/own-notes.js";
import type { Summary } from "../run/context/summaries.js";
import type { Warning } from "../run/reporting/events.js";
import type { TeamState } from "../team/team-state.js";
import { type ExchangeWork, type RoleWork, withoutResults } from "./exchange-work.js";

/** What the next exchange begins with. Its size has a bound, however long the thread is. */
export interface CarryOver {
  /** By the name of the role. */
  readonly memories: Map<string, Message[]>;
  /** Those of prompts that are not simply a role's memory. */
  readonly summaries: Summary[];
  readonly warnings: Warning[];
}

/** How far a memory may pass its maximum before it is cut. So a role that asks its model has time to summarise it. */
const slack = 50;

/** `team` is as an exchange has left it, with no open turn. */
export function carryOver(team: TeamState, work: ExchangeWork, maxHistory: number): CarryOver {
  const next: CarryOver = { memories: new Map(), summaries: [], warnings: [] };
  const saved = team.run.summaries.saved ?? [];
  const nobodyHasProgress = ![...work.roles.values()].some(({ hasProgress }) => hasProgress);
  for (const { role } of [...team.members.values(), ...team.absent.values()]) {
    const { name } = role;
    const own = work.roles.get(name);
    const summaries = saved.filter((summary) => summary.role === name);
    const all = role.memory.get();
    const forgets = work.wasRefused && (nobodyHasProgress || (own?.hasFailed && !own.hasProgress));
    let kept = withSummary(name, all, summaries).filter((message) => !forgets || !team.roundOf.has(message));
    if (forgets && own?.hasFailed && work.refusalsInARow > 1) kept = withoutUnanswered(name, kept, next.warnings);
    let memory = own ? withToolRounds(name, kept, own) : kept;
    if (memory.length > maxHistory + slack) {
      memory = withoutOldest(name, memory, Math.ceil(maxHistory / 2));
      const what = `${name} has no summary of its older messages, and a thread keeps ${maxHistory} for each role`;
      next.warnings.push({
        code: "HISTORY_TRIMMED",
        message: `${what}, so it forgets them. To keep more, raise maxHistory.`,
      });
    }
    next.memories.set(name, memory);
    // A summary is found by the messages that it covers, so it is of use only while they are there.
    if (memory[0] === all[0]) next.summaries.push(...summaries.slice(-2));
  }
  return next;
}

/** Puts the summary that covers the most of a memory in place of those messages. */
function withSummary(role: string, memory: Message[], summaries: readonly Summary[]): Message[] {
  const byLastId = new Map(summaries.map(({ through, text }) => [through, text]));
  const last = memory.findLastIndex(({ id }) => byLastId.has(id));
  const text = last < 0 ? undefined : byLastId.get(memory[last]?.id);
  return text === undefined ? memory : [summaryMessage(role, text), ...memory.slice(last + 1)];
}

/**
 * Takes out the end of a memory that no model has answered, as after a cancel or an outage. If a model refuses
 * something in there, it would refuse every later message too.
 */
function withoutUnanswered(role: string, memory: Message[], warnings: Warning[]): Message[] {
  const kept = memory.slice(0, memory.findLastIndex(({ sent_from }) => sent_from !== "") + 1);
  const last = kept.at(-1);
  const round = last && toolRoundOf(last);
  if (!round && kept.length === memory.length) return memory;
  const what = "forgets the earlier messages and tool results that no model had answered";
  warnings.push({ code: "HISTORY_TRIMMED", message: `The model refused two messages in a row, so ${role} ${what}.` });
  return round ? kept.with(-1, toolRoundMessage(role, withoutResults(round))) : kept;
}

/** Each round goes before the reply that it led to, or else to the end. */
function withToolRounds(role: string, memory: readonly Message[], { rounds }: RoleWork): Message[] {
  const all = [...memory];
  for (const { round, before } of rounds) {
    const at = all.findIndex(({ id }) => id === before);
    all.splice(at < 0 ? all.length : at, 0, toolRoundMessage(role, round));
  }
  return all;
}

function withoutOldest(role: string, memory: readonly Message[], count: number): Message[] {
  const summary = memory[0]?.cause_by === summaryCause ? memory[0].content : undefined;
  return [summaryMessage(role, withLeftOutNote(summary)), ...memory.slice(-count)];
}
