import type { LlmSettings } from "../config/schema.js";

export interface ChatMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
  /** `data:` or `https:` URLs. */
  readonly images?: readonly string[];
}

export type JsonSchema = Record<string, unknown>;

export interface ModelRequest {
  readonly llm: LlmSettings;
  /** At most one system message, first; then user and assistant in turn, starting and ending with the user. */
  readonly messages: readonly ChatMessage[];
  /** Set when the reply must be JSON of this shape. The reply is validated afterwards either way. */
  readonly schema?: JsonSchema;
}

/** A provider's link to the run while it answers one request. */
export interface ModelCall {
  /** The names of the role and action that ask. */
  readonly role?: string;
  readonly action?: string;
  /** Fires when the run is cancelled or the call has timed out. */
  readonly signal: AbortSignal;
  /** Hands on a piece of the reply as it arrives. The pieces together are the reply. */
  text(piece: string): void;
  /** Hands on a piece of the model's thinking, which is no part of the reply. */
  reasoning(piece: string): void;
  /** Raises a warning, once in a run for each message. */
  warn(message: string): void;
  /** Tells the user about slow preparation, such as a download. Repeat a message to update its progress (0 to 1). */
  notice(message: string, progress?: number): void;
}

export interface ModelReply {
  /** Left out when the server does not say; it is then estimated. */
  readonly usage?: { inputTokens: number; outputTokens: number; cachedInputTokens?: number };
  /** True if the output limit ended the reply. */
  readonly cutOff?: boolean;
  /** Why the model, or a filter, declined to answer. */
  readonly refusal?: string;
}

/** The port to a model. Retries, budget, prices and the journal are layers around it, never its own work. */
export interface Provider {
  /** Slow work that must precede a request, such as a download. The call's timeout does not run meanwhile. */
  prepare?(llm: LlmSettings, call: ModelCall): Promise<void>;
  /** Throw a TroupeError with the code MODEL_UNAVAILABLE or RATE_LIMITED to have the request tried again. */
  complete(request: ModelRequest, call: ModelCall): Promise<ModelReply>;
}
