// The first name in each group is the canonical one.
const aliases = [
  "python py python3 py3",
  "javascript js jsx mjs cjs node",
  "typescript ts tsx mts",
  "markdown md mdx",
  "bash sh shell zsh",
  "yaml yml",
  "cpp c++ cc hpp",
  "csharp c# cs",
  "go golang",
  "rust rs",
  "ruby rb",
  "kotlin kt",
  "perl pl",
  "powershell ps1",
].map((names) => names.split(" "));

/** The canonical name of a language, from any common name or its file suffix. */
export function canonicalLanguage(written: string): string {
  const name = written.toLowerCase();
  return aliases.find((names) => names.includes(name))?.[0] ?? name;
}

// Each pattern matches one comment or string. One that may span lines runs to the end of the text if it is never
// closed, so that no later one searches that far again.
const until = (close: string): string => `[^]*?(?:${close}|$)`;
const unescaped = (quote: string): string => until(String.raw`(?<!\\)(?:\\\\)*${quote}`);
const short = (quote: string): string => String.raw`${quote}[^${quote}\\\n]*(?:\\.[^${quote}\\\n]*)*${quote}`;

const hashComment = String.raw`(?<![$\{])#[^\n]*`;
// Not the middle of `https://a` or `src/*`.
const slashComments = [String.raw`(?<!:)//[^\n]*`, String.raw`(?<![\w*])/\*${until(String.raw`\*/`)}`];
const tripleQuotes = [`"""${unescaped('"""')}`, `'''${unescaped("'''")}`];
const shortQuotes = [short('"'), short("'")];
// Not the apostrophe of "it's".
const longQuotes = [String.raw`(?<!\w)"${unescaped('"')}`, String.raw`(?<!\w)'${until("'")}`, ...shortQuotes];
const heredoc = String.raw`<<[-~<]?(?: (?=['"A-Z]))?['"\\]?(?<tag>[A-Za-z_]\w*)${until(String.raw`\n[ \t>]*\k<tag>\b`)}`;
const template = String.raw`\x60[^\x60\\]*(?:(?:\\[^]|(?<=\n[ \t>]*)\x60{3,})[^\x60\\]*)*\x60?`;
const regExp = String.raw`(?<=(?:[=(,:!&|?]|return) ?)/[^/\\\n]*(?:\\.[^/\\\n]*)*/`;
const rawStrings = [
  String.raw`\br(?<hashes>#*)"${until(String.raw`"\k<hashes>`)}`,
  String.raw`R"(?<word>\w*)\(${until(String.raw`\)\k<word>"`)}`,
  `@"${until('"(?!")')}`,
];

const literals = new Map(
  Object.entries({
    "python toml elixir julia graphql": [hashComment, ...tripleQuotes, ...shortQuotes],
    "javascript typescript": [...slashComments, template, regExp, ...shortQuotes],
    go: [...slashComments, `\x60${until("\x60")}`, ...shortQuotes],
    "java kotlin swift scala dart groovy c cpp csharp css": [
      ...slashComments,
      ...tripleQuotes,
      ...rawStrings,
      ...shortQuotes,
    ],
    rust: [...slashComments, ...rawStrings, `'"'`, `"${unescaped('"')}`],
    "bash r dockerfile hcl": [hashComment, heredoc, ...longQuotes],
    "ruby perl": [hashComment, heredoc, regExp, ...longQuotes],
    powershell: [hashComment, String.raw`(?<!\w)(?:"${until('(?<!\x60)"')}|'${until("'")})`],
    php: [hashComment, ...slashComments, heredoc, ...longQuotes],
    "lua sql": [String.raw`(?:--)?\[\[${until(String.raw`\]\]`)}`, String.raw`--[^\n]*`, ...longQuotes],
    json: shortQuotes,
  }).flatMap(([names, patterns]) => names.split(" ").map((name) => [name, patterns] as const)),
);
/**
 * For an unknown language, which may be plain text. Things common there, such as `build/*` or a lone backtick, do not
 * match.
 */
const unknown = [
  hashComment,
  String.raw`//[^\n]*|/\*(?=[\s*])(?<!\S..)${until(String.raw`\*/`)}`,
  `<!--${until("-->")}`,
  `<(?<element>pre|textarea)\\b${until(String.raw`</\k<element>>`)}`,
  ...tripleQuotes,
  heredoc,
  String.raw`(?<=(?:[=(]|return) ?\w{0,20})${template}|\x60[^\x60\n]+\x60(?!\x60)`,
  ...shortQuotes,
];

/** Whether we know enough of a language to say that backticks outside its strings and comments are not code. */
export function isKnownLanguage(language: string): boolean {
  return literals.has(language);
}

/** The source of a pattern that matches the comments and strings of a language, in which a fence is part of the code. */
export function literalPattern(language: string): string {
  return language === "markdown" ? "(?!)" : [String.raw`\\.`, ...(literals.get(language) ?? unknown)].join("|");
}
