import { statSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { createRun } from "../../agent/services.js";
import type { Entry } from "../../run/entries.js";
import {
  copyWorkspace,
  isPrivateWorkspace,
  pendingCopySuffix,
  privateWorkspace,
  workspaceStamp,
} from "../../store/workspace-folders.js";
import type { RunHistory } from "../run-history.js";

interface ForkWorkspace {
  /** Tells the fork where its files are. */
  readonly entry: Pick<Entry<"workspace">, "kind" | "value">;
  readonly workspace?: string;
  readonly toCopy?: string;
}

/**
 * Copies a run's workspace for a fork. A folder that the run did not provably use is left for the resume to copy.
 * The original's saved paths are from `folder`, and the fork's from `base`.
 */
export function forkWorkspace(
  history: RunHistory,
  folder: string,
  fork: { readonly id: string; readonly base: string },
): ForkWorkspace {
  const entryFor = (path: string): ForkWorkspace["entry"] => ({
    kind: "workspace",
    value: relative(fork.base, path),
  });
  const last = history.entries.findLast((entry) => entry.kind === "workspace");
  const named = last && resolve(folder, last.value);
  if (!named || basename(named) === pendingCopySuffix)
    return { entry: { kind: "workspace", value: pendingCopySuffix } };
  const original = named.endsWith(pendingCopySuffix) ? named.slice(0, -pendingCopySuffix.length) : named;
  if (!isTrustedWorkspace(history, original))
    return { entry: entryFor(original + pendingCopySuffix), toCopy: original };
  const workspace = privateWorkspace(original, fork.id);
  copyWorkspace(original, workspace);
  return { entry: entryFor(workspace), workspace };
}

/** Whether a folder is there, and is the default workspace or provably the run's. A saved file must not choose what is read. */
export function isTrustedWorkspace({ entries, saved }: RunHistory, folder: string): boolean {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return false;
  return (
    isPrivateWorkspace(folder, saved.run.id) ||
    entries.some(({ stamp }) => stamp && stamp === workspaceStamp(folder)) ||
    folder === createRun().services.workspace.path
  );
}
