import { TroupeError } from "../../../util/errors.js";
import { publicUrl } from "../../../util/secrets.js";
import type { ChatMessage } from "../../provider.js";
import { toAssistantParts } from "./extra.js";
import type { AiSdkModel, FilePart, PromptMessage } from "./language-model.js";

type SupportedUrls = Record<string, RegExp[]>;

export async function toPrompt(model: AiSdkModel, messages: readonly ChatMessage[]): Promise<PromptMessage[]> {
  const supportedUrls = (await model.supportedUrls) ?? {};
  return messages.flatMap((message): PromptMessage[] => {
    const { role, content, images = [], files = [], toolCalls = [] } = message;
    if (role === "system") return [{ role, content }];
    if (role === "user") {
      const attached = [
        ...files.map(({ name, mediaType, data }) => ({ ...filePart(model, mediaType, data), filename: name })),
        ...images.map((url) => imagePart(model, url, supportedUrls)),
      ];
      const hasText = content !== "" || attached.length === 0;
      return [{ role, content: hasText ? [...attached, { type: "text", text: content }] : attached }];
    }
    const parts = toAssistantParts(model, message);
    if (toolCalls.length === 0) return parts.length > 0 ? [{ role, content: parts }] : [];
    return [
      { role, content: parts },
      {
        role: "tool",
        content: toolCalls.map(({ id, name, result }) => ({
          type: "tool-result",
          toolCallId: id,
          toolName: name,
          output: { type: "text", value: result },
        })),
      },
    ];
  });
}

/** `data` is base64, or an address that the vendor fetches. */
function filePart({ specificationVersion }: AiSdkModel, mediaType: string, data: string | URL): FilePart {
  if (specificationVersion === "v3") return { type: "file", mediaType, data };
  return { type: "file", mediaType, data: data instanceof URL ? { type: "url", url: data } : { type: "data", data } };
}

function imagePart(model: AiSdkModel, address: string, supportedUrls: SupportedUrls): FilePart {
  if (address.startsWith("data:")) {
    const [head, mediaType] = /^data:([^;,]+)[^,]*;base64,/.exec(address) ?? [];
    if (head && mediaType) return filePart(model, mediaType, address.slice(head.length));
    throw new TroupeError("INVALID_ARGUMENT", "The data: URL of an image must name its type and be in base64.");
  }
  const url = new URL(address);
  // Gemini needs a type although only the address is known. JPEG is also the AI SDK's own guess.
  const mediaType = `image/${/\.(png|gif|webp)$/i.exec(url.pathname)?.[1]?.toLowerCase() ?? "jpeg"}`;
  const isSupported = Object.entries(supportedUrls).some(
    ([types, patterns]) =>
      mediaType.startsWith(types.replace(/\*.*/, "")) && patterns.some((pattern) => url.href.search(pattern) >= 0),
  );
  if (isSupported) return filePart(model, mediaType, url);
  throw new TroupeError(
    "INVALID_ARGUMENT",
    `${model.modelId} cannot fetch the image ${publicUrl(address)}. Download it and pass the file.`,
  );
}
