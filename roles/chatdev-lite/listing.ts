import { z } from "zod";
import { filePath } from "../../src/index.js";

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

const program = /^(py|python3?|js|javascript|node|)$/;
const notAFile = /^(input|output|console|sh|bash|shell)$/;
const fileName = /[^\s`*"'(]*\w\.[a-z]{1,5}(?=[\s`*"':)]*$)/i;

function blocksIn(text: string): { name: string; language: string; code: string }[] {
  const blocks = [];
  let open: { marks: string; name: string; language: string; lines: string[] } | undefined;
  let before = "";
  for (const line of text.split(/\r?\n/)) {
    const [, marks = "", info = ""] = /^ {0,3}(`{3,})(.*)$/.exec(line) ?? [];
    if (open && marks.length >= open.marks.length && info.trim() === "") {
      const comment = /^(#|\/\/) *(file(name)?: *)?(\S+\.(py|js|mjs|cjs)) *$/i.exec(open.lines[0] ?? "")?.[4];
      blocks.push({ name: open.name || (comment ?? ""), language: open.language, code: open.lines.join("\n") });
      [open, before] = [undefined, ""];
    } else if (open) open.lines.push(line);
    else if (marks) {
      const name =
        [info, before].map((place) => fileName.exec(place.slice(-200).replace(/^\w+:(?=\S)/, ""))?.[0]).find(Boolean) ??
        "";
      open = {
        marks,
        name: /^node\.js$/i.test(name) ? "" : name,
        language: /^\w*/.exec(info.trim().toLowerCase())?.[0] ?? "",
        lines: [],
      };
    } else if (line.trim() !== "") before = line;
  }
  return blocks;
}

function clean(name: string): string {
  return (filePath.safeParse(name).data ?? name).toLowerCase();
}

/** The files in an answer. One that names none is taken for its longest block of code. */
export const filesInText = z.string().transform((text, issues): SourceFile[] => {
  const blocks = blocksIn(text).filter(({ code, language }) => code.trim() !== "" && !notAFile.test(language));
  const named = blocks.filter(({ name }) => name !== "");
  const unnamed = blocks.filter(({ language }) => program.test(language)).sort((a, b) => b.code.length - a.code.length);
  if (named.length + unnamed.length === 0) issues.addIssue("There is no code in a closed fenced block");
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
  .transform((text) => blocksIn(text).find(({ language }) => language === "input")?.code ?? "");
