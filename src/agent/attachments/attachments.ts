import { z } from "zod";
import { withFileHash } from "../../llm/pdf.js";
import { shortHash } from "../../util/ids.js";
import { type FileInput, fileInputSchema, loadFile, type MessageFile, messageFileSchema } from "./files.js";
import { type ImageInput, imageInputSchema, loadImage } from "./images.js";
import { cannotUse, isPath } from "./source.js";

/** Images and files to send with a message or a prompt. */
export interface AttachmentInputs {
  /** Images, each as a path, a URL or bytes. */
  readonly images?: readonly ImageInput[];
  /** PDF and text files. */
  readonly files?: readonly FileInput[];
}

/** Images and files that have been read. They hold no path. */
export interface Attachments {
  /** `data:` or `https:` URLs. */
  readonly images?: readonly string[];
  /** PDF and text files, with their content. */
  readonly files?: readonly MessageFile[];
}

export const attachmentInputsSchema = z.object({
  images: z.array(imageInputSchema).optional(),
  files: z.array(fileInputSchema).optional(),
});

const urlSchema = z.string().refine((image): boolean => !isPath(image), "expected a data: or https: URL");
/** The fields that a message has only if it has attachments. */
export const savedAttachmentsSchema = z.object({
  images: z.array(urlSchema).readonly().optional(),
  files: z.array(messageFileSchema).readonly().optional(),
  /** If some were given as paths: a hash of what was given, by which a resume knows the same idea. */
  readFrom: z.string().optional(),
});
type SavedAttachments = z.infer<typeof savedAttachmentsSchema>;

const pathRemedy =
  "a path is read only in a message that your program gives to run() or publish() of a team or role, since any " +
  "other may come from a model or from saved data. In an action, add ...(await ctx.attach({ files, images })) to " +
  "the message. Elsewhere, pass bytes or a data: URL.";

export function hasAttachments({ images, files }: AttachmentInputs): boolean {
  return Boolean(images?.length || files?.length);
}

/** Frozen, and without empty lists. */
export function frozenAttachments({ images, files, readFrom }: SavedAttachments): SavedAttachments {
  return {
    ...(images?.length && { images: Object.freeze([...images]) }),
    ...(files?.length && { files: Object.freeze(files.map((file) => Object.freeze(file))) }),
    ...(readFrom && { readFrom }),
  };
}

export function loadAttachments(inputs: AttachmentInputs, mayReadPaths = false): SavedAttachments {
  const { images = [], files = [] } = inputs;
  const path = images.find(isPath) ?? files.find(isPath);
  if (path !== undefined && !mayReadPaths) throw cannotUse(images.includes(path) ? "image" : "file", path, pathRemedy);
  const readFrom = path === undefined ? undefined : hashOfInputs(inputs);
  return frozenAttachments({ images: images.map(loadImage), files: files.map(loadFile), readFrom });
}

/** It reads no path. */
export function hashOfInputs({ images = [], files = [] }: AttachmentInputs): string {
  const given = [
    images.map((image) => (isPath(image) ? image : loadImage(image))),
    files.map((file) => (isPath(file) ? file : loadFile(file))),
  ];
  return shortHash(JSON.stringify(given));
}

/** What to hash for a message's content. Texts stay whole, so that keys can be redacted first. */
export function contentToHash(message: Attachments & { readonly content: string }): string {
  if (!hasAttachments(message)) return message.content;
  const { content, images, files } = message;
  return JSON.stringify([content, images, files?.map((file) => ("text" in file ? file : withFileHash(file)))]);
}
