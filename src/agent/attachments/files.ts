import { basename } from "node:path";
import { z } from "zod";
import { chatFileSchema } from "../../llm/pdf.js";
import type { ChatFile } from "../../llm/provider.js";
import { decodeText } from "../../util/decode.js";
import { cannotUse, isPath, readBytes } from "./source.js";

/** A text file that is attached to a message. */
export interface TextFile {
  readonly name: string;
  /** Distinguishes it from a PDF. */
  readonly mediaType: "text/plain";
  /** The whole content of the file. */
  readonly text: string;
}

/** A file as a message holds it: a PDF or a text, with its whole content. */
export type MessageFile = ChatFile | TextFile;

/** A PDF or a text: a path, a `data:` URL, bytes with a name, or one of the `files` of a message. */
export type FileInput = string | { readonly name: string; readonly data: Uint8Array } | MessageFile;

const nameSchema = z.string().min(1);
export const messageFileSchema: z.ZodType<MessageFile, MessageFile> = z.union([
  chatFileSchema,
  z.object({ name: nameSchema, mediaType: z.literal("text/plain"), text: z.string() }).readonly(),
]);
export const fileInputSchema = z.union(
  [z.string(), z.object({ name: nameSchema, data: z.instanceof(Uint8Array) }), messageFileSchema],
  "expected a path, a data: URL, or { name, data } with bytes as data",
);

const maxMegabytes = 50;
const pdfStart = /^(\xef\xbb\xbf)?\s*%PDF-\d/;
const imageStart = /^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP)/s;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the first bytes of such files
const archiveStart = /^(PK\x03\x04|PK\x05\x06|\xd0\xcf\x11\xe0|\x1f\x8b)/;

export function isPdf(bytes: Buffer): boolean {
  return pdfStart.test(startOf(bytes));
}

export function loadFile(file: FileInput): MessageFile {
  try {
    if (typeof file === "string")
      return isPath(file) ? fromBytes(readBytes(file, assertSmall), basename(file)) : fromUrl(file);
    if (!("mediaType" in file)) return fromBytes(file.data, file.name);
    assertSmall("text" in file ? file.text.length : Buffer.byteLength(file.data, "base64"));
    if ("data" in file && !isPdf(Buffer.from(file.data.slice(0, 1024), "base64")))
      throw new Error("its data is not a PDF in base64. Pass { name, data } with bytes as data.");
    return Object.isFrozen(file) ? file : Object.freeze({ ...file });
  } catch (cause) {
    throw cannotUse("file", nameOf(file), cause);
  }
}

function nameOf(file: FileInput): string {
  if (typeof file !== "string") return file.name;
  // The rest of a URL is the content, or may hold a key.
  return isPath(file) ? file : `at ${/^(data:[^,]{0,200}|https?:)/i.exec(file)?.[0]}…`;
}

function fromUrl(url: string): MessageFile {
  if (!/^data:/i.test(url)) throw new Error("Troupe does not fetch files. Download it, and pass its path or bytes.");
  const comma = url.indexOf(",");
  const [header, body] = [url.slice(0, comma), url.slice(comma + 1)];
  const isBase64 = /;base64$/i.test(header);
  assertSmall(isBase64 ? Buffer.byteLength(body, "base64") : body.length / 3);
  if (comma < 0 || (isBase64 ? /[^\w\s+/=-]/ : /%(?![\da-f]{2})/i).test(body))
    throw new Error("it is not a valid data: URL. Write it as data:TYPE;base64,DATA.");
  const name = /;(?:file)?name=([^;]+)/i.exec(header)?.[1];
  const bytes = isBase64 ? Buffer.from(body, "base64") : Buffer.from(decodeURIComponent(body));
  return fromBytes(bytes, name && decodeURIComponent(name));
}

function fromBytes(data: Uint8Array, name: string | undefined): MessageFile {
  assertSmall(data.length);
  const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
  const start = startOf(bytes);
  if (isPdf(bytes))
    return Object.freeze({ name: name ?? "file.pdf", mediaType: "application/pdf", data: bytes.toString("base64") });
  if (imageStart.test(start)) throw new Error("it is an image. Pass it in images, not in files.");
  if (archiveStart.test(start))
    throw new Error("it is an Office document or an archive. Export it as PDF or text, or unpack it.");
  const text = decodeText(bytes, { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[start.slice(0, 2)]);
  if (text === undefined)
    throw new Error(
      "it is neither a PDF nor text in UTF-8 (or UTF-16 with a BOM) without NUL characters. Save it as PDF or as UTF-8 text.",
    );
  if (text === "") throw new Error("it is empty. Check that it was written, or leave it out.");
  return Object.freeze({ name: name ?? "file.txt", mediaType: "text/plain", text });
}

function startOf(bytes: Buffer): string {
  return bytes.toString("latin1", 0, 512);
}

function assertSmall(bytes: number): void {
  if (bytes > maxMegabytes * 1024 ** 2)
    throw new Error(`it is over the limit of ${maxMegabytes} MB. Split it, or pass only the part that is needed.`);
}
