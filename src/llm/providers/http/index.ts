import { apiOf } from "../../../config/api-types.js";
import type { LlmSettings } from "../../../config/schema.js";
import { TroupeError } from "../../../util/errors.js";
import type { ModelCall, ModelReply, ModelRequest, Provider } from "../../provider.js";
import { assertTemplateHasTools } from "./llama-template.js";
import { withModelList } from "./model-list.js";
import { isUnknownModel, serverWords } from "./server-error.js";
import { vendorOf } from "./vendor.js";

type Complete = Provider["complete"];

// Each vendor's package is loaded on first use.
const loaders: Record<ReturnType<typeof apiOf>, () => Promise<{ complete: Complete }>> = {
  chat: () => import("./chat/index.js"),
  responses: () => import("./responses/index.js"),
  messages: () => import("./messages/index.js"),
};
const loaded = new Map<string, Complete>();
/** The models that have refused the Responses API, with their servers and keys. */
const chatOnly = new Set<string>();
const noResponsesApi =
  /responses api|api\.responses|support\w* (in |for |on )?\W?(\/\w+)*\/responses|operation is unsupported/i;

/** The APIs of OpenAI and Anthropic, as they and compatible servers speak them. */
export const http: Provider = {
  takesTools: true,
  takesFiles: true,

  async complete(request, call) {
    const { llm } = request;
    if (request.tools && llm.api_type === "llama_cpp") await assertTemplateHasTools(llm, call.signal);
    if (request.messages.some(({ files }) => files?.length)) assertReadsPdf(llm);
    const key = `${llm.base_url} ${llm.model} ${llm.api_key}`;
    const asChat = (): Promise<ModelReply> => send({ ...request, llm: { ...llm, api: "chat" } }, call);
    if (!llm.api && chatOnly.has(key)) return asChat();
    try {
      return await send(request, call);
    } catch (error) {
      if (!(error instanceof TroupeError) || !["MODEL_REFUSED", "BAD_KEY"].includes(error.code)) throw error;
      if (!llm.api && apiOf(llm) === "responses" && mayLackResponsesApi(llm, error)) {
        const reply = await asChat();
        chatOnly.add(key);
        call.warn(`${llm.model} does not have the Responses API here, so Chat Completions is used.`);
        return reply;
      }
      throw isUnknownModel(error) ? await withModelList(error, llm, call.signal) : error;
    }
  },

  embed: async (request, call) => (await import("./embeddings.js")).embed(request, call),
};

function mayLackResponsesApi({ api_type }: LlmSettings, error: TroupeError): boolean {
  if (noResponsesApi.test(serverWords(error))) return true;
  // Azure may say that a deployment does not exist if only this API does not serve it.
  return isUnknownModel(error) ? api_type === "azure" : error.status === 404;
}

/** These servers would leave the PDF out and answer all the same. */
function assertReadsPdf(llm: LlmSettings): void {
  const [api, vendor] = [apiOf(llm), vendorOf(llm)];
  const isClaude = vendor === "anthropic";
  if (api === "messages" ? isClaude || vendor === "openrouter" : !isClaude) return;
  const remedy = isClaude
    ? 'Set "api: messages".'
    : 'If it leads to Claude, set "api_type: anthropic". If not, pass the text.';
  throw new TroupeError("MODEL_REFUSED", `This server may ignore a PDF, so none was sent to ${llm.model}. ${remedy}`);
}

async function send(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  const api = apiOf(request.llm);
  const complete = loaded.get(api) ?? (await loaders[api]()).complete;
  loaded.set(api, complete);
  return complete(request, call);
}
