import { constants, cpSync, existsSync, readFileSync, realpathSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join, posix } from "node:path";
import { z } from "zod";
import type { ProjectFolder } from "../project/folder.js";
import { hasRealFolders, makeFolders, type Repository } from "../project/repository.js";
import type { PackageJson } from "./package-json.js";

const names = z.record(z.string(), z.string()).optional();
const manifestSchema = z.object({
  version: z.string(),
  dependencies: names,
  optionalDependencies: names,
  bin: names.catch(undefined),
});

/** A package as it is installed beside Troupe, or beside its bundle. A CommonJS bundle has no import.meta.url. */
function find(name: string, from: string = import.meta.url ?? __filename) {
  const homes = (createRequire(from).resolve.paths(name) ?? []).map((folder) => join(folder, name));
  const home = homes.find((folder) => existsSync(join(folder, "package.json")));
  return home
    ? { home, ...manifestSchema.parse(JSON.parse(readFileSync(join(home, "package.json"), "utf8"))) }
    : undefined;
}

/** What a new TypeScript project starts with. jiti is the loader that lets Node 20 run it. */
export function typeScriptTools(): Record<string, string> {
  return { "@types/node": "20.19.43", jiti: find("jiti")?.version ?? "2.7.0", typescript: "7.1.2" };
}

function providedIn(repository: Repository): string[] {
  return JSON.parse(repository.note("provided") ?? "[]");
}

/**
 * Copies Troupe's own tools to where `npm install` would put them, so that they need no network. The loader is always
 * available. The others are used if they are installed beside Troupe, in the exact version that the manifest lists.
 */
export async function installBundledTools(
  folder: ProjectFolder,
  manifest: PackageJson,
  needsLoader: boolean,
): Promise<void> {
  const listed = { ...manifest.dependencies, ...manifest.devDependencies };
  if (!needsLoader && !listed.jiti) return;
  await folder.ctx.step("provide tools", () => {
    for (const name of ["jiti", "typescript", "@types/node"]) {
      if (listed[name] === undefined ? name === "jiti" : listed[name] === find(name)?.version)
        copy(folder.repository, folder.fromTop("node_modules"), name);
    }
  });
}

function copy(repository: Repository, modules: string, name: string, from?: string): void {
  const { top } = repository;
  const [own, place] = [find(name, from), posix.join(modules, name)];
  if (!own || existsSync(join(top, place))) return;
  if (!makeFolders(top, place) || !makeFolders(top, posix.join(modules, ".bin/file"))) return;
  repository.setNote("provided", JSON.stringify([...new Set([...providedIn(repository), place])]));
  for (const needed of Object.keys({ ...own.dependencies, ...own.optionalDependencies }))
    copy(repository, modules, needed, join(realpathSync(own.home), "package.json"));
  for (const [command, file] of Object.entries(process.platform === "win32" ? {} : (own.bin ?? {}))) {
    rmSync(join(top, modules, ".bin", command), { force: true });
    symlinkSync(posix.join("..", name, file), join(top, modules, ".bin", command));
  }
  // So that a kill leaves no partial package.
  const partial = join(top, modules, ".partial");
  for (const path of [partial, join(top, place)]) rmSync(path, { recursive: true, force: true });
  cpSync(realpathSync(own.home), partial, { recursive: true, mode: constants.COPYFILE_FICLONE });
  renameSync(partial, join(top, place));
}

/** Call before a download. npm would otherwise lock these tools with no checksum, and only for this platform. */
export function removeBundledTools(folder: ProjectFolder): Promise<void> {
  return folder.ctx.step("withdraw tools", () => {
    const { repository } = folder;
    for (const place of providedIn(repository).filter((each) => hasRealFolders(repository.top, each)))
      rmSync(join(repository.top, place), { recursive: true, force: true });
    repository.setNote("provided", undefined);
  });
}
