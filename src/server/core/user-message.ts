import { toMessage } from "../../agent/message.js";
import type { ThreadMessage } from "../../threads/threads.js";
import { messageOf } from "../../util/errors.js";
import { badRequest } from "./errors.js";

/** An image or a file as a client sends it. */
export interface Upload {
  readonly url: string;
  readonly name?: string;
}

export type Content = string | Upload;

const dataUrl = /^data:([^,;]{0,100})[^,]{0,200};base64,/i;
const imageTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** The one way from a client's content to a message. It takes data alone, so no path is read and no URL is fetched. */
export function toUserMessage(contents: readonly Content[]): ThreadMessage & { readonly content: string } {
  const content = contents.filter((each) => typeof each === "string").join("\n\n");
  const uploads = contents.filter((each) => typeof each !== "string").map(decode);
  if (content.trim() === "" && uploads.length === 0) throw badRequest("The message is empty.");
  if (uploads.length === 0) return { content };
  const isImage = ({ type }: { type: string }): boolean => imageTypes.includes(type);
  try {
    const { images, files } = toMessage({
      content,
      images: uploads.filter(isImage).map(({ data, type }) => ({ data, type })),
      files: uploads.filter((upload) => !isImage(upload)).map(({ name, data }) => ({ name, data })),
    });
    return { content, images, files };
  } catch (error) {
    // It is about the client's own data.
    throw badRequest(messageOf(error));
  }
}

function decode({ url, name }: Upload): { name: string; type: string; data: Uint8Array } {
  const [header, given = ""] = dataUrl.exec(url) ?? [];
  if (!header) throw badRequest("Send each image or file as a data: URL in base64. The server fetches nothing.");
  const type = given.toLowerCase();
  if (/^(image|audio|video)\//.test(type) && !imageTypes.includes(type))
    throw badRequest(`${type} is not supported. Send text, PDF, PNG, JPEG, GIF or WebP.`);
  return { name: name?.slice(0, 200) || "file", type, data: Buffer.from(url.slice(header.length), "base64") };
}
