import type { JsonSchema } from "../../provider.js";

/** A language model of the AI SDK, V3 or V4. It is described by its shape, so Troupe needs none of that SDK's packages. */
export interface AiSdkModel {
  /** The version of the AI SDK's model interface. */
  readonly specificationVersion: "v3" | "v4";
  /** The name of the AI SDK provider. */
  readonly provider: string;
  /** The provider's name for the model. */
  readonly modelId: string;
  /** For each media type, the URLs that the model can fetch itself. */
  readonly supportedUrls?: PromiseLike<Record<string, RegExp[]>> | Record<string, RegExp[]>;
  /** Requests a whole reply. */
  doGenerate(options: never): PromiseLike<unknown>;
  /** Requests a streamed reply. */
  doStream(options: never): PromiseLike<{ readonly stream: unknown }>;
}

// What the adapter sends. tests/llm/types/ai-sdk.ts checks these types against the SDK's own.

type Json = null | string | number | boolean | Json[] | { [key: string]: Json | undefined };

export type VendorOptions = Record<string, Json | undefined>;
/** Options by the name of the vendor that reads them. A part's `providerMetadata` has the same form. */
export type ProviderOptions = Record<string, VendorOptions>;

interface WithOptions {
  providerOptions?: ProviderOptions;
}

export type V3FileData = string | URL;
export type V4FileData = { type: "data"; data: string } | { type: "url"; url: URL };

export interface FilePart<Data = V3FileData | V4FileData> {
  type: "file";
  mediaType: string;
  data: Data;
  filename?: string;
}

type TextPart = WithOptions & { type: "text"; text: string };
/** Only V4 has it. */
export type CustomPart = WithOptions & { type: "custom"; kind: `${string}.${string}` };
export type AssistantPart<Custom = CustomPart> =
  | TextPart
  | Custom
  | (WithOptions & { type: "reasoning"; text: string })
  | (WithOptions & { type: "tool-call"; toolCallId: string; toolName: string; input: unknown });

interface ToolResultPart {
  type: "tool-result";
  toolCallId: string;
  toolName: string;
  output: { type: "text"; value: string };
}

export type PromptMessage<Data = V3FileData | V4FileData, Custom = CustomPart> = WithOptions &
  (
    | { role: "system"; content: string }
    | { role: "user"; content: (TextPart | FilePart<Data>)[] }
    | { role: "assistant"; content: AssistantPart<Custom>[] }
    | { role: "tool"; content: ToolResultPart[] }
  );

export interface CallOptions<Data = V3FileData | V4FileData, Custom = CustomPart> extends WithOptions {
  prompt: PromptMessage<Data, Custom>[];
  tools?: { type: "function"; name: string; description: string; inputSchema: JsonSchema }[];
  toolChoice?: { type: "auto" } | { type: "none" } | { type: "required" };
  responseFormat?: { type: "json"; name: string; schema: JsonSchema };
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  seed?: number;
  stopSequences?: string[];
  /** Only V4 has it. */
  reasoning?: "none" | "low" | "medium" | "high";
  headers?: Record<string, string>;
  abortSignal?: AbortSignal;
}
