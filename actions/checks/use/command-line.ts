import { posix } from "node:path";
import type { EntryPoint } from "./entry-points.js";
import type { CommandTrial } from "./trial.js";

type Run = CommandTrial["runs"][number];

/** Quotes a shell argument, so that it stays one word. */
export function shellQuote(text: string): string {
  return /^[\w./@:,=+%-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Appends arguments to a start command. npm would otherwise read the options as its own. */
export function withArguments(start: string, args: readonly string[]): string {
  const dashes = args.length > 0 && /npm (start|run dev)$/.test(start) ? ["--"] : [];
  return [start, ...dashes, ...args.map(shellQuote)].join(" ");
}

/**
 * Extracts the program's arguments and input from a model's command line. The line itself is never run, since it might
 * not start the program at all. Undefined if it starts another program.
 */
export function parseCommandLine(line: string, { file = "", name, start }: EntryPoint, input: string): Run | undefined {
  const tokens =
    line
      .replace(start, "PROGRAM")
      .replace(/\0|^\s*\$ /g, "")
      .match(/(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'|;&<>\\])+|[|;&<>]+/g) ?? [];
  const words = tokens.map((token) =>
    token.replace(
      /"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/g,
      (_, double, single, escaped) => double?.replace(/\\(["\\$`])/g, "$1") ?? single ?? escaped,
    ),
  );
  const names = ["PROGRAM", posix.basename(file), name, posix.basename(start.split(" ").at(-1) as string)];
  const isProgram = (each: string, index: number): boolean =>
    each !== "" &&
    (names.includes(posix.basename(each)) ||
      (each === posix.parse(file).name && (index === 0 || words[index - 1] === "-m")));
  const at = words.findIndex(isProgram);
  if (at < 0 && /^(python3?|node|npm|npx|pip3?|cd|echo|cat|mkdir|touch|export)$/.test(words[0] ?? "")) return undefined;

  const operator = tokens.findIndex((token, index) => index > at && /^[|;&<>#]/.test(token));
  const args = words.slice(at + 1, operator < 0 ? undefined : operator);
  if (args[0] === "--") args.shift();
  if (tokens[operator] === ">" && args.at(-1) === "2") args.pop();
  const pipe = tokens.slice(0, Math.max(at, 0)).indexOf("|");
  const piped = words
    .slice(1, Math.max(pipe, 1))
    .filter((each) => !/^-[en]$/.test(each))
    .join(" ");
  if (tokens[operator] === "<") return { args, input: "", inputFile: words[operator + 1] };
  if (piped && words[0] === "cat") return { args, input: "", inputFile: piped };
  const typed = tokens[operator] === "<<<" ? (words[operator + 1] ?? "") : piped.replaceAll("\\n", "\n") || input;
  return { args, input: typed.replace(/(?<=[^\n])$/, "\n") };
}

/** Wraps a start command for a copy: it gets the installed packages, and a home folder that later commands share. */
export function inSandbox(line: string): string {
  const home =
    'mkdir -p .troupe-home; export HOME="$PWD/.troupe-home" npm_config_loglevel=silent npm_config_update_notifier=false';
  return `${home}; ${line.replace(/^PYTHONPATH=(\S+)(?= python3)/, 'PYTHONPATH=$1:"$$PYTHONPATH"')}`;
}
