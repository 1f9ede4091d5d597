import type { Child } from "../../child.js";

/** The optional package that the backend is built on. */
export const library = "@anthropic-ai/sandbox-runtime";

/** What one program may reach, besides the system's own files. All paths are absolute. */
export interface Policy {
  /** Folders that it may read and write, but not remove or replace. */
  readonly writable: readonly string[];
  /** Folders inside those that it may only read. */
  readonly readOnly: readonly string[];
  readonly readable: readonly string[];
  readonly allowNetwork: boolean;
  readonly allowLoopback: boolean;
}

/** Where one program runs. */
export interface Place {
  readonly cwd: string;
  /** An empty folder of its own, which is among the writable ones. */
  readonly scratch: string;
  readonly binFolders: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** The part of the backend that differs between macOS and Linux. */
export interface Platform {
  readonly sharesLoopback: boolean;
  start(program: readonly string[], policy: Policy, place: Place): Child;
}
