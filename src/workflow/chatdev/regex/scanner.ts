import { TroupeError } from "../../../util/errors.js";

/** A pattern's start, to name it in a message. */
export function excerpt(source: string): string {
  const characters = [...source.slice(0, 122)];
  return `\`${characters.slice(0, 60).join("")}${characters.length > 60 ? "…" : ""}\``;
}

/** Reads a pattern from left to right. */
export class Scanner {
  at = 0;

  constructor(private readonly source: string) {}

  /** Moves past `expected`, a text or a sticky regex, if that comes next. Gives the match and its groups, or nothing. */
  take(expected: string | RegExp): (string | undefined)[] {
    if (typeof expected !== "string") expected.lastIndex = this.at;
    const found =
      typeof expected === "string"
        ? this.source.startsWith(expected, this.at) && [expected]
        : expected.exec(this.source);
    if (!found) return [];
    this.at += found[0]?.length ?? 0;
    return found;
  }

  skip(expected: string | RegExp): boolean {
    return this.take(expected).length > 0;
  }

  refuse(problem: string, at: number, remedy: string): never {
    const position = [...this.source.slice(0, at)].length;
    const message = `The pattern ${excerpt(this.source)} has ${problem} at position ${position}. ${remedy}`;
    throw new TroupeError("INVALID_ARGUMENT", message);
  }
}
