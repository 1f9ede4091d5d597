import type { LlmSettings } from "../../config/schema.js";
import type { ModelUsage, ToolCall } from "../../llm/provider.js";

/** What a mock server must answer, in the format of its own API. It leaves out what that API does not have. */
export type StandInReply =
  | {
      readonly type: "answer";
      /** The pieces of the text, to be sent one by one. */
      readonly text: readonly string[];
      readonly reasoning?: string;
      readonly toolCalls?: readonly ToolCall[];
      /** Opaque data that the API wants back with the results of the tool calls. */
      readonly signature?: string;
      /** The input count includes the cached tokens, and the output count includes the reasoning. */
      readonly usage: Readonly<Required<Omit<ModelUsage, "cost">>>;
      /**
       * How the answer ends: normally, at the output limit, or refused. The other three have no finish reason:
       * after the text, the stream closes (`break`), reports a server error (`error`), or stays open (`hang`).
       */
      readonly end: "stop" | "cutOff" | "refusal" | "break" | "error" | "hang";
    }
  | {
      readonly type: "error";
      /** 400 is for a prompt that is too long. */
      readonly status: 400 | 401 | 429 | 500 | 503;
      readonly message: string;
      /** How long the client should wait, in seconds. */
      readonly retryAfter?: number;
    };

/** A local server or a mock that takes the place of a model's API. */
export interface StandIn {
  /** The settings that lead the provider to it, such as `base_url`. The contract adds an `api_key`. */
  readonly llm?: Partial<LlmSettings>;
  /** The body of each request for an answer, added as it arrives. Any form will do that `JSON.stringify` can write. */
  readonly requests: readonly unknown[];
  /** Stops the server. It is called after each test. */
  close?(): unknown;
}

/** Starts a mock server that sends this reply to every request. */
export type StartStandIn = (reply: StandInReply) => StandIn | Promise<StandIn>;
