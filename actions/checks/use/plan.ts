import { posix } from "node:path";
import { z } from "zod";
import type { ActionContext } from "../../../src/index.js";
import { projectFile } from "../../documents.js";
import { unlessUnusable } from "../../job.js";
import { modelCapability } from "../../model.js";
import type { ProjectFolder } from "../../project/folder.js";
import { fenced, fileLanguage, relevantExcerpt } from "../../project/source.js";
import { cut, sections } from "../../text.js";
import { parseCommandLine, shellQuote, withArguments } from "./command-line.js";
import { type EntryPoint, findEntryPoints } from "./entry-points.js";
import { Sources } from "./sources.js";
import type { CommandTrial, Gestures, PageTrial, ServerTrial, Trial, TrialRequest } from "./trial.js";

/** An entry point, with the code that the model is shown. */
type EntryWithCode = EntryPoint & { readonly code: string };
type Ask = <Schema extends z.ZodType>(task: string, schema: Schema) => Promise<z.output<Schema> | undefined>;

const maxCodeChars = 12_000;
const maxRuns = 5;
const maxRequests = 8;
const maxGestures = 12;
const system = "You try out a program as its user would.";
const aboutUse =
  "argv argparse add_argument parseArgs usage option command input route get post listen addEventListener key button";

const texts = z.array(z.string());
const gestures = { keys: texts, clicks: texts };
const askForGestures =
  'In "keys", list up to 6 keys that a user would press on the page, such as "ArrowLeft" or "Enter". In "clicks", list CSS selectors of up to 4 elements that they would click. Either may be empty.';

/** Plans how to try the result of a job. A library needs no model call, and a program at most one. */
export async function planTrial(
  ctx: ActionContext,
  folder: ProjectFolder,
  {
    request,
    changed,
    isNew,
    onlyImports,
  }: { request: string; changed: readonly string[]; isNew: boolean; onlyImports?: boolean },
): Promise<Trial> {
  const room = Math.min((await modelCapability(ctx)).room / 5, maxCodeChars);
  const { entries, modules, skipped } = await ctx.step("find programs", async () => {
    const committed = new Set([...(await folder.tracked()), ...changed]);
    const sources = new Sources(
      folder,
      (await folder.paths()).filter((path) => committed.has(path)),
    );
    const found = findEntryPoints(sources, changed, isNew, onlyImports);
    return {
      ...found,
      entries: found.entries.map(
        (entry): EntryWithCode => ({ ...entry, files: [], code: codeForPrompt(entry, sources, request, room) }),
      ),
    };
  });
  const programs: Trial["programs"] = [];
  for (const entry of entries) {
    const ask: Ask = (task, schema) =>
      unlessUnusable(
        ctx.ask(sections(`The request:\n${cut(request, 0, 2000)}`, entry.code, task), { schema, system, tools: [] }),
      );
    programs.push(await { command: planCommand, server: planServer, page: planPage }[entry.kind](entry, ask));
  }
  return { programs, modules, ...(skipped?.length > 0 && { skipped }) };
}

function codeForPrompt({ files, pages = [] }: EntryPoint, sources: Sources, request: string, max: number): string {
  const shown = [...new Set([...files.slice(0, 1), ...pages.slice(0, 1), ...files.filter(fileLanguage)])].slice(0, 4);
  let room = max;
  return sections(
    ...shown.map((path, at) => {
      if (room < 1000) return undefined;
      const code = sources
        .code(path)
        .replace(/<style[\s\S]*?<\/style>/g, "")
        .replace(/\n\s*\n/g, "\n");
      const part = relevantExcerpt(
        code,
        `${aboutUse} ${request}`,
        at < shown.length - 1 ? Math.min(room, Math.max(max * 0.6, 2000)) : room,
      );
      room -= part.length;
      return fenced(path, part);
    }),
  );
}

function gapFor(what: string): { gap: string } {
  return { gap: `the model gave no usable ${what}` };
}

async function planCommand(entry: EntryPoint, ask: Ask): Promise<CommandTrial> {
  const { start, needs, takesInput } = entry;
  const bare: CommandTrial = { kind: "command", start, needs, runs: [{ args: [], input: "" }], files: [] };
  if (needs || !takesInput) return bare;
  const answer = await ask(
    sections(
      `The program is started with: ${start}`,
      'In "commands", write 1 to 3 command lines that use its main features, with real and valid arguments. In "input", write the lines that a user would type while it runs, or "" if it reads none. In "files", give each input file that your commands name, with a few lines of valid content.',
    ),
    z.object({ commands: texts, input: z.string(), files: z.array(z.object({ path: z.string(), text: z.string() })) }),
  );
  const runs =
    answer?.commands.flatMap((line) => parseCommandLine(line, entry, answer.input) ?? []).slice(0, maxRuns) ?? [];
  const files = answer?.files.flatMap(({ path, text }) => {
    const { data } = projectFile.safeParse(path);
    return data && !fileLanguage(data) ? { path: data, text } : [];
  });
  // Printing the help text does not exercise the program.
  if (runs.every(({ args }) => args.includes("--help") || args.includes("-h")))
    return { ...bare, ...gapFor("arguments") };
  return { ...bare, runs, files: files ?? [] };
}

async function planServer(entry: EntryPoint, ask: Ask): Promise<ServerTrial> {
  const hasPage = Boolean(entry.pages?.length);
  const answer = await ask(
    sections(
      'In "requests", write 2 to 5 valid HTTP requests that use the main routes of this server, in a sensible order. Write each as the method, the path and any JSON body, like: POST /path {"field": "value"}',
      entry.takesInput &&
        `In "command", write the line that starts it, with any arguments that it needs: ${entry.start}`,
      hasPage && askForGestures,
    ),
    z.object({
      requests: texts,
      ...(entry.takesInput && { command: z.string() }),
      ...(hasPage && gestures),
    }) as z.ZodType<{ requests: string[]; command?: string } & Partial<Gestures>>,
  );
  const requests = answer?.requests.flatMap((line) => parseRequest(line) ?? []).slice(0, maxRequests) ?? [];
  const front = requests.some(({ method, path }) => method === "GET" && path === "/")
    ? []
    : [{ method: "GET", path: "/", body: "" }];
  return {
    kind: "server",
    start: withArguments(entry.start, parseCommandLine(answer?.command ?? "", entry, "")?.args ?? []),
    requests: [...requests, ...front],
    hasPage,
    ...gesturesIn(answer),
    ...(requests.length === 0 && gapFor("requests")),
  };
}

/** Keeps only the path of a URL, so that a request can go only to the project's server. */
function parseRequest(line: string): TrialRequest | undefined {
  const form = /^\s*(GET|POST|PUT|PATCH|DELETE|HEAD)\s+(?:https?:\/\/[^/\s]+)?(\/\S*)(?: HTTP\/[\d.]+)?\s*(.*)$/is;
  const [, method, path, body = ""] = form.exec(line) ?? [];
  if (!method || !path) return undefined;
  const ascii = path.replace(/[^!-~]+/g, (text) => Buffer.from(text).toString("hex").replace(/../g, "%$&"));
  return { method: method.toUpperCase(), path: ascii, body: body.trim().replace(/^'(.*)'$/s, "$1") };
}

async function planPage({ root = ".", pages = [] }: EntryPoint, ask: Ask): Promise<PageTrial> {
  const answer = await ask(askForGestures, z.object(gestures));
  // Use a server, since a browser does not load modules from file: URLs.
  const serve = `python3 -m http.server 8000 --bind 127.0.0.1${root === "." ? "" : ` --directory ${shellQuote(`./${root}`)}`}`;
  const start = `${serve}  # then open http://localhost:8000/${encodeURI(posix.relative(root, pages[0] as string))}`;
  return {
    kind: "page",
    start,
    root,
    pages: [...pages],
    ...gesturesIn(answer),
    ...(!answer && gapFor("keys and clicks")),
  };
}

function gesturesIn({ keys = [], clicks = [] }: Partial<Gestures> = {}): Gestures {
  return { keys: keys.slice(0, maxGestures), clicks: clicks.slice(0, maxGestures) };
}
