import { FolderSource } from "../src/inspector/folder-source.js";
import type { LiveRun } from "../src/inspector/live.js";
import { storeSource } from "../src/inspector/store-source.js";
import { Project } from "../src/studio/project.js";
import { serveStudio } from "../src/studio/server.js";
import { defaultFolder, type InspectFlags, show, untilInterrupted } from "./inspect.js";
import { type LoadFlags, workflowOptions } from "./load.js";
import { commandLine } from "./print.js";
import type { SandboxFlags } from "./run-flags.js";
import { openStoreFlag, type StoreFlags, storeArguments } from "./store.js";

/** `troupe studio`. */
export async function studio(
  files: string[],
  flags: InspectFlags & LoadFlags & StoreFlags & SandboxFlags,
): Promise<void> {
  const live = new Map<string, LiveRun>();
  const store = await openStoreFlag(flags, { create: true });
  const server = await serveStudio(flags.port ?? 0, {
    project: new Project(".", files),
    workflowOptions: await workflowOptions(flags),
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
