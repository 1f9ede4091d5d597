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
  { entries, saved }: RunHistory,
  folder: string,
  fork: { readonly id: string; readonly base: string },
): ForkWorkspace {
  const entryFor = (path: string): ForkWorkspace["entry"] => ({
    kind: "workspace",
    value: relative(fork.base, path),
  });
  const last = entries.findLast((entry) => entry.kind === "workspace");
  const named = last && resolve(folder, last.value);
  if (!named || basename(named) === pendingCopySuffix)
    return { entry: { kind: "workspace", value: pendingCopySuffix } };
  const original = named.endsWith(pendingCopySuffix) ? named.slice(0, -pendingCopySuffix.length) : named;
  const isTrusted = (): boolean =>
    isPrivateWorkspace(original, saved.run.id) ||
    entries.some(({ stamp }) => stamp && stamp === workspaceStamp(original)) ||
    original === createRun().services.workspace.path;
  if (!statSync(original, { throwIfNoEntry: false })?.isDirectory() || !isTrusted())
    return { entry: entryFor(original + pendingCopySuffix), toCopy: original };
  const workspace = privateWorkspace(original, fork.id);
  copyWorkspace(original, workspace);
  return { entry: entryFor(workspace), workspace };
}
