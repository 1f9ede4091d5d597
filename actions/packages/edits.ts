import type { ProjectFolder } from "../project/folder.js";

/** Changes to manifests, which can be rolled back. Texts use LF, and each file keeps its own line endings. */
export class Edits {
  readonly #folder: ProjectFolder;
  readonly #before = new Map<string, string | undefined>();
  readonly #kept = new Set<string>();

  constructor(folder: ProjectFolder) {
    this.#folder = folder;
  }

  get written(): string[] {
    return [...new Set([...this.#before.keys(), ...this.#kept])];
  }

  async read(path: string): Promise<string | undefined> {
    return (await this.#folder.readWhole(path))?.replaceAll("\r\n", "\n");
  }

  async write(path: string, text: string): Promise<void> {
    const before = await this.read(path);
    if (before === text) return;
    if (!this.#before.has(path)) this.#before.set(path, before);
    await (before === undefined ? this.#folder.files.write(path, text) : this.#folder.files.rewrite(path, text));
  }

  /** For a file that is to be committed as it is, such as one that an installer has written. */
  keep(path: string): void {
    this.#kept.add(path);
  }

  async undo(): Promise<void> {
    const { files } = this.#folder;
    for (const [path, text] of this.#before)
      await (text === undefined ? files.delete(path) : files.rewrite(path, text));
    this.#before.clear();
  }
}
