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
const maxInputs = 4;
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
  const all = [...setup, code];
  const isInput = (text: string): boolean => blocksIn(text).some((one) => all.join().includes(shellQuote(one)));
  const parts = all.flatMap((statement) => [statement, statement.replace(/^(const )?\w+( = |\.)/, "")]);
  return parts.reduce(
    (text, part) => text.replaceAll(part, "it"),
    report.replace(block, (text) => (isInput(text) ? "" : text)),
  );
}

/** The project's commands that a report has, each after the earlier ones. Its blocks and quotes are tried as input files. */
export function commandsIn(report: string, language: Language, programs: Programs): Example[] {
  const isCommand = (text: string): boolean => text.includes(" ") && parseProgramCall(text, programs) !== undefined;
  const prompted = scanRequest(new Request(report, language)).flatMap(({ mention }) =>
    mention.form === "shell" && isCommand(mention.code) ? mention : [],
  );
  const blocks = blocksIn(report);
  const lines = [...report.matchAll(/`([^`\n]+)`|^[ \t]*(?:\$ )?((?:python3?|node) [^`\n]+)$|^[ \t]+(.+)$/gm)];
  const found = lines.map((match) => match.slice(1).join("").replace(/^\$ /, "")).filter(isCommand);
  const unique = found.filter((command, at) => command !== found[at - 1]).slice(0, maxCalls);
  const commands = prompted.length > 0 ? prompted : unique.map((code, at) => ({ code, setup: unique.slice(0, at) }));
  const quotes = [...report.matchAll(/`([^`\n]+)`|"([^"\n]+)"/g)]
    .map(([, ticked, quoted]) => (ticked ?? quoted ?? "").replaceAll("\\n", "\n"))
    .filter((text) => !found.some((command) => command.includes(text)));
  const inputs = [
    ...blocks.filter((text) => !text.split("\n").some((line) => isCommand(line.replace(/^\$ /, "")))),
    ...new Set([quotes.join("\n"), ...quotes]),
  ].filter(Boolean);
  return commands.flatMap(({ code, setup = [] }) => {
    const { args = [], inputFile = "" } = parseProgramCall(code, programs) ?? {};
    const files = [...args, inputFile].filter(
      (word) => /^[\w-]+\.[a-z]{2,5}$/.test(word) && !programs.paths.includes(word) && !setup.join().includes(word),
    );
    const starts = files.length > 0 ? [...inputs.slice(0, maxInputs).keys()] : [];
    const writes = starts.map((start) =>
      files.map((file, at) => `printf '%s\\n' ${shellQuote(inputs[start + at] ?? "")} > ${file}`),
    );
    return [...writes, []].map((own) =>
      createExample({ language: "shell", setup: [...own, ...setup], code, expects: "no error" }),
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
