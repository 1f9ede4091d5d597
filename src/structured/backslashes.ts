// A model that writes \times or C:\temp into a JSON string does not mean a tab, although that is valid JSON.

/** Shows that backslashes were not doubled: an escape that JSON lacks, or a backspace or form feed before a word. */
const evidence = /\\(?:[^"'/_bfnrtu]|u(?![\da-fA-F]{4})|b[a-zA-Z]|f[a-z])/;
/** `\'` and `\_` are only habits from other languages. */
const notWhitespace = /\\(?![nrt"'/_]|u[\da-fA-F]{4})/g;
/** LaTeX commands that make no sense as a tab or a line break before a word. */
const sureCommand = new RegExp(
  String.raw`\\(?:${[
    "times|theta|tfrac|tbinom|tilde|therefore|triangle[a-z]*|text(?:bf|it|rm|tt|sf|sc|style|width)",
    "nabla|notin|newline|newpage|newcommand|nonumber|noindent",
    "rho|right[a-z]*|rangle|rceil|rfloor|rbrace|rvert|rVert|rm",
    String.raw`(?<!\\[nt]\\)(?:text|textcolor|ref|tag)(?=\{)`,
    String.raw`(?<=[ $(=]\\)(?:tau|tanh?|to)(?![\w.])|(?<=[ $]\\)neq(?= [^=])|(?<=\$\\)nu(?=[$_^])`,
  ].join("|")})(?![a-zA-Z])`,
  "g",
);
/** These may as well be one before a short name, such as `u` or `mid`. */
const possibleCommand = /\\(?:n(?:u|e|eq|eg|i|ot|mid|leq|geq|exists|subseteq)|t(?:au|anh?|op?|ext|ag))(?![a-zA-Z])/g;
const pathStart = /((?<![\w\\])[A-Za-z]:|^\.\.?|%[A-Za-z_]+%)(?=\\)/g;
const pathSegment = /\\(?!u[\da-fA-F]{4})[^\\\s"'`<>|:*?,;/]+(?:(?: [\p{L}\p{N}()_-]+){1,3}(?=\\))?/uy;
const usualFolder = /^\\(te?mp|tests?|tools?|new(_?folder)?|node(js|_modules)?|notes|repos?|reports?)(?![a-z])/;
const fileName = /\.\w+$/;

/**
 * The inside of a JSON string, with the backslashes that are meant as themselves doubled. Only a string that holds
 * evidence is changed. Undefined if it is in doubt, so that the model is asked again.
 */
export function keepBackslashes(text: string): string | undefined {
  if (!text.includes("\\")) return text;
  // Of the same length, and each backslash in it begins an escape.
  const masked = text.replaceAll("\\\\", "||");
  const indexesOf = (pattern: RegExp): number[] => Array.from(masked.matchAll(pattern), ({ index }) => index);
  if (!evidence.test(masked)) {
    // A writer who doubles one backslash doubles them all.
    const isClear = masked !== text || (masked.search(sureCommand) < 0 && separatorsIn(masked)?.length === 0);
    return isClear ? text : undefined;
  }

  const separators = /^[\w~-]+\\[\w\\-]+\.\w+$/.test(masked) ? indexesOf(/\\[nrt]/g) : separatorsIn(masked);
  if (!separators) return undefined;
  const literal = new Set([...separators, ...indexesOf(notWhitespace), ...indexesOf(sureCommand)]);
  const mayBeFormula = /\\(?![nrt]|u[\da-fA-F]{4})[a-zA-Z]{2}/.test(masked);
  if (mayBeFormula && indexesOf(possibleCommand).some((index) => !literal.has(index))) return undefined;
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
