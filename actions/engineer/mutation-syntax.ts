/** The names and values that a mutation may put into a line. */
export interface Scope {
  readonly isPython: boolean;
  /** The parameters and variables of its function. */
  readonly variables: readonly string[];
  /** Fields of those variables, as `item.price`. */
  readonly members: readonly string[];
  /** Its calls, fields and indexed values, as `len(items)`. */
  readonly terms: readonly string[];
  /** The fields that its file reads, and the functions and constants that its file knows. */
  readonly fields: readonly string[];
  readonly functions: readonly string[];
  readonly constants: readonly string[];
  /** The numbers of its file and of the report, and the short strings of its file. */
  readonly numbers: readonly string[];
  readonly strings: readonly string[];
}

/**
 * A mutation rule. `cost` is 1 for common mistakes, and up to 5 for a change that often passes an example by chance.
 * The pattern is matched with strings and comments masked, and `found` has the real text.
 */
export type Rule = readonly [
  cost: number,
  pattern: RegExp,
  replacements: (found: readonly string[], scope: Scope) => readonly string[],
];

const inner = String.raw`(?:[^()[\]]|[([](?:[^()[\]]|[([](?:[^()[\]]|[([][^()[\]]*[)\]])*[)\]])*[)\]])`;
const keyword = String.raw`(?:if|elif|else|while|for|in|of|is|not|and|or|return|yield|const|let|var|new|await|lambda|def|function|typeof|raise|throw|break|continue|pass|True|False|None|true|false|null)\b`;
const parts = {
  /** A name, number or bracket, with the calls, fields and indexes that follow it. */
  TERM: String.raw`(?<![\w$.)\]\0])(?!${keyword})(?:[\w$]+|\0+|[([]${inner}*[)\]])(?:\.[\w$]+|[([]${inner}*[)\]])*(?![\w$([\0]|\.\w)`,
  ARGUMENT: `${inner.replace("[^", "[^,")}+`,
  INNER: `${inner}*`,
  PIECE: inner,
  NAME: String.raw`(?<![\w$.])(?!${keyword})[A-Za-z_$][\w$]*(?![\w$])`,
  NUMBER: String.raw`(?<![\w.])\d+(?:\.\d+)?(?![\w.])`,
  /** Not the left side of an assignment. */
  READ: "(?! ?(?:[-+*/]?=[^=]|=>))",
  /** The start of what a statement assigns or returns, and its end. */
  VALUE: String.raw`(?<=^[^=(]* [-+]?= |\b(?:return|yield) )`,
  END: String.raw`(?=;?\s*$)`,
  /** The whole test of an `if` or a `while`. */
  CONDITION: String.raw`(?<=^\s*(?:if|elif|while) )(?!\(.*\)[^:]*$).+(?=:$)|(?<=\b(?:if|while) \()${inner}+(?=\)(?!.*:$))`,
};

/** A pattern in which the names of `parts` stand for them. */
export function re({ raw }: TemplateStringsArray): RegExp {
  const names = new RegExp(Object.keys(parts).join("|"), "g");
  return new RegExp(
    (raw[0] ?? "").replace(names, (name) => `(?:${parts[name as keyof typeof parts]})`),
    "dg",
  );
}

export const byLanguage = ({ isPython }: Scope, python: string[], javascript: string[]): string[] =>
  isPython ? python : javascript;

export const negate = (scope: Scope, code = ""): string => (scope.isPython ? `not ${code}` : `!${code}`);
