import { TroupeError, withoutAdvice } from "../../util/errors.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import { isTransient } from "./retry.js";

/** Asks the fallback model if the first one is unavailable after all its retries. */
export const fallback: Layer<ChatRequest, ChatReply> = (request, next, step) => {
  const { fallback: model } = request.model;
  if (!model) return next(request);
  return next(request).catch((error) => {
    if (!(error instanceof TroupeError && (isTransient(error) || error.code === "QUOTA_EXHAUSTED"))) throw error;
    step.warn("FALLBACK", `Using the fallback ${model.llm.model}. ${withoutAdvice(error)}`);
    return next({ ...request, model });
  });
};
