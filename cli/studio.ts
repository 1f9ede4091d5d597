import { existsSync } from "node:fs";
import { FolderSource } from "../src/inspector/folder-source.js";
import type { LiveRun } from "../src/inspector/live.js";
import { storeSource } from "../src/inspector/store-source.js";
import { Project } from "../src/studio/project.js";
import { serveStudio } from "../src/studio/server.js";
import { defaultFolder, type InspectFlags, show, untilInterrupted } from "./inspect.js";
import { type LoadFlags, workflowOptions } from "./load.js";
import { commandLine, usageError } from "./print.js";
import type { SandboxFlags } from "./run-flags.js";
import { openStoreFlag, type StoreFlags, storeArguments } from "./store.js";

/** `troupe studio`. */
export async function studio(
  files: string[],
  flags: InspectFlags & LoadFlags & StoreFlags & SandboxFlags,
): Promise<void> {
  if (flags.functions && !existsSync(flags.functions))
    throw usageError(`${flags.functions}: there is no such file. Check --functions.`);
  const live = new Map<string, LiveRun>();
  const store = await openStoreFlag(flags, { create: true });
  const server = await serveStudio(flags.port ?? 0, {
    project: new Project(".", files),
    // The module of --functions is loaded only in other processes.
    vars: (await workflowOptions({ var: flags.var })).vars,
    store,
    source: store
      ? storeSource(store, { flags: storeArguments(flags), live })
      : new FolderSource([defaultFolder], live),
    commandLine,
    runner: { script: process.argv[1] as string, flags, live },
  });
  void show(server, undefined, flags, "Studio");
  await untilInterrupted(server, "studio");
}
