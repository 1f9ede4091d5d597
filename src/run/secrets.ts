import { causesOf } from "./errors.js";
import { shortHash } from "./ids.js";

export const redacted = "[redacted]";

/** The keys and passwords that a run knows of, so that they can be kept out of all that it writes. */
export class Secrets {
  readonly #known = new Set<string>();

  add(secret: string | undefined): void {
    // Local servers take stand-in keys such as "ollama". Blanking those would damage ordinary text.
    if (secret !== undefined && secret.length >= (secret.startsWith("sk-") ? 6 : 12)) this.#known.add(secret);
  }

  addAll(...others: Secrets[]): void {
    for (const secret of others.flatMap((other) => [...other.#known])) this.#known.add(secret);
  }

  /** The password and the query of a URL, either of which may be a key. */
  addFrom(url: string | undefined): void {
    const { password, searchParams = new URLSearchParams() } = URL.parse(url ?? "") ?? {};
    this.add(password);
    for (const [name, value] of searchParams) if (name !== "api-version") this.add(value);
  }

  readonly scrub = (text: string): string => {
    let clean = text;
    for (const secret of this.#known) clean = clean.replaceAll(secret, redacted);
    return clean;
  };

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

  /** For the name of a step. It is the same for a text and for its saved form, which has no keys in it. */
  hashOf(text: string, length?: number): string {
    return shortHash(this.scrub(text), length);
  }
}

/** A URL without its password and query, either of which may be a key. */
export function publicUrl(url: string): string {
  // In one that does not parse, the password may hold any character.
  const login = URL.parse(url)?.host ? /^([^/]*\/\/)[^/]*@/ : /^(\w+:\/\/)?.*@/s;
  return url.replace(login, "$1").replace(/\?.*$/s, "");
}
