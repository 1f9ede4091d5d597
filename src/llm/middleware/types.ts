import { z } from "zod";
import type { Charge } from "../../run/budget/ledger.js";
import type { RunValues } from "../../run/context/run-context.js";
import type { Place } from "../../run/reporting/events.js";
import { isRecord } from "../../util/json.js";
import type { Answer } from "../answer.js";
import type { ChatMessage, JsonSchema, ToolCall, ToolSpec } from "../provider.js";

/** The `ctx` of middleware: where the call is made, and the run's `context` and `services`. */
export interface MiddlewareContext extends RunValues, Pick<Place, "role" | "action" | "node" | "label"> {
  /** Fires when the run is cancelled. */
  readonly signal: AbortSignal;
}

/** A model request, as middleware sees it. */
export interface CallRequest {
  /** The model's name. The config chooses it, so middleware cannot change it. */
  readonly model: string;
  /** The prompt, oldest message first. */
  readonly messages: readonly ChatMessage[];
  /** Set if the reply must be JSON of this shape. */
  readonly schema?: JsonSchema;
  /** The tools that the model may call. */
  readonly tools?: readonly ToolSpec[];
}

/** A model's reply, as middleware gets it from `next`. */
export interface CallReply {
  /** What the model wrote, without its reasoning. */
  readonly text: string;
  /** The tools that the model wants to call. Empty if there are none. */
  readonly toolCalls: readonly ToolCall[];
  /** The tokens and cost of this reply. Changing it has no effect. */
  readonly usage: Charge;
  /** True if the output limit ended the reply. */
  readonly cutOff?: boolean;
  /** Why the model declined to answer. */
  readonly refusal?: string;
  /** What the provider wants back with the results of the tool calls, such as the model's reasoning. */
  readonly extra?: ToolCall["extra"];
}

/** What `call` middleware returns: the text alone, or a reply. The arguments of a tool call may be an object. */
export type CallResult =
  | string
  | (Partial<Omit<CallReply, "toolCalls">> & {
      readonly toolCalls?: readonly (Pick<ToolCall, "name" | "extra"> & {
        readonly id?: string;
        readonly arguments?: string | object;
      })[];
    });

/**
 * Calls the next middleware, or the model. With `stream: false`, this request's answer is neither streamed nor saved;
 * only the middleware's result is.
 */
export type NextCall = (request?: CallRequest, options?: { readonly stream?: boolean }) => Promise<CallReply>;

/** A tool call, as middleware sees it. */
export interface ToolRequest {
  readonly name: string;
  /** They fit the tool's schema. Its defaults and transforms are applied after all middleware. */
  readonly arguments: Record<string, unknown>;
}

/**
 * Calls the next middleware, or the tool, and resolves to its result. Rejects if the tool threw, the arguments do not
 * fit, or a person did not approve.
 */
export type NextTool = (args?: Record<string, unknown>) => Promise<unknown>;

/** Code around model calls and tool calls. It runs inside their steps, so a resume skips it for recorded ones. */
export interface Middleware {
  /** For error messages. */
  readonly name?: string;
  /** Wraps each model call. What it returns is recorded as the model's answer. */
  call?(request: CallRequest, next: NextCall, ctx: MiddlewareContext): CallResult | Promise<CallResult>;
  /** Wraps each tool call. What it returns or throws is treated as the tool's result or error. */
  tool?(request: ToolRequest, next: NextTool, ctx: MiddlewareContext): unknown;
}

/** The middleware of one call, the outermost first, and the `ctx` to give it. */
export interface BoundMiddleware {
  readonly use: readonly Middleware[];
  readonly ctx: MiddlewareContext;
}

/** Gives the part of a withheld answer that may be saved, if any. */
export type SaveCheck = (answer: Answer) => Promise<Answer | undefined>;
export const neverSave: SaveCheck = async () => undefined;
/** A guard's `SaveCheck`, beside `stream: false` in the options of `next`. */
export const saveCheckKey = Symbol.for("troupe.saveCheck");

export interface NamedText extends Pick<ChatMessage, "content" | "images" | "files"> {
  /** For error messages. */
  readonly name: string;
}

/** What a guard knows of a call, besides its `ctx`. */
export interface CallOrigin {
  readonly run: object;
  readonly hasTurn: boolean;
  /** The messages that the role is answering, and the others that it has received. */
  messages(): { news: readonly NamedText[]; earlier: readonly NamedText[] };
  /** Whether the role remembers the tool call with this id from an earlier exchange of its thread. */
  isEarlierCall(id: string): boolean;
  warn(message: string): void;
}
export const originKey = Symbol.for("troupe.callOrigin");

export function originOf(ctx: MiddlewareContext): CallOrigin | undefined {
  return Reflect.get(ctx, originKey);
}

export function isMiddleware(value: unknown): value is Middleware {
  const hooks = isRecord(value) ? [value.call, value.tool].filter((hook) => hook !== undefined) : [];
  return hooks.length > 0 && hooks.every((hook) => typeof hook === "function");
}

export const useSchema = z.array(
  z.custom<Middleware>(isMiddleware, "expected middleware: an object with a call or a tool function"),
  "expected a list of middleware",
);
