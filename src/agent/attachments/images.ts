import { extname } from "node:path";
import { z } from "zod";
import { TroupeError } from "../../util/errors.js";
import { cannotUse, isPath, readBytes } from "./source.js";

/** The path of a file, an `https:` or `data:` URL, or bytes with a type such as "image/png". */
export type ImageInput = string | { readonly data: Uint8Array; readonly type: string };

export const imageInputSchema = z.union([z.string(), z.object({ data: z.instanceof(Uint8Array), type: z.string() })]);

const types = new Map(
  Object.entries({ ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp" }),
);
const maxBytes = 20 * 1024 * 1024;

/** Gives a URL. */
export function loadImage(image: ImageInput): string {
  if (typeof image !== "string") {
    assertSmall(image.data.length);
    return `data:${image.type};base64,${Buffer.from(image.data).toString("base64")}`;
  }
  if (!isPath(image)) return image;
  try {
    const type = types.get(extname(image).toLowerCase());
    if (!type) throw new Error(`its name must end in ${[...types.keys()].join(", ")}. A PDF or a text goes in files.`);
    return loadImage({ data: readBytes(image, assertSmall), type: `image/${type}` });
  } catch (cause) {
    throw cannotUse("image", image, cause);
  }
}

function assertSmall(bytes: number): void {
  if (bytes > maxBytes) throw new TroupeError("INVALID_ARGUMENT", "An image may have 20 MB at most. Scale it down.");
}
