import { type Context, createContext, Script } from "node:vm";
import { TroupeError } from "../../../util/errors.js";
import { excerpt } from "./scanner.js";
import { Translation } from "./translate.js";

const timeoutSeconds = 2;

let timed: { context: Context; script: Script } | undefined;

/** A regex in the syntax of Python's `re`. A search that takes too long throws `PATTERN_TIMEOUT`. */
export class PythonPattern {
  private readonly translation: Translation;
  private readonly anywhere: RegExp;
  /** Matches where it stands. JavaScript's ? refuses an empty match of its group, and backtracks for a longer one. */
  private readonly nonEmpty: RegExp;

  /** Throws `INVALID_ARGUMENT` for what Python refuses, or JavaScript cannot do. */
  constructor(
    private readonly source: string,
    { ignoreCase, multiline, dotAll }: { ignoreCase?: boolean; multiline?: boolean; dotAll?: boolean } = {},
  ) {
    this.translation = new Translation(source, `${ignoreCase ? "i" : ""}${multiline ? "m" : ""}${dotAll ? "s" : ""}`);
    this.anywhere = new RegExp(this.translation.source, `${this.translation.flags}g`);
    this.nonEmpty = new RegExp(`${this.translation.source}?`, `${this.translation.flags}y`);
  }

  /** A number (0 is the whole match), a digit string or a name. */
  hasGroup(group: string | number): boolean {
    return this.numberOf(group) !== undefined;
  }

  /** For each text the offset of its first match, in code points as `re.search` gives it, or -1. */
  indexIn(texts: readonly string[]): number[] {
    const indexes = this.withTimeout(() => texts.map((text) => this.search(text, 0)?.index ?? -1));
    return indexes.map((index, at) => (index < 0 ? index : [...(texts[at] as string).slice(0, index)].length));
  }

  /** The group's text in each match of `re.finditer` in which it took part, and at most `most` of them. */
  values(text: string, group: string | number = 0, max = Number.POSITIVE_INFINITY): string[] {
    const number = this.numberOf(group);
    if (number === undefined) return [];
    return this.withTimeout(() => {
      const values: string[] = [];
      for (let match: RegExpExecArray | null = null; values.length < max; ) {
        match = match ? this.after(match, text) : this.search(text, 0);
        if (!match) break;
        const value = number === 0 ? match[0] : match.groups?.[`g${number}`];
        if (value !== undefined) values.push(value);
      }
      return values;
    });
  }

  private numberOf(group: string | number): number | undefined {
    if (!/^\d+$/.test(String(group))) return this.translation.names.get(String(group));
    return Number(group) <= this.translation.groups ? Number(group) : undefined;
  }

  private search(text: string, from: number): RegExpExecArray | null {
    // V8 finds empty matches between the halves of a surrogate pair, and steps back when told to start there.
    const splitsPair = (index: number): boolean => (text.codePointAt(index - 1) ?? 0) > 0xffff;
    this.anywhere.lastIndex = splitsPair(from) ? from + 1 : from;
    let match = this.anywhere.exec(text);
    while (match && splitsPair(match.index)) {
      this.anywhere.lastIndex = match.index + 1;
      match = this.anywhere.exec(text);
    }
    return match;
  }

  /** After an empty match, Python looks for a longer one in the same place before it moves on. */
  private after({ 0: matched, index }: RegExpExecArray, text: string): RegExpExecArray | null {
    if (matched !== "") return this.search(text, index + matched.length);
    this.nonEmpty.lastIndex = index;
    const longer = this.nonEmpty.exec(text);
    return longer?.[0] ? longer : this.search(text, index + 1);
  }

  /** Only the timeout of `node:vm` can interrupt a match on its own thread. */
  private withTimeout<Result>(work: () => Result): Result {
    timed ??= { context: createContext(), script: new Script("work()") };
    timed.context.work = work;
    try {
      return timed.script.runInContext(timed.context, { timeout: timeoutSeconds * 1000 });
    } catch (cause) {
      // V8 compiles at the first search, and only then finds that a pattern has too many pieces.
      if (cause instanceof SyntaxError) {
        const message = `The pattern ${excerpt(this.source)} is too complex to compile. Shorten it, or split it up.`;
        throw new TroupeError("INVALID_ARGUMENT", message);
      }
      const isLate = (cause as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
      if (!isLate && !(cause instanceof RangeError)) throw cause;
      const problem = isLate ? `took more than ${timeoutSeconds} seconds` : "ran out of room to backtrack";
      const remedy = "Avoid a repeat inside a repeat, as in (a+)+, and a leading .*, or give it less text.";
      throw new TroupeError("PATTERN_TIMEOUT", `The pattern ${excerpt(this.source)} ${problem}. ${remedy}`, {
        cause,
      });
    } finally {
      timed.context.work = undefined;
    }
  }
}
