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
  { schema, tools, params, asGiven, retry, middleware, onSend, compaction, speaker, emit }: ChatOptions = {},
): Promise<ChatReply> {
  // Each layer copies the request. That is several times faster if it adds no field, so they are all set here.
  const request: ChatRequest = {
    model,
    parts,
    schema,
    tools,
    params,
    asGiven,
    retry,
    middleware,
    onSend,
    compaction,
    speaker,
    emit,
    estimate: 0,
    maxTokens: undefined,
    controller: undefined,
    provider: undefined,
    onProgress: undefined,
    onUsage: undefined,
  };
  return send(request, step);
}
