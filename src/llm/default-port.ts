import { apiTypes } from "../config/api-types.js";
import type { Block } from "../config/layer.js";
import { getText } from "../config/merge.js";
import type { LlmSettings } from "../config/schema.js";
import { TroupeError } from "../util/errors.js";
import type { Provider } from "./provider.js";

const probeTimeout = 2000;

/** The addresses to try, if the config gives none and its type has more than one. */
export function defaultUrls(block: Block): string[] | undefined {
  const { url, otherUrl } = apiTypes.get(getText(block, "api_type") ?? "") ?? {};
  return url && otherUrl && !block.has("base_url") && !block.has("proxy") ? [url, otherUrl] : undefined;
}

/** For a server whose versions have different default ports: sends each request to the one of `urls` that has it. */
export function atAnyOf(urls: readonly string[], provider: Provider): Provider {
  let found: Promise<string | undefined> | undefined;

  async function send<Request extends { llm: LlmSettings }, Reply>(
    request: Request,
    method: (request: Request) => Promise<Reply>,
  ): Promise<Reply> {
    found ??= findServer(urls);
    const base_url = await found;
    try {
      if (base_url) return await method({ ...request, llm: { ...request.llm, base_url } });
      const what = `Cannot reach ${request.llm.model} at ${urls.join(" or ")}.`;
      throw new TroupeError("MODEL_UNAVAILABLE", `${what} Start the server, or set base_url.`);
    } catch (error) {
      // It may come back on the other port.
      if (error instanceof TroupeError && error.code === "MODEL_UNAVAILABLE") found = undefined;
      throw error;
    }
  }

  const embed = provider.embed?.bind(provider);
  return {
    ...provider,
    complete: (request, call) => send(request, (sent) => provider.complete(sent, call)),
    embed: embed && ((request, call) => send(request, (sent) => embed(sent, call))),
  };
}

/** The first address with a model server, or else the first with any server. Another program may well have port 8080. */
async function findServer(urls: readonly string[]): Promise<string | undefined> {
  let other: string | undefined;
  for (const url of urls) {
    const kind = await kindOfServer(url);
    if (kind === "models") return url;
    if (kind) other ??= url;
  }
  return other;
}

async function kindOfServer(url: string): Promise<"models" | "other" | undefined> {
  const signal = AbortSignal.timeout(probeTimeout);
  try {
    const { status, headers, body } = await fetch(`${url}/models`, { signal, redirect: "manual" });
    await body?.cancel();
    // It may want a key, or be loading its model.
    return [200, 401, 503].includes(status) && headers.get("content-type")?.includes("json") ? "models" : "other";
  } catch (error) {
    const isRefused = Object(Object(error).cause).code === "ECONNREFUSED";
    // A server that is busy with a long reply may not answer in time.
    return signal.aborted ? "models" : isRefused ? undefined : "other";
  }
}
