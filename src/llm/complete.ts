import type { Step } from "../run/step.js";
import type { PromptPart } from "./chat.js";
import { type ChatOptions, type ChatReply, type ChatRequest, compose } from "./layer.js";
import { chatLayers } from "./layers/index.js";
import { sendChat } from "./layers/provider.js";
import type { Model } from "./models.js";

const send = compose<ChatRequest, ChatReply>(chatLayers, sendChat);

/** Gets one answer from a model, through all the layers. The step must record the reply's `charge`. */
export function complete(
  step: Step,
  model: Model,
  parts: readonly PromptPart[],
  options: ChatOptions = {},
): Promise<ChatReply> {
  return send({ model, parts, estimate: 0, ...options }, step);
}
