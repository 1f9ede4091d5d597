import { z } from "zod";
import { codeBlocks, filePath } from "../../src/index.js";

export interface SourceFile {
  /** Empty if the model named none. */
  readonly filename: string;
  readonly code: string;
}

/** Models write better code in fenced blocks than inside the strings of JSON. */
export const listingRules =
  "Give each file that you write or change in full: its name on a line, and then its code in a fenced block. " +
  "The program starts at main.py or main.js, runs in a terminal, and uses only the standard library.";
export const inputRule = "If it reads input, end with a block marked ```input that holds lines that a user might type.";

const program = /^(python|javascript|)$/;
const notAFile = /^(input|output|console|bash)$/;

function clean(name: string): string {
  return (filePath.safeParse(name).data ?? name).toLowerCase();
}

/** The files in an answer. One that names none is taken for its longest block of code. */
export const filesInText = z.string().transform((text, issues): SourceFile[] => {
  const all = codeBlocks(text)
    .filter(({ code, language }) => code.trim() !== "" && !notAFile.test(language))
    .map((block) => ({ ...block, name: block.name ?? "" }));
  const blocks = all.filter(({ isClosed }) => isClosed);
  const named = blocks.filter(({ name }) => name !== "");
  const unnamed = blocks.filter(({ language }) => program.test(language)).sort((a, b) => b.code.length - a.code.length);
  if (named.length + unnamed.length === 0) issues.addIssue("There is no code in a closed fenced block");
  const open = all.find(({ name, isClosed }) => name !== "" && !isClosed);
  if (open) issues.addIssue(`The fenced block of ${open.name} is never closed`);
  const clash = named.find(({ name }) => named.some((other) => clean(other.name).startsWith(`${clean(name)}/`)));
  if (clash) issues.addIssue(`${clash.name} cannot be both a file and a folder`);
  return (named.length > 0 ? named : unnamed.slice(0, 1)).map(({ name, code }) => {
    const { data: filename = "", error } = filePath.safeParse(name);
    if (error && name !== "") issues.addIssue(error.issues[0]?.message ?? name);
    return { filename, code: `${code.trimEnd()}\n` };
  });
});

export const inputInText = z
  .string()
  .transform((text) => codeBlocks(text).find(({ language, isClosed }) => language === "input" && isClosed)?.code ?? "");
