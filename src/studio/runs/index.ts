import type { Routes } from "../../inspector/routes.js";
import type { RunSource } from "../../inspector/source.js";
import type { Studio } from "../studio.js";
import { evalRoutes } from "./eval-routes.js";
import { forkRoutes } from "./fork-routes.js";
import { Launcher } from "./launcher.js";
import { runRoutes } from "./run-routes.js";
import { SavedRuns } from "./saved-runs.js";
import { Targets } from "./targets.js";
import { threadRoutes } from "./thread-routes.js";
import { workspaceRoutes } from "./workspace-routes.js";

/** All that the studio does with runs. `close` stops them, and waits until none of its processes is left. */
export function runControl(studio: Studio): { source: RunSource; routes: Routes; close(): Promise<unknown> } {
  const runs = new SavedRuns(studio);
  const targets = new Targets(studio.project, studio.runner);
  const launcher = new Launcher(studio.runner);
  return {
    source: runs,
    routes: {
      ...runRoutes(studio, runs, targets, launcher),
      ...threadRoutes(runs),
      ...forkRoutes(runs),
      ...workspaceRoutes(runs),
      ...evalRoutes(studio.project, runs),
    },
    close: () => Promise.all([launcher.close(), targets.close()]),
  };
}
