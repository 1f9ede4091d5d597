import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createAnthropic as createAnthropicV4 } from "ai-sdk-anthropic-v4";
import { createGoogleGenerativeAI as createGoogleV4 } from "ai-sdk-google-v4";
import { startAnthropic } from "./stand-ins/anthropic.js";
import { startGemini } from "./stand-ins/gemini.js";

/** Without an address or a key, a package would use the vendor's address and the environment's key. */
const modelFrom =
  (create) =>
  ({ base_url, api_key, model }) => {
    if (!base_url || !api_key) throw new Error("A test must name its stand-in and a key.");
    return create({ baseURL: base_url, apiKey: api_key })(model);
  };

/** The AI SDK's real packages, each with the stand-in for its API. */
export const claudePackages = [
  { name: "Anthropic V3", createModel: modelFrom(createAnthropic), start: startAnthropic },
  { name: "Anthropic V4", createModel: modelFrom(createAnthropicV4), start: startAnthropic },
];
export const geminiPackages = [
  { name: "Google V3", createModel: modelFrom(createGoogleGenerativeAI), start: startGemini },
  { name: "Google V4", createModel: modelFrom(createGoogleV4), start: startGemini },
];
export const aiSdkPackages = [...claudePackages, ...geminiPackages];
