import { realpathSync, rmSync } from "node:fs";
import { join, posix, relative, resolve } from "node:path";
import { Action, type ActionContext, type MessageInput, type Usage } from "../src/index.js";
import { type Project, prdData, type Report, reportData, testRunData, testsData } from "./documents.js";
import { bullets, codeOf, jobOf, knownProject, latestOf, needed, sections, settingsOf, writtenSoFar } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { git, linesOf, tryGit } from "./project/git.js";
import { entryOf, languageOf, languageOfFile } from "./project/source.js";
import { toolchainOf } from "./testing/toolchains.js";
import type { CompanyActionOptions } from "./write-prd.js";

type Verdict = Pick<Report, "status" | "command" | "output">;

/** Commits the work, and reports on it. In an existing project, the commit goes to a new branch. */
export class Deliver extends Action<Report> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "Deliver", output: reportData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const project = needed(knownProject(ctx), this, "WriteCode");
    const { origin, root } = project;
    const folder = new ProjectFolder(ctx, project);
    const { implement, projectName } = settingsOf(ctx);
    const { status, command, output }: Verdict = latestOf(ctx, "RunTests", testRunData) ?? {
      status: "unverified",
      command: "",
      output: implement ? "No tests were run." : "No code was asked for.",
    };
    const start = origin ? undefined : startOf(ctx);
    const written = [
      ...writtenSoFar(ctx),
      ...(origin
        ? []
        : [
            await folder.files.write(
              "README.md",
              readmeOf(ctx, project, start, start && command.endsWith(start) ? "" : command),
            ),
          ]),
    ];
    const message = sections(
      project.request.trim().split("\n")[0]?.slice(0, 72),
      project.request.length > 72 && project.request.slice(0, 4000),
      `Tests: ${status}`,
    );
    const files = await ctx.step("commit", () => commit(folder.path, written, message, origin?.base));

    const causes = jobOf(ctx).map(({ cause_by }) => cause_by);
    const notes = [
      projectName && !origin && root !== projectName && `${projectName} was taken, so the project is in ${root}.`,
      causes.includes("FixTests") && "The new tests were corrected after they had failed, so read them.",
      origin?.failedBefore && "The project's own tests did not pass before this change.",
      origin?.hadChanges &&
        "Your uncommitted changes are as you left them. They were not seen or tested, and are not in the commit.",
      origin &&
        (files.length === 0
          ? "Nothing was changed, so no branch was made."
          : await ctx.step("hand over", () => handOver(ctx.workspace, root, origin))),
    ].filter((note) => typeof note === "string" && note !== "") as string[];
    if (origin) await ctx.step("remove the copy", () => removeCopy(ctx.workspace, root));

    const directory = posix.join(origin?.path ?? root, project.folder);
    const fixes = causes.filter((cause) => cause === "FixBug" || cause === "FixTests").length;
    const data = { status, command, output, directory, branch: origin?.branch ?? "main", files, start, fixes, notes };
    return {
      content: describe(data, relative(".", resolve(realpathSync(ctx.workspace), directory)) || ".", ctx.usage),
      data,
    };
  }
}

function startOf(ctx: ActionContext): string | undefined {
  const paths = codeOf(ctx)?.sources.map(({ file }) => file) ?? [];
  const entry = entryOf(paths);
  if (paths.includes("index.html"))
    return "python3 -m http.server --bind 127.0.0.1 8000  # then open http://127.0.0.1:8000";
  return (entry && toolchainOf(languageOfFile(entry))?.start(entry)) || latestOf(ctx, "WriteTests", testsData)?.start;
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
async function commit(folder: string, written: readonly string[], message: string, base = ""): Promise<string[]> {
  await git(folder, "update-index", "--add", "--remove", "--", ...written);
  // A commit is already there if this step was cut short.
  if ((await tryGit(folder, "diff", "--cached", "--quiet")) === undefined)
    await git(folder, "commit", "--quiet", "--message", message);
  return linesOf(
    await git(folder, ...(base ? ["diff", "--name-only", "--relative", "-z", base, "HEAD"] : ["ls-files", "-z"])),
  );
}

/** Gives the user's repository the branch, and checks it out unless that would disturb their work. Gives a note if it did not. */
async function handOver(
  workspace: string,
  root: string,
  { path, branch, base }: NonNullable<Project["origin"]>,
): Promise<string> {
  const [copy, theirs] = [join(workspace, root), resolve(realpathSync(workspace), path)];
  const made = await git(copy, "rev-parse", "HEAD");
  if ((await tryGit(theirs, "rev-parse", "--verify", `refs/heads/${branch}`)) !== made) {
    await git(theirs, "fetch", "--quiet", "--no-tags", copy, "HEAD");
    await git(theirs, "branch", branch, made);
  }
  const hasMoved = ![base, made].includes(await git(theirs, "rev-parse", "HEAD"));
  if (!hasMoved && (await tryGit(theirs, "switch", "--quiet", "--no-overwrite-ignore", branch)) !== undefined)
    return "";
  const why = hasMoved
    ? "you have committed or switched since the run began"
    : "files that it changes have changes of yours";
  return `The branch is not checked out, because ${why}. To take it, commit your work and run: git merge ${branch}`;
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
    ["Project", `${place}, on the branch ${branch}`],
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
