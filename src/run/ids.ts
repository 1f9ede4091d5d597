import { createHash, randomUUID } from "node:crypto";

export function newId(): string {
  return randomUUID().replaceAll("-", "");
}

export function shortHash(text: string, length = 12): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
