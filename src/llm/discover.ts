import { z } from "zod";
import { apiTypes, normalizeUrl } from "../config/api-types.js";
import type { LlmOptions } from "../config/schema.js";
import type { Variables } from "../config/variables.js";

const tagSchema = z.object({
  name: z.string(),
  remote_host: z.string().nullish(),
  capabilities: z.array(z.string()).nullish(),
});
const tagsSchema = z.object({ models: z.array(tagSchema) });

export interface Discovery {
  readonly llm: LlmOptions;
  readonly because: string;
  /** Set if no server was found, so that the embedded model is used. */
  readonly isLastResort?: boolean;
}

/** What to use when no config names a provider. */
export async function discover(lookUp: Variables): Promise<Discovery> {
  if (lookUp("OPENAI_API_KEY")) return { llm: { api_type: "openai" }, because: "OPENAI_API_KEY is set" };
  const model = await ollamaModel(lookUp("OLLAMA_HOST") ?? (apiTypes.get("ollama")?.url as string));
  if (model) return { llm: { api_type: "ollama", model }, because: "Ollama is running" };
  return {
    llm: { api_type: "embedded" },
    because: "there is no OPENAI_API_KEY and no Ollama with a model",
    isLastResort: true,
  };
}

async function ollamaModel(host: string): Promise<string | undefined> {
  try {
    const response = await fetch(`${normalizeUrl(host, "ollama")}/api/tags`, { signal: AbortSignal.timeout(2000) });
    return tagsSchema.parse(await response.json()).models.find(isLocalChatModel)?.name;
  } catch {
    return undefined;
  }
}

/** A cloud model would send the prompts off this machine unasked. An older Ollama gives only the name to go by. */
function isLocalChatModel({ name, remote_host, capabilities }: z.infer<typeof tagSchema>): boolean {
  if (remote_host || /[:-]cloud$/i.test(name)) return false;
  return capabilities?.length ? capabilities.includes("completion") : !/embed|minilm|bge-|paraphrase-/i.test(name);
}
