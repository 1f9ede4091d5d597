import type { PromptPart } from "../../llm/chat.js";
import { estimateTokens } from "../../llm/context-window.js";
import type { Compaction } from "../../llm/layer.js";
import type { Model } from "../../llm/models.js";
import { migratedKey } from "../../run/context/summaries.js";
import { nameOf, parentOf } from "../../run/paths.js";
import type { Step } from "../../run/step.js";
import type { Caller } from "../caller.js";
import { logOf } from "../memory.js";
import { afterSummary, summaryPart } from "../prompt/own-notes.js";
import type { AgentStep } from "../services.js";
import { createChainCache, type Link, newestLink } from "./history-chain.js";
import { chunkTokens, summarise, summaryLabel, summaryTokens } from "./summarise.js";

/** A prompt's history: the newest summary of its start, and the parts after that, oldest first. */
interface History {
  readonly summary?: { readonly text: string; readonly lastIndex: number };
  readonly rest: readonly Link[];
}

/** For each role, the latest compaction. Calls that run at once take turns, so that only one pays for a summary. */
const createQueues = (): Map<string, Promise<unknown>> => new Map();

/**
 * Replaces the oldest history of one request with a summary. It runs inside the call's step, after the request was
 * hashed. So a summary changes no step's path, and a recorded call needs none.
 */
export class PromptCompaction implements Compaction {
  readonly #caller: Caller;
  readonly #parts: readonly PromptPart[];

  constructor(caller: Caller, parts: readonly PromptPart[]) {
    this.#caller = caller;
    this.#parts = parts;
  }

  get isDue(): boolean {
    const { size, maxSize = Infinity } = logOf(this.#caller.role.memory);
    return size > maxSize;
  }

  compact(step: Step, model: Model, overhead: number): Promise<readonly PromptPart[]> {
    const { role, step: parent } = this.#caller;
    const queues = parent.run.services.state(createQueues);
    const compact = (): Promise<readonly PromptPart[]> => this.#compact(step as AgentStep, model, overhead);
    const work = queues.get(role.name)?.then(compact) ?? compact();
    queues.set(role.name, work.then(ignore, ignore));
    return work;
  }

  async #compact(step: AgentStep, model: Model, overhead: number): Promise<readonly PromptPart[]> {
    const { role } = this.#caller;
    const { allowance } = model.window;
    let history = this.#readHistory();
    const old = mayCompact(step) ? this.#chooseOld(history, allowance, overhead) : [];
    while (old.length > 0) {
      const earlier = history.summary?.text;
      const chunk = old.splice(0, this.#countWithin(old, chunkTokens(allowance, earlier)));
      const { key, index } = chunk.at(-1) as Link;
      const through = this.#messageIdAt(chunk.at(-1) as Link);
      const request = { key, role: role.name, through, earlier, parts: chunk.map((link) => this.#partAt(link)) };
      const { text } = await summarise({ ...this.#caller, step }, model, request);
      history = { summary: { text, lastIndex: index }, rest: history.rest.slice(chunk.length) };
    }
    return this.#withSummary(history);
  }

  #readHistory(): History {
    const { role, step } = this.#caller;
    const { summaries, services } = step.run;
    const rest: Link[] = [];
    for (let link = newestLink(this.#parts, role.name, services.state(createChainCache)); link; link = link.earlier) {
      const saved = summaries.get(link.key) ?? summaries.get(migratedKey(role.name, this.#messageIdAt(link) ?? ""));
      if (saved) return { summary: { text: step.run.reveal(saved.text), lastIndex: link.index }, rest: rest.reverse() };
      rest.push(link);
    }
    return { rest: rest.reverse() };
  }

  /** Parts that may not be dropped stay as they are, also if the summary covers them. */
  #withSummary({ summary }: History): readonly PromptPart[] {
    if (!summary) return this.#parts;
    const end = summary.lastIndex + 1;
    const kept = this.#parts.slice(0, end).filter(({ droppable }) => !droppable);
    return kept.concat(afterSummary(summaryPart(summary.text), this.#parts.slice(end)));
  }

  /** The parts to summarise. It frees half of the room, so that the prompt's start then stays the same for many turns. */
  #chooseOld(history: History, allowance: number, overhead: number): Link[] {
    const { rest } = history;
    const { maxSize = Infinity } = logOf(this.#caller.role.memory);
    const isRemembered = (link: Link): boolean => this.#partAt(link).remembered !== undefined;
    const parts = this.#withSummary(history);
    if (estimateTokens(parts) + overhead <= allowance && rest.filter(isRemembered).length <= maxSize) return [];
    const required = estimateTokens(parts.filter(({ droppable }) => !droppable)) + overhead;
    let tokens = (allowance - required - summaryTokens(allowance)) / 2;
    // Not even a summary would fit.
    if (tokens < 0) return [];

    let count = maxSize / 2;
    let end = rest.length;
    for (const link of rest.toReversed()) {
      const part = this.#partAt(link);
      if (part.droppable) tokens -= estimateTokens([part]);
      if (isRemembered(link)) count -= 1;
      if (part.droppable && (tokens < 0 || count < 0)) break;
      end -= 1;
    }
    if (end === 0) return [];
    // If a turn of the user comes soon, what is kept begins there, so that no answer loses its question.
    const soon = rest.slice(end, Math.ceil((end + rest.length) / 2));
    const toUser = soon.findIndex((link) => this.#partAt(link).role === "user");
    return rest.slice(0, end + Math.max(toUser, 0));
  }

  /** How many of the first parts have at most so many tokens together. At least one. */
  #countWithin(links: readonly Link[], maxTokens: number): number {
    let tokens = 0;
    for (const [index, link] of links.entries()) {
      tokens += estimateTokens([this.#partAt(link)]);
      if (tokens > maxTokens) return Math.max(index, 1);
    }
    return links.length;
  }

  /** Undefined unless the history up to here is the start of the role's memory. */
  #messageIdAt({ index, position }: Link): string | undefined {
    const isMemory = this.#parts[index]?.remembered === position;
    return isMemory ? logOf(this.#caller.role.memory).items[position]?.id : undefined;
  }

  #partAt({ index }: Link): PromptPart {
    return this.#parts[index] as PromptPart;
  }
}

/** False if middleware has an answer recorded for this call's prompt as it is. With a new summary, it would ask again. */
function mayCompact({ run: { journal }, path }: Step): boolean {
  let hasAnswer = false;
  for (const step of journal.finishedWithin(path)) {
    // The run has these among its summaries, so they do not go unused.
    if (nameOf(step.path).startsWith(`${summaryLabel} `)) journal.useResult(step.path);
    else hasAnswer ||= parentOf(step.path) === path;
  }
  return !hasAnswer;
}

function ignore(): void {}
