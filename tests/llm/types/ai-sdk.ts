// Type assertions. `tsc -p tests/llm/types` compiles this file with the stand-ins, and nothing runs it.
import type { AnthropicProvider } from "@ai-sdk/anthropic";
import type { GoogleGenerativeAIProvider } from "@ai-sdk/google";
import type { LanguageModelV2, LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { AnthropicProvider as AnthropicV4 } from "ai-sdk-anthropic-v4";
import type { GoogleProvider as GoogleV4 } from "ai-sdk-google-v4";
import type { LanguageModelV4, LanguageModelV4CallOptions } from "ai-sdk-provider-v4";
import { fromLanguageModel } from "../../../src/llm/providers/ai-sdk/index.js";
import type { CallOptions, V3FileData, V4FileData } from "../../../src/llm/providers/ai-sdk/language-model.js";

declare const v2: LanguageModelV2;
declare const v3: LanguageModelV3;
declare const v4: LanguageModelV4;
declare const anthropic: AnthropicProvider;
declare const anthropicV4: AnthropicV4;
declare const google: GoogleGenerativeAIProvider;
declare const googleV4: GoogleV4;

fromLanguageModel(v3);
fromLanguageModel(v4);
fromLanguageModel(anthropic("claude-sonnet-4-6"));
fromLanguageModel(anthropicV4("claude-sonnet-4-6"));
fromLanguageModel((llm) => google(llm.model));
fromLanguageModel(async (llm) => googleV4(llm.model));
// @ts-expect-error V2 has other parts and other usage
fromLanguageModel(v2);
// @ts-expect-error an embedding model is no language model
fromLanguageModel(google.embedding("gemini-embedding-001"));
// @ts-expect-error a provider takes a name, and not the settings
fromLanguageModel(google);

declare const sentToV3: CallOptions<V3FileData, never>;
declare const sentToV4: CallOptions<V4FileData>;
sentToV3 satisfies LanguageModelV3CallOptions;
sentToV4 satisfies LanguageModelV4CallOptions;
// A misspelled option would be assignable, and ignored.
declare const option: keyof CallOptions;
option satisfies keyof LanguageModelV4CallOptions;
// @ts-expect-error the two differ in the form of a file
sentToV3 satisfies LanguageModelV4CallOptions;
