import { enclosingPositions } from "../../run/run.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";

declare module "../../run/run.js" {
  interface Run<Services> {
    /** Sees each request as it is after all middleware, and may answer it. It also sees those of the runs started inside. */
    callLayer?: Layer<ChatRequest, ChatReply>;
  }
}

/** The `callLayer` of the run, or of the nearest run around it that has one. */
export const intercept: Layer<ChatRequest, ChatReply> = (request, next, step) => {
  const { callLayer, caller } = step.run;
  const layer = callLayer ?? (caller && enclosingPositions(caller).find(({ run }) => run.callLayer)?.run.callLayer);
  return layer ? layer(request, next, step) : next(request);
};
