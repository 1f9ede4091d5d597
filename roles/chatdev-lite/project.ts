import { unlessUnusable } from "../../actions/job.js";
import { revise } from "../../actions/project/revise.js";
import { askForFile, fenced } from "../../actions/project/source.js";
import { cut, sections } from "../../actions/text.js";
import type { NodeContext } from "../../src/graph/index.js";
import type { SourceFile } from "./listing.js";

/** The attributes that the company's own steps read. */
export interface Project {
  readonly task: string;
  readonly directory: string;
  readonly language: "python" | "javascript";
  /** What the latest phase wrote. */
  readonly files: readonly SourceFile[];
  /** All the files, as they are on disk. */
  readonly sources: readonly SourceFile[];
  readonly sample_input: string;
  /** Empty while the code has changed since it last ran. */
  readonly status: "" | "runs" | "fails";
  readonly test_reports: string;
  readonly review_comments: string;
  /** The files whose latest change was rejected, because it would have deleted code. */
  readonly unchanged: readonly string[];
  readonly requirements: string;
  readonly manual: string;
}

type Context = NodeContext & { readonly attributes: Project };

const secondsToRun = 10;
const mainFiles = { python: "main.py", javascript: "main.js" };
/** Matches an empty function or a TODO note. An empty class or handler does not count. */
const stub =
  /^[ \t]*(async )?def .*:[ \t]*\n([ \t]*(#.*|"""[^"]*""")\n)*[ \t]*(pass|\.\.\.)[ \t]*$|raise NotImplementedError|(#|\/\/) ?TODO:|new Error\(.[Nn]ot implemented/m;

/** Picks an empty folder, and checks that code can run before any model call. */
export async function setUp(name: string, task: string, ctx: NodeContext): Promise<object> {
  await ctx.exec({ command: "exit 0" });
  return { task, directory: await ctx.files.createFolder(name) };
}

/** Writes the latest files, so that what the next phase is shown is what is on disk. */
export async function saveCode(ctx: Context): Promise<object> {
  const { attributes, files: workspace } = ctx;
  const unchanged = new Set(attributes.unchanged);
  const { directory, language, files, sources: before } = attributes;
  const byName = new Map(before.map((file) => [file.filename.toLowerCase(), file]));
  for (const { filename: given, code: draft } of files) {
    const filename = given || (findClosestFile(draft, before) ?? mainFiles[language]);
    const old = byName.get(filename.toLowerCase());
    const code = old ? await reviseFile(ctx, old, draft) : draft;
    if (code === undefined) {
      unchanged.add(old?.filename ?? filename);
      continue;
    }
    const file = { filename: old?.filename ?? filename, code };
    unchanged.delete(file.filename);
    byName.set(filename.toLowerCase(), file);
    await workspace.write(`${directory}/${file.filename}`, file.code);
  }
  // Otherwise a package.json in a parent folder would set the module type, but only outside the sandbox.
  if (!byName.has("package.json") && [...byName.keys()].some((name) => name.endsWith(".js")))
    await workspace.write(`${directory}/package.json`, "{}\n");
  const sources = [...byName.values()];
  return {
    sources,
    unchanged: [...unchanged],
    codes: sources.map(({ filename, code }) => `${filename}:\n\`\`\`\n${code}\`\`\``).join("\n\n"),
    unimplemented_file: sources.find(({ code }) => stub.test(code))?.filename ?? "",
    command: startCommand(language, sources).join(" "),
    status: "",
  };
}

/** A new version of a file. Asks again if it omits code. Undefined if no complete version comes. */
function reviseFile(
  ctx: Context,
  { filename: path, code: before }: SourceFile,
  draft: string,
): Promise<string | undefined> {
  const { task: request, test_reports, review_comments, status } = ctx.attributes;
  const task = status === "fails" ? `Put this right:\n${test_reports}` : review_comments;
  const prompt = sections(
    `The customer asks: ${request}`,
    task,
    `This is ${fenced(path, before)}`,
    `Make this change to ${fenced(path, draft)}`,
  );
  return unlessUnusable(
    revise(ctx, { path, before, request, task, isUsers: false }, async (check, objection) => {
      try {
        check(draft);
        return draft;
      } catch (error) {
        return askForFile(ctx, path, sections(prompt, objection ?? `${(error as Error).message}.`), check);
      }
    }),
  );
}

/** The existing file that an unnamed code block is most likely a new version of. */
function findClosestFile(code: string, sources: readonly SourceFile[]): string | undefined {
  const lines = new Set(code.split("\n").filter((line) => line.trim() !== ""));
  const shared = (source: SourceFile): number => source.code.split("\n").filter((line) => lines.has(line)).length;
  return sources.toSorted((a, b) => shared(b) - shared(a))[0]?.filename;
}

/** Starts the program in the sandbox, unless this version has already run. */
export async function runProgram({ attributes, exec }: Context): Promise<Pick<Project, "status" | "test_reports">> {
  const { directory, language, sources, sample_input, status, test_reports } = attributes;
  if (status !== "") return { status, test_reports };
  if (startCommand(language, sources).length === 0)
    return { status: "fails", test_reports: `There is no ${mainFiles[language]} to start the program with.` };
  const input = sample_input === "" ? "" : `${sample_input.trimEnd()}\n`;
  const { exitCode, stdout, stderr, stoppedBy } = await exec({
    command: startCommand(language, sources),
    cwd: directory,
    input,
    timeout: secondsToRun,
  });
  const ending =
    exitCode === 0
      ? "It ran to its end."
      : stoppedBy === "time"
        ? `It was still running after ${secondsToRun} seconds.`
        : /^EOFError/m.test(stderr) && input !== ""
          ? "It ran until it wanted more input."
          : undefined;
  if (ending) return { status: "runs", test_reports: `${ending}\n${cut(stdout, -1000)}`.trim() };
  const why = stoppedBy ? `It was stopped at the limit on ${stoppedBy}.` : `It failed with exit code ${exitCode}.`;
  return { status: "fails", test_reports: `${why}\n${cut(stderr || stdout, -2000)}`.trim() };
}

export async function finish(ctx: Context): Promise<object> {
  const { directory, sources, manual, requirements, language, unchanged } = ctx.attributes;
  const documents = Object.entries({ "manual.md": manual, "requirements.txt": requirements }).filter(
    ([, text]) => text.trim() !== "",
  );
  for (const [name, text] of documents) await ctx.files.write(`${directory}/${name}`, `${text.trim()}\n`);
  const { status, test_reports } = await runProgram(ctx);
  const files = [...new Set([...sources.map(({ filename }) => filename), ...documents.map(([name]) => name)])];
  const notes = unchanged.map((name) => `The last change to ${name} was not made, because it left code out.`);
  const report = sections(test_reports, ...notes);
  return { directory, files, command: startCommand(language, sources).join(" "), status, report };
}

/** Empty if it is unclear where the program starts. Running a library instead would prove nothing. */
function startCommand(language: Project["language"], sources: readonly SourceFile[]): string[] {
  const programs = sources.map(({ filename }) => filename).filter((name) => /\.(py|[cm]?js)$/i.test(name));
  const mains = programs.filter((name) => /(^|\/)main\.\w+$/i.test(name));
  const candidates = mains.length > 0 ? mains : programs;
  const file =
    candidates.length === 1 ? candidates[0] : mains.find((name) => name.toLowerCase() === mainFiles[language]);
  return file === undefined ? [] : [/\.py$/i.test(file) ? "python3" : "node", file.replace(/^-/, "./-")];
}
