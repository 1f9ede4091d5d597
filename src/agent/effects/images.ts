import { readFile, stat } from "node:fs/promises";
import { extname } from "node:path";
import { messageOf, TroupeError } from "../../util/errors.js";

/** The path of a file, an `https:` or `data:` URL, or bytes with a type such as "image/png". */
export type ImageInput = string | { readonly data: Uint8Array; readonly type: string };

const types = new Map(
  Object.entries({ ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp" }),
);
const maxBytes = 20 * 1024 * 1024;

export function isImageFile(image: string): boolean {
  return !/^(https?:\/\/|data:)/i.test(image);
}

export async function imageUrl(image: ImageInput): Promise<string> {
  if (typeof image !== "string") {
    assertSmall(image.data.length);
    return `data:${image.type};base64,${Buffer.from(image.data).toString("base64")}`;
  }
  if (!isImageFile(image)) return image;
  try {
    const type = types.get(extname(image).toLowerCase());
    if (!type) throw new Error(`its name must end in ${[...types.keys()].join(", ")}`);
    assertSmall((await stat(image)).size);
    return await imageUrl({ data: await readFile(image), type: `image/${type}` });
  } catch (cause) {
    // Whole or not at all, since a key that is cut would not be redacted.
    const name = image.length > 1000 ? `named by ${image.length} characters` : image;
    throw new TroupeError("INVALID_ARGUMENT", `Cannot use the image ${name}: ${messageOf(cause)}`, {
      cause,
    });
  }
}

function assertSmall(bytes: number): void {
  if (bytes > maxBytes) throw new TroupeError("INVALID_ARGUMENT", "An image may have 20 MB at most. Scale it down.");
}
