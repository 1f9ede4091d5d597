import { execFile } from "node:child_process";
import { accessSync, constants, lstatSync, realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, parse, resolve } from "node:path";
import { promisify } from "node:util";
import { z } from "zod";
import { messageOf, TroupeError } from "../../util/errors.js";
import { isWithin } from "../workspace.js";

/** An interpreter on this machine, and what it must be able to read. */
export interface Interpreter {
  readonly path: string;
  readonly readable: readonly string[];
  readonly env?: Record<string, string>;
}

export const bash = "/bin/bash";

const pythonInfoScript =
  "import json, site, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix, site.ENABLE_USER_SITE and site.getuserbase(), site.getusersitepackages()]))";
const pythonInfoSchema = z.tuple([
  z.string(),
  z.string(),
  z.string(),
  z.union([z.string(), z.literal(false), z.null()]),
  z.string(),
]);

/** Finds a program on PATH. One in the workspace is skipped, since sandboxed code could have put it there. */
export function findProgram(name: string, workspace: string): string | undefined {
  return findPrograms(name, workspace)[0];
}

function findPrograms(name: string, workspace: string): string[] {
  const folders = /[\\/]/.test(name) ? [process.cwd()] : (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const names = process.platform === "win32" ? [name, `${name}.exe`] : [name];
  return folders
    .flatMap((folder) => names.map((each) => resolve(folder, each)))
    .filter((path) => {
      try {
        accessSync(path, constants.X_OK);
        const real = resolveProgram(path);
        const places = [path, realpathSync(dirname(path)), real];
        return !lstatSync(real).isDirectory() && !places.some((place) => isWithin(workspace, place));
      } catch {
        return false;
      }
    });
}

/** A program from the Microsoft Store is on PATH as an execution alias, which runs but cannot be resolved. */
function resolveProgram(path: string): string {
  return process.platform === "win32" && /[\\/]WindowsApps[\\/]/i.test(path) ? path : realpathSync(path);
}

export function findNode(): Interpreter {
  const path = realpathSync(process.execPath);
  // The headers are for building native packages.
  return { path, readable: [dirname(path), join(dirname(path), "../lib"), join(dirname(path), "../include")] };
}

/**
 * Finds the user's Python: the system's, pyenv's, conda's or a virtual environment's. If none on PATH runs, it gives the
 * error to throw when one is needed. It throws at once if the configured one does not run.
 */
export async function findPython(
  configured: string | undefined,
  workspace: string,
): Promise<Interpreter | TroupeError> {
  const candidates = configured
    ? findPrograms(configured, workspace).slice(0, 1)
    : ["python3", "python"].flatMap((name) => findPrograms(name, workspace));
  let problem: string | undefined;
  for (const path of new Set(candidates)) {
    try {
      return await inspectPython(path);
    } catch (error) {
      // macOS and Windows come with a stub that only says how to install Python.
      problem ??= `${path} does not run (${messageOf(error).trim().split("\n").at(-1)}). `;
    }
  }
  if (!configured) {
    const remedy = "Install python3, or set sandbox.python in the config.";
    return new TroupeError("MISSING_DEPENDENCY", `There is no Python to run code with. ${problem ?? ""}${remedy}`);
  }
  problem ??= `There is no program "${configured}", or it lies where code could change it. `;
  const remedy = "Set sandbox.python in the config to a Python 3 outside the workspace.";
  throw new TroupeError("MISSING_DEPENDENCY", `${problem}${remedy}`);
}

async function inspectPython(program: string): Promise<Interpreter> {
  // Run from the root folder, so that no workspace file can shadow a module.
  const run = (path: string, ...args: string[]) =>
    promisify(execFile)(path, args, { cwd: parse(program).root, timeout: 30_000 });
  // Without the developer tools this fails quietly, where the stub would open a window that offers to install them.
  if (process.platform === "darwin" && program === "/usr/bin/python3") await run("/usr/bin/xcode-select", "-p");
  const { stdout } = await run(program, "-E", "-c", pythonInfoScript);
  const [path, prefix, base, userBase, userPackages] = pythonInfoSchema.parse(JSON.parse(stdout));
  // Expose only these parts of each prefix: it may be a home folder, or a project that contains keys.
  const parts = [prefix, base, dirname(dirname(resolveProgram(path)))].flatMap((folder) =>
    // A framework build for macOS keeps the interpreter itself beside them.
    /\.framework\/Versions\/[^/]+$/.test(folder)
      ? folder
      : ["bin", "lib", "lib64", "include", "ssl", "pyvenv.cfg"].map((part) => join(folder, part)),
  );
  return userBase
    ? { path, readable: [...parts, userPackages], env: { PYTHONUSERBASE: userBase } }
    : { path, readable: parts };
}
