import { Project } from "../src/studio/project.js";
import { serveStudio } from "../src/studio/server.js";
import { type InspectFlags, openSource, show, untilInterrupted } from "./inspect.js";
import { type LoadFlags, workflowOptions } from "./load.js";
import { commandLine } from "./print.js";
import type { StoreFlags } from "./store.js";

/** `troupe studio`. */
export async function studio(files: string[], flags: InspectFlags & LoadFlags & StoreFlags): Promise<void> {
  const server = await serveStudio(flags.port ?? 0, {
    project: new Project(".", files),
    workflowOptions: await workflowOptions(flags),
    source: await openSource(undefined, flags),
    commandLine,
  });
  void show(server, undefined, flags, "Studio");
  await untilInterrupted(server, "studio");
}
