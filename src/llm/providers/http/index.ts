import { apiOf } from "../../../config/api-types.js";
import { TroupeError } from "../../../util/errors.js";
import { throwMissingDependency } from "../../../util/optional.js";
import type { ModelCall, ModelReply, ModelRequest, Provider } from "../../provider.js";
import { withModelList } from "./model-list.js";
import { isUnknownModel } from "./server-error.js";

type Complete = Provider["complete"];

// Each vendor's package is loaded on first use.
const loaders: Record<ReturnType<typeof apiOf>, () => Promise<{ complete: Complete }>> = {
  chat: () => import("./chat/index.js"),
  responses: () => import("./responses/index.js"),
  messages: () =>
    import("./messages/index.js").catch((error) =>
      throwMissingDependency(`Anthropic's own API (for the other one, set "api: chat")`, "@anthropic-ai/sdk", error),
    ),
};
const loaded = new Map<string, Complete>();
/** The models that have refused the Responses API, with their servers. */
const chatOnly = new Set<string>();
const noResponsesApi = /responses api|support\w* (in |for |on )?\W?(\/\w+)*\/responses|operation is unsupported/i;

/** The APIs of OpenAI and Anthropic, as they and compatible servers speak them. */
export const http: Provider = {
  takesTools: true,
  takesFiles: true,

  async complete(request, call) {
    const { llm } = request;
    const key = `${llm.base_url} ${llm.model}`;
    const asChat = (): Promise<ModelReply> => send({ ...request, llm: { ...llm, api: "chat" } }, call);
    if (!llm.api && chatOnly.has(key)) return asChat();
    try {
      return await send(request, call);
    } catch (error) {
      if (!(error instanceof TroupeError) || error.code !== "MODEL_REFUSED") throw error;
      const lacksApi = noResponsesApi.test(error.message) || (error.status === 404 && !isUnknownModel(error));
      if (!llm.api && apiOf(llm) === "responses" && lacksApi) {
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

async function send(request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  const api = apiOf(request.llm);
  const complete = loaded.get(api) ?? (await loaders[api]()).complete;
  loaded.set(api, complete);
  return complete(request, call);
}
