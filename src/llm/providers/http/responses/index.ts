import type { ModelCall, ModelReply, ModelRequest } from "../../../provider.js";
import { readEvents } from "../events.js";
import { openAiClient } from "../openai-client.js";
import { settingsAmong } from "../params.js";
import { sendWithQuirks } from "../quirks.js";
import { ResponseReader } from "./reply.js";
import { toRequestBody } from "./request.js";

const missingSettings = ["seed", "top_k", "presence_penalty", "frequency_penalty", "repetition_penalty"] as const;

/** OpenAI's Responses API, with nothing stored on the server. */
export function complete(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  for (const name of settingsAmong(request, missingSettings))
    call.warn(`The Responses API has no ${name}, so it is left out. Set "api: chat" to send it.`);
  return sendWithQuirks(request, call, async (quirks, transport) => {
    const { responses } = openAiClient(request.llm, transport, { forResponses: true });
    const reader = new ResponseReader(request, call, transport);
    await readEvents(await responses.create(toRequestBody(request, quirks)).asResponse(), transport, reader);
    return reader.finish();
  });
}
