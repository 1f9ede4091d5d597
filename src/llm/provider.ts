import type { LlmSettings } from "../config/schema.js";
import type { JsonSchema } from "../structured/json-schema.js";

export type { JsonSchema };

/** A tool as a model is told of it. */
export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonSchema;
}

/** Fields that a provider wants back with the next request, such as reasoning or its signature. They must be JSON. */
export type ExtraFields = Readonly<Record<string, unknown>>;

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  /** JSON, as the model wrote it. */
  readonly arguments: string;
  readonly extra?: ExtraFields;
}

/** A PDF document. A text file is a part of its message's `content` instead. */
export interface ChatFile {
  readonly name: string;
  readonly mediaType: "application/pdf";
  /** In base64. */
  readonly data: string;
}

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
  /** `data:` or `https:` URLs. */
  readonly images?: readonly string[];
  /** Only for a provider that `takesFiles`. */
  readonly files?: readonly ChatFile[];
  /** On an assistant's message, for a provider that takes tools: what it called, and what came back. */
  readonly toolCalls?: readonly (ToolCall & { readonly result: string })[];
  readonly extra?: ExtraFields;
}

export interface ModelRequest {
  readonly llm: LlmSettings;
  /** At most one system message, first; then user and assistant in turn, starting and ending with the user. The results of `toolCalls` count as a turn of the user. */
  readonly messages: readonly ChatMessage[];
  /** Set when the reply must be JSON of this shape. The reply is validated afterwards either way. */
  readonly schema?: JsonSchema;
  readonly tools?: readonly ToolSpec[];
  /** Further fields for the request, as a workflow's agent node gives them under `params`. */
  readonly params?: Readonly<Record<string, unknown>>;
}

/** A provider's access to the run while it answers one request. */
export interface ModelCall {
  /** The names of the role and action that ask. */
  readonly role?: string;
  readonly action?: string;
  /** Fires when the run is cancelled, or the call has timed out or run past the budget. */
  readonly signal: AbortSignal;
  /** Hands on a piece of the reply as it arrives. The pieces together are the reply. */
  text(piece: string): void;
  /** Hands on a piece of the model's thinking, which is no part of the reply. */
  reasoning(piece: string): void;
  /** Says that the reply is still arriving although there is no text, as while a tool call is written. Its `piece` counts against the budget. */
  alive(piece?: string): void;
  /** Hands on the server's token counts as soon as they are known, so that they count even if the request then fails. */
  usage(usage: ModelUsage): void;
  /** Raises a warning, once in a run for each message. */
  warn(message: string): void;
  /** Tells the user about slow preparation, such as a download. Repeat a message to update its progress (0 to 1). */
  notice(message: string, progress?: number): void;
}

/** What a server counted for one request. */
export interface ModelUsage {
  /** All input, with what was read from a cache or written to one. */
  inputTokens: number;
  /** All output, with reasoning. */
  outputTokens: number;
  cachedInputTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  /** In US dollars, if the server says. */
  cost?: number;
}

export interface ModelReply {
  /** Left out when the server does not say; it is then estimated. */
  readonly usage?: ModelUsage;
  /** The server's id of the reply, and its name for the model that answered. They go into traces. */
  readonly id?: string;
  readonly model?: string;
  /** True if the output limit ended the reply. */
  readonly cutOff?: boolean;
  /** Why the model, or a filter, declined to answer. */
  readonly refusal?: string;
  /** An empty id is made up. */
  readonly toolCalls?: readonly ToolCall[];
  readonly extra?: ExtraFields;
}

export interface Embeddings {
  /** One for each text, in order. */
  readonly vectors: readonly (readonly number[])[];
  readonly inputTokens?: number;
}

/** What a built-in provider knows of a model without loading it. */
export interface ModelFacts {
  /** The name that an alias stands for. */
  readonly fullName: string;
  readonly window: number;
  readonly seesImages: boolean;
}

/** The interface to a model. Retries, budget, prices and the journal are layers around it, never its own work. */
export interface Provider {
  /** Whether it handles `tools` and `toolCalls`. If not, Troupe puts them into the text of the messages. */
  readonly takesTools?: boolean;
  /** Whether it handles `files`. If not, a request with a PDF fails before it is sent. */
  readonly takesFiles?: boolean;
  /** Whether it accepts messages in any order. If so, those of a workflow are not merged into alternating turns. */
  readonly takesAnyOrder?: boolean;
  /** The model's name if the config gives none. By default it is the `api_type`. */
  readonly defaultModel?: string;
  /** Slow work that must precede a request, such as a download. The call's timeout does not run meanwhile. */
  prepare?(llm: LlmSettings, call: ModelCall): Promise<void>;
  /** Throw a TroupeError with the code MODEL_UNAVAILABLE or RATE_LIMITED to have the request tried again. */
  complete(request: ModelRequest, call: ModelCall): Promise<ModelReply>;
  /** For `embedding:` in the config. */
  embed?(
    request: { readonly llm: LlmSettings; readonly texts: readonly string[] },
    call: ModelCall,
  ): Promise<Embeddings>;
}
