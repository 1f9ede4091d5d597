import type { Child } from "./child.js";
import type { CopyFolder } from "./copy-folder.js";

/**
 * A way to run model-written code. To add one, implement this in `backends/` and list it in `backends/index.ts`.
 * tests/tools/sandbox-contract.slow.test.ts then checks it, including each guarantee that it declares.
 */
export interface SandboxBackend {
  readonly name: string;
  readonly guarantees: Guarantees;
  /** Checks that the backend works on this machine. `workspace` is a real path, with no links. */
  open(workspace: string): Promise<Launcher | { readonly unavailable: string }>;
}

/** What a backend enforces. The limits on time and output and the minimal environment apply to every backend. */
export interface Guarantees {
  /** Of the user's files, a program can read only `workspace` and `readable`, and write only `workspace`. */
  readonly fileConfinement: boolean;
  /** A program has no network, not even the host's loopback, unless `allowNetwork` or `allowLoopback` is set. */
  readonly networkIsolation: boolean;
  /** `maxMemory` applies to each process, and to all of them together. */
  readonly memoryLimit: boolean;
  /** A program that starts too many processes is killed. */
  readonly processLimit: boolean;
  /** No descendant outlives the program or Troupe, even one that leaves the process group. */
  readonly processCleanup: boolean;
}

/** An open backend. */
export interface Launcher {
  /** The path at which programs see the workspace. */
  readonly workspacePath: string;
  /** Set if programs have no loopback of their own. With `allowLoopback` they get the host's, and otherwise none. */
  readonly sharesLoopback?: boolean;
  start(options: StartOptions): Child;
  /** Fills or mounts the empty `folder`, so that it has the workspace's files. */
  copyWorkspace(folder: CopyFolder, signal: AbortSignal): Promise<WorkspaceCopy>;
}

/** A backend ignores the options that belong to a guarantee that it does not give. */
export interface StartOptions {
  readonly command: readonly string[];
  /** The folder that the program may write: the run's workspace, or a folder in it. */
  readonly workspace: string;
  /** Names of folders at the top of `workspace` that the program may not write. */
  readonly readOnly: readonly string[];
  /** Relative to `workspace`. */
  readonly cwd: string;
  /** Paths outside `workspace` that the program may read. */
  readonly readable: readonly string[];
  /** Folders to put first on PATH. */
  readonly binFolders: readonly string[];
  /** Variables that Troupe sets. The backend adds PATH and HOME. */
  readonly env: Readonly<Record<string, string>>;
  /** Variables from the caller, which override all others. They are untrusted, so only the program may get them. */
  readonly programEnv: Readonly<Record<string, string>>;
  readonly allowNetwork: boolean;
  /** Only for a launcher with `sharesLoopback`. */
  readonly allowLoopback: boolean;
  /** In bytes. */
  readonly maxMemory: number;
}

/** A temporary copy of the workspace, in which a Python session is rebuilt without changing any real file. */
export interface WorkspaceCopy {
  readonly folder: CopyFolder;
  /** Starts a program that sees the copy as its workspace. */
  start(options: StartOptions): Child;
  /** Replaces the workspace's path in a text with the path at which that program sees the copy. */
  pathsToCopy(text: string): string;
  /** The reverse of `pathsToCopy`. */
  pathsToReal(text: string): string;
  /** Makes the running program's paths lead to the real workspace. Returns where it now finds the copy. */
  switchToReal(): string;
}
