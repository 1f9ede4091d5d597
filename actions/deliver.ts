import { realpathSync, rmSync } from "node:fs";
import { join, posix, relative, resolve } from "node:path";
import { Action, type ActionContext, type Actor, type Message, type MessageInput } from "../src/index.js";
import { findToolchain } from "./checks/toolchains.js";
import { startOf } from "./checks/usage.js";
import type { Verdict } from "./checks/verify.js";
import { type Project, prdData, type Report, reportData, testRunData, testsData } from "./documents.js";
import {
  jobMessages,
  knownProject,
  latestCode,
  latestData,
  readSettings,
  requireResult,
  whyStopped,
  writtenSoFar,
} from "./job.js";
import { handOver } from "./project/deliver-branch.js";
import { ProjectFolder } from "./project/folder.js";
import { unlessRefused } from "./project/git.js";
import { fileLanguage, findEntryFile, isTest, mainLanguage } from "./project/source.js";
import { describeReport } from "./report.js";
import { cut, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

const maxSubject = 72;

/** Commits the work, and reports on it. In an existing project, the commit goes to a new branch. */
export class Deliver extends Action<Report> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "Deliver", output: reportData });
  }

  /** Reports a failure if the project fails a check, or could not be verified although tests were enabled. */
  override failureOf({ data }: Message, role: Actor): string | undefined {
    const { status } = data as Report;
    const { runTests, implement } = readSettings({ role });
    if (status === "failing") return "The project fails a check.";
    return status === "unverified" && runTests && implement ? "The project could not be verified." : undefined;
  }

  /** Commits the project, and returns the `Report`. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const project = requireResult(knownProject(ctx), this, "WriteCode");
    const { origin, root } = project;
    const folder = new ProjectFolder(ctx, project);
    const { implement, projectName } = readSettings(ctx);
    const { status, command, output, evidence }: Verdict = latestData(ctx, "RunTests", testRunData) ?? {
      status: "unverified",
      command: "",
      output: implement ? "No tests were run." : "No code was asked for.",
      evidence: [],
    };
    const start = origin ? undefined : howToStart(ctx);
    const tests = evidence.find(({ check, command }) => check === "new tests" && command)?.command ?? "";
    const tracked = await folder.tracked();
    const written = writtenSoFar(ctx);
    if (!origin && !written.includes("README.md"))
      written.push(await folder.files.write("README.md", renderReadme(ctx, project, start, tests)));
    const subject = commitSubject(project.request);
    const body = subject !== project.request.trim() && cut(project.request, 0, 4000);
    const message = sections(subject, body, `Tests: ${status}`);
    const files = await ctx.step("commit", () => commit(folder, written, message, origin?.base));

    const given =
      origin && files.length > 0
        ? await ctx.step("hand over", () => handOver(ctx.workspace, project, origin, status === "failing"))
        : undefined;
    const oldTests = files.filter((path) => isTest(path) && tracked.includes(path));
    const causes = jobMessages(ctx).map(({ cause_by }) => cause_by);
    const stopped = whyStopped(ctx);
    const dropped = latestData(ctx, "WriteTests", testsData)?.dropped;
    const { reproduced, repair } = latestCode(ctx) ?? {};
    const notes = [
      reproduced && `This example was made from the request's words, so read it: ${reproduced.replaceAll("\n", "; ")}`,
      repair?.account,
      projectName && !origin && root !== projectName && `${projectName} was taken, so the project is in ${root}.`,
      causes.includes("FixTests") && "The new tests were corrected after they had failed, so read them.",
      dropped && `These tests by a small model were not accepted, and are left out: ${dropped}`,
      status !== "verified" && stopped && `The engineer stopped: ${stopped}`,
      origin?.hadChanges &&
        "Your uncommitted changes are as you left them. They were not seen or tested, and are not in the commit.",
      oldTests.length > 0 && `Tests that the project had were changed, so read them: ${oldTests.join(", ")}.`,
      origin && (given?.note ?? "Nothing was changed, so no branch was made."),
    ].filter((note) => typeof note === "string" && note !== "") as string[];
    if (origin) await ctx.step("remove the copy", () => removeCopy(ctx.workspace, root));

    const directory = posix.join(origin?.path ?? root, project.folder);
    const fixes = causes.filter((cause) => cause === "FixBug" || cause === "FixTests").length;
    const data = {
      status,
      command,
      output,
      evidence,
      directory,
      branch: origin ? given?.branch : "main",
      files,
      start,
      fixes,
      notes,
    };
    return {
      content: describeReport(data, relative(".", resolve(realpathSync(ctx.workspace), directory)) || ".", ctx.usage),
      data,
    };
  }
}

function howToStart(ctx: ActionContext): string | undefined {
  const { trial, start } = latestData(ctx, "WriteTests", testsData) ?? {};
  if (trial) return startOf(trial) ?? start;
  const paths = latestCode(ctx)?.sources.map(({ file }) => file) ?? [];
  if (paths.includes("index.html"))
    return "python3 -m http.server --bind 127.0.0.1 8000  # then open http://127.0.0.1:8000";
  const entry = findEntryFile(paths);
  return (entry && findToolchain(fileLanguage(entry))?.start(entry)) ?? start;
}

/** A request's first line, cut between words if it is too long for a commit's subject. */
function commitSubject(request: string): string {
  const line = request.trim().split("\n")[0]?.trim() ?? "";
  return line.length <= maxSubject ? line : `${cut(line, 0, maxSubject - 2).replace(/(?<=.{20})[\s,;:]+\S*$/, "")}…`;
}

function renderReadme(
  ctx: ActionContext,
  { name, request, docs }: Project,
  start: string | undefined,
  tests: string,
): string {
  const { sources = [], packages = [] } = latestCode(ctx) ?? {};
  const language = mainLanguage(sources.map(({ file }) => file));
  const setUp = (packages.length > 0 || language === "typescript") && findToolchain(language)?.setUp;
  const shell = (...lines: (string | false | undefined)[]): string =>
    `\`\`\`sh\n${lines.filter(Boolean).join("\n")}\n\`\`\``;
  const listed = sources.map(({ file }) => `\`${file}\``).join(", ");
  return `${sections(
    `# ${name}`,
    latestData(ctx, "WritePRD", prdData)?.summary ?? request,
    sources.length > 0 &&
      sections(
        "## Run it",
        start
          ? shell(setUp, start)
          : sections(setUp && shell(setUp), `It has no file that starts it. Import what you need from ${listed}.`),
      ),
    tests && sections("## Test it", shell(tests)),
    writtenSoFar(ctx).some((path) => path.startsWith(`${docs}/`)) && `Its documents are in [${docs}](${docs}).`,
  )}\n`;
}

/** Commits only what the company wrote, and no files that its programs left behind. Returns the changed files. */
async function commit(
  folder: ProjectFolder,
  written: readonly string[],
  message: string,
  base?: string,
): Promise<string[]> {
  await folder.git("update-index", "--add", "--remove", "--", ...written.map((path) => folder.fromTop(path)));
  // The commit already exists if this step was interrupted.
  if ((await unlessRefused(folder.git("diff", "--cached", "--quiet"))) === undefined)
    await folder.git("commit", "--quiet", "--message", message);
  return base ? folder.listed("diff", "--name-only", "-z", base, "HEAD") : folder.listed("ls-files", "-z");
}

function removeCopy(workspace: string, root: string): void {
  // A saved run could name any folder.
  if (/^\.copies\/[\w-]+$/.test(root)) rmSync(join(workspace, root), { recursive: true, force: true });
}
