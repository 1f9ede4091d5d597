import type { NodeContext } from "../../src/graph/index.js";
import type { SourceFile } from "./listing.js";

/** The attributes that the company's own steps read. */
export interface Project {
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
  readonly requirements: string;
  readonly manual: string;
}

type Context = NodeContext & { readonly attributes: Project };

const secondsToRun = 10;
const mainFiles = { python: "main.py", javascript: "main.js" };
/** A function with nothing in it, or a note that something is left to do. An empty class or handler is not one. */
const stub =
  /^[ \t]*(async )?def .*:[ \t]*\n([ \t]*(#.*|"""[^"]*""")\n)*[ \t]*(pass|\.\.\.)[ \t]*$|raise NotImplementedError|(#|\/\/) ?TODO:|new Error\(.[Nn]ot implemented/m;

/** Takes a folder that holds nothing, and proves that code can run before any model is paid. */
export async function setUp(name: string, task: string, ctx: NodeContext): Promise<object> {
  await ctx.exec({ command: "exit 0" });
  return { task, directory: await ctx.files.createFolder(name) };
}

/** Writes the latest files, so that what the next phase is shown is what is on disk. */
export async function saveCode({ attributes, files: workspace }: Context): Promise<object> {
  const { directory, language, files, sources: before } = attributes;
  const byName = new Map(before.map((file) => [file.filename.toLowerCase(), file]));
  for (const { filename: given, code } of files) {
    const filename = given || (mostLike(code, before) ?? mainFiles[language]);
    const file = { filename: byName.get(filename.toLowerCase())?.filename ?? filename, code };
    byName.set(filename.toLowerCase(), file);
    await workspace.write(`${directory}/${file.filename}`, file.code);
  }
  // Or a package.json further up would decide how Node reads the code, which it does not in the sandbox.
  if (!byName.has("package.json") && [...byName.keys()].some((name) => name.endsWith(".js")))
    await workspace.write(`${directory}/package.json`, "{}\n");
  const sources = [...byName.values()];
  return {
    sources,
    codes: sources.map(({ filename, code }) => `${filename}:\n\`\`\`\n${code}\`\`\``).join("\n\n"),
    unimplemented_file: sources.find(({ code }) => stub.test(code))?.filename ?? "",
    command: commandOf(language, sources).join(" "),
    status: "",
  };
}

/** The file that some code with no name is a new version of. */
function mostLike(code: string, sources: readonly SourceFile[]): string | undefined {
  const lines = new Set(code.split("\n").filter((line) => line.trim() !== ""));
  const shared = (source: SourceFile): number => source.code.split("\n").filter((line) => lines.has(line)).length;
  return sources.toSorted((a, b) => shared(b) - shared(a))[0]?.filename;
}

/** Starts the program in the sandbox, unless it has run as it now is. */
export async function runProgram({ attributes, exec }: Context): Promise<Pick<Project, "status" | "test_reports">> {
  const { directory, language, sources, sample_input, status, test_reports } = attributes;
  if (status !== "") return { status, test_reports };
  if (commandOf(language, sources).length === 0)
    return { status: "fails", test_reports: `There is no ${mainFiles[language]} to start the program with.` };
  const input = sample_input === "" ? "" : `${sample_input.trimEnd()}\n`;
  const { exitCode, stdout, stderr, stoppedBy } = await exec({
    command: commandOf(language, sources),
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
  if (ending) return { status: "runs", test_reports: `${ending}\n${stdout.slice(-1000)}`.trim() };
  const why = stoppedBy ? `It was stopped at the limit on ${stoppedBy}.` : `It failed with exit code ${exitCode}.`;
  return { status: "fails", test_reports: `${why}\n${(stderr || stdout).slice(-2000)}`.trim() };
}

export async function finish(ctx: Context): Promise<object> {
  const { directory, sources, manual, requirements, language } = ctx.attributes;
  const documents = Object.entries({ "manual.md": manual, "requirements.txt": requirements }).filter(
    ([, text]) => text.trim() !== "",
  );
  for (const [name, text] of documents) await ctx.files.write(`${directory}/${name}`, `${text.trim()}\n`);
  const { status, test_reports } = await runProgram(ctx);
  const files = [...new Set([...sources.map(({ filename }) => filename), ...documents.map(([name]) => name)])];
  return { directory, files, command: commandOf(language, sources).join(" "), status, report: test_reports };
}

/** Empty if it is unclear where the program starts. Running a library instead would prove nothing. */
function commandOf(language: Project["language"], sources: readonly SourceFile[]): string[] {
  const programs = sources.map(({ filename }) => filename).filter((name) => /\.(py|[cm]?js)$/i.test(name));
  const mains = programs.filter((name) => /(^|\/)main\.\w+$/i.test(name));
  const candidates = mains.length > 0 ? mains : programs;
  const file =
    candidates.length === 1 ? candidates[0] : mains.find((name) => name.toLowerCase() === mainFiles[language]);
  return file === undefined ? [] : [/\.py$/i.test(file) ? "python3" : "node", file.replace(/^-/, "./-")];
}
