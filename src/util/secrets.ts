import { scryptSync } from "node:crypto";
import { causesOf } from "./errors.js";
import { shortHash } from "./ids.js";

export const redacted = "[redacted]";
/** A blank in a saved run: which key stood there, and which part of it if it was cut. */
const marks = /\[redacted\]\{([\da-f]{16})(?::(\d+)-(\d+))?\}/g;
/** What llama.cpp's docs give as a key. Programs that models write are full of it. */
const standIn = "sk-no-key-required";
/** This much of the start or end of a generated key is taken for that key, cut short. */
const minPart = 16;

/** The keys and passwords that a run knows of, so that they can be kept out of all that it writes. */
export class Secrets {
  /** Longest first, since one may hold another. */
  #known: string[] = [];
  readonly #ids = new Map<string, string>();

  add(secret: string | undefined): void {
    // Local servers take stand-in keys such as "ollama". Blanking those would damage ordinary text.
    if (secret === undefined || secret === standIn || secret.length < (secret.startsWith("sk-") ? 6 : 12)) return;
    if (this.#known.includes(secret)) return;
    const inJson = JSON.stringify(secret).slice(1, -1);
    this.#known = [...new Set([...this.#known, inJson, secret])].sort((a, b) => b.length - a.length);
  }

  addAll(...others: Secrets[]): void {
    const all = [this, ...others].flatMap((other) => other.#known);
    this.#known = [...new Set(all)].sort((a, b) => b.length - a.length);
  }

  /** The password and the query of a URL, either of which may be a key. */
  addFrom(url: string | undefined): void {
    const { password, searchParams = new URLSearchParams() } = URL.parse(url ?? "") ?? {};
    this.add(password);
    for (const [name, value] of searchParams) if (name !== "api-version") this.add(value);
  }

  /** Blanks keys for good, in a text for people or a model. */
  readonly scrub = (text: string): string => this.#replace(text, () => redacted);

  /** Leaves parts of keys alone, as in a stream where the rest may be yet to come. */
  scrubWhole(text: string): string {
    return this.#known.reduce((rest, secret) => rest.replaceAll(secret, redacted), text);
  }

  /** Blanks keys in JSON that is to be saved, so that `reveal` can put them back for whoever has the same keys. */
  conceal(json: string): string {
    return this.#replace(json, (secret, from, to) => {
      const part = to - from === secret.length ? "" : `:${from}-${to}`;
      return `${redacted}{${this.#idOf(secret)}${part}}`;
    });
  }

  /** Whether a text has other offsets in a saved run than in a live one. */
  readonly isSavedDifferently = (text: string): boolean => this.scrub(text) !== text || hasConcealed(text);

  /** Undoes `conceal`, for the keys that are known. */
  reveal(json: string): string {
    return json.replace(marks, (mark, id: string, from?: string, to?: string) => {
      const secret = this.#known.find((known) => this.#idOf(known) === id);
      return secret?.slice(Number(from ?? 0), Number(to ?? Infinity)) ?? mark;
    });
  }

  /** Scrubs an error and its causes in place. */
  scrubError(error: unknown): unknown {
    for (const link of causesOf(error)) {
      for (const key of ["message", "stack"] as const) {
        const clean = this.scrub(link[key] ?? "");
        if (clean !== (link[key] ?? "")) Reflect.defineProperty(link, key, { value: clean });
      }
    }
    return error;
  }

  /** For the name of a step. It is the same for a text and for its saved form, and after a key is replaced by a new one. */
  hashOf(text: string, length?: number): string {
    return shortHash(this.scrubWhole(withPlainBlanks(text)), length);
  }

  #replace(text: string, blank: (secret: string, from: number, to: number) => string): string {
    let clean = text;
    for (const secret of this.#known) {
      if (clean.includes(secret)) clean = clean.replaceAll(secret, blank(secret, 0, secret.length));
    }
    for (const secret of this.#known) clean = replaceParts(clean, secret, (from, to) => blank(secret, from, to));
    return clean;
  }

  /** Slow to compute, so that a saved run is of no use for guessing a password. */
  #idOf(secret: string): string {
    const id = this.#ids.get(secret) ?? scryptSync(secret, "troupe", 8).toString("hex");
    this.#ids.set(secret, id);
    return id;
  }
}

/** Replaces what a cut has left of a generated key: its start or its end. */
function replaceParts(text: string, key: string, blank: (from: number, to: number) => string): string {
  if (key.length < 32) return text;
  const [head, tail] = [key.slice(0, minPart), key.slice(-minPart)];
  if (!(text.includes(head) || text.includes(tail)) || !/^(?=.*\d)[\w-]+$/.test(key)) return text;
  const afterHeads = text.split(head).map((rest, index) => {
    if (index === 0) return rest;
    let more = 0;
    while (more < rest.length && rest[more] === key[minPart + more]) more++;
    return blank(0, minPart + more) + rest.slice(more);
  });
  const beforeTails = afterHeads.join("").split(tail);
  return beforeTails
    .map((rest, index) => {
      if (index === beforeTails.length - 1) return rest;
      let more = 0;
      while (more < rest.length && rest.at(-1 - more) === key.at(-1 - minPart - more)) more++;
      return rest.slice(0, rest.length - more) + blank(key.length - minPart - more, key.length);
    })
    .join("");
}

/** Whether a saved text has a blank that `reveal` could fill. */
export function hasConcealed(text: string): boolean {
  return text.includes(`${redacted}{`) && text.search(marks) >= 0;
}

/** A saved text as `scrub` would have left it. */
export function withPlainBlanks(text: string): string {
  return text.includes(redacted) ? text.replace(marks, redacted) : text;
}

/** A URL without its password and query, either of which may be a key. */
export function publicUrl(url: string): string {
  // In one that does not parse, the password may hold any character.
  const login = URL.parse(url)?.host ? /^([^/]*\/\/)[^/]*@/ : /^(\w+:\/\/)?.*@/s;
  return url.replace(login, "$1").replace(/\?.*$/s, "");
}
