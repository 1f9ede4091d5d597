/** A non-empty line of a file. */
export interface Line {
  /** Its tokens, without whitespace. */
  readonly text: string;
  readonly words: readonly string[];
  /** The names of the definitions that contain it, outermost first. */
  readonly within: readonly string[];
  /** Whether it is the first line of the innermost one. */
  readonly defines: boolean;
  /** False for a comment, and for a statement that does nothing, such as `pass`. */
  readonly isCode: boolean;
}

const name = String.raw`([\p{L}_$][\p{L}\p{M}\p{N}_$]*)`;
const modifiers =
  "(?:(?:export|default|pub(?:\\(\\w+\\))?|public|private|protected|internal|static|abstract|final|async|local|data|override) )*";
const keywords = String.raw`def|class|function\*?|fn|fun|func|sub|interface|struct|enum|trait|module|object`;
const notAName = String.raw`(?!(?:if|else|elif|for|foreach|while|switch|catch|return|with|await|new|match|try|case|function)\b)`;
const definitions = [
  String.raw`${modifiers}(?:${keywords}) (?:\([^)]*\) |self\.)?${name}`,
  // A method or a C function, and a function that is assigned.
  String.raw`${notAName}(?:[\w<>\[\],*&:.]+ ){0,5}[*#]?${notAName}${name} ?\([^()"'\x60]*\)[^()=;]*\{(?:.*\})?,?$`,
  String.raw`${modifiers}(?:const |let |var )?${name} ?[=:] ?(?:async )?(?:function\b|\([^()]*\) ?=>|\w+ ?=>)`,
].map((source) => new RegExp(`^${source}`, "u"));
const value = new RegExp(
  String.raw`^${modifiers}(?:const |let |var |val |type )?(?:(?:module\.)?exports\.)?${name}(?:: [^=]+)? ?=(?!=)`,
  "u",
);
const comment = /^(#(?!include|define|if|else|endif|pragma|[![])|\/\/|\{?\/\*|\*( |\/|$)|--( |$)|<!--|[;%] |"""|''')/;
const stub = /^(pass|raise NotImplementedError|throw new Error\(.(not implemented|todo))\b|^(\.\.\.|…)(?![\w[(])/i;

export function wordsIn(text: string): string[] {
  return text.match(/[\p{L}\p{M}\p{N}_$]+/gu) ?? [];
}

/** The function or class that a trimmed line begins. */
export function nameDefinedBy(line: string): string | undefined {
  return definitions.map((pattern) => pattern.exec(line.slice(0, 300))?.[1]).find(Boolean);
}

export function nameAssignedBy(line: string): string | undefined {
  return value.exec(line.slice(0, 300))?.[1];
}

/**
 * The lines of a file in any language, each with its definition. Indentation says where one ends.
 * With `withValues`, a variable at the top level is a definition too.
 */
export function parseOutline(code: string, withValues: boolean): Line[] {
  const open: { indent: number; name: string }[] = [];
  return code.split(/\r?\n/).flatMap((line) => {
    const text = line.trim().replace(/\s+/g, " ");
    const words = wordsIn(text);
    if (words.length === 0 && !/\.\.\.|…/.test(text)) return [];
    const indent = line.search(/\S/);
    const isCode = !comment.test(text) && !stub.test(text);
    // `) -> int:` and `} else {` continue the statement above.
    while (!/^[)\]}]/.test(text) && indent <= (open.at(-1)?.indent ?? -1)) open.pop();
    const own = isCode
      ? (nameDefinedBy(text) ?? (withValues && indent === 0 ? nameAssignedBy(text) : undefined))
      : undefined;
    if (own) open.push({ indent, name: own });
    return { text, words, within: open.map((each) => each.name), defines: own !== undefined, isCode };
  });
}
