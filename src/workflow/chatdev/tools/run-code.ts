import { z } from "zod";
import { formatExecution } from "../../../tools/built-in.js";
import { sandboxHome } from "../../../tools/file-name.js";
import type { Limit } from "../../../tools/sandbox/program.js";
import type { Tool } from "../../../tools/tool.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { clip } from "../../../util/text.js";
import { type NodeToolContext, nodeTool, toolError } from "./context.js";
import { pathSchema } from "./paths.js";
import { pythonProgram } from "./python.js";

const maxRunSeconds = 3600;
const maxStreamLength = 20_000;
const secondsSchema = z.number().positive().describe(`in seconds, ${maxRunSeconds} at most`);

/** The sandbox has a timeout of its own. */
export const runsCode = { timeout: Infinity, maxOutput: 5 * maxStreamLength };

export interface PythonResult {
  readonly command: readonly string[];
  /** Null if it was stopped at a limit. */
  readonly returncode: number | null;
  readonly stdout: string;
  readonly stderr: string;
  readonly timed_out: boolean;
  readonly stopped_by?: Limit;
}

export async function runPython(
  ctx: NodeToolContext,
  args: readonly string[],
  options?: Parameters<typeof pythonProgram>[2],
): Promise<PythonResult> {
  const { exitCode, stdout, stderr, stoppedBy } = await ctx.exec(await pythonProgram(ctx.run, args, options));
  return {
    command: ["python", ...args],
    returncode: stoppedBy ? null : exitCode,
    stdout: clip(stdout, maxStreamLength),
    stderr: clip(stderr, maxStreamLength),
    timed_out: stoppedBy === "time",
    stopped_by: stoppedBy,
  };
}

export const runningTools = (): Tool[] => [
  nodeTool({
    ...runsCode,
    name: "init_python_env",
    description: "Checks that Python is ready in the workspace, and says which version it is.",
    input: z.object({ python_version: z.string().optional().describe("such as 3.12") }),
    async run({ python_version }, ctx) {
      const step = { ...(await runPython(ctx, ["--version"])), step: "python --version" };
      const versionIn = (text = ""): string | undefined => /\d+(\.\d+)*/.exec(text)?.[0];
      const [found, requested] = [versionIn(step.stdout), versionIn(python_version)];
      const differs = requested !== undefined && !`${found}.`.startsWith(`${requested}.`);
      const note = differs ? `You asked for Python ${python_version}. All code here runs on ${found}.` : undefined;
      return { workspace_root: sandboxHome, python_version: found, steps: [step], note };
    },
  }),
  nodeTool({
    ...runsCode,
    name: "uv_run",
    description: "Runs a Python script or module in the workspace, with the installed packages. Give one of the two.",
    input: z.object({
      module: z.string().optional().describe("as for python -m"),
      script: pathSchema.optional(),
      args: z.array(z.string()).default([]),
      env: z.record(z.string(), z.string()).optional(),
      timeout_seconds: secondsSchema.optional(),
    }),
    async run({ module, script, args, env, timeout_seconds }, ctx) {
      if (!module === !script) throw toolError("Give either module or script, and not both.");
      const target = module ? ["-m", module] : [scriptAt(ctx, script ?? "")];
      const timeout = timeout_seconds && Math.min(timeout_seconds, maxRunSeconds);
      return runPython(ctx, [...target, ...args], { env, timeout }).catch((error: unknown) => {
        // Invalid arguments or variables are the model's error, so it is told and can correct them.
        throw (error as { code?: string })?.code === "INVALID_ARGUMENT" ? toolError((error as Error).message) : error;
      });
    },
  }),
];

export const executeTool = (): Tool =>
  nodeTool({
    ...runsCode,
    name: "execute_code",
    description: "Runs Python code in the workspace, and gives what it prints. Files last; variables do not.",
    input: z.object({ code: z.string(), time_out: secondsSchema.default(60) }),
    maxOutput: 2 * maxStreamLength,
    async run({ code, time_out }, ctx) {
      const { env, timeout } = await pythonProgram(ctx.run, [], { timeout: Math.min(time_out, maxRunSeconds) });
      return formatExecution(await ctx.exec({ language: "python", code, env, timeout }));
    },
  });

function scriptAt(ctx: NodeToolContext, written: string): string {
  const tree = new WorkspaceTree(ctx.workspace);
  const path = tree.resolve(written);
  if (!tree.entry(path)) throw toolError(`There is no script ${path}. Give only its path, and its arguments in args.`);
  // So that Python does not read the name as an option.
  return /^(-|$)/.test(path) ? `./${path}` : path;
}
