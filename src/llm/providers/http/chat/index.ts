import { z } from "zod";
import type { LlmSettings } from "../../../../config/schema.js";
import { TroupeError } from "../../../../util/errors.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../../provider.js";
import { readEvents } from "../events.js";
import { openAiClient } from "../openai-client.js";
import { sendWithQuirks } from "../quirks.js";
import { HttpTransport } from "../transport.js";
import { vendorOf } from "../vendor.js";
import { rejectedCall } from "./garbled-calls.js";
import { ChatReader } from "./reply.js";
import { toRequestBody } from "./request.js";

const propsSchema = z.object({ chat_template_caps: z.object({ supports_tools: z.boolean() }) });

/** OpenAI's Chat Completions, which most servers speak. */
export async function complete(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  const { llm, tools, messages } = request;
  if (tools && llm.api_type === "llama_cpp") await assertTemplateHasTools(llm, call.signal);
  if (vendorOf(llm) === "anthropic" && messages.some(({ files }) => files?.length))
    throw new TroupeError("INVALID_CONFIG", `Anthropic's Chat Completions takes no PDF. Set "api: messages".`);
  return sendWithQuirks(request, call, async (quirks, transport) => {
    const reader = new ChatReader(request, call, transport);
    try {
      const { completions } = openAiClient(llm, transport).chat;
      await readEvents(await completions.create(toRequestBody(request, quirks)).asResponse(), transport, reader);
      return reader.finish();
    } catch (error) {
      const rejected = rejectedCall(transport.httpError, tools);
      if (!rejected) throw error;
      transport.close();
      return { toolCalls: [rejected] };
    }
  });
}

/** llama.cpp drops the tools silently if the model's template has no place for them. */
async function assertTemplateHasTools(llm: LlmSettings, signal: AbortSignal): Promise<void> {
  const { base, fetch } = new HttpTransport(llm, signal);
  const props = await fetch(`${base.replace(/\/v1$/, "")}/props`)
    .then((response) => response.json())
    .catch(() => undefined);
  if (propsSchema.safeParse(props).data?.chat_template_caps.supports_tools !== false) return;
  throw new TroupeError("TOOLS_UNSUPPORTED", `The chat template of ${llm.model} has no tools.`);
}
