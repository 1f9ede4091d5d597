import { hash, randomFillSync } from "node:crypto";

const idBytes = 16;
const random = Buffer.alloc(idBytes * 256);
let used = random.length;

export function newId(): string {
  if (used === random.length) {
    randomFillSync(random);
    used = 0;
  }
  used += idBytes;
  return random.toString("hex", used - idBytes, used);
}

export function shortHash(text: string, length = 12): string {
  return hash("sha256", text).slice(0, length);
}
