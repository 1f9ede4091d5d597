import { isRecord } from "../../../util/json.js";
import { normalizeName } from "../../../util/validate.js";
import type { ModelCall, ModelRequest } from "../../provider.js";
import { safeSchema } from "../http/safe-schema.js";
import { withCacheMarks } from "./cache-marks.js";
import type { AiSdkModel, CallOptions, ProviderOptions, VendorOptions } from "./language-model.js";
import { toPrompt } from "./prompt.js";
import { thinkOptions } from "./think.js";
import { vendorOf } from "./vendor.js";

/** Names under which other packages also read options, as Azure's does under `openai`. */
const sharedNames = ["openai", "openaiCompatible", "anthropic", "google"];
const toolChoices = ["auto", "none", "required"] as const;

export async function toCallOptions(model: AiSdkModel, request: ModelRequest, call: ModelCall): Promise<CallOptions> {
  const { llm, messages, schema, tools } = request;
  const { tool_choice, ...params } = { ...llm.params, ...request.params };
  const choice = toolChoices.find((type) => type === tool_choice);
  if (tool_choice !== undefined && !choice)
    call.warn(`${model.modelId} is not sent this params.tool_choice. Use auto, none or required.`);
  if (llm.repetition_penalty !== undefined)
    call.warn(`The AI SDK has no repetition_penalty, so it is not sent to ${model.modelId}.`);
  warnOfParams(model, params, call);

  const given = mergeOptions(llm.params, request.params);
  const vendor = vendorOf(model, given);
  const { reasoning, providerOptions } = thinkOptions(model, vendor, llm.think, call);
  // OpenAI's package asks for strict mode by default, which refuses any schema with an optional field.
  const lenient = schema && vendor?.api === "openai" ? { [vendor.name]: { strictJsonSchema: false } } : {};
  return withCacheMarks(model, {
    prompt: await toPrompt(model, messages),
    tools: tools?.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: { properties: {}, ...safeSchema(parameters, { inWords: true }) },
    })),
    toolChoice: tools && choice && { type: choice },
    responseFormat: schema && { type: "json", name: "answer", schema: safeSchema(schema) },
    maxOutputTokens: llm.max_token,
    temperature: llm.temperature,
    topP: llm.top_p,
    topK: llm.top_k,
    presencePenalty: llm.presence_penalty,
    frequencyPenalty: llm.frequency_penalty,
    seed: llm.seed,
    stopSequences: llm.stop && [...llm.stop],
    reasoning,
    headers: llm.headers && { ...llm.headers },
    providerOptions: mergeOptions(lenient, providerOptions, given),
  });
}

/** A later layer replaces single options, and keeps the vendor's others. */
function mergeOptions(...layers: ModelRequest["params"][]): ProviderOptions {
  const merged = new Map<string, VendorOptions>();
  for (const [vendor, options] of layers.flatMap((layer) => Object.entries(layer ?? {})))
    if (isRecord(options)) merged.set(vendor, { ...merged.get(vendor), ...(options as VendorOptions) });
  return Object.fromEntries(merged);
}

/** A model silently ignores options that are not under its vendor's name. */
function warnOfParams({ provider, modelId }: AiSdkModel, params: Record<string, unknown>, call: ModelCall): void {
  const ownNames = normalizeName(`${provider}${modelId}`.replaceAll(".", ""));
  for (const [name, value] of Object.entries(params)) {
    if (isRecord(value) && (sharedNames.includes(name) || ownNames.includes(normalizeName(name)))) continue;
    const effect = isRecord(value) ? "probably ignores" : "is not sent";
    call.warn(
      `${modelId} (${provider}) ${effect} params.${name}. Put it under the vendor's name, as in the AI SDK's providerOptions.`,
    );
  }
}
