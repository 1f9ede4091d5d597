import { existsSync, readdirSync, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { readTextFile } from "../config/text-file.js";
import type { StudioFile } from "../inspector/studio-view.js";
import { Confinement } from "../tools/confinement.js";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";

const maxDepth = 6;
/** So that a start in a home folder is still quick. */
const maxFolders = 5000;
const isSkipped = (name: string): boolean => /^(\.|(node_modules|storage|workspace(-run-\w+)?|dist|venv)$)/.test(name);
/** Whether a file has the name of a workflow. */
export const isYamlName = (path: string): boolean => /\.ya?ml$/i.test(path);

/** Tells a workflow from other YAML, such as a config with its keys, even if it has mistakes. */
export const isWorkflowFile = (real: string): boolean => hasKeys(real, "graph");

/** The same for a subgraph's file, which may leave out the `graph` key. */
export const isSubgraphFile = (real: string): boolean => hasKeys(real, "nodes", "start|edges|is_majority_voting");

/** Whether a YAML file has a top-level key for each pattern. */
function hasKeys(real: string, ...patterns: string[]): boolean {
  if (!isYamlName(real)) return false;
  try {
    const text = readTextFile(real, "workflow", "");
    return patterns.every((key) => new RegExp(`^(\\{\\s*)?["']?(${key})["']?\\s*:`, "im").test(text));
  } catch {
    // It could not be loaded either.
    return false;
  }
}

/** The folder that the studio was started in, and the files of it that are loaded. */
export class Project {
  /** Without links. */
  readonly root: string;
  readonly #folder: Confinement;
  readonly #named = new Set<string>();
  readonly #searches: boolean;

  /** With no `files`, every workflow below the folder is loaded. */
  constructor(folder: string, files: readonly string[] = []) {
    this.#folder = new Confinement(folder);
    this.root = this.#folder.root;
    this.#searches = files.length === 0;
    for (const file of files) {
      if (!statSync(this.resolve(file), { throwIfNoEntry: false })?.isFile())
        throw new TroupeError("INVALID_ARGUMENT", `${file}: there is no such file.`);
      if (!isYamlName(file) && !/\.[cm]?[jt]s$/i.test(file))
        throw new TroupeError("INVALID_ARGUMENT", `${file}: expected a .ts or .js module, or a .yaml workflow.`);
      this.add(file);
    }
  }

  /** The real path of a file, which need not exist. It throws unless that is below the folder, after all links. */
  resolve(path: string): string {
    try {
      return this.#folder.realPath(this.pathOf(path));
    } catch (cause) {
      const remedy = "Start the studio in a folder that holds it.";
      throw new TroupeError("INVALID_ARGUMENT", `${path} is not a file below ${this.root}. ${remedy}`, { cause });
    }
  }

  /** The name of a file on the page: from the folder, with forward slashes. */
  pathOf(path: string): string {
    return relative(this.root, resolve(this.root, path)).replaceAll(sep, "/");
  }

  /** Loads one more file. */
  add(path: string): void {
    this.#named.add(this.pathOf(path));
  }

  /** Whether a file was named at the start, or added since. */
  isNamed(path: string): boolean {
    return this.#named.has(this.pathOf(path));
  }

  /** The loaded files that exist now, by path. */
  files(): StudioFile[] {
    const named = [...this.#named].filter((path) => existsSync(join(this.root, path)));
    const paths = new Set([...named, ...(this.#searches ? this.#findWorkflows() : [])]);
    return [...paths].sort().map((path) => ({ path, kind: isYamlName(path) ? "workflow" : "module" }));
  }

  /** A text that changes whenever a source file or a config below the folder does. */
  revision(): string {
    const sources = this.#findFiles().filter((real) => /\.([cm]?[jt]sx?|json|ya?ml)$/i.test(real));
    const stamps = [...sources, ...[".env", ...this.#named].map((path) => join(this.root, path))].map((real) => {
      const stats = statSync(real, { throwIfNoEntry: false });
      return [real, stats?.ctimeMs, stats?.size];
    });
    return shortHash(JSON.stringify(stamps));
  }

  #findWorkflows(): string[] {
    return this.#findFiles().flatMap((real) => (isWorkflowFile(real) ? this.pathOf(real) : []));
  }

  /** Follows no link. */
  #findFiles(): string[] {
    const found: string[] = [];
    const folders = [{ path: this.root, depth: 0 }];
    for (const { path, depth } of folders) {
      for (const entry of entriesIn(path)) {
        const real = join(path, entry.name);
        if (isSkipped(entry.name)) continue;
        if (entry.isFile()) found.push(real);
        if (entry.isDirectory() && depth < maxDepth && folders.length < maxFolders)
          folders.push({ path: real, depth: depth + 1 });
      }
    }
    return found;
  }
}

function entriesIn(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    // A folder of another user has nothing that could be opened.
    return [];
  }
}
