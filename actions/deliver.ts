import { realpathSync, rmSync } from "node:fs";
import { join, posix, relative, resolve } from "node:path";
import { Action, type ActionContext, type Actor, type Message, type MessageInput, type Usage } from "../src/index.js";
import { type Project, prdData, type Report, reportData, testRunData, testsData } from "./documents.js";
import { codeOf, jobOf, knownProject, latestOf, needed, settingsOf, writtenSoFar } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { git, unlessRefused } from "./project/git.js";
import { slugOf } from "./project/open.js";
import { isTest, languageOf } from "./project/source.js";
import { toolchainOf } from "./testing/toolchains.js";
import { startOf, type Verdict } from "./testing/verify.js";
import { bullets, cut, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** Commits the work, and reports on it. In an existing project, the commit goes to a new branch. */
export class Deliver extends Action<Report> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "Deliver", output: reportData });
  }

  override failureOf({ data }: Message, role: Actor): string | undefined {
    const { status } = data as Report;
    const { runTests, implement } = settingsOf({ role });
    if (status === "failing") return "The project's tests do not pass.";
    return status === "unverified" && runTests && implement ? "The project could not be verified." : undefined;
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const project = needed(knownProject(ctx), this, "WriteCode");
    const { origin, root } = project;
    const folder = new ProjectFolder(ctx, project);
    const { implement, projectName } = settingsOf(ctx);
    const { status, command, output, failed }: Verdict = latestOf(ctx, "RunTests", testRunData) ?? {
      status: "unverified",
      command: "",
      output: implement ? "No tests were run." : "No code was asked for.",
    };
    const start = origin ? undefined : howToStart(ctx);
    const tests = failed === "start" ? "" : command;
    const tracked = await folder.tracked();
    const written = [
      ...writtenSoFar(ctx),
      ...(origin ? [] : [await folder.files.write("README.md", readmeOf(ctx, project, start, tests))]),
    ];
    const message = sections(
      cut(project.request.trim().split("\n")[0] ?? "", 0, 72),
      project.request.length > 72 && cut(project.request, 0, 4000),
      `Tests: ${status}`,
    );
    const files = await ctx.step("commit", () => commit(folder, written, message, origin?.base));

    const given =
      origin && files.length > 0
        ? await ctx.step("hand over", () => handOver(ctx.workspace, project, origin))
        : undefined;
    const oldTests = files.filter((path) => isTest(path) && tracked.includes(path));
    const causes = jobOf(ctx).map(({ cause_by }) => cause_by);
    const notes = [
      projectName && !origin && root !== projectName && `${projectName} was taken, so the project is in ${root}.`,
      causes.includes("FixTests") && "The new tests were corrected after they had failed, so read them.",
      origin?.failedBefore && "The project's own tests did not pass before this change.",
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
      directory,
      branch: origin ? given?.branch : "main",
      files,
      start,
      fixes,
      notes,
    };
    return {
      content: describe(data, relative(".", resolve(realpathSync(ctx.workspace), directory)) || ".", ctx.usage),
      data,
    };
  }
}

function howToStart(ctx: ActionContext): string | undefined {
  const paths = codeOf(ctx)?.sources.map(({ file }) => file) ?? [];
  if (paths.includes("index.html"))
    return "python3 -m http.server --bind 127.0.0.1 8000  # then open http://127.0.0.1:8000";
  return startOf(paths) ?? latestOf(ctx, "WriteTests", testsData)?.start;
}

function readmeOf(
  ctx: ActionContext,
  { name, request, docs }: Project,
  start: string | undefined,
  tests: string,
): string {
  const { sources = [], packages = [] } = codeOf(ctx) ?? {};
  const language = languageOf(sources.map(({ file }) => file));
  const setUp = (packages.length > 0 || language === "typescript") && toolchainOf(language)?.setUp;
  const shell = (...lines: (string | false | undefined)[]): string =>
    `\`\`\`sh\n${lines.filter(Boolean).join("\n")}\n\`\`\``;
  const listed = sources.map(({ file }) => `\`${file}\``).join(", ");
  return `${sections(
    `# ${name}`,
    latestOf(ctx, "WritePRD", prdData)?.summary ?? request,
    sources.length > 0 &&
      sections(
        "## Run it",
        start
          ? shell(setUp, start)
          : sections(setUp && shell(setUp), `It has no file that starts it. Import what you need from ${listed}.`),
      ),
    tests && sections("## Test it", shell(tests)),
    `The requirements, the design and the tasks are in [${docs}](${docs}).`,
  )}\n`;
}

/** Commits only what the company wrote, and nothing that its programs left behind. Gives the files that differ. */
async function commit(
  folder: ProjectFolder,
  written: readonly string[],
  message: string,
  base?: string,
): Promise<string[]> {
  await folder.git("update-index", "--add", "--remove", "--", ...written.map((path) => folder.fromTop(path)));
  // A commit is already there if this step was cut short.
  if ((await unlessRefused(folder.git("diff", "--cached", "--quiet"))) === undefined)
    await folder.git("commit", "--quiet", "--message", message);
  return base ? folder.listed("diff", "--name-only", "-z", base, "HEAD") : folder.listed("ls-files", "-z");
}

/** Gives the user's repository a new branch, and checks it out unless that would disturb their work. */
async function handOver(
  workspace: string,
  { root, request }: Project,
  { path, head, base }: NonNullable<Project["origin"]>,
): Promise<{ branch: string; note: string }> {
  const [copy, theirs] = [join(workspace, root), resolve(realpathSync(workspace), path)];
  const made = await git(copy, "rev-parse", "HEAD");
  const tipOf = (name: string): Promise<string | undefined> =>
    unlessRefused(git(theirs, "rev-parse", "--verify", `refs/heads/${name}`));
  const wanted = `troupe/${slugOf(request, "-")}`;
  let branch = wanted;
  for (let number = 2; ![undefined, made].includes(await tipOf(branch)); number++) branch = `${wanted}-${number}`;
  if ((await tipOf(branch)) === undefined) {
    await git(theirs, "fetch", "--quiet", "--no-tags", copy, "HEAD");
    await git(theirs, "branch", branch, made);
  }
  const now = (await git(theirs, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).replace("\n", " ");
  const why = [`${base} ${head}`, `${made} refs/heads/${branch}`].includes(now)
    ? await git(theirs, "switch", "--quiet", "--no-overwrite-ignore", branch).catch(
        (error: Error) => `git said: ${String(Object(error.cause).stderr).replace(/\s+/g, " ").trim()}`,
      )
    : "You have committed or switched since the run began.";
  return {
    branch,
    note:
      why &&
      `The branch is not checked out. ${why} Once your own work is committed or moved away, take it with: git merge ${branch}`,
  };
}

function removeCopy(workspace: string, root: string): void {
  // A saved run could name any folder.
  if (/^\.copies\/[\w-]+$/.test(root)) rmSync(join(workspace, root), { recursive: true, force: true });
}

function describe(
  { status, command, output, branch, files, start, fixes, notes }: Report,
  place: string,
  { calls, inputTokens, outputTokens, cost }: Usage,
): string {
  const after = fixes > 0 ? ` after ${fixes} ${fixes === 1 ? "fix" : "fixes"}` : "";
  const headline = {
    verified: `Verified: the tests pass${after}.`,
    failing: `Failing${after}.`,
    unverified: "Unverified.",
  }[status];
  const rows = [
    ["Project", branch ? `${place}, on the branch ${branch}` : place],
    ["Start", start],
    ["Ran", command],
    ["Files", files.join(", ")],
    [
      "Cost",
      `${cost === null ? "unknown" : `$${cost.toFixed(4)}`} (${calls} calls, ${inputTokens} tokens in, ${outputTokens} out)`,
    ],
  ];
  return sections(
    headline,
    status !== "verified" && output,
    rows.flatMap(([name, value]) => (value ? `${`${name}:`.padEnd(9)}${value}` : [])).join("\n"),
    bullets(notes),
  );
}
