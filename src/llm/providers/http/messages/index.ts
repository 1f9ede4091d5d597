import Anthropic from "@anthropic-ai/sdk";
import { unmarkIntegers } from "../../../../structured/big-integers.js";
import { TroupeError } from "../../../../util/errors.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../../provider.js";
import { readEvents } from "../events.js";
import { settingsAmong } from "../params.js";
import { sendWithQuirks } from "../quirks.js";
import type { HttpTransport } from "../transport.js";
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
  for (let cap = outputCaps.get(key) ?? defaultOutputCap; ; ) {
    try {
      return await send({ ...request, llm: { ...llm, max_token: cap } }, call, cap);
    } catch (error) {
      const { outputLimit, window = 0, promptTokens } = (error instanceof TroupeError && error.overflow) || {};
      const lower = outputLimit ?? window - (promptTokens ?? window * 0.75);
      if (lower >= cap || lower < minOutputCap) throw error;
      if (outputLimit) outputCaps.set(key, outputLimit);
      cap = Math.floor(lower);
    }
  }
}

function send(request: ModelRequest, call: ModelCall, maxTokens: number): Promise<ModelReply> {
  return sendWithQuirks(request, call, async (quirks, transport) => {
    const { body, historyHash } = toRequestBody(request, maxTokens, quirks);
    const reader = new MessageReader(call, transport);
    await readEvents(await clientFor(transport).messages.create(body).asResponse(), transport, reader);
    return reader.finish(historyHash);
  });
}

function clientFor({ base, fetch, clientOptions }: HttpTransport): Anthropic {
  return new Anthropic({
    ...clientOptions,
    baseURL: base.replace(/\/v1$/, ""),
    // The arguments of a tool call go back as an object, whose big integers JSON.stringify cannot write.
    fetch: (url, init) => fetch(url, { ...init, body: unmarkIntegers(String(init?.body)) }),
    authToken: null,
    openTelemetry: false,
  });
}
