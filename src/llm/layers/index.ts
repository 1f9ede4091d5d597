import type { BaseReply, BaseRequest, ChatReply, ChatRequest, Layer } from "../layer.js";
import { attempt } from "./attempt.js";
import { budget } from "./budget.js";
import { fallback } from "./fallback.js";
import { fitWindow } from "./fit-window.js";
import { intercept } from "./intercept.js";
import { userMiddleware } from "./middleware.js";
import { rateLimit } from "./rate-limit.js";
import { retry } from "./retry.js";
import { speakerLabel } from "./speaker-label.js";
import { textProtocol } from "./text-protocol.js";
import { timeout } from "./timeout.js";
import { toolFallback } from "./tool-fallback.js";
import { trace } from "./trace.js";

/** The layers that chat and embeddings share, the outermost first. */
export function sharedLayers<Request extends BaseRequest, Reply extends BaseReply>(): Layer<Request, Reply>[] {
  return [retry, attempt, budget, rateLimit, timeout];
}

/** The layers of a chat request, the outermost first. The provider comes after the last. */
export const chatLayers: readonly Layer<ChatRequest, ChatReply>[] = [
  trace,
  fallback,
  fitWindow,
  userMiddleware,
  intercept,
  toolFallback,
  ...sharedLayers<ChatRequest, ChatReply>(),
  textProtocol,
  speakerLabel,
];
