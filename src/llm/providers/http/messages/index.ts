import { TroupeError } from "../../../../util/errors.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../../provider.js";
import { readEvents } from "../events.js";
import { settingsAmong } from "../params.js";
import { sendWithQuirks } from "../quirks.js";
import { anthropicClient } from "./client.js";
import { MessageReader } from "./reply.js";
import { toRequestBody } from "./request.js";

/** The API needs a cap on the output. Without `max_token` it is this one, or the model's own if that is lower. */
const defaultOutputCap = 64_000;
const minOutputCap = 1024;
const outputCaps = new Map<string, number>();
const missingSettings = ["seed", "presence_penalty", "frequency_penalty", "repetition_penalty"] as const;

/** Anthropic's Messages API. */
export async function complete(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  for (const name of settingsAmong(request, missingSettings))
    call.warn(`The Messages API has no ${name}, so it is left out.`);
  const { llm } = request;
  if (llm.max_token !== undefined) return send(request, call, llm.max_token);
  const key = `${llm.base_url} ${llm.model}`;
  let modelCap: number | undefined;
  for (let cap = outputCaps.get(key) ?? defaultOutputCap; ; ) {
    try {
      const reply = await send({ ...request, llm: { ...llm, max_token: cap } }, call, cap);
      // Only now is it known that the error was read rightly.
      if (modelCap) outputCaps.set(key, modelCap);
      return reply;
    } catch (error) {
      const { outputLimit, window = 0, promptTokens } = (error instanceof TroupeError && error.overflow) || {};
      const lower = outputLimit ?? window - (promptTokens ?? window * 0.75);
      if (lower >= cap || lower < minOutputCap) throw error;
      modelCap = outputLimit ?? modelCap;
      cap = Math.floor(lower);
    }
  }
}

function send(request: ModelRequest, call: ModelCall, maxTokens: number): Promise<ModelReply> {
  return sendWithQuirks(request, call, async (quirks, transport) => {
    const { body, historyHash } = toRequestBody(request, maxTokens, quirks);
    const reader = new MessageReader(call, transport);
    await readEvents(await anthropicClient(transport).messages.create(body).asResponse(), transport, reader);
    return reader.finish(historyHash);
  });
}
