import { z } from "zod";
import type { RunValues } from "../../run/context/run-context.js";
import { causeChain, messageOf, TroupeError, toStopReason } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { tryJson } from "../../util/json.js";
import { checkOptions, functionOf } from "../../util/validate.js";
import type { ChatMessage, ToolCall } from "../provider.js";
import type { CallReply, Middleware, MiddlewareContext } from "./types.js";

/** Gives true to let a text pass. */
export type GuardCheck = (
  text: string,
  ctx: RunValues & { readonly signal: AbortSignal },
) => boolean | Promise<boolean>;

export interface GuardOptions {
  /** Checks each user message and tool result before a model gets it. */
  readonly input?: GuardCheck;
  /** Checks what a model wrote, before anything else sees it. Replies are then not streamed. */
  readonly output?: GuardCheck;
}

const optionsSchema = z
  .object({ input: functionOf<GuardCheck>().optional(), output: functionOf<GuardCheck>().optional() })
  .refine(({ input, output }) => input ?? output, "expected an input or an output check");

/** An error message that shares this many characters in a row with a text is taken to quote it. */
const minQuoteLength = 8;

/** Middleware that fails a model call with the code `BLOCKED` if a check gives false. */
export function guard(options: GuardOptions): Middleware {
  const { input, output } = checkOptions(optionsSchema, options, "guard()");
  const checkInput = input && inputChecker(input);
  return {
    name: "guard",
    async call(request, next, ctx) {
      await checkInput?.(request.messages, ctx);
      if (!output) return next(request);
      const passes = (text: string): Promise<boolean> => passesOutput(output, text, ctx);
      const reply = await next(request, { stream: false }).catch(async (error) => {
        // A server's error may quote what the model wrote.
        if (!toStopReason(error) && !(await passes(allMessages(error)).catch(() => false))) hideMessage(error);
        throw error;
      });
      return checkReply(reply, passes);
    },
  };
}

function inputChecker(check: GuardCheck): (messages: readonly ChatMessage[], ctx: MiddlewareContext) => Promise<void> {
  // By the run's signal, which is new at each start, when the context may have changed too.
  const resultsByRun = new WeakMap<AbortSignal, Map<string, Promise<boolean>>>();
  return async (messages, { context, services, signal }) => {
    const results = resultsByRun.get(signal) ?? new Map<string, Promise<boolean>>();
    resultsByRun.set(signal, results);
    const texts = messages.flatMap(({ role, content, toolCalls = [] }) =>
      role === "user" ? [content] : toolCalls.map(({ result }) => result),
    );
    for (const text of texts) {
      const key = shortHash(text, 32);
      const result = results.get(key) ?? (async () => check(text, { context, services, signal }))();
      results.set(key, result);
      const passes = await result.catch((error) => {
        results.delete(key);
        throw error;
      });
      if (!passes) throw new TroupeError("BLOCKED", "A guard's input check blocked the request, so it was not sent.");
    }
  };
}

async function checkReply(reply: CallReply, passes: (text: string) => Promise<boolean>): Promise<CallReply> {
  const { text, refusal = "", toolCalls } = reply;
  const calls = toolCalls.flatMap(({ name, arguments: args }) => spellings(args).map((each) => `${name} ${each}`));
  for (const each of [...spellings(text), refusal, ...calls]) {
    if (each !== "" && !(await passes(each)))
      throw new TroupeError("BLOCKED", "A guard's output check blocked the model's answer.");
  }
  // Extra fields, such as reasoning, are no part of the answer. They are saved, so those that do not pass are dropped.
  const withCheckedExtra = async <T extends Pick<ToolCall, "extra">>(owner: T): Promise<T> =>
    !owner.extra || (await passes(stringsIn(owner.extra).join("\n"))) ? owner : { ...owner, extra: undefined };
  return { ...(await withCheckedExtra(reply)), toolCalls: await Promise.all(toolCalls.map(withCheckedExtra)) };
}

async function passesOutput(
  check: GuardCheck,
  text: string,
  { context, services, signal }: MiddlewareContext,
): Promise<boolean> {
  try {
    return await check(text, { context, services, signal });
  } catch (cause) {
    if (!quotes(messageOf(cause), text)) throw cause;
    throw new TroupeError(
      "MIDDLEWARE_FAILED",
      "Its output check threw an error that quotes the answer. See its cause.",
      {
        cause,
      },
    );
  }
}

/** A text, and the same without its JSON escapes if they could hide a word from a check. */
function spellings(text: string): string[] {
  const json = /\\[u/]/.test(text) ? tryJson(text) : undefined;
  return json === undefined ? [text] : [text, JSON.stringify(json)];
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

function quotes(message: string, text: string): boolean {
  const length = Math.min(minQuoteLength, text.length);
  for (let start = 0; start + length <= message.length; start++)
    if (text.includes(message.slice(start, start + length))) return true;
  return false;
}

function allMessages(error: unknown): string {
  return [...new Set([error, ...causeChain(error)].map(messageOf))].join("\n");
}

/** In place, since the outer layers must still know it as the model's error, to shorten the prompt or use the fallback. */
function hideMessage(error: unknown): void {
  if (!(error instanceof TroupeError)) return;
  error.message = `The call failed with ${error.code}. A guard's output check did not pass the error's message.`;
  error.stack = `${error.name}: ${error.message}`;
  error.cause = undefined;
}
