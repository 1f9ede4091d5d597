import { z } from "zod";
import type { RunValues } from "../../run/context/run-context.js";
import { findJson } from "../../structured/find-json.js";
import { causeChain, messageOf, TroupeError, toStopReason } from "../../util/errors.js";
import { checkOptions, functionOf } from "../../util/validate.js";
import type { Answer } from "../answer.js";
import type { ToolCall } from "../provider.js";
import { inputChecker } from "./guard-input.js";
import { type CallReply, type Middleware, type MiddlewareContext, saveCheckKey } from "./types.js";

/** Returns true to let a text pass, and false to block it. Any other result is an error. */
export type GuardCheck = (
  text: string,
  ctx: RunValues & { readonly signal: AbortSignal },
) => boolean | Promise<boolean>;

/** The checks that `guard` applies. */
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

/** A guardrail: middleware that fails a model call with the code `BLOCKED` if a check returns false. */
export function guard(options: GuardOptions): Middleware {
  const { input, output } = checkOptions(optionsSchema, options, "guard()");
  const checkInput = input && inputChecker((text, ctx) => runCheck(input, "input", text, ctx));
  return {
    name: "guard",
    async call(given, next, ctx) {
      const request = checkInput ? { ...given, messages: await checkInput(given.messages, ctx) } : given;
      if (!output) return next(request);
      const passes = outputChecker(output, ctx);
      const options = { stream: false, [saveCheckKey]: (answer: Answer) => checkReply(answer, passes) };
      const reply = await next(request, options).catch(async (error) => {
        // A server's error may quote what the model wrote.
        if (!toStopReason(error) && !(await passes(allMessages(error)).catch(() => false))) hideMessage(error);
        throw error;
      });
      return checkReply(reply, passes);
    },
  };
}

async function runCheck(
  check: GuardCheck,
  name: keyof GuardOptions,
  text: string,
  { context, services, signal }: MiddlewareContext,
): Promise<boolean> {
  const result: unknown = await check(text, { context, services, signal });
  if (typeof result === "boolean") return result;
  // Only its type, since it may quote the text.
  const type = result === null ? "null" : typeof result;
  throw new NotBoolean(
    `Its ${name} check gave a result of type ${type}. Return true to pass a text, or false to block it.`,
  );
}

class NotBoolean extends Error {}

/** Whether a text passes in all its spellings. Each is checked once in a call. */
function outputChecker(check: GuardCheck, ctx: MiddlewareContext): (text: string) => Promise<boolean> {
  const results = new Map<string, Promise<boolean>>();
  return async (text) => {
    for (const spelling of spellings(text)) {
      if (!results.has(spelling)) results.set(spelling, passesOutput(check, spelling, ctx));
      if (!(await results.get(spelling))) return false;
    }
    return true;
  };
}

async function checkReply<Reply extends CallReply | Answer>(
  reply: Reply,
  passes: (text: string) => Promise<boolean>,
): Promise<Reply> {
  const { text, refusal = "", toolCalls } = reply;
  for (const each of [text, refusal, ...(toolCalls ?? []).map(({ name, arguments: args }) => `${name} ${args}`)]) {
    if (each !== "" && !(await passes(each)))
      throw new TroupeError("BLOCKED", "A guard's output check blocked the model's answer.");
  }
  // Extra fields, such as reasoning, are no part of the answer. They are saved, so those that do not pass are dropped.
  const withCheckedExtra = async <T extends Pick<ToolCall, "extra">>(owner: T): Promise<T> =>
    !owner.extra || (await passes(stringsIn(owner.extra).join("\n"))) ? owner : { ...owner, extra: undefined };
  return {
    ...(await withCheckedExtra(reply)),
    toolCalls: toolCalls && (await Promise.all(toolCalls.map(withCheckedExtra))),
  };
}

async function passesOutput(check: GuardCheck, text: string, ctx: MiddlewareContext): Promise<boolean> {
  try {
    return await runCheck(check, "output", text, ctx);
  } catch (cause) {
    if (cause instanceof NotBoolean || !quotes(messageOf(cause), text)) throw cause;
    throw new TroupeError(
      "MIDDLEWARE_FAILED",
      "Its output check threw an error that quotes the answer. See its cause.",
      {
        cause,
      },
    );
  }
}

/** A text, and what a reader of the JSON in it gets. Escapes and broken syntax could hide a word from a check. */
function spellings(text: string): Set<string> {
  const decoded = withoutEscapes(text);
  const repaired = findJson(text).flatMap(({ repaired, value }) => (repaired ? stringsIn(value) : []));
  // Twice, since some models encode the arguments of a tool twice.
  return new Set([text, decoded, withoutEscapes(decoded), repaired.join("\n") || text]);
}

function withoutEscapes(text: string): string {
  return text.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));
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
