import { z } from "zod";
import type { Charge } from "../../run/budget/ledger.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { copyJson } from "../../util/json.js";
import { check, checkOptions } from "../../util/validate.js";
import { extraSchema, toolCallSchema } from "../answer.js";
import { chatFileSchema } from "../pdf.js";
import type { ChatMessage } from "../provider.js";
import { markHandled, type UserLayer } from "./chain.js";
import { areSameMessages, copyMessages } from "./messages.js";
import {
  type CallReply,
  type CallRequest,
  type Middleware,
  type MiddlewareContext,
  type NextCall,
  neverSave,
  type SaveCheck,
  saveCheckKey,
} from "./types.js";

export interface HookRequest {
  readonly request: CallRequest;
  /** One for each hook around it that has withheld the answer. */
  readonly checks: readonly SaveCheck[];
}

export const noCharge: Charge = Object.freeze({ inputTokens: 0, outputTokens: 0, cost: 0 });

const jsonObject = z.record(z.string(), z.unknown());
const messageSchema = z.object({
  role: z.enum(["system", "user", "assistant"]),
  content: z.string(),
  images: z.array(z.string()).optional(),
  files: z.array(chatFileSchema).optional(),
  toolCalls: z.array(toolCallSchema.extend({ result: z.string() })).optional(),
  extra: extraSchema,
});
const requestSchema = z.object({
  model: z.string().optional(),
  messages: z.array(messageSchema).min(1),
  schema: jsonObject.optional(),
  tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: jsonObject })).optional(),
});
const unchangedRequestSchema = requestSchema.extend({ messages: z.unknown() });
const nextOptionsSchema = z.object({ stream: z.boolean().optional() });
const resultSchema = z
  .object(
    {
      text: z.string().optional(),
      toolCalls: z
        .array(
          toolCallSchema.extend({
            id: z.string().default(""),
            arguments: z.union([z.string(), jsonObject.transform((args) => JSON.stringify(args))]).default("{}"),
          }),
        )
        .optional(),
      cutOff: z.boolean().optional(),
      refusal: z.string().optional(),
      extra: extraSchema,
    },
    "expected text or { text, toolCalls }. Is a return missing?",
  )
  .refine(({ text, toolCalls, refusal }) => (text ?? toolCalls ?? refusal) !== undefined, "expected text or toolCalls");

/** One middleware's `call` as a layer. What it gives to `next` and what it returns are both validated. */
export function callHook(
  middleware: Middleware,
  name: string,
  ctx: MiddlewareContext,
  original: readonly ChatMessage[],
): UserLayer<HookRequest, CallReply> {
  return async ({ request, checks }, inner) => {
    const { model } = request;
    const replies: CallReply[] = [];
    const innerErrors = new Set<unknown>();
    const send: NextCall = async (given = request, options = {}) => {
      const checked = checkRequest(given, original);
      const { stream } = checkOptions(nextOptionsSchema, options, "next()");
      if ((checked.model ?? model) !== model)
        throw new Error("It cannot change the model. Choose that with the config of the role, action or ctx.ask().");
      const own: SaveCheck[] = stream === false ? [Reflect.get(options, saveCheckKey) ?? neverSave] : [];
      try {
        const reply = await inner({ request: { ...checked, model }, checks: [...checks, ...own] });
        replies.push(reply);
        return reply;
      } catch (error) {
        innerErrors.add(error);
        throw error;
      }
    };
    try {
      const result = await middleware.call?.(request, (...args) => markHandled(send(...args)), ctx);
      const source = replies.find(({ usage }) => usage === Object(result).usage) ?? replies.at(-1);
      return toReply(result, source);
    } catch (error) {
      if (innerErrors.has(error) || (error instanceof TroupeError && error.code === "BLOCKED")) throw error;
      // Under one code, so that no outer layer takes it for the model's error and tries again.
      throw new TroupeError("MIDDLEWARE_FAILED", `The middleware ${name} failed: ${messageOf(error)}`, {
        cause: error,
      });
    }
  };
}

/** Gives a copy. Messages that are still the original ones need no validation. */
function checkRequest(
  given: CallRequest,
  original: readonly ChatMessage[],
): Omit<CallRequest, "model"> & { model?: string } {
  const what = "The request given to next()";
  if (!areSameMessages(given?.messages, original)) return checkOptions(requestSchema, given, what);
  return { ...checkOptions(unchangedRequestSchema, given, what), messages: copyMessages(original) };
}

/** A result keeps what it does not mention of the reply that it was made from. Otherwise half a text would pass as whole. */
function toReply(result: unknown, source: CallReply | undefined): CallReply {
  const given = typeof result === "string" ? { text: result } : result;
  const { text = "", toolCalls = [], ...rest } = check(resultSchema, given, "What it returned");
  const { cutOff, refusal, extra } = {
    cutOff: source?.cutOff,
    refusal: text === "" && toolCalls.length === 0 ? source?.refusal : undefined,
    extra: source?.extra,
    ...rest,
  };
  const fields = {
    text,
    toolCalls,
    cutOff: cutOff || undefined,
    refusal,
    extra: toolCalls.length > 0 ? extra : undefined,
  };
  return { ...copyJson(fields, "What it returned"), usage: source?.usage ?? noCharge };
}
