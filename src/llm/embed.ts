import type { Charge } from "../run/budget/ledger.js";
import { traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import { TroupeError } from "../util/errors.js";
import { complete } from "./complete.js";
import { ContextWindow } from "./context-window.js";
import type { Model } from "./models.js";
import type { Embeddings, Provider } from "./provider.js";
import { describeUsage, modelSpan } from "./span.js";

/** Embeds texts in one request. It goes the way of a completion, to share its retries, gate, timeouts, budget and prices. */
export async function embed(
  scope: Step,
  model: Model,
  texts: readonly string[],
): Promise<{ vectors: Embeddings["vectors"]; charge: Charge }> {
  const provider = await model.provider();
  const { api_type, model: name } = model.llm;
  let vectors: Embeddings["vectors"] = [];
  let bytes = (model.llm.context_length ?? Infinity) * 3;
  const asCompletion: Provider = {
    async complete({ llm }, call) {
      if (!provider.embed)
        throw new TroupeError(
          "INVALID_CONFIG",
          `The provider ${api_type} has no embed(). Name another under embedding:.`,
        );
      const given = await provider.embed({ llm, texts: texts.map((text) => startOf(text, bytes)) }, call);
      vectors = given.vectors;
      if (
        vectors.length !== texts.length ||
        vectors.some(({ length }) => length === 0 || length !== vectors[0]?.length)
      ) {
        const remedy = "Check that it is an embedding model.";
        throw new TroupeError("MODEL_REFUSED", `${name} did not give one vector for each text. ${remedy}`);
      }
      return { usage: { inputTokens: given.inputTokens ?? 0, outputTokens: 0 } };
    },
  };
  // The window is for each text, and not for the batch.
  const window = new ContextWindow({ ...model.llm, context_length: Infinity });
  const parts = texts.map((content) => ({ role: "user", content }) as const);
  for (;;) {
    try {
      return await traced(
        scope,
        () => modelSpan("embeddings", scope, model.llm),
        async (span) => {
          const reply = await complete(
            scope,
            { ...model, window, maxOutput: 0, provider: async () => asCompletion },
            parts,
          );
          if (span) describeUsage(span, reply);
          return { charge: reply.charge, vectors };
        },
      );
    } catch (error) {
      bytes = Math.min(bytes, Math.max(...texts.map((text) => Buffer.byteLength(text)))) / 2;
      // One long entry would otherwise fail every later recall.
      if (!(error instanceof TroupeError) || error.code !== "CONTEXT_OVERFLOW" || bytes < 100) throw error;
      scope.warn(
        "PROVIDER",
        `${name} cannot take some texts whole, so only their start is embedded. Set context_length under embedding:.`,
      );
    }
  }
}

function startOf(text: string, bytes: number): string {
  return Buffer.byteLength(text) <= bytes
    ? text
    : new TextDecoder().decode(Buffer.from(text).subarray(0, bytes), { stream: true });
}
