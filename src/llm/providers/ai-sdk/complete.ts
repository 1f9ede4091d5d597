import type { LlmSettings } from "../../../config/schema.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../provider.js";
import { toCallOptions } from "./call-options.js";
import { type Stage, toTroupeError } from "./errors.js";
import type { AiSdkModel } from "./language-model.js";
import { ReplyReader } from "./reply.js";

const maxDrainTime = 500;

/** Sends one request to the model, and reads its reply. */
export async function complete(model: AiSdkModel, request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  const { signal } = call;
  const controller = new AbortController();
  const abort = (): void => controller.abort(signal.reason);
  const reader = new ReplyReader(model, request, call);
  let stage: Stage = "request";
  signal.addEventListener("abort", abort);
  try {
    const options = { ...(await toCallOptions(model, request, call)), abortSignal: controller.signal } as never;
    signal.throwIfAborted();
    if (request.llm.stream === false) reader.takeWhole(await model.doGenerate(options));
    else {
      const { stream } = await model.doStream(options);
      stage = "reply";
      await readStream(stream as ReadableStream<unknown>, reader, controller);
    }
    stage = "reply";
    return reader.finish();
  } catch (error) {
    // The model must stop writing a reply that nobody reads.
    controller.abort();
    signal.throwIfAborted();
    throw await toTroupeError(error, stage, model, request.llm);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

async function readStream(
  stream: ReadableStream<unknown>,
  reader: ReplyReader,
  controller: AbortController,
): Promise<void> {
  const parts = stream.getReader();
  // For a model that ignores its signal.
  controller.signal.addEventListener("abort", () => void parts.cancel().catch(() => {}));
  controller.signal.throwIfAborted();
  while (!reader.isFinished) {
    const { done, value } = await parts.read();
    if (done) return;
    reader.takePart(value);
  }
  void drain(parts, controller);
}

/** A body that is not read to its end takes its connection with it, and the next call would have to make a new one. */
async function drain(parts: ReadableStreamDefaultReader<unknown>, controller: AbortController): Promise<void> {
  const timer = setTimeout(() => controller.abort(), maxDrainTime).unref();
  while ((await parts.read().catch(() => undefined))?.done === false);
  clearTimeout(timer);
}

/** A model that was created in code has its name and address already, so the config cannot change them. */
export function warnOfFixedSettings({ modelId }: AiSdkModel, llm: LlmSettings, call: ModelCall): void {
  const fact = `The provider "${llm.api_type}" always uses ${modelId}`;
  const remedy = "give fromLanguageModel() a function that creates the model from the settings";
  if (llm.model !== modelId)
    call.warn(`${fact}, but prices and traces go by the name ${llm.model}. Set "model: ${modelId}", or ${remedy}.`);
  for (const key of ["base_url", "proxy"] as const)
    if (llm[key] !== undefined) call.warn(`${fact} as it was created, so ${key} has no effect. To use it, ${remedy}.`);
}
