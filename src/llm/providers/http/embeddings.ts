import { z } from "zod";
import type { Provider } from "../../provider.js";
import { openAiClient } from "./openai-client.js";
import { HttpTransport } from "./transport.js";
import { vendorOf } from "./vendor.js";

const embeddingsSchema = z.object({
  data: z.array(z.object({ index: z.number().catch(0), embedding: z.array(z.number()) })),
  usage: z.object({ prompt_tokens: z.number() }).optional().catch(undefined),
});

export const embed: NonNullable<Provider["embed"]> = async ({ llm, texts }, call) => {
  const transport = new HttpTransport(llm, call.signal);
  try {
    const answer = await openAiClient(llm, transport).embeddings.create({
      model: llm.model,
      input: [...texts],
      [vendorOf(llm) === "mistral" ? "output_dimension" : "dimensions"]: llm.dimensions,
      encoding_format: "float",
      ...llm.params,
    });
    const { data, usage } = embeddingsSchema.safeParse(answer).data ?? {};
    if (!data) throw transport.unexpectedResponse(JSON.stringify(answer));
    const vectors = data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
    return { vectors, inputTokens: usage?.prompt_tokens };
  } catch (thrown) {
    throw transport.explain(thrown);
  }
};
