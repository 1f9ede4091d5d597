import type { Charge } from "../run/budget/ledger.js";
import { traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import { TroupeError } from "../util/errors.js";
import { estimateTokens } from "./context-window.js";
import { type BaseReply, type BaseRequest, compose } from "./layer.js";
import { sharedLayers } from "./layers/index.js";
import { callProvider } from "./layers/provider.js";
import { describeUsage, modelSpan } from "./layers/trace.js";
import { recordCharge } from "./meter.js";
import type { Model } from "./models.js";
import type { Embeddings } from "./provider.js";

interface EmbeddingRequest extends BaseRequest {
  readonly texts: readonly string[];
}

interface EmbeddingReply extends BaseReply, Pick<Embeddings, "vectors"> {}

const minTextBytes = 100;
const send = compose(sharedLayers<EmbeddingRequest, EmbeddingReply>(), sendTexts);

/** For each model whose server has refused a batch: the size that it then took. */
const batchSizes = new WeakMap<Model, number>();

/** Embeds texts, in one request if the server takes so many. The step must record the `charge`, which is the last request's. */
export async function embed(
  step: Step,
  model: Model,
  texts: readonly string[],
): Promise<{ vectors: Embeddings["vectors"]; charge?: Charge }> {
  const { llm } = model;
  const vectors: Embeddings["vectors"][number][] = [];
  let charge: Charge | undefined;
  let size = Math.min(batchSizes.get(model) ?? Infinity, texts.length);
  /** Where the smallest refused batch ended. If all of it passes in parts, its size was the cause. */
  let refusedUntil: number | undefined;
  // The window is for each text, and not for the batch.
  const window = (llm.context_length ?? Infinity) * 3;
  let maxBytes = window;
  while (vectors.length < texts.length) {
    if (charge) recordCharge(step, llm.model, charge);
    charge = undefined;
    const batch = texts.slice(vectors.length, vectors.length + size);
    try {
      const reply = await embedBatch(
        step,
        model,
        batch.map((text) => truncate(text, maxBytes)),
      );
      vectors.push(...reply.vectors);
      charge = reply.charge;
      if (maxBytes < window) [maxBytes, size, refusedUntil] = [window, batchSizes.get(model) ?? Infinity, undefined];
      if (refusedUntil !== undefined && vectors.length >= refusedUntil) batchSizes.set(model, size);
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      const isTooLong = error.code === "CONTEXT_OVERFLOW";
      // Servers word a limit on the batch in many ways, and a refused request costs nothing.
      const isRefused = isTooLong || (error.code === "MODEL_REFUSED" && [400, 422].includes(error.status ?? 0));
      if (isRefused && batch.length > 1) {
        [size, refusedUntil] = [Math.ceil(batch.length / 2), vectors.length + batch.length];
        continue;
      }
      maxBytes = Math.min(maxBytes, Buffer.byteLength(batch[0] as string)) / 2;
      // One long entry would otherwise fail every later recall.
      if (!isTooLong || maxBytes < minTextBytes) throw error;
      step.warn(
        "PROVIDER",
        `${llm.model} cannot take some texts whole, so only their start is embedded. Set context_length under embedding:.`,
      );
    }
  }
  return { vectors, charge };
}

function embedBatch(step: Step, model: Model, texts: readonly string[]): Promise<EmbeddingReply> {
  const estimate = estimateTokens(texts.map((content) => ({ role: "user", content })));
  return traced(
    step,
    () => modelSpan("embeddings", step, model.llm),
    async (span) => {
      const reply = await send({ model, texts, estimate, maxTokens: 0 }, step);
      if (span) describeUsage(span, model.llm.model, reply.charge);
      return reply;
    },
  );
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
