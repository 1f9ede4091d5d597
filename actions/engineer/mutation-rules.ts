import { byLanguage, negate, type Rule, re } from "./mutation-syntax.js";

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
  [
    1.8,
    "includes startsWith endsWith, partition rpartition, var let, append add, push concat, isdigit isalpha isalnum",
  ],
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

const offByOne = ([term]: readonly string[]): string[] => [`${term} + 1`, `${term} - 1`];
const tidy = (value: number): string => String(Number(value.toPrecision(12)));

/** The rules that replace or remove a part of a line. */
export const replacementRules: readonly Rule[] = [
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
  [2.4, re`TERM(?<=\]\[INNER\])READ`, ([term = ""]) => ["- 1", "+ 1"].map((by) => term.replaceAll("]", ` ${by}]`))],
  [1.8, re`(?<=\brange\()(?=ARGUMENT\))`, () => ["1, "]],
  [1.8, re`(?<=\brange\()ARGUMENT, ?`, () => [""]],
  // Reversed.
  [1, re`(?<=^\s*[\w$.[\]]+ )[-+]?=(?= )`, () => ["=", "+="]],
  [2, re`(?<=^\s*[\w$.[\]]+ )=(?= )`, () => ["-=", "*="]],
  [1.2, re`\bnot |!(?=[\w(])|(?<=[=(,] ?|return )-(?=[\w(])|,? ?reverse=True|\.reverse\(\)|\[::-1\]`, () => [""]],
  [2, re`(?<=\b(?:if|while|and|or|return) |(?:if|while) \(|&& |\|\| )TERM`, ([term], scope) => [negate(scope, term)]],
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
  [2.5, re`NUMBER`, ([value]) => [2, 0.5, 10, 100, 0.1, 0.01].map((factor) => tidy(Number(value) * factor))],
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
    2.6,
    re`(?<=return )(?:\[\]|None|null|\0\0)END`,
    (_, { variables }) => [...variables, "[[]]", ...variables.map((name) => `[${name}]`)],
  ],
  [
    2.8,
    re`TERM(?<!\0)READ`,
    ([term = ""], { variables, terms }) =>
      /\W/.test(term) ? [...variables, ...terms] : variables.includes(term) ? terms : [],
  ],
  [
    2.2,
    re`(NAME(?:\.\w+)*)\[(?:0|-1)\]READ`,
    ([, list], scope) =>
      ["max", "min"].flatMap((name) =>
        byLanguage(scope, [`${name}(${list})`, `${name}(${list}, key=len)`], [`Math.${name}(...${list})`]),
      ),
  ],
  [
    1.5,
    re`\byield(?: from|\*)? `,
    (_, scope) => ["yield ", "return ", ...byLanguage(scope, ["yield from "], ["yield* "])],
  ],
  [2, re`\breturn `, (_, scope) => ["yield ", ...byLanguage(scope, ["yield from "], ["yield* "])]],
  [2, re`\.append\(`, () => [".insert(0, "]],
  [2, re`\.insert\(0, `, () => [".append("]],
  [2, re`\.(?:setdefault)\((ARGUMENT), (INNER)\)$`, ([, key, value]) => [`[${key}] = ${value}`]],
  [
    2.2,
    re`\[(INNER)\] = (.+)$`,
    ([, key, value], scope) => byLanguage(scope, [`.setdefault(${key}, ${value})`], [`[${key}] ??= ${value}`]),
  ],
  [2.2, re`\.(?:update|extend|append|push)\((INNER)\)END`, ([, value]) => [` = ${value}`]],
  [
    2.2,
    re`(?<=^\s*TERM) = ([^;]+)END`,
    ([, value], scope) =>
      byLanguage(scope, ["append", "extend", "update"], ["push"]).map((name) => `.${name}(${value})`),
  ],
  [
    2.2,
    re`(?<!\bfor [\w, ]*)(TERM) in (TERM)`,
    ([, part, whole]) => [`${part} == ${whole}`, `${whole}.startswith(${part})`, `${whole}.endswith(${part})`],
  ],
  // Traps of the language.
  [
    1.2,
    re`(?:\bBoolean|\bbool)\((INNER)\)|!!(TERM)`,
    ([, one, other], scope) => [`${one}${other} ${scope.isPython ? "==" : "==="} "true"`],
  ],
  [1.2, re`(?<=\.replace(?:All)?\(ARGUMENT, )(?=NAME)`, (_, scope) => byLanguage(scope, [], ["() => "])],
  [
    1.5,
    re`\.replace\((ARGUMENT), \0\0\)`,
    ([, text], scope) => byLanguage(scope, [`.removesuffix(${text})`, `.removeprefix(${text})`], []),
  ],
  [1.5, re`(TERM) or (TERM)`, ([, value, other]) => [`(${other} if ${value} is None else ${value})`]],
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
  // Something is extra.
  [1.8, re`\.\w+\(\)`, () => [""]],
  [1.5, re`(?<![\w.])1 ?\+ ?`, () => [""]],
  [2, re`, ?\w+=ARGUMENT(?=[,)])|(?<=[\w)\]])\[[^[\]]*:[^[\]]*\]`, () => [""]],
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
