import { TroupeError } from "../../util/errors.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";

/** If a server refuses native tools, sends the request again. From then on, `textProtocol` puts them into the prompt. */
export const toolFallback: Layer<ChatRequest, ChatReply> = (request, next, step) => {
  const { model } = request;
  if (model.refusesTools || !request.tools) return next(request);
  return next(request).catch((error) => {
    if (!(error instanceof TroupeError) || error.code !== "TOOLS_UNSUPPORTED") throw error;
    model.refusesTools = true;
    step.warn("PROVIDER", `${model.llm.model} has no native tool calls, so its tools are described in the prompt.`);
    return next(request);
  });
};
