import { TroupeError } from "../../util/errors.js";
import type { ChatMessage, ToolCall } from "../provider.js";
import { type CallOrigin, type MiddlewareContext, originOf } from "./types.js";

type Check = (text: string, ctx: MiddlewareContext) => Promise<boolean>;
type Passes = (text: string) => true | Promise<boolean>;

const placeholder = "[A blocked message was left out.]";
/** Several times the largest context window. */
const maxCachedCharacters = 32_000_000;

/** Checks the messages of a request, and gives those to send. A text is checked once for each run and context. */
export function inputChecker(
  check: Check,
): (messages: readonly ChatMessage[], ctx: MiddlewareContext) => Promise<readonly ChatMessage[]> {
  const byRun = new WeakMap<object, CheckResults>();
  return async (messages, ctx) => {
    const origin = originOf(ctx);
    const run = origin?.run ?? ctx.signal;
    const known = byRun.get(run);
    const results = known && known.context === ctx.context ? known : new CheckResults(ctx.context);
    byRun.set(run, results);
    const passes: Passes = (text) => results.get(text, ctx, check);
    let checked = messages;
    for (const [index, message] of messages.entries()) {
      for (const call of message.toolCalls ?? [])
        if (!(await passes(call.result)))
          checked = checked.with(index, withoutResult(checked[index] as ChatMessage, call, origin));
      const result = message.role !== "user" || passes(message.content);
      if (result === true || (await result)) continue;
      checked = checked.with(index, await withoutBlocked(message, passes, origin));
    }
    return checked;
  };
}

/** A result of this turn blocks the call. An earlier one is left out, or it would block every later turn. */
function withoutResult(turn: ChatMessage, call: ToolCall, origin: CallOrigin | undefined): ChatMessage {
  if (!origin?.isEarlierCall(call.id)) throw blocked(`the result of the tool ${call.name}`, origin);
  origin.warn(
    `A guard's input check blocked an earlier result of the tool ${call.name}, so the model is not given it.`,
  );
  const toolCalls = turn.toolCalls?.map((each) => (each === call ? { ...each, result: placeholder } : each));
  return { ...turn, toolCalls };
}

/** Takes earlier messages out of a blocked text until it passes. Otherwise one of them would block every later turn. */
async function withoutBlocked(turn: ChatMessage, passes: Passes, origin: CallOrigin | undefined): Promise<ChatMessage> {
  const text = turn.content;
  let { images, files } = turn;
  const { news = [], earlier = [] } = origin?.messages() ?? {};
  const isInText = ({ content }: { content: string }): boolean => content !== "" && text.includes(content);
  for (const { content, name } of news.filter(isInText)) if (!(await passes(content))) throw blocked(name, origin);
  const candidates = earlier.filter(isInText).sort((a, b) => b.content.length - a.content.length);
  const failing = new Set<(typeof earlier)[number]>();
  for (const message of candidates) if (!(await passes(message.content))) failing.add(message);
  let rest = text;
  const removed: string[] = [];
  // The others follow, since a text may fail only as a whole, for example by its length.
  for (const message of new Set([...failing, ...candidates])) {
    rest = rest.replace(message.content, placeholder);
    [images, files] = [without(images, message.images), without(files, message.files)];
    removed.push(message.name);
    if (removed.length < failing.size || !(await passes(rest))) continue;
    origin?.warn(`A guard's input check blocked ${removed.join(" and ")}, so the model is not given that.`);
    return { ...turn, content: rest, ...(images && { images }), ...(files && { files }) };
  }
  throw blocked(news.find(isInText)?.name.replace(/^/, "the text with ") ?? "a text of the prompt", origin);
}

/** Removes each item once, since another message may have the same attachment. */
function without<T>(all: readonly T[] | undefined, removed: readonly T[] = []): readonly T[] | undefined {
  return (
    all && removed.reduce((rest, item) => (rest.includes(item) ? rest.toSpliced(rest.indexOf(item), 1) : rest), all)
  );
}

function blocked(what: string, origin: CallOrigin | undefined): TroupeError {
  const remedy = origin?.hasTurn ? "To go on, run again with a new message." : "Run again with another input.";
  return new TroupeError("BLOCKED", `A guard's input check blocked ${what}, so the request was not sent. ${remedy}`);
}

/** The results of a check under one context. The oldest are evicted first. */
class CheckResults {
  readonly context: object;
  readonly #passed = new Set<string>();
  #characters = 0;
  /** Running and failed checks. They hold until the run stops, so that a resume checks a blocked text again. */
  readonly #others = new WeakMap<AbortSignal, Map<string, Promise<boolean>>>();

  constructor(context: object) {
    this.context = context;
  }

  get(text: string, ctx: MiddlewareContext, check: Check): true | Promise<boolean> {
    if (this.#passed.has(text)) return true;
    const others = this.#others.get(ctx.signal) ?? new Map<string, Promise<boolean>>();
    this.#others.set(ctx.signal, others);
    const known = others.get(text);
    if (known) return known;
    const result = check(text, ctx);
    others.set(text, result);
    result.then(
      (passes) => passes && others.delete(text) && this.#addPassed(text),
      () => others.delete(text),
    );
    return result;
  }

  #addPassed(text: string): void {
    this.#passed.add(text);
    this.#characters += text.length;
    for (const oldest of this.#passed) {
      if (this.#characters <= maxCachedCharacters) break;
      this.#passed.delete(oldest);
      this.#characters -= oldest.length;
    }
  }
}
