import type { ModelCall, ModelReply, ModelRequest } from "../../../provider.js";
import { readEvents } from "../events.js";
import { openAiClient } from "../openai-client.js";
import { sendWithQuirks } from "../quirks.js";
import { ChatReader } from "./reply.js";
import { toRequestBody } from "./request.js";

/** OpenAI's Chat Completions, which most servers speak. */
export async function complete(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  return sendWithQuirks(request, call, async (quirks, transport) => {
    const reader = new ChatReader(request, call, transport);
    const { completions } = openAiClient(request.llm, transport).chat;
    await readEvents(await completions.create(toRequestBody(request, quirks)).asResponse(), transport, reader);
    return reader.finish();
  });
}
