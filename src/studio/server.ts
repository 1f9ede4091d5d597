import type { Routes } from "../inspector/routes.js";
import { type Inspector, serveInspector } from "../inspector/server.js";
import type { Studio } from "./studio.js";

/** Each part of the studio gives its routes from a file of its own. */
function studioRoutes(studio: Studio): Routes {
  return {
    "GET /api/studio/files": () => [200, studio.project.files()],
  };
}

/** Serves the inspector with the studio's page and routes. */
export function serveStudio(port: number, studio: Studio): Promise<Inspector> {
  return serveInspector(port, { ...studio, routes: studioRoutes(studio), home: "/studio.html" });
}
