// A model that writes \times or C:\temp into a JSON string does not mean a tab, although that is valid JSON.

/** LaTeX commands that cannot be a tab or a line break before a word. */
const sureCommand = new RegExp(
  `^(${[
    "times|theta|tfrac|tbinom|tilde|tanh|therefore|triangle[a-z]*|text(?=\\{)|text(bf|it|rm|tt|sf|sc|style|color|width)",
    "nabla|notin|nleq|ngeq|nmid|nexists|nsubseteq|newline|newpage|newcommand|nonumber|noindent",
    "rho|right[a-z]*|rangle|rceil|rfloor|rbrace|rvert|rVert|rm|(ref|tag)(?=\\{)",
  ].join("|")})(?![a-zA-Z])`,
);
/** These may as well be one before a short name, such as `u` or `op`. */
const possibleCommand = /^(nu|ne|neq|neg|ni|not|tau|tan|to|top)(?![a-zA-Z])/;
const inlineMath = /\$(?!\s)[^$]{1,200}(?<!\s)\$(?![\w{(])/g;
const pathStart = /((?<![\w\\])[A-Za-z]:|^\.\.?|%[A-Za-z_]+%)(?=\\)/g;
const pathSegment = /\\(?!u[\da-fA-F]{4})[^\\\s"'`<>|:*?,;/]+(?:(?: [\p{L}\p{N}()_-]+){1,3}(?=\\))?/uy;
const usualFolder = /^\\(te?mp|tests?|tools?|new(_?folder)?|node(js|_modules)?|notes|repos?|reports?)(?![a-z])/;
const fileName = /\.\w+$/;

/**
 * The inside of a JSON string, with the backslashes that are meant as themselves doubled.
 * Undefined if some are, and it cannot be told of the others.
 */
export function keepBackslashes(text: string): string | undefined {
  if (!text.includes("\\")) return text;
  const escapes = [...text.matchAll(/\\(?:u[\da-fA-F]{4}|.)/gs)].map(({ 0: pair, index }) => ({
    pair,
    index,
    after: text.slice(index + 1, index + 24),
  }));
  const inPaths = separatorsIn(text);
  if (!inPaths) return undefined;
  const literal = new Set(inPaths);
  for (const { pair, index, after } of escapes) {
    // `\_` is only a habit from Markdown.
    const isStray = !/^\\(u[\da-fA-F]{4}|["'\\/_bfnrt])/.test(pair);
    // Nobody means a backspace or a form feed before a word.
    if (isStray || /^(b[a-zA-Z]|f[a-z])/.test(after) || sureCommand.test(after)) literal.add(index);
  }

  const isUnescaped = literal.size > 0;
  const isRelativePath = isUnescaped && /^[\w~-]+\\[\w\\-]+\.\w+$/.test(text);
  const hasBreaks = escapes.some(
    ({ index, after }) => /^[nrt]/.test(after) && !literal.has(index) && !possibleCommand.test(after),
  );
  const isSingleLine = !hasBreaks && (isUnescaped || !escapes.some(({ pair }) => pair === "\\\\"));
  const inMath = commandsInMath(text);
  for (const { index, after } of escapes) {
    if (/^[bf]/.test(after) ? isUnescaped : isRelativePath && /^[nrt]/.test(after)) literal.add(index);
    if (!possibleCommand.test(after)) continue;
    const signs = [isUnescaped, isSingleLine, standsLikeSymbol(text, index, after)].filter(Boolean);
    if (inMath.has(index) || signs.length >= 2) literal.add(index);
  }
  return text.replace(/\\./gs, (pair, index) => (literal.has(index) ? `\\${pair}` : pair));
}

/** Where the backslashes of Windows paths are. Undefined if one may as well be a line break after the path. */
function separatorsIn(text: string): number[] | undefined {
  const found: number[] = [];
  for (const { 0: start, index } of text.matchAll(pathStart)) {
    if (index < (found.at(-1) ?? 0)) continue;
    // Any other letter and colon may be a label, or the end of a line of code.
    const isDrive = /^[C-HZ]:/.test(start) || (index === 0 && /^[cd]:/.test(start));
    const isAlone = isDrive && index === 0 && /^\S{5,300}$/.test(text);
    let before = "";
    pathSegment.lastIndex = index + start.length;
    for (let match = pathSegment.exec(text); match; match = pathSegment.exec(text)) {
      const [segment] = match;
      if (/^\\[nrt](?![a-z\d_])/.test(segment)) break;
      const goesOn = /^\\[^nrt\\"u]/.test(text.slice(pathSegment.lastIndex, pathSegment.lastIndex + 2));
      const isName =
        goesOn ||
        isAlone ||
        usualFolder.test(segment) ||
        (fileName.test(segment) && (before !== "" || (isDrive && segment[1] !== "n")));
      if (before === "" && /^\\[nt]/.test(segment) && !isName) break;
      if (segment.startsWith("\\n") && (fileName.test(before) || !isName)) return undefined;
      found.push(match.index);
      before = segment;
    }
  }
  return found;
}

/** Where the backslashes are in each `$...$` that lies on one line. */
function commandsInMath(text: string): Set<number> {
  const found = new Set<number>();
  for (const { 0: math, index: start } of text.matchAll(inlineMath)) {
    const breaks = [...math.matchAll(/\\./g)].filter(([pair]) => /[nt]/.test(pair));
    const names = breaks.map(({ index }) => math.slice(index + 1));
    if (names.every((name) => possibleCommand.test(name) || sureCommand.test(name)))
      for (const { index } of breaks) found.add(start + index);
  }
  return found;
}

/** After an operator or a space, as a Greek letter at the start, or at the end of an equation. */
function standsLikeSymbol(text: string, index: number, after: string): boolean {
  if (index === 0) return /^(nu|tau|tan\()|^[a-z]+$/.test(after);
  return /[ (=+*/^_-]/.test(text[index - 1] as string) || (/^(nu|tau)$/.test(after) && text.includes("="));
}
