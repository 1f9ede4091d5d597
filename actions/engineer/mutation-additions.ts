import { byLanguage, negate, type Rule, re, type Scope } from "./mutation-syntax.js";

const extremes = ({ isPython }: Scope): string[] => (isPython ? ["max", "min"] : ["Math.max", "Math.min"]);

/** Tests of one value: whether it is empty, missing or zero. */
function testsOf(name: string, scope: Scope): string[] {
  return [
    name,
    negate(scope, name),
    `${name} > 0`,
    ...byLanguage(
      scope,
      [`${name} is None`, `${name} is not None`, `${name} == 0`],
      [`${name} === 0`, `${name}.length === 0`, `${name}.length > 0`],
    ),
  ];
}

/** Checks of the values in a condition that it may have left out. */
function guardsFor(condition: string, scope: Scope): string[] {
  const used = scope.variables.filter((name) => condition.split(/[^\w$]+/).includes(name));
  const indexes = [...condition.matchAll(/([\w$.]+)\[([^[\]]+)\]/g)].flatMap(([, list, at]) => [
    `${at} < ${scope.isPython ? `len(${list})` : `${list}.length`}`,
    `${at} >= 0`,
  ]);
  return [...used.flatMap((name) => testsOf(name, scope)), ...indexes];
}

/** Any simple test of the function's variables. */
function conditionsIn(scope: Scope): string[] {
  const { variables } = scope;
  const signs = byLanguage(scope, ["<", "<=", "==", "!=", "in", "not in"], ["<", "<=", "===", "!=="]);
  const compared = variables.flatMap((one) =>
    variables.flatMap((other) => (one === other ? [] : signs.map((sign) => `${one} ${sign} ${other}`))),
  );
  return [...variables.flatMap((name) => testsOf(name, scope)), ...compared];
}

function joined(first: string, second: string, scope: Scope): string[] {
  return byLanguage(scope, ["and", "or"], ["&&", "||"]).map((word) => `${first} ${word} ${second}`);
}

/** The rules for something that was left out of a line: a check, a call, an argument or an operand. */
export const additionRules: readonly Rule[] = [
  [2.3, re`CONDITION`, ([test = ""], scope) => guardsFor(test, scope).flatMap((guard) => joined(guard, test, scope))],
  [3.4, re`CONDITION`, ([test = ""], scope) => conditionsIn(scope).flatMap((other) => joined(test, other, scope))],
  [3.4, re`CONDITION`, (_, scope) => conditionsIn(scope)],
  [
    2.5,
    re`(?<=(?:return|while) \(?)(?:[Tt]rue|[Ff]alse)\b`,
    (_, scope) => scope.variables.flatMap((name) => testsOf(name, scope)),
  ],
  [2.2, re`(?<![-+*/] )TERM - TERM`, ([gap], scope) => [`${scope.isPython ? "" : "Math."}abs(${gap})`]],
  [
    2.6,
    re`VALUE[^;]+(?<![\s{([,])END`,
    ([value], scope) =>
      scope.variables.flatMap((other) => extremes(scope).map((name) => `${name}(${other}, ${value})`)),
  ],
  [
    2.6,
    re`(?<=[(,] ?)NAME(?=\))`,
    ([name], { strings }) => [...strings, '"/"', '"."', '" "'].map((text) => `${name} + ${text}`),
  ],
  [2, re`(?<=\bre\.\w+\(INNER)(?=\))`, () => ["IGNORECASE", "MULTILINE", "DOTALL"].map((flag) => `, flags=re.${flag}`)],
  [
    2.6,
    re`NAME(?= [-+] )|TERM(?<!\b\d+|\0)END`,
    ([term], { numbers }) =>
      numbers
        .filter((each) => Number(each) > 2 && !each.includes("."))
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
        ["Number", "String", "Math.abs", "Math.floor", "structuredClone"],
      )
        .concat(scope.functions)
        .map((name) => `${name}(${term})`)
        .concat(
          byLanguage(
            scope,
            [`${term}[1:]`, `${term}[:-1]`],
            [`[...${term}]`, `{ ...${term} }`, `${term}.slice(1)`, `${term}.length`, `(${term} ?? 0)`, `await ${term}`],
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
    ([value, target], scope) => extremes(scope).map((name) => `${name}(${target}, ${value})`),
  ],
  [
    3.2,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term], scope) => scope.variables.flatMap((other) => extremes(scope).map((name) => `${name}(${term}, ${other})`)),
  ],
  [
    2.5,
    re`(?<=\w\(ARGUMENT(?:,ARGUMENT)*)(?=\))`,
    (_, { variables }) => [...variables, "0", "1", "2"].map((name) => `, ${name}`),
  ],
  [2.5, re`(?<=\w\()(?=\))`, (_, { variables }) => variables],
  [
    3.2,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term = ""], { variables, members, constants }) =>
      [...variables, ...constants, ...members].flatMap((other) =>
        ["+", "-", "*", "/", "%"].map((sign) => `${term} ${sign} ${other}`),
      ),
  ],
  [
    4,
    re`TERM(?<!\b\d+|\0)READ`,
    ([term], { isPython }) =>
      [
        "* 2",
        "/ 2",
        isPython ? "// 2" : ">> 1",
        "% 2",
        "+ 2",
        "- 2",
        "* 100",
        "/ 100",
        "* 60",
        "/ 60",
        "* 1000",
        "/ 1000",
        "** 2",
      ].map((rest) => `${term} ${rest}`),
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
];
