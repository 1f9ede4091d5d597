const fileName = /[\p{L}\p{M}\p{N}_./\\~@$+-]+/gu;
/** Chinese, Japanese and Thai put no space between a sentence and a name in Latin letters. Korean adds endings. */
const unspaced = "[\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{scx=Thai}\\p{scx=Hangul}]";
const wordBreak = new RegExp(`(?<=${unspaced})(?=[A-Za-z])|(?<=\\.[A-Za-z]{1,10})(?=${unspaced})`, "gu");
const commentWithName = /^(?:#|\/\/) *(?:\p{L}+ ?[:：] *)?(\S+\.[a-z]\w{0,9}) *$/iu;

/** The file names in a line, in any script and with any decoration, and whether the last of them ends it. */
export function findFileNames(line: string): { names: string[]; endsLine: boolean } {
  const text = line.slice(-300).replace(wordBreak, " ");
  const found = [...text.matchAll(fileName)].flatMap(({ 0: word, index }) => {
    const name = word
      .replace(/\.+$/, "")
      .replace(/^(_{1,2})(.+)\1$/, "$2")
      .replaceAll("\\_", "_");
    const isName = /[^./\\]\.[a-z][a-z\d]{0,9}$/i.test(name) && !/^(node\.js|e\.g|i\.e)$/i.test(name);
    return isName ? { name, end: index + word.length } : [];
  });
  const rest = text.slice(found.at(-1)?.end).replace(/[(（][^)）]*[)）]|<\/\w+>/g, "");
  return { names: [...new Set(found.map(({ name }) => name))], endsLine: !/[\p{L}\p{N}]/u.test(rest) };
}

/** The name that a block is given: after its fence, at the end of the line above it, or in a comment on its first line. */
export function findBlockName(info: string, label: string, firstLine: string): string | undefined {
  const { names, endsLine } = findFileNames(label);
  const inInfo = findFileNames(info).names.find((name) => !name.startsWith("."));
  return inInfo ?? (endsLine ? names.at(-1) : undefined) ?? commentWithName.exec(firstLine.slice(0, 300))?.[1];
}
