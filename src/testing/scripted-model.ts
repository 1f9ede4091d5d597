import type { ConfigInput } from "../config/config.js";
import type { LlmOptions } from "../config/schema.js";
import { type ModelsFactory, modelsKey } from "../llm/models.js";
import type { ChatMessage, JsonSchema, ModelCall, ModelRequest, Provider, ToolCall } from "../llm/provider.js";
import { TroupeError } from "../util/errors.js";
import { StandInModels } from "./stand-in-models.js";

/** A request that a scripted model received. */
export interface ScriptedRequest {
  /** The name of the role that asked. */
  readonly role?: string;
  /** The name of the action that asked. */
  readonly action?: string;
  /** The model's name in the config of the call. */
  readonly model: string;
  /** The sampling temperature, if a config sets one. */
  readonly temperature?: number;
  /** The prompt, oldest message first. */
  readonly messages: readonly ChatMessage[];
  /** All the messages, with the results of tools, as one text. */
  readonly prompt: string;
  /** Set if the reply must be JSON of this shape. */
  readonly schema?: JsonSchema;
  /** The names of the tools on offer. */
  readonly tools: readonly string[];
  /** Fires when the call is cancelled or times out. */
  readonly signal: AbortSignal;
}

// Registered, so that one from another copy of this package is still recognised.
const callKey = Symbol.for("troupe.toolCall");
type ScriptedCall = { readonly [callKey]?: ToolCall };

/** A reply that calls a tool. A list of them is one reply that calls them all. */
export function toolCall(name: string, args: object | string = {}): object {
  return { [callKey]: { id: "", name, arguments: typeof args === "string" ? args : JSON.stringify(args) } };
}

/** A fixed reply: text, a value to be sent as JSON, a `toolCall()`, or an Error to fail with. */
export type ScriptedValue = string | object;

/** One reply of a script: a `ScriptedValue`, or a function that returns one for the request. */
export type ScriptedReply = ScriptedValue | ((request: ScriptedRequest) => ScriptedValue | Promise<ScriptedValue>);

/** A mock model and the requests that it has received, as `scriptedModel` returns it. */
export interface ScriptedModel {
  /** Give this to a team, an environment or `role.run`. It takes every call, whatever other configs say. */
  readonly config: ConfigInput;
  /** The requests so far, in the order in which they were made. */
  readonly calls: readonly ScriptedRequest[];
  /** The replies of the script that no call has used yet. */
  readonly unused: readonly ScriptedReply[];
  /** Throws if a reply is left over, or if there was an unexpected call, even one whose error was caught. */
  assertDone(): void;
}

/**
 * Creates a mock model for tests: pass its `config` to a team or a run. The script is a list of replies that are used
 * in order, a list for each name of a role or action, or one function that answers every call. A call for which the
 * script has no reply fails.
 */
export function scriptedModel(
  script:
    | readonly ScriptedReply[]
    | Record<string, readonly ScriptedReply[]>
    | ((request: ScriptedRequest) => ScriptedValue | Promise<ScriptedValue>),
  llm: LlmOptions = {},
): ScriptedModel {
  const lists: Record<string, readonly ScriptedReply[]> =
    typeof script === "function" ? {} : Array.isArray(script) ? { "": script } : { ...(script as object) };
  const queues = new Map(Object.entries(lists).map(([name, replies]) => [name, [...replies]]));
  const calls: ScriptedRequest[] = [];
  const unexpectedCalls: TroupeError[] = [];

  const unused = (): ScriptedReply[] => [...queues.values()].flat();

  function next(request: ScriptedRequest): ScriptedReply {
    if (typeof script === "function") return script;
    const reply = [request.action, request.role, ""]
      .map((name) => queues.get(name ?? ""))
      .find((queue) => queue?.length)
      ?.shift();
    if (reply !== undefined) return reply;
    const asked = request.messages.at(-1)?.content.slice(-200);
    const error = new TroupeError(
      "UNEXPECTED_CALL",
      `The script has no reply for call ${calls.length}, which ends: "${asked}"`,
    );
    unexpectedCalls.push(error);
    throw error;
  }

  const provider: Provider = {
    takesTools: true,
    takesFiles: true,
    takesAnyOrder: true,
    async complete(
      { llm: { model, temperature }, messages, schema, tools = [] }: ModelRequest,
      { role, action, signal, text }: ModelCall,
    ) {
      const prompt = messages
        .flatMap(({ content, toolCalls = [] }) => [content, ...toolCalls.map(({ result }) => result)])
        .join("\n\n");
      const request = {
        role,
        action,
        model,
        temperature,
        messages,
        prompt,
        schema,
        tools: tools.map(({ name }) => name),
        signal,
      };
      calls.push(request);
      const scripted = next(request);
      const reply = typeof scripted === "function" ? await scripted(request) : scripted;
      if (reply instanceof Error) throw reply;
      const toolCalls = [reply].flat().flatMap((part) => (part as ScriptedCall | null)?.[callKey] ?? []);
      if (toolCalls.length > 0) return { toolCalls };
      text(typeof reply === "string" ? reply : JSON.stringify(reply));
      return {};
    },
  };
  const createModels: ModelsFactory = (run, configs) => new StandInModels(run, configs, provider);
  const config = { llm, [modelsKey]: createModels };

  return {
    config,
    calls,
    get unused() {
      return unused();
    },
    assertDone() {
      const left = unused();
      if (unexpectedCalls[0]) throw unexpectedCalls[0];
      if (left.length === 0) return;
      throw new TroupeError(
        "UNEXPECTED_CALL",
        `${left.length} scripted replies were never asked for. The first: ${JSON.stringify(left[0]) ?? left[0]}`,
      );
    },
  };
}
