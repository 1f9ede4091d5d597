import type { LlmSettings } from "../config/schema.js";
import type { JsonSchema } from "../structured/json-schema.js";

export type { JsonSchema };

/** The definition of a tool that is sent to a model. */
export interface ToolSpec {
  readonly name: string;
  /** Tells the model what the tool does. */
  readonly description: string;
  /** The JSON Schema of its arguments. */
  readonly parameters: JsonSchema;
}

/** Fields that a provider wants back with the next request, such as reasoning or its signature. They must be JSON. */
export type ExtraFields = Readonly<Record<string, unknown>>;

/** A model's request to call a tool. */
export interface ToolCall {
  /** Pairs the call with its result. */
  readonly id: string;
  readonly name: string;
  /** JSON, as the model wrote it. */
  readonly arguments: string;
  /** Provider data to send back with the next request, such as a signature of the reasoning. */
  readonly extra?: ExtraFields;
}

/** A PDF document. A text file is a part of its message's `content` instead. */
export interface ChatFile {
  readonly name: string;
  /** Distinguishes it from a text file. */
  readonly mediaType: "application/pdf";
  /** The content, in base64. */
  readonly data: string;
}

/** One message of a prompt, in the form that every provider gets. */
export interface ChatMessage {
  /** Who speaks. "assistant" is the model. */
  readonly role: "system" | "user" | "assistant";
  /** The text of the message. */
  readonly content: string;
  /** `data:` or `https:` URLs. */
  readonly images?: readonly string[];
  /** Only for a provider that `takesFiles`. */
  readonly files?: readonly ChatFile[];
  /** On an assistant's message, for a provider that takes tools: what it called, and what came back. */
  readonly toolCalls?: readonly (ToolCall & { readonly result: string })[];
  /** Provider data to send back with the next request, such as a signature of the reasoning. */
  readonly extra?: ExtraFields;
}

/** One request, as a provider's `complete` receives it. */
export interface ModelRequest {
  /** The merged settings, such as the model, the address and the key. */
  readonly llm: LlmSettings;
  /** At most one system message, first; then user and assistant in turn, starting and ending with the user. The results of `toolCalls` count as a turn of the user. */
  readonly messages: readonly ChatMessage[];
  /** Set when the reply must be JSON of this shape. The reply is validated afterwards either way. */
  readonly schema?: JsonSchema;
  /** The tools that the model may call. */
  readonly tools?: readonly ToolSpec[];
  /** Further fields for the request, as a workflow's agent node gives them under `params`. */
  readonly params?: Readonly<Record<string, unknown>>;
}

/** A provider's access to the run while it answers one request. */
export interface ModelCall {
  /** The name of the role that asks. */
  readonly role?: string;
  /** The name of the action that asks. */
  readonly action?: string;
  /** Fires when the run is cancelled, or the call has timed out or run past the budget. */
  readonly signal: AbortSignal;
  /** Streams a piece of the reply as it arrives. The pieces together are the reply. */
  text(piece: string): void;
  /** Streams a piece of the model's reasoning, which is not part of the reply. */
  reasoning(piece: string): void;
  /** Says that the reply is still arriving although there is no text, as while a tool call is written. Its `piece` counts against the budget. */
  alive(piece?: string): void;
  /** Reports the server's token counts as soon as they are known, so that they count even if the request then fails. */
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
  /** The part of `inputTokens` that was read from a cache. */
  cachedInputTokens?: number;
  /** The part of `inputTokens` that was written to a cache. */
  cacheWriteTokens?: number;
  /** The part of `outputTokens` that was reasoning. */
  reasoningTokens?: number;
  /** In US dollars, if the server says. */
  cost?: number;
}

/** What a provider's `complete` returns. The reply's text is not here: it goes through `call.text`. */
export interface ModelReply {
  /** Left out when the server does not say; it is then estimated. */
  readonly usage?: ModelUsage;
  /** The server's id of the reply, for traces. */
  readonly id?: string;
  /** The server's name for the model that answered, for traces. */
  readonly model?: string;
  /** True if the output limit ended the reply. */
  readonly cutOff?: boolean;
  /** Why the model, or a filter, declined to answer. */
  readonly refusal?: string;
  /** The tools that the model wants to call. Troupe generates an id for a call whose id is empty. */
  readonly toolCalls?: readonly ToolCall[];
  /** Provider data to send back with the next request, such as a signature of the reasoning. */
  readonly extra?: ExtraFields;
}

/** What a provider's `embed` returns. */
export interface Embeddings {
  /** One for each text, in order. */
  readonly vectors: readonly (readonly number[])[];
  /** The number of tokens in the texts, if the server reports it. */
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
  /** Sends one request. Throw a TroupeError with the code MODEL_UNAVAILABLE or RATE_LIMITED to have it retried. */
  complete(request: ModelRequest, call: ModelCall): Promise<ModelReply>;
  /** Computes a vector for each text, for `embedding:` in the config. */
  embed?(
    request: { readonly llm: LlmSettings; readonly texts: readonly string[] },
    call: ModelCall,
  ): Promise<Embeddings>;
}
