import { mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import type { Launcher, SandboxBackend, StartOptions, WorkspaceCopy } from "../backend.js";
import { Child } from "../child.js";
import type { CopyFolder } from "../copy-folder.js";

/** No sandbox: programs are ordinary child processes with a minimal environment. It works everywhere. */
export const hostBackend: SandboxBackend = {
  name: "host",
  guarantees: {
    fileConfinement: false,
    networkIsolation: false,
    memoryLimit: false,
    processLimit: false,
    processCleanup: false,
  },
  open: async (workspace) => ({
    workspacePath: workspace,
    start,
    copyWorkspace: (folder, signal) => copyToOwnPath(folder, signal, start),
  }),
};

function start({ command, workspace, cwd, binFolders, env, programEnv }: StartOptions): Child {
  const HOME = mkdtempSync(join(tmpdir(), "troupe-home-"));
  const PATH = [...binFolders, process.env.PATH].join(delimiter);
  // Windows needs these to find and start programs.
  const { SYSTEMROOT, PATHEXT, COMSPEC } = process.env;
  const child = new Child(command, {
    cwd: join(workspace, cwd),
    env: { PATH, HOME, SYSTEMROOT, PATHEXT, COMSPEC, ...env, ...programEnv },
  });
  void child.ended.then(() => rmSync(HOME, { recursive: true, force: true })).catch(() => {});
  return child;
}

/** The copy has a path of its own, so paths in code, tool calls and links are translated. */
export async function copyToOwnPath(
  folder: CopyFolder,
  signal: AbortSignal,
  start: Launcher["start"],
): Promise<WorkspaceCopy> {
  const [workspace] = folder.workspacePaths;
  const escaped = folder.workspacePaths.map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const workspacePattern = new RegExp(`(?<![\\w.-])(${escaped.join("|")})(?![\\w.-])`, "g");
  const pathsToCopy = (text: string): string => text.replace(workspacePattern, () => folder.files);
  await folder.copyFiles(signal, pathsToCopy);
  return {
    folder,
    start: (options) => start({ ...options, workspace: folder.files }),
    pathsToCopy,
    pathsToReal: (text) => text.replaceAll(folder.files, () => workspace),
    switchToReal() {
      const moved = `${folder.files}.copy`;
      renameSync(folder.files, moved);
      symlinkSync(workspace, folder.files, "junction");
      return moved;
    },
  };
}
