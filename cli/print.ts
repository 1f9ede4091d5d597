import { fstatSync, writeFileSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { styleText } from "node:util";
import { sanitizeForTerminal } from "../src/human/terminal.js";
import type { Usage } from "../src/run/budget/ledger.js";
import { causeChain, describeError, isUsageError, messageOf, TroupeError } from "../src/util/errors.js";

const writeResult = process.stdout.write.bind(process.stdout);
let wasOutputLost = false;

/** A reader such as `head` may leave early, which is no error. */
function onWritten(error?: NodeJS.ErrnoException | null): void {
  if (!error || wasOutputLost || error.code === "EPIPE" || error.code === "ECONNRESET") return;
  wasOutputLost = true;
  say(`error: The output could not be written (${error.message}). Make room on the disk, or send it elsewhere.`, "red");
}

export function colorize(style: Parameters<typeof styleText>[0], text: string): string {
  return process.stderr.isTTY && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

/** Progress, on standard error. */
export function say(text: string, style?: Parameters<typeof styleText>[0]): void {
  process.stderr.write(`${style ? colorize(style, sanitizeForTerminal(text)) : sanitizeForTerminal(text)}\n`);
}

/** A result, on standard output. A pipe gets it exactly as it is. */
export function printResult(text: string): void {
  const shown = `${process.stdout.isTTY ? sanitizeForTerminal(text) : text}${text.endsWith("\n") ? "" : "\n"}`;
  try {
    // Node's own stream reports no error if only a part fits on the disk.
    if (fstatSync(process.stdout.fd).isFile()) writeFileSync(process.stdout.fd, shown);
    else writeResult(shown, onWritten);
  } catch (error) {
    onWritten(error as Error);
  }
}

/**
 * Waits for all output, and returns whether every result was written. Standard output is flushed by its own write,
 * since `reserveStandardOutput` may have redirected `process.stdout.write`.
 */
export async function flush(): Promise<boolean> {
  for (const write of [writeResult, process.stderr.write.bind(process.stderr)])
    await new Promise((flushed) => write("", flushed));
  return !wasOutputLost;
}

/** Keeps a module's own console.log out of a result that a program will read. */
export function reserveStandardOutput(): void {
  process.stdout.write = ((...parts: Parameters<typeof process.stderr.write>) =>
    process.stderr.write(...parts)) as typeof process.stdout.write;
}

export function usageError(message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", message);
}

function printError(error: unknown): void {
  say(`error: ${messageOf(error)}`, "red");
  // The stack helps only where the error is in code, and then only the frames of that code.
  const inCode = causeChain(error).find((cause) => !(cause instanceof TroupeError));
  const isOurs = error instanceof TroupeError && error.code !== "ACTION_FAILED" && error.code !== "INVALID_ARGUMENT";
  const frames = (inCode?.stack ?? "")
    .split("\n")
    .filter(
      (line) => /^\s+at .*[\\/]/.test(line) && !/node_modules|node:|[\\/]dist[\\/](src|cli|chunks)[\\/]/.test(line),
    );
  if (!isOurs && frames.length > 0) say(frames.slice(0, 5).join("\n"), "dim");
}

/** Prints a command's failure, and returns its exit code. With `json`, that is the result too, with the error in it. */
export function reportFailure(error: unknown, json?: object | false): number {
  if (json) printResult(JSON.stringify({ ...json, error: describeError(error) }));
  printError(error);
  return isUsageError(error) ? 2 : 1;
}

export function describeUsage(usage: Usage): string {
  const { calls, inputTokens, outputTokens, cachedInputTokens: read, cacheWriteTokens: written, cost } = usage;
  const cache = [read && `${read} from the cache`, written && `${written} written to the cache`].filter(Boolean);
  const input = `${inputTokens} tokens in${cache.length > 0 ? ` (${cache.join(", ")})` : ""}`;
  const dollars = describeCost(cost) ?? "cost unknown";
  return `${calls} ${calls === 1 ? "call" : "calls"}, ${input}, ${outputTokens} out, ${dollars}`;
}

export function describeCost(cost: number | null): string | undefined {
  return cost === null ? undefined : `$${cost.toFixed(cost > 0 && cost < 1 ? 4 : 2)}`;
}

/** A path from the working folder, if it lies within it. */
export function shortPath(path: string): string {
  const within = relative(process.cwd(), path);
  return within.startsWith("..") ? path : within || ".";
}

/** The `storage` of a result: a folder, which is absolute, or a name in a database, which must stay as it is. */
export function shortStorage(storage: string): string {
  return isAbsolute(storage) ? shortPath(storage) : storage;
}

/** A command that can be pasted into a shell. */
export function commandLine(words: string[]): string {
  const quote = (word: string): string =>
    process.platform === "win32" ? `"${word}"` : `'${word.replaceAll("'", "'\\''")}'`;
  const quoted = words.map((word) => (/^[\w./:=@-]+$/.test(word) ? word : quote(word)));
  // Under npm the command is not on the user's own PATH.
  return [process.env.npm_command ? "npx troupe" : "troupe", ...quoted].join(" ");
}
