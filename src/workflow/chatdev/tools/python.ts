import { delimiter, join } from "node:path";
import type { AgentRun } from "../../../agent/services.js";
import type { Program } from "../../../tools/sandbox/program.js";
import { packagesFolder } from "../../../tools/workspace.js";

/** Runs the sandbox's Python in the workspace, with the packages that `install_python_packages` has installed. */
export async function pythonProgram(
  run: AgentRun,
  args: readonly string[],
  { env, timeout }: { env?: Record<string, string>; timeout?: number } = {},
): Promise<Program> {
  const { python, workspacePath } = await run.services.sandbox.open();
  const PYTHONPATH = [env?.PYTHONPATH, join(workspacePath, packagesFolder)].filter(Boolean).join(delimiter);
  return { command: [python, ...args], env: { ...env, PYTHONPATH }, timeout };
}
