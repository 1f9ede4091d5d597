import { createExample, type Example, type Language } from "../checks/examples/example.js";
import { type Programs, parseProgramCall } from "../checks/examples/in-process.js";
import { Request } from "../checks/examples/request.js";
import { scanRequest } from "../checks/examples/scan.js";
import { assignedNames } from "../checks/examples/session.js";
import { afterBracket, afterCall, inLanguage, namesIn, valueAt } from "../checks/examples/syntax.js";
import { shellQuote } from "../checks/use/command-line.js";

/** A call with its set-up. In a guess, its values may be replaced, and `HOLE` stands for an argument of any type. */
export type Template = Pick<Example, "setup" | "code">;

const maxCalls = 12;
const maxInputs = 6;
const writesFile = /^printf '%s\\n' (.*) > \S+$/s;
/** In backticks, on a line of its own, or in a sentence, where it ends with its last file, option or quoted text. */
const commandLike =
  /`([^`\n]+)`|^[ \t]*((?:python3?|node|npm) [^`\n]+)$|^[ \t]+(.+)$|\b((?:python3? (?:-m )?|node |npm )\S+(?: (?:[\w-]+ ){0,2}(?:[\w-]+\.[a-z]{2,5}\b|--?\w[\w=-]*(?:\.\d+| \d+)?|"[^"\n]*"))+)/gm;
const block = /^```.*\n([\s\S]*?)\n```|(?<=^|\n)((?:(?: {2,}|\t)\S.*(?:\n|$))+)/gm;

/** The indented and fenced blocks of a report, without their margin. */
export function blocksIn(report: string): string[] {
  return [...report.matchAll(block)].map(([, fenced, indented = ""]) => {
    const margin = Math.min(...(indented.match(/^[ \t]+/gm) ?? [""]).map(({ length }) => length));
    return fenced ?? indented.replace(new RegExp(`^[ \\t]{${margin}}`, "gm"), "").trimEnd();
  });
}

/** A report without its blocks of several lines. */
export function withoutBlocks(report: string): string {
  return report.replace(block, (text) => (blocksIn(text)[0]?.includes("\n") ? "" : text));
}

/** A report without the code and the input of a call. */
export function proseAround(report: string, { setup = [], code }: Template): string {
  let text = report;
  for (const statement of [...setup, code]) {
    const input = writesFile.exec(statement)?.[1]?.replace(/^'|'$/g, "").replaceAll("'\\''", "'");
    // A line of the input may stand in the output again.
    for (const line of input?.split("\n") ?? []) text = text.replace(line.trim(), "");
    const parts = input === undefined ? [...statement.split("\n"), statement.replace(/^(const )?\w+( = |\.)/, "")] : [];
    for (const part of parts) if (/\w\W/.test(part)) text = text.replaceAll(part.trim(), "it");
  }
  return text;
}

function writing(file: string, text: string): string {
  return `printf '%s\\n' ${shellQuote(text)} > ${file}`;
}

/** The commands after a `$`. One that shows a file becomes one that writes it. */
function transcriptIn(report: string): string[] {
  return [...report.matchAll(/^([ \t]*)\$ (.+)((?:\n(?!\s*(?:\$ |```))\1.+)*)/gm)].map(
    ([, margin = "", command = "", output = ""]) => {
      const file = /^cat ([\w./-]+)$/.exec(command.trim())?.[1];
      return file ? writing(file, output.replaceAll(`\n${margin}`, "\n").slice(1)) : command.trim();
    },
  );
}

/** The lines of the blocks that are shell scripts. A here-document becomes a command that writes it. */
function shellLinesIn(report: string): string[] {
  const statement = /^cat (?:> ?(\S+) )?<< ?['"]?(\w+)['"]?(?: > ?(\S+))?\n([\s\S]*?)\n\2$|^.+/gm;
  return blocksIn(report)
    .filter((text) => /^(printf|echo|cat) .*>/m.test(text))
    .flatMap((text) => [...text.matchAll(statement)])
    .map(([line, before, , after, content]) => (content ? writing(before ?? after ?? "", content) : line.trim()));
}

/**
 * The project's commands that a report has, each after the earlier ones, the last first. Its blocks, quotes and paragraphs are tried as
 * input files. No output is expected, so that each one is reported.
 */
export function commandsIn(report: string, programs: Programs): Example[] {
  const isCommand = (text: string): boolean => text.includes(" ") && parseProgramCall(text, programs) !== undefined;
  const written = [...report.matchAll(commandLike)].map((match) => match.slice(1).join("").trim()).filter(isCommand);
  const found = ([transcriptIn(report), shellLinesIn(report)].find((lines) => lines.some(isCommand)) ?? written)
    .filter((command, at, all) => command !== all[at - 1])
    .slice(0, maxCalls);
  const quotes = [...report.matchAll(/`([^`\n]+)`|"([^"\n]+)"/g)]
    .map(([, ticked, quoted]) => (ticked ?? quoted ?? "").replaceAll("\\n", "\n"))
    .filter((text) => !found.some((command) => command.includes(text)));
  const paragraphs = report.split(/\n\s*\n/).filter((text) => !/^\s|```|[.:?!]\s*$/.test(text));
  const inputs = [...new Set([...blocksIn(report), ...paragraphs, quotes.join("\n"), ...quotes])].filter(
    (text) => text !== "" && !found.some((command) => text.includes(command)),
  );
  return [...found.entries()].reverse().flatMap(([index, code]) => {
    const setup = found.slice(0, index);
    const call = parseProgramCall(code, programs);
    if (!call) return [];
    const files = [...call.args, call.inputFile ?? ""].filter(
      (word) =>
        /^[\w-]+\.[a-z]{2,5}$/.test(word) && !programs.paths.includes(word) && !setup.join().includes(`> ${word}`),
    );
    const starts = files.length > 0 ? [...inputs.slice(0, maxInputs).keys()] : [];
    const writes = starts.map((start) => files.map((file, at) => writing(file, inputs[start + at] ?? "")));
    return [...writes, []].map((own) =>
      createExample({ language: "shell", setup: [...own, ...setup], code, expects: "output", expected: "(unknown)" }),
    );
  });
}

/**
 * The calls that a report writes out, each after the statements that come before it. A method with no known object is
 * called on the object that was made last, or else on the one that the statement `made` makes.
 */
export function callsIn(report: string, language: Language, methods: readonly string[], made?: string): Template[] {
  if (/^```|^\s*>>>/m.test(report))
    return scanRequest(new Request(report, language))
      .flatMap(({ mention: { form, setup = [], code } }) => (form === "shell" ? [] : { setup: [...setup], code }))
      .slice(0, maxCalls);
  const calls: Template[] = [];
  let statements = made ? [made] : [];
  let [end, object] = [0, assignedNames(made ?? "")[0]];
  const assign = (name: string, value: string): void => {
    if (statements[0] === made) statements = statements.slice(1);
    statements = statements.filter((statement) => !namesIn(statement).includes(name));
    statements.push(`${language === "python" ? "" : "const "}${name} = ${value}`);
    if (/^(new )?[A-Z]|^(create|make)/.test(value)) object = name;
  };
  const starts = /(?<![\w$])(?:(\w+) = (?=\S)|(?=(?:await |new )*[A-Za-z_$][\w$]*(?:\(|\.[a-z_])))/g;
  for (const { 0: lead, 1: name, index } of report.matchAll(starts)) {
    if (index < end || calls.length === maxCalls) continue;
    const start = index + lead.length;
    const rest = report.slice(start);
    const head = /^(?:await |new )*[A-Za-z_$][\w$]*(?:\.[A-Za-z_]\w*)*/.exec(rest)?.[0] ?? "";
    const isCall = /^[([]/.test(rest.slice(head.length)) && head !== "";
    const text = isCall ? rest.slice(0, afterCall(rest, head.length) ?? 0) : name ? valueAt(rest, language) : head;
    if (!text) continue;
    end = start + text.length;
    const code = inLanguage(text, language);
    const isBound = (word = ""): boolean => statements.flatMap(assignedNames).includes(word);
    const [receiver, member = receiver] = head.split(".");
    if (name) assign(name, code);
    else if (/^(new )?[A-Z]\w*$/.test(head) && afterBracket(rest, head.length) === text.length) assign("it", code);
    else if (isCall || isBound(receiver)) {
      const needsObject = object && !isBound(receiver) && methods.includes(member ?? "");
      const call = needsObject ? `${object}.${code.slice(head.includes(".") ? head.indexOf(".") + 1 : 0)}` : code;
      const usesState = namesIn(call).some(isBound);
      calls.push({ setup: usesState ? [...statements] : [], code: call });
      if (usesState && isCall) statements.push(call);
    }
  }
  return calls;
}
