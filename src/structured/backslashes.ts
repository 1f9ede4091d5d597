// A model that writes \times or C:\temp into a JSON string does not mean a tab, although that is valid JSON.

/** Evidence that backslashes were not doubled: an invalid JSON escape, or a backspace or form feed before a word. */
const evidence = /\\(?:[^"'/_bfnrtu]|u(?![\da-fA-F]{4})|b[a-zA-Z]|f[a-z])/;
/** `\'` and `\_` are only habits from other languages. */
const notWhitespace = /\\(?![nrt"'/_]|u[\da-fA-F]{4})/g;
/** LaTeX commands that cannot plausibly be a tab or a line break followed by a word. */
const certainCommand = new RegExp(
  String.raw`\\(?:${[
    "times|theta|tfrac|tbinom|tilde|therefore|triangle[a-z]*|text(?:bf|it|rm|tt|sf|sc|style|width)",
    "nabla|notin|newline|newpage|newcommand|nonumber|noindent",
    "rho|right[a-z]*|rangle|rceil|rfloor|rbrace|rvert|rVert|rm",
    String.raw`(?<!\\[nt]\\)(?:text|textcolor|ref|tag)(?=\{)`,
    String.raw`(?<=[ $(=]\\)(?:tau|tanh?|to)(?![\w.])|(?<=[ $]\\)neq(?= [^=])|(?<=\$\\)nu(?=[$_^])`,
  ].join("|")})(?![a-zA-Z])`,
  "g",
);
/** LaTeX commands that could also be a tab or a line break followed by a short name, such as `u` or `mid`. */
const possibleCommand = /\\(?:n(?:u|e|eq|eg|i|ot|mid|leq|geq|exists|subseteq)|t(?:au|anh?|op?|ext|ag))(?![a-zA-Z])/g;
const pathStart = /((?<![\w\\])[A-Za-z]:|^\.\.?|%[A-Za-z_]+%)(?=\\)/g;
const pathSegment = /\\(?!u[\da-fA-F]{4})[^\\\s"'`<>|:*?,;/]+(?:(?: [\p{L}\p{N}()_-]+){1,3}(?=\\))?/uy;
const commonFolder = /^\\(te?mp|tests?|tools?|new(_?folder)?|node(js|_modules)?|notes|repos?|reports?)(?![a-z])/;
const fileName = /\.\w+$/;

/**
 * Doubles the backslashes in a JSON string's content that are meant literally. A string is changed only if there is
 * evidence for that. Undefined if it is ambiguous, so that the model is asked again.
 */
export function keepBackslashes(text: string): string | undefined {
  if (!text.includes("\\")) return text;
  // Masking keeps the length, and every remaining backslash starts an escape.
  const masked = text.replaceAll("\\\\", "||");
  const matchIndexes = (pattern: RegExp): number[] => Array.from(masked.matchAll(pattern), ({ index }) => index);
  if (!evidence.test(masked)) {
    // Assume that a model which doubled one backslash doubled them all.
    const isClear = masked !== text || (masked.search(certainCommand) < 0 && findPathSeparators(masked)?.length === 0);
    return isClear ? text : undefined;
  }

  const separators = /^[\w~-]+\\[\w\\-]+\.\w+$/.test(masked) ? matchIndexes(/\\[nrt]/g) : findPathSeparators(masked);
  if (!separators) return undefined;
  const literal = new Set([...separators, ...matchIndexes(notWhitespace), ...matchIndexes(certainCommand)]);
  const mayBeFormula = /\\(?![nrt]|u[\da-fA-F]{4})[a-zA-Z]{2}/.test(masked);
  if (mayBeFormula && matchIndexes(possibleCommand).some((index) => !literal.has(index))) return undefined;
  return text.replace(/\\./gs, (pair, index) => (literal.has(index) ? `\\${pair}` : pair));
}

/** The indexes of the backslashes in Windows paths. Undefined if one could also be a line break after the path. */
function findPathSeparators(text: string): number[] | undefined {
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
      const continues = /^\\[^nrt\\"u]/.test(text.slice(pathSegment.lastIndex, pathSegment.lastIndex + 2));
      const isName =
        continues ||
        isAlone ||
        commonFolder.test(segment) ||
        (fileName.test(segment) && (before !== "" || (isDrive && segment[1] !== "n")));
      if (before === "" && /^\\[nt]/.test(segment) && !isName) break;
      if (segment.startsWith("\\n") && (fileName.test(before) || !isName)) return undefined;
      found.push(match.index);
      before = segment;
    }
  }
  return found;
}
