const lexeme = /\(\?:|\[(?:\\.|[^\]\\])*\]|\\.|\{\d+(?:,\d*)?\}\??|[*+?]\??|./gs;
/** Look-around, named groups, back-references, word boundaries and anything that spells out non-ASCII text. */
const beyondGrammar = /\(\?[^:]|\\[1-9bBkpPuxc]|[^ -~]/;
/** llama.cpp unrolls counted repeats, and refuses a grammar in which they come to 2,000 rules. */
const maxWeight = 1000;
/** Printable ASCII that needs no escape in a JSON string. */
const plainCharacters = Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index)).filter(
  (character) => !'"\\'.includes(character),
);

/** GBNF for the inside of a JSON string that matches `pattern`, if that starts with `^` and is simple enough. */
export function patternGrammar(pattern: string): string | undefined {
  if (!pattern.startsWith("^") || beyondGrammar.test(pattern) || !isRegExp(pattern)) return undefined;
  const lexemes: string[] = pattern.slice(1).match(lexeme) ?? [];
  const isClosed = lexemes.at(-1) === "$";
  if (isClosed) lexemes.pop();

  const parts: string[] = [];
  const groupStarts: number[] = [];
  let lastGroup = "";
  let weight = 0;
  for (const [index, text] of lexemes.entries()) {
    if (text === "^" || text === "$") return undefined;
    if (text === "(" || text === "(?:") {
      groupStarts.push(index);
      parts.push("(");
    } else if (text === ")") {
      lastGroup = lexemes.slice(groupStarts.pop(), index + 1).join("");
      parts.push(")");
    } else if (text === "|") parts.push("|");
    else if (/^[*+?]|^\{\d/.test(text)) {
      const repeat = text.replace(/(?<=.)\?$/, "");
      const count = Number(repeat.match(/\d+/g)?.at(-1) ?? 1);
      const ofGroup = lexemes[index - 1] === ")";
      // Repeating what can be empty is left recursion to llama.cpp.
      if (ofGroup && repeat !== "?" && new RegExp(`^${lastGroup}$`).test("")) return undefined;
      weight = ofGroup ? (weight + 1) * Math.max(count, 1) : weight + count;
      parts.push(`${parts.pop()}${repeat}`);
    } else {
      const characters = characterClass(new RegExp(`^${text}$`));
      if (characters === undefined) return undefined;
      parts.push(characters);
    }
  }
  return weight > maxWeight ? undefined : `(${parts.join(" ")})${isClosed ? "" : " character*"}`;
}

function characterClass(atom: RegExp): string | undefined {
  const members = plainCharacters.filter((character) => atom.test(character));
  const escaped = members.map((character) => `\\x${character.charCodeAt(0).toString(16)}`);
  if (atom.test("é")) escaped.push("\\u00A1-\\u2027\\u202A-\\uD7FF");
  return escaped.length === 0 ? undefined : `[${escaped.join("")}]`;
}

function isRegExp(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern));
  } catch {
    return false;
  }
}
