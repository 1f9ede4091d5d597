import type { Charge } from "../run/budget/ledger.js";
import { traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import { TroupeError } from "../util/errors.js";
import { estimateTokens } from "./context-window.js";
import { type BaseReply, type BaseRequest, compose } from "./layer.js";
import { sharedLayers } from "./layers/index.js";
import { callProvider } from "./layers/provider.js";
import { describeUsage, modelSpan } from "./layers/trace.js";
import type { Model } from "./models.js";
import type { Embeddings } from "./provider.js";

interface EmbeddingRequest extends BaseRequest {
  readonly texts: readonly string[];
}

interface EmbeddingReply extends BaseReply, Pick<Embeddings, "vectors"> {}

const minTextBytes = 100;
const send = compose(sharedLayers<EmbeddingRequest, EmbeddingReply>(), sendTexts);

/** Embeds texts in one request. The step must record the `charge`. */
export async function embed(
  step: Step,
  model: Model,
  texts: readonly string[],
): Promise<{ vectors: Embeddings["vectors"]; charge?: Charge }> {
  const { llm } = model;
  // The window is for each text, and not for the batch.
  let maxBytes = (llm.context_length ?? Infinity) * 3;
  for (;;) {
    const shortened = texts.map((text) => truncate(text, maxBytes));
    const estimate = estimateTokens(shortened.map((content) => ({ role: "user", content })));
    try {
      return await traced(
        step,
        () => modelSpan("embeddings", step, llm),
        async (span) => {
          const reply = await send({ model, texts: shortened, estimate, maxTokens: 0 }, step);
          if (span) describeUsage(span, llm.model, reply.charge);
          return reply;
        },
      );
    } catch (error) {
      maxBytes = Math.min(maxBytes, Math.max(...texts.map((text) => Buffer.byteLength(text)))) / 2;
      // One long entry would otherwise fail every later recall.
      if (!(error instanceof TroupeError) || error.code !== "CONTEXT_OVERFLOW" || maxBytes < minTextBytes) throw error;
      step.warn(
        "PROVIDER",
        `${llm.model} cannot take some texts whole, so only their start is embedded. Set context_length under embedding:.`,
      );
    }
  }
}

async function sendTexts(request: EmbeddingRequest, step: Step): Promise<EmbeddingReply> {
  const { model, texts } = request;
  const { llm } = model;
  const provider = request.provider ?? (await model.provider());
  const { vectors, inputTokens = 0 } = await callProvider(request, step, (call) => {
    if (provider.embed) return provider.embed({ llm, texts }, call);
    throw new TroupeError(
      "INVALID_CONFIG",
      `The provider ${llm.api_type} has no embed(). Name another under embedding:.`,
    );
  });
  if (vectors.length !== texts.length || vectors.some(({ length }) => length === 0 || length !== vectors[0]?.length)) {
    const remedy = "Check that it is an embedding model.";
    throw new TroupeError("MODEL_REFUSED", `${llm.model} did not give one vector for each text. ${remedy}`);
  }
  request.onUsage?.({ inputTokens, outputTokens: 0 });
  return { vectors };
}

function truncate(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes
    ? text
    : new TextDecoder().decode(Buffer.from(text).subarray(0, bytes), { stream: true });
}
