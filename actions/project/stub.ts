import { codeBlocks } from "../../src/index.js";
import { definitionsIn, endOfBlock, indentWidth, signatureLines, splitLines } from "./definitions.js";
import { nameAssignedBy, wordsIn } from "./outline.js";
import { withDocstringOf, withImports } from "./splice.js";

/** Python that a request gives to be completed: it ends in a function that has a docstring or `pass`, and no code. */
export function stubIn(request: string): string | undefined {
  const bare = /^(def|from|import) \w[\s\S]*/m.exec(request)?.[0];
  const blocks = codeBlocks(request, "python").map(({ code }) => code);
  return (blocks.length > 0 ? blocks : bare ? [bare] : []).flatMap((code) => {
    const last = definitionsIn(code).findLast(({ isValue }) => !isValue);
    if (!last?.text.startsWith("def ")) return [];
    const lines = splitLines(last.text);
    const body = lines.slice(signatureLines(lines).docstring).join("").trim();
    return /^(pass|\.\.\.|)$/.test(body) ? `${splitLines(code).slice(0, last.end).join("\n")}\n` : [];
  })[0];
}

/** A reply as a whole file: without its demo, and with the stub's imports, helpers and docstring. Throws if it lacks the function. */
export function completeStub(stub: string, reply: string): string {
  const given = definitionsIn(stub);
  const wanted = given.findLast(({ isValue }) => !isValue);
  const statements = statementsIn(reply);
  const isDefinition = (text: string): boolean => /^(@|(async )?def |class )/.test(text);
  const isWanted = (text: string): boolean =>
    definitionsIn(text).some(({ name, owner }) => !owner && name === wanted?.name);
  if (!wanted || !statements.some((text) => isDefinition(text) && isWanted(text)))
    throw new Error(`It does not define ${wanted?.name}`);

  const code = statements.filter((text) => isDefinition(text) && !/^(def test|class Test)/.test(text));
  const used = new Set(code.flatMap(wordsIn));
  const isNeeded = (text: string): boolean =>
    used.has(nameAssignedBy(text) ?? "") && !wordsIn(text).includes(wanted.name);
  const kept = statements.filter((text) => code.includes(text) || isNeeded(text));
  const own = new Set(definitionsIn(kept.join("\n")).map(({ name }) => name));
  const helpers = statementsIn(stub)
    .filter((text) => isDefinition(text) || isNeeded(text))
    .filter((text) => !definitionsIn(text).some(({ name }) => own.has(name)));
  const blocks = [...helpers, ...kept].map((text) =>
    text.startsWith(`def ${wanted.name}(`) ? withDocstringOf(wanted, splitLines(text)).join("\n") : text,
  );
  const imports = statements.concat(statementsIn(stub)).filter((text) => /^(import|from) /.test(text));
  const whole = imports.filter((text) => /[(*]/.test(text));
  return `${withImports(splitLines([...new Set(whole), ...blocks].join("\n\n\n")), imports).join("\n")}\n`;
}

/** The statements at the top level, each with its decorators. */
function statementsIn(code: string): string[] {
  const lines = splitLines(code);
  const statements: string[] = [];
  for (let start = 0; start < lines.length; start++) {
    if (!/^[^\s#]/.test(lines[start] as string)) continue;
    let head = start;
    while (lines[head]?.startsWith("@") && indentWidth(lines[head + 1] ?? " ") === 0) head++;
    const end = endOfBlock(lines, head);
    statements.push(lines.slice(start, end).join("\n"));
    start = end - 1;
  }
  return statements;
}
