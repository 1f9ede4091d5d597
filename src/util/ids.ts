import { hash, randomBytes } from "node:crypto";

const idLength = 32;
/** Random digits for the next ids. Few, since each id keeps them all in memory. */
let digits = "";
let used = 0;

export function newId(): string {
  if (used === digits.length) {
    digits = randomBytes((idLength / 2) * 64).toString("hex");
    used = 0;
  }
  used += idLength;
  return digits.slice(used - idLength, used);
}

export function shortHash(text: string, length = 12): string {
  return hash("sha256", text).slice(0, length);
}
