import { inflateSync } from "node:zlib";
import { z } from "zod";
import type { Execution } from "../../../src/index.js";
import type { ProjectFolder } from "../../project/folder.js";
import { cut } from "../../text.js";

export const testSchema = z.object({
  /** The same in every copy of the project. It starts with the test's file or package. */
  name: z.string(),
  /** An expected failure and a todo are "skipped". */
  status: z.enum(["passed", "failed", "skipped"]),
  message: z.string().optional(),
});
export type Test = z.infer<typeof testSchema>;

/** One run of a test runner. */
export interface Suite {
  /** The command as a user would type it. */
  readonly command: string;
  /** The command that actually runs. `$TROUPE_TEST_TOOLS` is the folder that has the `reporters`. */
  readonly script?: string;
  /** Source code, by file name. */
  readonly reporters?: Readonly<Record<string, string>>;
  /** Code that reads the events from the output. */
  readonly reader?: string;
  /** How many runners must report that they finished. With none, the exit code is the only result. */
  readonly runners: number;
}

/** What a suite reported, up to its end or to the limit that stopped it. */
export interface Report {
  readonly tests: Test[];
  /** The files and tests that had started and not ended. */
  readonly running: string[];
  readonly ends: number;
  readonly broken: boolean;
  readonly run: Execution;
}

/*
 * Runs in the sandbox, around the tests. The events are { start }, { stop }, { name, status, message, broken } and { end }.
 * It prints them in batches as they come, since a limit kills it with the tests. All that it prints is journalled, so
 * names are compressed and messages are cut. Messages stay plain text, in which secrets can be redacted.
 */
const relay = String.raw`
const fs = require("node:fs"), { join, delimiter } = require("node:path");
const top = process.cwd(), tools = fs.mkdtempSync(join(require("node:os").tmpdir(), "troupe-tests-"));
for (const [name, code] of Object.entries(reporters)) fs.writeFileSync(join(tools, name), code);
const events = join(tools, "events"), source = fs.openSync(events, "w+");
const local = (text) => require("node:util").stripVTControlCharacters(String(text))
  .replaceAll("file://" + top + "/", "").replaceAll(top + "/", "");
const clip = (text, max) => text.length > max ? text.slice(0, max * 0.6) + "\n[...]\n" + text.slice(-max * 0.4) : text;
const running = new Set();
let tests = [], messages = {}, ends = 0, broken = false, isNews = false, counts = { failed: 0, skipped: 0 };
function emit(event) {
  isNews = true;
  if (event.start) running.add(local(event.start));
  if (event.stop ?? event.name) running.delete(local(event.stop ?? event.name));
  if (event.stop) for (const name of running) if (name.startsWith(event.stop + " > ")) running.delete(name);
  if (event.end) ends++;
  if (event.broken) broken = true;
  if (!event.status) return;
  const count = event.message ? counts[event.status]++ : Infinity;
  if (count < (event.status === "failed" ? 300 : 20)) {
    const lines = local(event.message).split("\n").filter((line) => line.trim() && !/^\s*at .*(node:|node_modules|troupe-tests-)/.test(line));
    messages[tests.length] = clip(lines.join("\n"), count < 30 ? 1200 : 200);
  }
  tests.push([local(event.name), event.status]);
}
let unread = Buffer.alloc(0);
function flush() {
  for (let piece, size; (size = fs.readSync(source, (piece = Buffer.alloc(1 << 18)))) > 0; )
    unread = Buffer.concat([unread, piece.subarray(0, size)]);
  const end = unread.lastIndexOf(10) + 1;
  for (const line of unread.toString("utf8", 0, end).split("\n")) if (line) emit(JSON.parse(line));
  unread = unread.subarray(end);
  if (!isNews) return;
  const packed = require("node:zlib").deflateSync(JSON.stringify(tests)).toString("base64");
  console.log(JSON.stringify({ packed, messages, running: [...running].slice(-20), ends, broken }));
  [tests, messages, isNews] = [[], {}, false];
}
let room = 3000, tail = "", line = "";
function show(text) {
  process.stderr.write(text.slice(0, room));
  tail = (tail + text.slice(room)).slice(-3000);
  room = Math.max(0, room - text.length);
}
function read(text) {
  if (!reader) return show(local(text));
  const lines = (line + text).split("\n");
  line = lines.pop().slice(0, 1e6);
  for (const whole of lines) show(local(reader(whole, emit, true)));
  reader(line, emit, false);
}
const extended = (name, ...paths) => paths.concat(process.env[name] || []).join(delimiter);
const env = { ...process.env, TROUPE_TEST_TOOLS: tools, TROUPE_TEST_EVENTS: events, TROUPE_TEST_TOP: top,
  PYTHONPATH: extended("PYTHONPATH", tools), PATH: extended("PATH", join(top, "node_modules/.bin")) };
const shell = fs.existsSync("/bin/bash") ? "/bin/bash" : true;
const child = require("node:child_process").spawn(script, { shell, env, stdio: ["ignore", "pipe", "pipe"] });
for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", read);
const timer = setInterval(flush, 500);
// A server that the tests left running holds the pipes open.
child.on("exit", () => setTimeout(() => (child.stdout.destroy(), child.stderr.destroy()), 1000).unref());
child.on("close", (code) => {
  clearInterval(timer);
  flush();
  process.stderr.write(tail.length === 3000 ? "\n[...]\n" + tail : tail);
  fs.rmSync(tools, { recursive: true, force: true });
  process.exitCode = code ?? 1;
});
`;

const batchSchema = z.object({
  packed: z.string(),
  messages: z.record(z.string(), z.string()),
  running: z.array(z.string()),
  ends: z.int(),
  broken: z.boolean(),
});
const packedSchema = z.array(z.tuple([z.string(), testSchema.shape.status]));
/** Enough for the names of about a million tests. */
const maxOutput = 16_000_000;

/** Runs a suite in the sandbox. `timeout` is in seconds. */
export async function runWithReporter(
  folder: ProjectFolder,
  suite: Suite,
  timeout?: number,
  loopback?: true,
): Promise<Report> {
  const { command, script = command, reporters = {}, reader } = suite;
  const input = `const script = ${JSON.stringify(script)}, reporters = ${JSON.stringify(reporters)}, reader = ${reader};${relay}`;
  // The last argument only says, in the log, what is being run.
  const run = await folder.exec(["node", "--input-type=commonjs", "-", cut(command, 0, 200)], {
    input,
    timeout,
    maxOutput,
    loopback,
  });
  // After the last line break comes nothing, or a batch that a kill cut short.
  const batches = run.stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => batchSchema.parse(JSON.parse(line)));
  const tests = batches.flatMap(({ packed, messages }) =>
    packedSchema
      .parse(JSON.parse(inflateSync(Buffer.from(packed, "base64")).toString()))
      .map(([name, status], at): Test => ({ name, status, ...(messages[at] && { message: messages[at] }) })),
  );
  const { running = [], ends = 0, broken = false } = batches.at(-1) ?? {};
  return { tests, running, ends, broken, run: { ...run, stdout: "" } };
}
