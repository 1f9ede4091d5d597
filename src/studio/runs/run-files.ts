import fs from "node:fs";
import { extname, resolve } from "node:path";
import { isTrustedWorkspace } from "../../history/fork/workspace.js";
import type { FileView, WorkspaceView } from "../../inspector/control-view.js";
import { isPrivateWorkspace, pendingCopySuffix } from "../../store/workspace-folders.js";
import { Confinement } from "../../tools/confinement.js";
import { type Entry, WorkspaceTree } from "../../tools/workspace-tree.js";
import { decodeText } from "../../util/decode.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { shortenUserFolders } from "../../util/user-folders.js";
import { type FoundRun, historyOf } from "./saved-runs.js";
import type { TarFile } from "./tar.js";

const maxListed = 5000;
const maxTextBytes = 200_000;
const maxImageBytes = 10_000_000;
const imageTypes = new Map(
  Object.entries({ ".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml" }),
);
/** Folders that tools fill, and that would crowd out the run's own files. */
const isUnlisted = ({ name }: Entry): boolean => /^(\.git|node_modules|__pycache__|\.venv)$/.test(name);

/** The workspace of a saved run. No path and no link leads out of it. */
export class RunFiles {
  readonly #folder: Confinement;
  readonly #isShared: boolean;

  /** Undefined if the run has used no files. */
  static async of(run: FoundRun): Promise<RunFiles | undefined> {
    const history = await historyOf(run);
    const saved = history.entries.findLast((entry) => entry.kind === "workspace")?.value ?? history.saved.run.workspace;
    if (saved === undefined || saved.endsWith(pendingCopySuffix)) return undefined;
    const base = run.store.run(run.summary.location).folder ?? ".";
    const folder = resolve(base, saved);
    const isOwn = isPrivateWorkspace(folder, history.saved.run.id) || folder === resolve(base, "../workspace");
    if (isTrustedWorkspace(history, folder)) return new RunFiles(folder, !isOwn);
    const why = "That folder is gone, or nothing proves that this run has used it on this machine.";
    throw new TroupeError("INVALID_SAVE", `The run names ${shortenUserFolders(folder)} as its workspace. ${why}`);
  }

  private constructor(folder: string, isShared: boolean) {
    this.#folder = new Confinement(folder);
    this.#isShared = isShared;
  }

  get root(): string {
    return this.#folder.root;
  }

  list(): WorkspaceView {
    const files: WorkspaceView["files"][number][] = [];
    for (const { path, type, size = 0 } of new WorkspaceTree(this.root).walk(
      "",
      Infinity,
      (entry) => !isUnlisted(entry),
    )) {
      if (type === "file" || type === "link") files.push({ path, size, ...(type === "link" && { isLink: true }) });
      if (files.length > maxListed) break;
    }
    return {
      folder: shortenUserFolders(this.root),
      isShared: this.#isShared,
      files: files.slice(0, maxListed).sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true })),
      isPartial: files.length > maxListed,
    };
  }

  /** The caller closes it. */
  open(path: string): { file: number; size: number } {
    try {
      return this.#folder.open(this.#folder.realPath(path), path);
    } catch (cause) {
      const why = cause instanceof TroupeError ? messageOf(cause) : `${path} cannot be read (${Object(cause).code}).`;
      throw new TroupeError("INVALID_ARGUMENT", why);
    }
  }

  /** Its first bytes, and its whole size. */
  readStart(path: string, maxBytes: number): { bytes: Buffer; size: number } {
    const { file, size } = this.open(path);
    try {
      const bytes = Buffer.alloc(Math.min(size, maxBytes));
      return { bytes: bytes.subarray(0, fs.readSync(file, bytes)), size };
    } finally {
      fs.closeSync(file);
    }
  }

  /** An image is a `data:` URL, which has no origin. So not even an SVG's script could act as the page. */
  preview(path: string): FileView {
    const type = imageTypes.get(extname(path).toLowerCase());
    const { bytes, size } = this.readStart(path, type ? maxImageBytes : maxTextBytes);
    const isCut = size > bytes.length;
    if (type) return { size, image: isCut ? undefined : `data:image/${type};base64,${bytes.toString("base64")}` };
    // The cut may be inside a character.
    const end = isCut ? bytes.findLastIndex((byte) => byte >> 6 !== 0b10) : bytes.length;
    return { size, isCut, text: decodeText(bytes.subarray(0, end)) };
  }

  /** Every regular file, opened only when its turn comes. It throws at once if there are too many. */
  everyFile(): Iterable<TarFile> {
    const paths = [...new WorkspaceTree(this.root).walk("")].flatMap(({ path, type }) => (type === "file" ? path : []));
    return this.#openEach(paths);
  }

  *#openEach(paths: readonly string[]): Generator<TarFile> {
    for (const path of paths) {
      const { file, size } = this.open(path);
      try {
        const { mode, mtimeMs: modified } = fs.fstatSync(file);
        yield { path: `workspace/${path}`, size, mode, modified, content: chunksOf(file, size) };
      } finally {
        fs.closeSync(file);
      }
    }
  }
}

/** The first `size` bytes of an open file, in pieces. */
export function* chunksOf(file: number, size: number): Generator<Buffer> {
  for (let at = 0; at < size; ) {
    const chunk = Buffer.alloc(Math.min(size - at, 256 * 1024));
    const length = fs.readSync(file, chunk, 0, chunk.length, at);
    if (length === 0) return;
    at += length;
    yield chunk.subarray(0, length);
  }
}
