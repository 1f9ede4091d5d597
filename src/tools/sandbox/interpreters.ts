import { execFile } from "node:child_process";
import { accessSync, constants, realpathSync, statSync } from "node:fs";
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
  const folders = /[\\/]/.test(name) ? [process.cwd()] : (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  const names = process.platform === "win32" ? [name, `${name}.exe`] : [name];
  return folders
    .flatMap((folder) => names.map((each) => resolve(folder, each)))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        const places = [path, realpathSync(dirname(path)), realpathSync(path)];
        return statSync(path).isFile() && !places.some((place) => isWithin(workspace, place));
      } catch {
        return false;
      }
    });
}

export function findNode(): Interpreter {
  const path = realpathSync(process.execPath);
  // The headers are for building native packages.
  return { path, readable: [dirname(path), join(dirname(path), "../lib"), join(dirname(path), "../include")] };
}

/** Finds the user's Python: the system's, pyenv's, conda's or a virtual environment's. Undefined if there is none. */
export async function findPython(configured: string | undefined, workspace: string): Promise<Interpreter | undefined> {
  const found = configured
    ? findProgram(configured, workspace)
    : (findProgram("python3", workspace) ?? findProgram("python", workspace));
  const invalid = (what: string): TroupeError =>
    new TroupeError(
      "MISSING_DEPENDENCY",
      `${what} Set sandbox.python in the config to a Python 3 outside the workspace.`,
    );
  if (!found && configured)
    throw invalid(`There is no program "${configured}", or it lies where code could change it.`);
  if (!found) return undefined;
  try {
    // Run from the root folder, so that no workspace file can shadow a module.
    const { stdout } = await promisify(execFile)(found, ["-E", "-c", pythonInfoScript], {
      cwd: parse(found).root,
      timeout: 30_000,
    });
    const [path, prefix, base, userBase, userPackages] = pythonInfoSchema.parse(JSON.parse(stdout));
    // Expose only these parts of each prefix: it may be a home folder, or a project that contains keys.
    const parts = [prefix, base, dirname(dirname(realpathSync(path)))].flatMap((folder) =>
      ["bin", "lib", "lib64", "include", "ssl", "pyvenv.cfg"].map((part) => join(folder, part)),
    );
    return userBase
      ? { path, readable: [...parts, userPackages], env: { PYTHONUSERBASE: userBase } }
      : { path, readable: parts };
  } catch (error) {
    throw invalid(`${found} does not run (${messageOf(error).trim().split("\n").at(-1)}).`);
  }
}
