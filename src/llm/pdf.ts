import { inflateSync } from "node:zlib";
import { z } from "zod";
import { shortHash } from "../util/ids.js";
import type { ChatFile } from "./provider.js";

const fieldsSchema = z.object({ name: z.string().min(1), mediaType: z.literal("application/pdf"), data: z.string() });
/** It gives the same object and not a copy, so that what is cached for a file is found again. */
export const chatFileSchema = z.custom<ChatFile>(
  (file) => fieldsSchema.safeParse(file).success,
  'expected { name, mediaType: "application/pdf", data }, with data in base64',
);

/** For a PDF whose pages cannot be counted, such as an encrypted one. */
const bytesPerPage = 50_000;
const maxInflatedBytes = 64 * 1024 ** 2;

/** A file is in every later prompt of a conversation, and is too large to go through each time. */
function cached<T>(compute: (file: ChatFile) => T): (file: ChatFile) => T {
  const results = new WeakMap<ChatFile, T>();
  return (file) => {
    const result = results.get(file) ?? compute(file);
    if (Object.isFrozen(file)) results.set(file, result);
    return result;
  };
}

/** The file with a hash in place of its data. Request hashes depend on it. */
export const withFileHash = cached(
  ({ name, mediaType, data }): ChatFile => ({ name, mediaType, data: shortHash(data, 32) }),
);

/** Counts the page objects, compressed ones too. That is exact unless pages were edited by appending to the file. */
export const estimatePages = cached(({ data }): number => {
  const bytes = Buffer.from(data, "base64");
  const text = bytes.toString("latin1");
  let pages = countPageObjects(text);
  let room = maxInflatedBytes;
  const objectStreams = /\/Type\s*\/ObjStm\b.{0,500}?stream\r?\n/gs;
  for (const { index, 0: header } of text.matchAll(objectStreams)) {
    try {
      const objects = inflateSync(bytes.subarray(index + header.length), { maxOutputLength: room });
      room -= objects.length;
      pages += countPageObjects(objects.toString("latin1"));
    } catch (error) {
      // Any other error is of a stream that is encrypted, or not compressed.
      if (error instanceof RangeError) break;
    }
  }
  return pages || Math.ceil(bytes.length / bytesPerPage);
});

function countPageObjects(text: string): number {
  return text.match(/\/Type\s*\/Page\b/g)?.length ?? 0;
}
