import { definitionsIn, signatureLines, splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { fenced, fileLanguage, relevantExcerpt } from "../project/source.js";

/** A file without the bodies of its functions, so that a test cannot take its expected values from the code. */
function withoutBodies(code: string): string {
  const lines = splitLines(code);
  for (const { start, end, text, isValue } of definitionsIn(code).reverse()) {
    const own = splitLines(text);
    const isPython = /^\s*(async )?def /.test(text);
    const head = isPython ? signatureLines(own).docstring : own.findIndex((line) => /(\{|=>)\s*$/.test(line)) + 1;
    const closing = !isPython && /^\s*[})]/.test(own.at(-1) ?? "") ? 1 : 0;
    const indent = /^\s*/.exec(own[head] ?? "")?.[0];
    if (!isValue && head > 0 && head < own.length - closing)
      lines.splice(start + head, end - start - head - closing, `${indent}...`);
  }
  return lines.join("\n");
}

/** The outlines that QA is shown. Long files are cut to the parts that are most relevant to `about`. */
export async function readOutlines(
  folder: ProjectFolder,
  paths: readonly string[],
  room: number,
  about = "",
): Promise<string[]> {
  const shown: string[] = [];
  for (const path of paths) {
    const code = await folder.read(path);
    if (code === undefined) continue;
    const outline = fileLanguage(path) ? withoutBodies(code) : code;
    shown.push(fenced(path, relevantExcerpt(outline, about, Math.max(Math.min(room / paths.length, 20_000), 2000))));
  }
  return shown;
}
