import { scryptSync } from "node:crypto";
import { causeChain } from "./errors.js";
import { shortHash } from "./ids.js";

export const redacted = "[redacted]";
/** A secret's placeholder in a saved run: the secret's id, and the range if only a part of it was there. */
const placeholders = /\[redacted\]\{([\da-f]{16})(?::(\d+)-(\d+))?\}/g;
/** The example key in llama.cpp's docs. It is common in programs that models write. */
const exampleKey = "sk-no-key-required";
/** A prefix or suffix of a generated key that is at least this long is treated as a truncated key. */
const minPartLength = 16;

/** The keys and passwords that a run knows of, so that they can be kept out of all that it writes. */
export class Secrets {
  /** Longest first, since one may hold another. */
  #known: string[] = [];
  readonly #ids = new Map<string, string>();

  add(secret: string | undefined): void {
    // Local servers take dummy keys such as "ollama". Redacting those would damage ordinary text.
    if (secret === undefined || secret === exampleKey || secret.length < (secret.startsWith("sk-") ? 6 : 12)) return;
    if (this.#known.includes(secret)) return;
    const inJson = JSON.stringify(secret).slice(1, -1);
    this.#known = [...new Set([...this.#known, inJson, secret])].sort((a, b) => b.length - a.length);
  }

  addAll(...others: Secrets[]): void {
    const all = [this, ...others].flatMap((other) => other.#known);
    this.#known = [...new Set(all)].sort((a, b) => b.length - a.length);
  }

  /** Adds the password and the query values of a URL, any of which may be a key. */
  addFrom(url: string | undefined): void {
    const { password, searchParams = new URLSearchParams() } = URL.parse(url ?? "") ?? {};
    this.add(password);
    for (const [name, value] of searchParams) if (name !== "api-version") this.add(value);
  }

  /** Redacts secrets irreversibly, in a text for people or a model. */
  readonly scrub = (text: string): string => this.#replace(text, () => redacted);

  /** Redacts only complete secrets. Use it on a stream, where the rest of a secret may still arrive. */
  scrubWhole(text: string): string {
    return this.#known.reduce((rest, secret) => rest.replaceAll(secret, redacted), text);
  }

  /** Redacts secrets in JSON that will be saved, so that `reveal` can restore them in a run with the same secrets. */
  conceal(json: string): string {
    if (this.#known.length === 0) return json;
    return this.#replace(json, (secret, from, to) => {
      const part = to - from === secret.length ? "" : `:${from}-${to}`;
      return `${redacted}{${this.#secretId(secret)}${part}}`;
    });
  }

  /** Whether a text has other offsets in a saved run than in a live one. */
  readonly isSavedDifferently = (text: string): boolean => this.scrub(text) !== text || hasConcealed(text);

  /** Whether two texts may be saved apart. If a secret spans both, neither half would be recognised. */
  readonly canSaveApart = (start: string, end: string): boolean =>
    this.scrub(start + end) === this.scrub(start) + this.scrub(end);

  /** Undoes `conceal`, for the keys that are known. */
  reveal(json: string): string {
    return json.replace(placeholders, (placeholder, id: string, from?: string, to?: string) => {
      const secret = this.#known.find((known) => this.#secretId(known) === id);
      return secret?.slice(Number(from ?? 0), Number(to ?? Infinity)) ?? placeholder;
    });
  }

  /** Scrubs an error and its causes in place. */
  scrubError(error: unknown): unknown {
    for (const link of causeChain(error)) {
      for (const key of ["message", "stack"] as const) {
        const clean = this.scrub(link[key] ?? "");
        if (clean !== (link[key] ?? "")) Reflect.defineProperty(link, key, { value: clean });
      }
    }
    return error;
  }

  /** A hash for step names. It is the same for a text and its saved form, and does not change when a key is rotated. */
  hashOf(text: string, length?: number): string {
    return shortHash(this.redactForHash(text), length);
  }

  redactForHash(text: string): string {
    return this.scrubWhole(withPlainPlaceholders(text));
  }

  /** It grows whenever a secret is added. */
  get size(): number {
    return this.#known.length;
  }

  anyMatches(pattern: RegExp): boolean {
    return this.#known.some((secret) => pattern.test(secret));
  }

  #replace(text: string, replacement: (secret: string, from: number, to: number) => string): string {
    let clean = text;
    for (const secret of this.#known) {
      if (clean.includes(secret)) clean = clean.replaceAll(secret, replacement(secret, 0, secret.length));
    }
    for (const secret of this.#known) clean = replaceParts(clean, secret, (from, to) => replacement(secret, from, to));
    return clean;
  }

  /** Slow to compute, so that a saved run is of no use for guessing a password. */
  #secretId(secret: string): string {
    const id = this.#ids.get(secret) ?? scryptSync(secret, "troupe", 8).toString("hex");
    this.#ids.set(secret, id);
    return id;
  }
}

/** Replaces the start or the end of a generated key that was truncated. */
function replaceParts(text: string, key: string, replacement: (from: number, to: number) => string): string {
  if (key.length < 32) return text;
  const [head, tail] = [key.slice(0, minPartLength), key.slice(-minPartLength)];
  if (!(text.includes(head) || text.includes(tail)) || !/^(?=.*\d)[\w-]+$/.test(key)) return text;
  const afterHeads = text.split(head).map((rest, index) => {
    if (index === 0) return rest;
    let more = 0;
    while (more < rest.length && rest[more] === key[minPartLength + more]) more++;
    return replacement(0, minPartLength + more) + rest.slice(more);
  });
  const beforeTails = afterHeads.join("").split(tail);
  return beforeTails
    .map((rest, index) => {
      if (index === beforeTails.length - 1) return rest;
      let more = 0;
      while (more < rest.length && rest.at(-1 - more) === key.at(-1 - minPartLength - more)) more++;
      return rest.slice(0, rest.length - more) + replacement(key.length - minPartLength - more, key.length);
    })
    .join("");
}

/** Whether a saved text has a placeholder that `reveal` could restore. */
export function hasConcealed(text: string): boolean {
  return text.includes(`${redacted}{`) && text.search(placeholders) >= 0;
}

/** Turns the placeholders of `conceal` into the plain ones of `scrub`. */
export function withPlainPlaceholders(text: string): string {
  return text.includes(redacted) ? text.replace(placeholders, redacted) : text;
}

/** A URL without its password and query, either of which may be a key. */
export function publicUrl(url: string): string {
  // In one that does not parse, the password may hold any character.
  const login = URL.parse(url)?.host ? /^([^/]*\/\/)[^/]*@/ : /^(\w+:\/\/)?.*@/s;
  return url.replace(login, "$1").replace(/\?.*$/s, "");
}
