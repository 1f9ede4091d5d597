import { z } from "zod";
import type { Answer } from "../../llm/answer.js";
import type { PromptPart } from "../../llm/chat.js";
import type { ToolCall, ToolSpec } from "../../llm/provider.js";
import { stringifyExactJson } from "../../structured/big-integers.js";
import { pickTools, type ToolSearch } from "../../tools/pick.js";
import { type Tool, tool, toToolSpec } from "../../tools/tool.js";
import { choiceName, type ToolChoice } from "../../tools/toolbox.js";
import { shortHash } from "../../util/ids.js";
import { takeStart } from "../../util/text.js";
import { addFormerHandoffs } from "../renames/renamed-answer.js";
import { argumentsOf, callTool, type ToolCaller, type ToolResult } from "./call-tool.js";

const defaultToolRounds = 25;
const maxCallsAtOnce = 64;
const maxRepeats = 2;
const foundAtOnce = 8;
export const finderName = "find_tools";

/** The tools of one `ask`: which are on offer, what has been called, and when to stop offering them. */
export class ToolRounds {
  /** The servers' instructions, and then one for each round, so that a call and its results stay or go together. */
  readonly parts: PromptPart[] = [];
  /** Stands for all that has happened so far, in the hash of the next request. */
  trail: string;
  /** Why no more tools may be called, once that is so. */
  closed: string | undefined;
  readonly #caller: ToolCaller;
  readonly #offered: Set<Tool>;
  readonly #choices: readonly string[];
  readonly #roundHashes: string[] = [];
  readonly #maxRounds: number;
  readonly #search: ToolSearch | undefined;
  /** Adds the tools that servers have listed since the last round. */
  #addNewTools: (() => Promise<void>) | undefined;
  #lastRound = "";
  #repeats = 0;
  #rounds = 0;
  /** Where in `parts` the newest round begins. */
  #newest = 0;

  private constructor(caller: ToolCaller, offered: Tool[], choices: string[], maxRounds: number, search?: ToolSearch) {
    this.#caller = caller;
    this.#offered = new Set(offered);
    this.#choices = choices;
    this.trail = this.trailWith((name) => name);
    this.#maxRounds = maxRounds;
    this.#search = search;
  }

  /** Undefined if the choices come to no tool. */
  static async open(
    caller: Omit<ToolCaller, "tools">,
    choices: readonly ToolChoice[],
    prompt: readonly PromptPart[],
    maxRounds = defaultToolRounds,
  ): Promise<ToolRounds | undefined> {
    let selection = await caller.step.run.services.tools.select(choices);
    if (selection.tools.size === 0) return undefined;
    const query = prompt.slice(-3).map(({ content }) => content);
    const { picked: offered, search: searchAll } = await pickTools(selection, query.join("\n"));
    const tools = new Map(selection.tools);
    const search = offered.length < tools.size && !tools.has(finderName) ? searchAll : undefined;
    if (search) {
      const finder = finderOver(search, tools.size - offered.length);
      tools.set(finderName, finder);
      offered.push(finder);
    }
    addFormerHandoffs(tools, caller.step);
    // The choices as they were written, so that a server's new tool does not make a resumed run pay again.
    const rounds = new ToolRounds({ ...caller, tools }, offered, choices.map(choiceName), maxRounds, search);
    for (const content of new Set([...tools.values()].flatMap(({ instructions }) => instructions ?? [])))
      rounds.#newest = rounds.parts.push({ role: "user", content: caller.step.run.secrets.scrub(content) });
    rounds.#addNewTools = async () => {
      if (!selection.isStale?.()) return;
      selection = await caller.step.run.services.tools.select(choices);
      for (const [name, added] of selection.tools) {
        if (tools.has(name)) continue;
        tools.set(name, added);
        rounds.#offered.add(added);
      }
    };
    return rounds;
  }

  get offered(): ToolSpec[] {
    return [...this.#offered].map(toToolSpec);
  }

  trailWith(rename: (tool: string) => string): string {
    const start = this.#choices
      .map((name) => rename(name))
      .sort()
      .join();
    return this.#roundHashes.reduce((trail, round) => shortHash(trail + round, 32), start);
  }

  /** Makes the calls of an answer, all at once unless `afterEachCall`, and adds their results in the order of the calls. */
  async callAll(
    { text, toolCalls = [], extra, by, notOffered }: Answer,
    origin: string,
    afterEachCall?: (call: ToolCall) => void,
  ): Promise<PromptPart> {
    const { tools, step, asker } = this.#caller;
    const pending: Promise<ToolResult>[] = [];
    const [, ...laterHandoffs] = toolCalls.filter(({ name }) => {
      const called = tools.get(name);
      return called && asker.handoffs?.has(called);
    });
    for (const [index, call] of toolCalls.entries()) {
      const { name, arguments: args } = call;
      const limit = index >= maxCallsAtOnce ? `${maxCallsAtOnce} calls` : laterHandoffs.includes(call) && "one handoff";
      pending.push(
        limit
          ? Promise.resolve({ text: `Error: not run, because a reply may hold ${limit} at most.` })
          : callTool({ ...this.#caller, notOffered, callId: call.id }, origin, name, args),
      );
      if (afterEachCall && !notOffered?.includes(name)) await pending.at(-1)?.then(() => afterEachCall(call));
    }
    const results = await Promise.all(pending);
    await this.#addNewTools?.();
    const calls = toolCalls.map((call, index) => withResult(call, (results[index] as ToolResult).text));
    const handoff = toolCalls.find((_, index) => results[index]?.isHandoff);
    if (handoff) asker.handoffs?.choose(tools.get(handoff.name)?.name ?? handoff.name);
    for (const call of calls) this.#widen(call);

    const hashOf = (read: (args: string) => string): string =>
      step.run.secrets.hashOf(JSON.stringify(calls.map((call) => [call.name, read(call.arguments), call.result])), 32);
    const round = hashOf((args) => args);
    const isRepeat = round === this.#lastRound && !calls.every(({ name }) => tools.get(name)?.repeatable);
    this.#repeats = isRepeat ? this.#repeats + 1 : 0;
    this.#lastRound = round;
    // The hash of a request has big integers rounded. The name of each call's own step tells them apart.
    this.#roundHashes.push(hashOf((args) => JSON.stringify(JSON.parse(args))));
    this.trail = shortHash(this.trail + this.#roundHashes.at(-1), 32);
    const last = calls.at(-1);
    if (isRepeat && last)
      last.result += "\n(You made this same call just before, with the same result. Do not repeat it.)";

    for (let at = this.#newest; at < this.parts.length; at++)
      this.parts[at] = { ...(this.parts[at] as PromptPart), droppable: true };
    this.#rounds += 1;
    const number = isRepeat || calls.length > maxCallsAtOnce ? undefined : this.#rounds;
    const part: PromptPart = { role: "assistant", content: text, toolCalls: calls, extra, by, round: number };
    this.#newest = this.parts.push(part) - 1;
    if (this.#repeats >= maxRepeats)
      this.closed = `called ${last?.name} ${maxRepeats + 1} times in a row with the same arguments and result. If that is polling, mark the tool repeatable`;
    else if (this.#rounds >= this.#maxRounds)
      this.closed = `used all ${this.#maxRounds} rounds of tool calls. If it needs more, raise maxToolRounds (in a workflow, params.tool_loop_limit)`;
    return part;
  }

  /** Done here and not in the step, which a resume skips. */
  #widen({ name, arguments: args }: ToolCall): void {
    const query = name === finderName ? argumentsOf(args)?.query : undefined;
    const found = typeof query === "string" ? (this.#search?.(query).slice(0, foundAtOnce) ?? []) : [];
    for (const known of [...found, this.#caller.tools.get(name)]) if (known) this.#offered.add(known);
  }
}

/** A server may parse the calls that it is sent back, and refuse the whole request over a broken one. */
export function withResult(call: ToolCall, result: string): ToolCall & { result: string } {
  const name = call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unreadable";
  return {
    ...call,
    name,
    arguments: stringifyExactJson(argumentsOf(call.arguments, { asWritten: true }) ?? {}),
    result,
  };
}

function finderOver(search: ToolSearch, hidden: number): Tool {
  return tool({
    name: finderName,
    description: `Searches ${hidden} more tools, and lets you call those that it finds. Use it if none of yours fits.`,
    input: z.object({ query: z.string().describe("a few words for what the tool should do") }),
    run: ({ query }) =>
      search(query)
        .slice(0, foundAtOnce)
        .map(({ name, description }) => `${name}: ${takeStart(description, 200)}`)
        .join("\n") || "No tool matches. Try other words.",
  });
}
