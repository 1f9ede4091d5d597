import { extname, parse } from "node:path";
import { z } from "zod";
import { type ActionContext, type AskOptions, codeBlocks, extractCode, type Files } from "../../src/index.js";
import { cut, sections } from "../text.js";
import { type Revision, revise } from "./revise.js";

/** What these functions need of a project's folder. */
interface SourceFolder {
  readonly files: Files;
  readWhole(path: string): Promise<string | undefined>;
}

const languages = new Map(
  Object.entries({
    python: ".py",
    javascript: ".js .mjs .cjs .jsx",
    typescript: ".ts .mts .tsx",
    go: ".go",
    rust: ".rs",
    java: ".java",
    c: ".c .h",
    cpp: ".cpp .cc .hpp",
    csharp: ".cs",
    ruby: ".rb",
    php: ".php",
    kotlin: ".kt",
    swift: ".swift",
    bash: ".sh",
  }).flatMap(([language, suffixes]) => suffixes.split(" ").map((suffix) => [suffix, language] as const)),
);
/** A longer file of the user's is changed by edits, so that a model cannot drop the rest of it. */
const maxRewriteChars = 2000;
const maxShownWholeChars = 1500;
const declaration =
  /^\s*(export |module\.exports|(async )?(def|function) |class |interface |type |(pub )?(fn|struct|enum|trait|impl) |func |public )|^(const |[A-Z_]+ ?[=:])|^ {2,4}(async |static |get )?(?!if|for|while|switch|catch)\w+\(.*\{$/;

export function fileLanguage(path: string): string | undefined {
  return languages.get(extname(path).toLowerCase());
}

/** The programming language that most of these files are in. */
export function mainLanguage(paths: readonly string[]): string | undefined {
  const counts = new Map<string, number>();
  for (const language of paths.flatMap((path) => fileLanguage(path) ?? []))
    counts.set(language, (counts.get(language) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** The file that starts a program, if its name says so or it is the only one. */
export function findEntryFile(paths: readonly string[]): string | undefined {
  const programs = paths.filter(fileLanguage);
  const named = ["main", "__main__", "cli", "app", "index", "run", "game", "server"].flatMap((name) =>
    programs.filter((path) => parse(path).name === name),
  );
  return named[0] ?? (programs.length === 1 ? programs[0] : undefined);
}

export function isTest(path: string): boolean {
  return /(^|\/)(tests?|__tests__|spec)\/|(^|\/)test[_-]|[._-](test|spec)\.\w+$|(^|\/)tests?\.\w+$/i.test(path);
}

export function fenced(path: string, code: string): string {
  const marks = "`".repeat((code.match(/`{3,}/g) ?? []).reduce((max, run) => Math.max(max, run.length + 1), 3));
  return `${path}:\n${marks}${fileLanguage(path) ?? ""}\n${code.trimEnd()}\n${marks}`;
}

/** The interface of a file: its whole text if it is short, and otherwise its declarations. */
export function summarizeInterface(path: string, code: string): string {
  const lines = code.split(/\r?\n/).filter((line) => line.length < 300 && declaration.test(line));
  if (code.length <= maxShownWholeChars) return fenced(path, code);
  return fenced(path, cut(lines.join("\n") || code, 0, 2 * maxShownWholeChars)).replace(":\n", " (an outline):\n");
}

/** The words of a text that are worth searching code for. */
export function extractKeywords(text: string): string[] {
  return [...new Set(text.toLowerCase().match(/[\p{L}\p{N}_]{3,60}/gu) ?? [])].slice(0, 60);
}

/** The whole text, or if that is too long, the parts that are most relevant to `about`. */
export function relevantExcerpt(code: string, about: string, max: number): string {
  if (code.length <= max) return code;
  const parts = code.match(/[\s\S]{1,1000}(\n|$)|[\s\S]{1,1000}(?<![\ud800-\udbff])/g) ?? [];
  const lower = parts.map((part) => part.toLowerCase());
  const scores = parts.map((_, at) => (at === 0 ? Infinity : 0));
  for (const word of extractKeywords(about)) {
    const holders = lower.flatMap((part, at) => (part.includes(word) ? at : []));
    for (const at of holders) scores[at] = (scores[at] as number) + 1 / holders.length;
  }
  const best = new Set(
    [...scores.keys()].sort((a, b) => (scores[b] as number) - (scores[a] as number) || a - b).slice(0, max / 1000),
  );
  return parts.map((part, at) => (best.has(at) ? part : best.has(at - 1) ? "[...]\n" : "")).join("");
}

/** Asks for a whole file. `check` throws to have it written again. */
export function askForFile(
  ctx: Pick<ActionContext, "ask">,
  path: string,
  prompt: string,
  check?: (code: string) => void,
  options?: AskOptions,
): Promise<string> {
  return ctx.ask(sections(prompt, `Reply with the whole of ${path} in one fenced code block, and nothing else.`), {
    ...options,
    parse(reply) {
      const isEmpty = path.endsWith("__init__.py") && isEmptyFile(reply);
      const code = isEmpty ? "" : extractCode(reply, fileLanguage(path) ?? (extname(path).slice(1) || undefined));
      check?.(code);
      return code;
    },
  });
}

function isEmptyFile(reply: string): boolean {
  const blocks = codeBlocks(reply, "python");
  return blocks.length > 0 && blocks.every(({ code }) => code.trim() === "");
}

function editsSchemaFor(text: string, check: (code: string) => void) {
  const edit = z.object({
    old_text: z.string().describe("a passage that is in the file exactly once; empty to add at the end"),
    new_text: z.string(),
  });
  return z.object({ edits: z.array(edit).min(1) }).transform(({ edits }, issues) => {
    const edited = edits.reduce((code, { old_text, new_text }) => {
      // A model writes \n, whatever the file has.
      const inStyle = (part: string): string =>
        code.includes(old_text) && old_text.includes("\n")
          ? part
          : part.replace(/\r?\n/g, code.includes("\r\n") ? "\r\n" : "\n");
      if (old_text === "")
        return `${code}${inStyle(`${code.endsWith("\n") ? "" : "\n"}${new_text.replace(/\n?$/, "\n")}`)}`;
      const [before, after, ...more] = code.split(inStyle(old_text));
      if (after !== undefined && more.length === 0) return before + inStyle(new_text) + after;
      issues.addIssue(
        `${JSON.stringify(cut(old_text, 0, 80))} is ${after === undefined ? "not in the file" : "in the file more than once"}`,
      );
      return code;
    }, text);
    try {
      check(edited);
    } catch (error) {
      issues.addIssue((error as Error).message);
    }
    return edited;
  });
}

/** The names of the functions and classes at the top level of some code. */
export function definedIn(code: string): string[] {
  return [...code.matchAll(/^(?:export )?(?:async )?(?:def|class|function) (\w+)/gm)].map(([, name]) => name as string);
}

/** Asks for a file's new text, and writes nothing. `max` is how many characters of the old text are shown. */
export async function draftSource(
  ctx: ActionContext,
  folder: SourceFolder,
  context: string,
  change: Omit<Revision, "before" | "byEdits">,
  { max, ...options }: AskOptions & { readonly max: number },
): Promise<string> {
  const { path, task, isUsers } = change;
  const before = await folder.readWhole(path);
  if (before === undefined) return askForFile(ctx, path, sections(context, task), undefined, options);
  const prompt = sections(
    context,
    `This is ${fenced(path, relevantExcerpt(before, `${task} ${context}`, max))}`,
    `${task} Change only what must change.`,
  );
  const byEdits = before.length > (isUsers ? maxRewriteChars : max);
  return revise(ctx, { ...change, before, byEdits }, (check, objection) =>
    byEdits
      ? ctx.ask(sections(prompt, objection), { ...options, schema: editsSchemaFor(before, check) })
      : askForFile(ctx, path, sections(prompt, objection), check, options),
  );
}

/** Writes a file. One that is there keeps its line breaks and its byte-order mark. */
export async function saveSource(folder: SourceFolder, path: string, code: string): Promise<void> {
  const before = await folder.readWhole(path);
  if (before === undefined) await folder.files.write(path, code);
  else if (code !== before) await folder.files.rewrite(path, code);
}
