import { join } from "node:path";
import PQueue from "p-queue";
import { z } from "zod";
import { variables } from "../../../config/variables.js";
import type { Tool } from "../../../tools/tool.js";
import { packagesFolder } from "../../../tools/workspace.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { publicUrl } from "../../../util/secrets.js";
import { type NodeToolContext, nodeTool, toolError } from "./context.js";
import { findMissing, mergePackages } from "./package-scripts.js";
import { type PythonResult, runPython, runsCode } from "./run-code.js";

const staging = `${packagesFolder}/.staging`;
const pipOptions = "--no-input --no-cache-dir --disable-pip-version-check --progress-bar=off --retries=2".split(" ");
/** Parallel agents install into the same folder. */
const createInstallQueue = (): PQueue => new PQueue({ concurrency: 1 });

export const installTool = (): Tool =>
  nodeTool({
    ...runsCode,
    name: "install_python_packages",
    description: "Installs Python packages for the code that runs in the workspace.",
    input: z.object({
      packages: z.array(z.string().trim().min(1).max(1000)).min(1).describe("such as pandas or numpy>=2, one each"),
      upgrade: z.boolean().default(false),
    }),
    async run({ packages, upgrade }, ctx) {
      const flag = packages.find((name) => /(^|\s)-|\p{Cc}/u.test(name));
      if (flag) throw toolError(`${JSON.stringify(flag)} is not a package. Give names and versions, with no flags.`);
      const queue = ctx.run.services.state(createInstallQueue);
      const result = await queue.add(() => install(ctx, packages, upgrade));
      return { ...result, command: ["pip", "install", ...packages], step: "pip install" };
    },
  });

async function install(ctx: NodeToolContext, packages: string[], upgrade: boolean): Promise<PythonResult> {
  const check = await runPython(ctx, ["-c", findMissing, ...packages]);
  if (check.returncode !== 0) return check;
  const missing = check.stdout.split(/\r?\n/).filter(Boolean);
  const isOnline = ctx.run.services.models.precedence.global.sandbox.allow_network;
  if (missing.length === 0 && !(upgrade && isOnline)) {
    const stderr = upgrade ? "Nothing was upgraded, because there is no network." : "";
    return { ...check, stdout: `Already installed: ${packages.join(", ")}.`, stderr };
  }
  if (!isOnline) {
    const what = `Cannot install ${missing.join(", ")}, because the sandbox has no network.`;
    ctx.warn(`${what} Pass --allow-network, or install into the Python that the sandbox uses.`);
    throw toolError(`${what} Do not try again: use the standard library and the packages that are there.`);
  }
  // A pinned version is named again, or a dependency would replace it with the newest.
  return download(ctx, upgrade ? packages : packages.filter((name) => missing.includes(name) || /[<=>]/.test(name)));
}

async function download(ctx: NodeToolContext, packages: string[]): Promise<PythonResult> {
  const tree = new WorkspaceTree(ctx.workspace);
  const clear = (): unknown => tree.entry(staging) && tree.remove(staging);
  clear();
  // The sandbox's own /tmp is too small for a large wheel.
  tree.makeFolder(`${staging}/tmp`);
  const TMPDIR = join((await ctx.run.services.sandbox.open()).workspacePath, staging, "tmp");
  const env = { TMPDIR, PIP_ROOT_USER_ACTION: "ignore", ...pipIndexEnv(ctx) };
  const target = `${staging}/new`;
  try {
    const pip = await runPython(ctx, ["-m", "pip", "install", ...pipOptions, "--target", target, ...packages], { env });
    if (/No module named pip/.test(pip.stderr))
      ctx.warn("The sandbox's Python has no pip. Install it, or set sandbox.python to a Python that has it.");
    if (pip.returncode !== 0) return pip;
    const merge = await runPython(ctx, ["-c", mergePackages, target, packagesFolder]);
    return merge.returncode === 0 ? pip : merge;
  } finally {
    clear();
  }
}

/** The user's mirror, without its login, which code in the sandbox could read. */
function pipIndexEnv(ctx: NodeToolContext): Record<string, string> {
  const index = variables()("PIP_INDEX_URL");
  if (!index) return {};
  if (publicUrl(index) !== index)
    ctx.warn("PIP_INDEX_URL is used without its login and query, to keep them from code.");
  return { PIP_INDEX_URL: publicUrl(index) };
}
