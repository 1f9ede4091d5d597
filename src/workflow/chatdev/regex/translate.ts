import { readCharacters, wordBoundary } from "./characters.js";
import { readGlobalFlags, readQuantifier, skipComments, switchFlags } from "./modifiers.js";
import { Scanner } from "./scanner.js";

const limits = { length: 5000, nesting: 50, categories: 200 };

// No timeout interrupts V8 while it compiles, and there it explores every path through neighbouring pieces:
// ten of \w take a second, and each (?:a?|b?) multiplies the time. It stops at a backreference, so one to an
// empty group follows each piece. An empty lookahead would not do: Node 24 looks past it.
const barrier = "\\k<nothing>";

interface Piece {
  readonly source: string;
  /** How many characters it matches, or NaN if that varies. */
  readonly width: number;
}

interface GroupContext {
  /** The letters of the flags that are on. */
  flags: string;
  readonly depth: number;
  /** In a lookbehind: how many groups were opened before it. */
  readonly groupsBefore?: number;
  /** JavaScript matches a lookbehind from right to left. */
  readonly isBackward?: boolean;
}

/** A pattern in Python's syntax, in JavaScript's. Python's group 1 is named `g1`, so helper groups move no numbers. */
export class Translation {
  readonly source: string;
  readonly flags: string;
  readonly names = new Map<string, number>();
  groups = 0;
  private readonly scanner: Scanner;
  /** Of the groups that are closed. */
  private readonly widths = new Map<number, number>();
  private readonly referenced = new Set<number>();
  private caselessReferenceAt?: number;
  private isCaseSensitive = false;
  private atomics = 0;
  private categories = 0;

  constructor(python: string, flags: string) {
    this.scanner = new Scanner(python);
    if (python.length > limits.length) {
      this.scanner.refuse(
        `more than ${limits.length} characters, and reaches that limit`,
        limits.length,
        "Split it up.",
      );
    }
    let { source } = this.readAlternatives({ flags: readGlobalFlags(this.scanner, flags), depth: 0 });
    if (this.scanner.skip(")")) {
      this.scanner.refuse("a ) that closes nothing", this.scanner.at - 1, "Write \\) for a parenthesis.");
    }
    for (const group of this.referenced) {
      source = source.replace(`(?<g${group}>`, `$&(?<=(?<before${group}>[^]?))(?=(?<after${group}>[^]?))`);
    }
    this.source = `(?:(?<nothing>)${source})`;
    // Only the `i` flag makes a backreference ignore case, and it holds for the whole pattern.
    this.flags = this.caselessReferenceAt === undefined ? "u" : "iu";
    if (this.caselessReferenceAt !== undefined && this.isCaseSensitive) {
      const problem = "a backreference that ignores case while other parts heed it,";
      this.scanner.refuse(problem, this.caselessReferenceAt, "Ignore case in the whole pattern, with a leading (?i).");
    }
  }

  private readAlternatives(context: GroupContext): Piece {
    const branches: Piece[] = [];
    do {
      const branch = { source: "", width: 0 };
      while (!this.isAtEndOfBranch(context)) {
        const { source, width } = this.readAnchor(context) ?? this.readRepeat(this.readAtom(context), context);
        const isLiteral = /^\[(\\u\{\w+\})+\]$/.test(source);
        branch.source += isLiteral ? source : source + barrier;
        branch.width += width;
      }
      branches.push(branch);
    } while (this.scanner.skip("|"));
    const { width } = branches[0] as Piece;
    return {
      source: `(?:${branches.map((branch) => branch.source).join("|")})`,
      width: branches.every((branch) => branch.width === width) ? width : Number.NaN,
    };
  }

  private isAtEndOfBranch({ flags }: GroupContext): boolean {
    skipComments(this.scanner, flags);
    return this.scanner.skip(/(?=[|)]|$)/y);
  }

  private readAnchor({ flags }: GroupContext): Piece | undefined {
    const [anchor] = this.scanner.take(/[$^]|\\[AZzbB]/y);
    if (!anchor) return undefined;
    const lines = flags.includes("m") ? { "^": "(?:^|(?<=\\n))", $: "(?=\\n|$)" } : { "^": "^", $: "(?=\\n?$)" };
    const anchors: Record<string, string> = { ...lines, "\\A": "^", "\\Z": "$", "\\z": "$" };
    return { source: anchors[anchor] ?? this.counted(wordBoundary(flags, anchor === "\\B")), width: 0 };
  }

  /** A Unicode category is hundreds of ranges, which V8 compiles anew at each use. */
  private counted(source: string): string {
    if (!/\\p\{[LMN]/i.test(source) || ++this.categories <= limits.categories) return source;
    const problem = `more than ${limits.categories} uses of \\w, \\d, \\b and their negations`;
    return this.scanner.refuse(problem, this.scanner.at, "Share them, as in \\b(?:one|two)\\b.");
  }

  private readRepeat(atom: Piece, context: GroupContext): Piece {
    skipComments(this.scanner, context.flags);
    const quantifier = readQuantifier(this.scanner);
    if (!quantifier) return atom;
    const { min, max } = quantifier;
    const [modifier] = this.scanner.take(/[?+]/y);
    let source = `${atom.source}{${min},${Number.isFinite(max) ? max : ""}}${modifier === "?" ? "?" : ""}`;
    // JavaScript's ? does not let its group match nothing.
    if (min === 0 && max === 1) source = modifier === "?" ? `(?:|${atom.source})` : `(?:${atom.source}|)`;
    const width = max === 0 || atom.width === 0 ? 0 : min === max ? atom.width * min : Number.NaN;
    return { source: modifier === "+" ? this.atomic(source, context) : source, width };
  }

  /** Nothing backtracks into a lookahead. A lookbehind has a fixed width, and so nothing to give back. */
  private atomic(source: string, { isBackward }: GroupContext): string {
    const name = `atomic${this.atomics++}`;
    return isBackward ? source : `(?:(?=(?<${name}>${source}))\\k<${name}>)`;
  }

  private readAtom(context: GroupContext): Piece {
    const { scanner } = this;
    const at = scanner.at;
    if (readQuantifier(this.scanner)) {
      this.scanner.refuse("nothing to repeat", at, "Put a character or a group before it, or escape it with \\.");
    }
    const [reference, number, name] = scanner.take(/\\(?![0-7]{3})([1-9]\d?)|\(\?P=([^)]*)\)/y);
    if (reference) return this.reference(name === undefined ? Number(number) : this.names.get(name), context, at);
    if (scanner.skip("(")) return this.readGroup(context, at);
    if (scanner.skip(".")) return { source: context.flags.includes("s") ? "[^]" : "[^\\n]", width: 1 };
    this.isCaseSensitive ||= !context.flags.includes("i");
    return { source: this.counted(readCharacters(scanner, context.flags)), width: 1 };
  }

  private reference(group: number | undefined, context: GroupContext, at: number): Piece {
    const width = this.widths.get(group ?? 0);
    if (group === undefined || width === undefined || group > (context.groupsBefore ?? group)) {
      const remedy = "Refer to a group that ends before it, and before any lookbehind that it lies in.";
      this.scanner.refuse("a backreference to an unknown or unfinished group", at, remedy);
    }
    if (context.flags.includes("i")) this.caselessReferenceAt ??= at;
    else this.isCaseSensitive = true;
    this.referenced.add(group);
    // A reference to a group that took no part must fail, but JavaScript lets it match nothing. So the group also
    // captures the characters around its start, and only a run of something that is not empty can come to an end.
    const mark = `(?:\\k<before${group}>\\k<after${group}>)`;
    return { source: `(?:\\k<g${group}>(?=${mark}*(?!${mark})|^$))`, width };
  }

  private readGroup(outer: GroupContext, at: number): Piece {
    const context = { ...outer, depth: outer.depth + 1 };
    if (context.depth > limits.nesting) {
      this.scanner.refuse(`groups nested more than ${limits.nesting} deep`, at, "Flatten it.");
    }
    const [opening, kind, name, on, off = ""] = this.scanner.take(
      /\?(?:(<?[=!]|>)|P?<([^>]*)>|([aimsux]*)(?:-([imsx]+))?:)|(?!\?)/y,
    );
    if (opening === undefined) this.refuseExtension(at);
    const group = opening === "" || name !== undefined ? this.openGroup(name, at) : undefined;
    context.flags = switchFlags(this.scanner, context.flags, on ?? "", off, at);
    const isLookbehind = kind?.startsWith("<");
    if (isLookbehind) context.groupsBefore ??= this.groups;
    if (kind && kind !== ">") context.isBackward = isLookbehind;
    const { source, width } = this.readAlternatives(context);
    if (!this.scanner.skip(")")) {
      this.scanner.refuse("a ( that is never closed", at, "Add ), or write \\( for a parenthesis.");
    }
    if (isLookbehind && Number.isNaN(width)) {
      this.scanner.refuse("a lookbehind whose length varies", at, "Write one lookbehind for each length.");
    }
    if (kind === ">") return { source: `(?:${this.atomic(source, context)})`, width };
    if (kind) return { source: `(?:(?${kind}${source}))`, width: 0 };
    if (group === undefined) return { source, width };
    this.widths.set(group, width);
    return { source: `(?<g${group}>${source})`, width };
  }

  private openGroup(name: string | undefined, at: number): number {
    this.groups++;
    if (name === undefined) return this.groups;
    if (this.names.has(name) || !/^[_\p{XID_Start}]\p{XID_Continue}*$/u.test(name)) {
      const remedy = "Give each group its own name, of letters, digits and _, with no digit first.";
      this.scanner.refuse("a bad or repeated group name", at, remedy);
    }
    this.names.set(name, this.groups);
    return this.groups;
  }

  private refuseExtension(at: number): never {
    const { scanner } = this;
    if (scanner.skip("?(")) this.scanner.refuse("an unsupported conditional", at, "Write the two cases out, with |.");
    if (scanner.skip(/\?[aimsux]+\)/y)) {
      this.scanner.refuse("global flags after its start", at, "Move them to the start, or scope them as in (?i:…).");
    }
    const remedy = "Write (?:…), (?P<name>…), a lookaround, (?>…), (?#…), or flags out of a, i, m, s, u and x.";
    return scanner.refuse("an unknown or unfinished (?", at, remedy);
  }
}
