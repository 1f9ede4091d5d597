import { createHash } from "node:crypto";
import { existsSync, lstatSync, readdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { TroupeError } from "../../src/index.js";
import { ProjectFolder } from "./folder.js";
import { hasRealFolders, makeFolders, type Repository } from "./repository.js";

/** What is recorded while a copy is in use. */
interface CopyRecord {
  readonly key: string;
  readonly tree: string;
  /** The folders of installed packages. They are moved, since copying them would take too long. */
  readonly installed: readonly string[];
}

/**
 * Runs `work` in a fresh copy of exactly what would be committed: the base commit, with the working tree's version of
 * `changed`. The installed packages are moved into the copy, so calls must not be nested or concurrent.
 */
export async function inCopy<T>(
  folder: ProjectFolder,
  changed: readonly string[],
  work: (copy: ProjectFolder) => Promise<T>,
): Promise<T> {
  const { ctx, place, repository } = folder;
  const root = `.copies/check.${createHash("sha256").update(place.root).digest("hex").slice(0, 8)}`;
  const copy = new Copy(repository, join(ctx.workspace, root));
  const paths = changed.map((path) => folder.fromTop(path));
  const { key, tree } = await ctx.step("plan a copy", async ({ key }) => {
    copy.close();
    const tree = await repository.treeWith(paths);
    const manifests = (await repository.filesOf(tree)).filter((path) => posix.basename(path) === "package.json");
    const homes = [".", folder.fromTop(), ...manifests.map((path) => posix.dirname(path))];
    const installed = [...new Set(homes.map((home) => posix.join(home, "node_modules"))), folder.fromTop(".packages")];
    repository.setNote("copy", JSON.stringify({ key, tree, installed } satisfies CopyRecord));
    return { key, tree };
  });
  // Not a step: a resumed run needs the copy again if it stopped in here, and must not touch it if it got further.
  const isInUse = copy.use?.key === key;
  let result: T;
  try {
    if (isInUse) await copy.open(place.folder);
    result = await work(new ProjectFolder(ctx, { root, folder: place.folder }, { root: place.root, tree }));
  } catch (error) {
    // After a pause or a stop, the work resumes with the files that it has made. The next copy deletes them.
    if (isInUse && (error instanceof TroupeError || ctx.signal.aborted)) copy.returnPackages();
    else if (isInUse) copy.remove();
    throw error;
  }
  await ctx.step("remove a copy", () => copy.close());
  return result;
}

/** Each method is safe to call again after an interruption. */
class Copy {
  readonly #repository: Repository;
  readonly #path: string;
  /** Its path while it is being created or removed. */
  readonly #partial: string;

  constructor(repository: Repository, path: string) {
    this.#repository = repository;
    this.#path = path;
    this.#partial = `${path}.partial`;
  }

  get use(): CopyRecord | undefined {
    return JSON.parse(this.#repository.note("copy") ?? "null") ?? undefined;
  }

  async open(folder: string): Promise<void> {
    if (!existsSync(this.#path)) {
      rmSync(this.#partial, { recursive: true, force: true });
      await this.#repository.checkOut((this.use as CopyRecord).tree, this.#partial);
      // Git has no empty folders.
      makeFolders(this.#partial, posix.join(folder, "file"));
      renameSync(this.#partial, this.#path);
    }
    this.#movePackages(this.#repository.top, this.#path);
  }

  returnPackages(): void {
    this.#movePackages(this.#path, this.#repository.top);
  }

  remove(): void {
    this.returnPackages();
    rmSync(this.#partial, { recursive: true, force: true });
    if (existsSync(this.#path)) renameSync(this.#path, this.#partial);
    rmSync(this.#partial, { recursive: true, force: true });
    const copies = dirname(this.#path);
    if (existsSync(copies) && readdirSync(copies).length === 0) rmdirSync(copies);
  }

  close(): void {
    this.remove();
    this.#repository.setNote("copy", undefined);
  }

  #movePackages(from: string, to: string): void {
    const entryAt = (top: string, path: string) => lstatSync(join(top, path), { throwIfNoEntry: false });
    for (const path of this.use?.installed ?? []) {
      if (!hasRealFolders(from, path) || !hasRealFolders(to, path)) continue;
      if (entryAt(from, path)?.isDirectory() && !entryAt(to, path)) renameSync(join(from, path), join(to, path));
    }
  }
}
