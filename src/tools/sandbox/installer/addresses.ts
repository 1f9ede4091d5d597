import type { Workspace } from "../../workspace.js";

const relayUrl = /http:\/\/127\.0\.0\.1:\d+\/relay-[\da-f]{32}\/([\da-f]+)/g;
/** The files of a project that tell npm where to download from. */
const projectFiles = [".npmrc", "package-lock.json", "npm-shrinkwrap.json", "node_modules/.package-lock.json"];

/** Encodes an origin as a path segment for the relay. It is hex, since pip would escape colons. */
export function encodeOrigin(origin: string): string {
  return Buffer.from(origin).toString("hex");
}

export function decodeOrigin(part: string): string {
  return Buffer.from(part, "hex").toString();
}

/** Replaces relay URLs in a text with the registries' own, including URLs of an earlier relay. */
export function toDirectUrls(text: string): string {
  return text.replace(relayUrl, (_, part) => decodeOrigin(part));
}

export function rewriteProjectUrls(files: Workspace, change: (text: string) => string): void {
  for (const path of projectFiles) {
    try {
      // Latin-1 keeps every byte.
      const text = files.readBytes(path).toString("latin1");
      if (change(text) !== text) files.writeSync(path, Buffer.from(change(text), "latin1"));
    } catch (error) {
      if (Object(error).code !== "BAD_PATH") throw error;
    }
  }
}
