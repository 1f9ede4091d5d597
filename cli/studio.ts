import { Project } from "../src/studio/project.js";
import { serveStudio } from "../src/studio/server.js";
import { type InspectFlags, openSource, show, untilInterrupted } from "./inspect.js";
import { type LoadFlags, workflowOptions } from "./load.js";
import { commandLine } from "./print.js";
import type { SandboxFlags } from "./run-flags.js";
import { openStoreFlag, type StoreFlags } from "./store.js";

/** `troupe studio`. */
export async function studio(
  files: string[],
  flags: InspectFlags & LoadFlags & StoreFlags & SandboxFlags,
): Promise<void> {
  const live = new Map();
  const server = await serveStudio(flags.port ?? 0, {
    project: new Project(".", files),
    workflowOptions: await workflowOptions(flags),
    store: await openStoreFlag(flags, { create: true }),
    source: await openSource(undefined, flags, live),
    commandLine,
    runner: { script: process.argv[1] as string, flags, live },
  });
  void show(server, undefined, flags, "Studio");
  await untilInterrupted(server, "studio");
}
