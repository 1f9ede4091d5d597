import Anthropic from "@anthropic-ai/sdk";
import { unmarkIntegers } from "../../../../structured/big-integers.js";
import type { HttpTransport } from "../transport.js";

export function anthropicClient({ base, fetch, clientOptions }: HttpTransport): Anthropic {
  return new Anthropic({
    ...clientOptions,
    baseURL: base.replace(/\/v1$/, ""),
    // The arguments of a tool call go back as an object, whose big integers JSON.stringify cannot write.
    fetch: (url, init) => fetch(url, { ...init, body: init?.body && unmarkIntegers(String(init.body)) }),
    authToken: null,
    openTelemetry: false,
  });
}
