import type Anthropic from "@anthropic-ai/sdk";
import { unmarkIntegers } from "../../../../structured/big-integers.js";
import { loadOptional } from "../../../../util/optional.js";
import type { HttpTransport } from "../transport.js";

const feature = `Anthropic's own API (for the other one, set "api: chat")`;
const sdk = loadOptional<typeof import("@anthropic-ai/sdk")>("@anthropic-ai/sdk", feature);
export const { jsonSchemaOutputFormat } = loadOptional<typeof import("@anthropic-ai/sdk/helpers/json-schema")>(
  "@anthropic-ai/sdk/helpers/json-schema",
  feature,
);

export function anthropicClient({ base, fetch, clientOptions }: HttpTransport): Anthropic {
  return new sdk.Anthropic({
    ...clientOptions,
    baseURL: base.replace(/\/v1$/, ""),
    // The arguments of a tool call go back as an object, whose big integers JSON.stringify cannot write.
    fetch: (url, init) => fetch(url, { ...init, body: init?.body && unmarkIntegers(String(init.body)) }),
    authToken: null,
    openTelemetry: false,
  });
}
