/** The names and values that a mutation may put into a line. */
export interface Scope {
  readonly isPython: boolean;
  /** The parameters and variables of its function. */
  readonly variables: readonly string[];
  /** Fields of those variables, as `item.price`. */
  readonly members: readonly string[];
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
};

function re({ raw }: TemplateStringsArray): RegExp {
  const names = new RegExp(Object.keys(parts).join("|"), "g");
  return new RegExp(
    (raw[0] ?? "").replace(names, (name) => `(?:${parts[name as keyof typeof parts]})`),
    "dg",
  );
}

/** The members of a group are often confused with each other. */
const groups: [cost: number, members: string][] = [
  [1, "< <=, > >=, == !=, === !==, + -, += -=, ++ --, / //, and or, && ||, || ??, True False, true false, << >>"],
  [
    1,
    "min max, any all, some every, floor ceil round trunc, int round float, break continue, keys values items entries",
  ],
  [1, "push unshift, pop shift, pop popleft, append extend, append appendleft, find rfind, index rindex, split rsplit"],
  [1, "indexOf lastIndexOf, replace replaceAll, strip lstrip rstrip, trim trimStart trimEnd, padStart padEnd"],
  [1, "lower upper, toLowerCase toUpperCase, startswith endswith, startsWith endsWith, ljust rjust, slice splice"],
  [1, "weekday isoweekday, getDay getDate, parseInt parseFloat, bisect_left bisect_right, union intersection, in of"],
  [
    1,
    "match fullmatch search, lstrip removeprefix, rstrip removesuffix, copy deepcopy, split splitlines, sort toSorted",
  ],
  [
    1.2,
    "weeks days hours minutes seconds, getDate getUTCDate, getDay getUTCDay, getMonth getUTCMonth, reverse toReversed",
  ],
  [
    1.5,
    "< >, <= >=, * /, // %, & | ^, &= |= ^=, is ==, == ===, != !==, find filter findLast findIndex, map flatMap forEach",
  ],
  [2, "+ - * / // % **, += -= *= /= //=, sorted list set reversed tuple, len sum max, add update, remove discard"],
  [2.5, "< <= > >= == !=, < <= > >= === !==, if while, if elif, title capitalize lower"],
];

const swaps = groups.flatMap(([cost, list]) =>
  list.split(", ").map((group): Rule => {
    const members = group.split(" ");
    const any = members.map((one) => one.replace(/\W/g, "\\$&")).join("|");
    const edge = /^\w/.test(group) ? "[\\w$]" : "[-+*/%<>=!&|^?]";
    return [cost, new RegExp(`(?<!${edge})(?:${any})(?!${edge})`, "dg"), () => members];
  }),
);

const byLanguage = ({ isPython }: Scope, python: string[], javascript: string[]): string[] =>
  isPython ? python : javascript;
const not = (scope: Scope, code = ""): string => (scope.isPython ? `not ${code}` : `!${code}`);
const offByOne = ([term]: readonly string[]): string[] => [`${term} + 1`, `${term} - 1`];
const tidy = (value: number): string => String(Number(value.toPrecision(12)));

/** Checks that a condition about these values may have left out. */
function guardsFor(condition: string, scope: Scope): string[] {
  const used = scope.variables.filter((name) => condition.split(/[^\w$]+/).includes(name));
  const indexes = [...condition.matchAll(/([\w$.]+)\[([\w$]+)\]/g)];
  return [
    ...used.flatMap((name) =>
      byLanguage(scope, [name, `${name} is None`, `not ${name}`], [name, `!${name}`, `${name}.length > 0`]),
    ),
    ...indexes.flatMap(([, list, at]) => [
      `${at} < ${scope.isPython ? `len(${list})` : `${list}.length`}`,
      `${at} >= 0`,
    ]),
  ];
}

export const rules: readonly Rule[] = [
  ...swaps,
  // Off by one.
  [1, re` ?[-+] ?1(?![\w.])`, () => [""]],
  [1.2, re`(?<=(?:range|slice|substring)\((?:ARGUMENT, ?)*)(?! )ARGUMENT(?<!\b\d+)(?=[,)])`, offByOne],
  [1.5, re`(?<=[\w)\]]\[|\[[^\]]*:)TERM(?<!\b\d+)(?=[:\]])`, offByOne],
  [1.5, re`VALUE[^;]+(?<!\b\d+|[\s{([,])END`, offByOne],
  [2.5, re`TERM(?<!\b\d+|\0)READ`, (found) => offByOne(found).flatMap((sum) => [sum, `(${sum})`])],
  [1.5, re`(?<![\w.])[01](?![\w.])`, () => ["0", "1"]],
  [1.5, re`(?<=\[)(?:0|-1)(?=\])|(?<=\.pop\()0?(?=\))`, () => ["0", "-1", ""]],
  [2.2, re`NUMBER`, ([value]) => [Number(value) + 1, Number(value) - 1].map(tidy)],
  // Reversed.
  [1, re`(?<=^\s*[\w$.[\]]+ )[-+]?=(?= )`, () => ["=", "+=", "-="]],
  [1.2, re`\bnot |!(?=[\w(])|(?<=[=(,] ?|return )-(?=[\w(])|,? ?reverse=True|\.reverse\(\)|\[::-1\]`, () => [""]],
  [2, re`(?<=\b(?:if|while|and|or|return) |(?:if|while) \(|&& |\|\| )TERM`, ([term], scope) => [not(scope, term)]],
  [2, re`(?<!\bfor [\w, ]+)(?<= )(in|is) (?!not)`, ([, word]) => [word === "in" ? "not in " : "is not "]],
  [3, re`(?<=[=(,] ?|return )TERM`, ([term]) => [`-${term}`]],
  [1.2, re`(?<=key=lambda \w+: (?:\((?:ARGUMENT, )*)?)TERM`, ([term]) => [`-${term}`]],
  [1.5, re`(?<=[ (]-[\w.[\]"']+,(?:.*,)? )TERM|(?<=[ (])TERM(?=,(?:.*,)? -[a-z])`, ([term]) => [`-${term}`]],
  [
    1.5,
    re`\[(?::-?(TERM)|-?(TERM):)\]`,
    ([, end, start]) => ["[:_]", "[_:]", "[:-_]", "[-_:]"].map((form) => form.replace("_", () => end || start || "")),
  ],
  [
    1.5,
    re`\.slice\((?:0, )?-?(TERM)\)`,
    ([, at]) => [`0, ${at}`, at, `0, -${at}`, `-${at}`].map((each) => `.slice(${each})`),
  ],
  // Brackets.
  [1.5, re`(?<![\w$)\]])\((INNER)\)(?= ?[*/%])|(?<=[-*/%] ?)\((INNER)\)`, ([, one, other]) => [`${one}${other}`]],
  [
    1.5,
    re`TERM(?: ?[-+] ?TERM)+(?= ?[*/%])|(?<=[-*/%] ?)TERM ?[-+*] ?TERM|TERM (?:or|\|\||\?\?) TERM`,
    ([sum]) => [`(${sum})`],
  ],
  // The wrong name or value.
  [1.5, re`NAME(?![(.])READ`, ([name], { members }) => members.filter((member) => member.endsWith(`.${name}`))],
  [
    2,
    re`NAME(?!\()`,
    ([name = ""], { variables, constants }) => [variables, constants].find((all) => all.includes(name)) ?? [],
  ],
  [2, re`(?<=\.)[a-z_]\w*(?![\w(])`, (_, { fields }) => fields],
  [2, re`[\w$]+(?=\()`, ([name = ""], { functions }) => (functions.includes(name) ? functions : [])],
  [2.5, re`NUMBER`, ([value]) => [10, 100, 0.1, 0.01].map((factor) => tidy(Number(value) * factor))],
  [2.5, re`\0+`, ([text = ""], { strings }) => (/^["']/.test(text) ? [...strings, '""', '" "'] : [])],
  [3, re`NUMBER`, (_, { variables, constants }) => [...variables, ...constants]],
  [
    3,
    re`(?<=[=,(] ?)0(?![\w.])`,
    (_, scope) => byLanguage(scope, ['float("-inf")', 'float("inf")'], ["-Infinity", "Infinity"]),
  ],
  [
    3.5,
    re`NUMBER`,
    (_, { numbers }) => [...numbers, "0", "1", "2", "7", "10", "12", "24", "60", "100", "1000", "1024", "3600"],
  ],
  [
    3.5,
    re`NAME(?![(.[])READ`,
    ([name = ""], scope) => (scope.variables.includes(name) ? ["0", "1", ...scope.constants] : []),
  ],
  [
    3.5,
    re`VALUE[^;]+(?<![\s{([,])END`,
    (_, { variables }) => [...variables, "[]", "[[]]", ...variables.map((name) => `[${name}]`)],
  ],
  [
    2.5,
    re`(?<=return )(?:[Tt]rue|[Ff]alse)END`,
    (_, scope) =>
      scope.variables.flatMap((name) => [
        not(scope, name),
        ...byLanguage(scope, [`${name} == 0`], [`${name} === 0`, `${name}.length === 0`]),
      ]),
  ],
  // Traps of the language.
  [1, re`TERM(?<=\.seconds)`, ([term = ""]) => [`int(${term.replace(/seconds$/, "total_seconds()")})`]],
  [1, re`Number\.MIN_V\w+`, () => ["-Infinity"]],
  [1, re`(?<=\.map\()(?:Number\.)?parseInt(?=\))`, () => ["Number"]],
  [1, re`(?<=\.splice\(ARGUMENT)(?=\))`, () => [", 1"]],
  [1, re`(?<=Math\.(?:min|max)\()(?=TERM\))`, () => ["..."]],
  [
    1.2,
    re`(TERM) % (TERM)`,
    ([whole, , divisor], scope) => byLanguage(scope, [], [`((${whole}) + ${divisor}) % ${divisor}`]),
  ],
  [1.2, re`\[(\[INNER\](?: \* TERM)?)\] \* (TERM)`, ([, row, count]) => [`[${row} for _ in range(${count})]`]],
  [1.2, re`\.fill\((\[INNER\]|\{INNER\}|(?:new )?Array.*)\)`, ([, value]) => [`.fill().map(() => (${value}))`]],
  [1.5, re`\.(?:delete|pop)\(INNER\)(?=;?$)`, () => [".clear()"]],
  [1.8, re`(?<=[\w)\]])\.(?=[a-z_])`, (_, scope) => byLanguage(scope, [], ["?."])],
  // Something is missing.
  [
    2.4,
    re`NAME(?= [-+] )|TERM(?<!\b\d+|\0)END`,
    ([term], { numbers }) =>
      numbers
        .filter((each) => Number(each) > 2)
        .slice(0, 4)
        .map((each) => `${term} % ${each}`),
  ],
  [
    1,
    re`(?<=\.(?:sort|toSorted)\()(?=\))`,
    (_, scope) => byLanguage(scope, ["reverse=True"], ["(a, b) => a - b", "(a, b) => b - a"]),
  ],
  [1.5, re`(?<=\bsorted\(INNER|\.sort\(ARGUMENT)(?=\))`, (_, scope) => byLanguage(scope, [", reverse=True"], [])],
  [1.5, re`(?<=\.split\()\0+(?=\))`, ([text], scope) => byLanguage(scope, ["", `${text}, 1`], [String.raw`/\s+/`])],
  [1.5, re`(?<=^\s*)(?=TERM;?$)`, () => ["return "]],
  [1.5, re`(?<=^\s*)(?=([\w$]+)\.\w+\()`, ([, name]) => [`${name} = `]],
  [
    2,
    re`(?<=(?:if|while|and) \(?|&& |=> )TERM(?<!\))(?=[:)\]]| (?:else|and|&&|\?) )|TERM(?<!\))(?= \? )`,
    ([name], scope) => byLanguage(scope, [`${name} is not None`], [`${name} !== undefined`, `${name} != null`]),
  ],
  [2, re`(?<=if )not (TERM)|!(TERM)`, ([, one, other]) => [one ? `${one} is None` : `${other} === undefined`]],
  [2, re`(?<=\w)\[(INNER)\]READ`, ([, key], scope) => byLanguage(scope, [`.get(${key}, 0)`, `.get(${key})`], [])],
  [
    1.8,
    re`TERM(?<!\b\d+|\0)READ|(?<=[\w)\]])(?=\.\w+\()`,
    ([term], scope) =>
      byLanguage(scope, ["lower", "strip", "upper"], ["toLowerCase", "trim", "toUpperCase"]).map(
        (name) => `${term}.${name}()`,
      ),
  ],
  [
    2.5,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term], scope) =>
      byLanguage(
        scope,
        ["sorted", "list", "set", "dict", "abs", "int", "float", "str", "len", "reversed"],
        ["Number", "String", "Math.abs"],
      )
        .concat(scope.functions)
        .map((name) => `${name}(${term})`)
        .concat(
          byLanguage(
            scope,
            [`${term}[1:]`, `${term}[:-1]`],
            [`[...${term}]`, `${term}.slice(1)`, `${term}.length`, `(${term} ?? 0)`, `await ${term}`],
          ),
        ),
  ],
  [
    2.2,
    re`VALUE([^;]+)(?<![\s{([,])END`,
    ([value], scope) =>
      byLanguage(
        scope,
        ["abs(_)", "round(_)", "round(_, 2)", "max(0, _)"],
        ["Math.abs(_)", "Math.round(_)", "Math.floor(_)", "Math.ceil(_)", "Math.max(0, _)"],
      ).map((form) => form.replace("_", () => value ?? "")),
  ],
  [
    2,
    re`(?<=^\s*(TERM) = )[^;]+(?<![\s{([,])END`,
    ([value, target], scope) =>
      ["max", "min"].map((name) => `${scope.isPython ? "" : "Math."}${name}(${target}, ${value})`),
  ],
  [
    3.2,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term], scope) =>
      scope.variables.flatMap((other) =>
        ["max", "min"].map((name) => `${scope.isPython ? "" : "Math."}${name}(${term}, ${other})`),
      ),
  ],
  [
    2.5,
    re`(?<=\w\(ARGUMENT(?:,ARGUMENT)*)(?=\))`,
    (_, { variables }) => [...variables, "0", "1", "2"].map((name) => `, ${name}`),
  ],
  [2.5, re`(?<=\w\()(?=\))`, (_, { variables }) => variables],
  [
    2.5,
    re`(?<=\b(?:if|elif|while) )(?!\().+(?=:$)|(?<=\b(?:if|while) \()INNER(?=\))`,
    ([test = ""], scope) =>
      guardsFor(test, scope).flatMap((guard) =>
        byLanguage(scope, ["and", "or"], ["&&", "||"]).map((word) => `${guard} ${word} ${test}`),
      ),
  ],
  [
    3,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term = ""], { variables, members, constants }) =>
      [...variables, ...constants, ...members].flatMap((other) =>
        ["+", "-", "*", "/", "%"].map((sign) => `${term} ${sign} ${other}`),
      ),
  ],
  [
    4,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term]) =>
      ["* 2", "/ 2", "* 100", "/ 100", "* 60", "/ 60", "* 1000", "/ 1000", "** 2"].map((rest) => `${term} ${rest}`),
  ],
  [2.2, re`(?<=\.(?:get|pop)\(ARGUMENT)(?=\))`, (_, scope) => byLanguage(scope, [", 0", ", []", ", None"], [])],
  [
    2.2,
    re`(?<=\b(?:sorted|min|max)\(ARGUMENT|\.sort\()(?=\))`,
    (_, scope) => byLanguage(scope, ["len", "str.lower", "abs"], []).flatMap((key) => [`key=${key}`, `, key=${key}`]),
  ],
  [
    1.5,
    re`(?<=^\s*)([\w$.#]+)\.set\((ARGUMENT), (?=\S)`,
    ([start, map, key]) => [`${start}(${map}.get(${key}) ?? 0) + `],
  ],
  [
    1.5,
    re`(?<=^\s*)([\w$.#]+)\[(INNER)\] = `,
    ([start, map, key], scope) =>
      byLanguage(scope, [`${start}${map}.get(${key}, 0) + `], [`${start}(${map}[${key}] ?? 0) + `]),
  ],
  [1.5, re`(?<![\w.])((?:Math\.)?)abs\(`, ([, math]) => [`${math}max(0, `]],
  // Something is extra.
  [1.5, re`(?<![\w.])1 ?\+ ?`, () => [""]],
  [2.5, re`\.\w+\(INNER\)|(?<=[\w)\]])\[INNER\]`, () => [""]],
  [
    2.5,
    re`(?<![\w$.])[\w$.]+\((ARGUMENT)(?:, ?(ARGUMENT))?\)`,
    ([, first = "", second]) => (second ? [first, second] : [first]),
  ],
  [3, re` ?[-+*/%]+ ?TERM|TERM ?[-+*] ?|, ?ARGUMENT(?=\))`, () => [""]],
  [3, re` (?:and|or|&&|\|\|) PIECE+?(?= (?:and|or|&&|\|\|) |[:;]?$|\))`, () => [""]],
];

/** Pairs that may be in the wrong order. Each pattern is a lookahead, since pairs overlap. */
export const pairs = [
  re`(?<=[([] ?|, ?)(?=((?! )ARGUMENT)(, ?)((?! )ARGUMENT)[,)\]])`,
  re`(?=(TERM)( ?(?:-|\+|/|//|%|\*\*| in ) ?)(TERM))`,
  re`(?<=\? )(?=(TERM)( : )(TERM))`,
  re`(?=(TERM)( if .+ else )(TERM))`,
  re`(?<=^\s*(?:for )?)(?=(NAME)(, )(NAME))`,
  re`(?=(\[[^[\]]+\])()(\[[^[\]]+\]))`,
];

/** For the text of a regular expression or a format. */
export const rulesInText: readonly Rule[] = [
  [1.2, /(?<=^\/.+\/[a-z]*)$/dg, () => ["g", "i", "m", "s", "u"]],
  [1.2, /(?<=^\/.+\/[a-z]*)[a-z](?=[a-z]*$)/dg, () => [""]],
  [1.5, /(?<=\.[*+])\??/dg, () => ["", "?"]],
  [1.5, /(?<=^(?:r["']|\/).*[^\\])\.(?![*+])/dg, () => ["\\."]],
  [2, /(?<=\\[dws]|[\])])[+*?]?/dg, () => ["", "+", "*", "?"]],
  [2, /(?<=^r["']|^\/)|(?=["']$|\/[a-z]*$)(?<=^(?:r["']|\/).+)/dg, () => ["^", "$"]],
  [2, /a-z|A-Z/dg, () => ["a-zA-Z", "a-z0-9"]],
  [2, /%[mMdHIyY]/dg, () => ["%m", "%M", "%d", "%H", "%y", "%Y"]],
  [2.5, /(?<=[:.{,]0?)\d(?=[df},])/dg, ([digit]) => [Number(digit) + 1, Number(digit) - 1].map(String)],
];
