import type { Routes } from "../inspector/routes.js";
import { type Inspector, serveInspector } from "../inspector/server.js";
import { draftRoutes } from "./draft/routes.js";
import { editorRoutes } from "./editor-routes.js";
import { runControl } from "./runs/index.js";
import type { Studio } from "./studio.js";

/** Each part of the studio gives its routes from a file of its own. */
function studioRoutes(studio: Studio): Routes {
  return {
    "GET /api/studio/files": () => [200, studio.project.files()],
    ...editorRoutes(studio),
    ...draftRoutes(studio),
  };
}

/** Serves the inspector with the studio's page and routes. */
export async function serveStudio(port: number, studio: Studio): Promise<Inspector & { routes: Routes }> {
  const control = runControl(studio);
  const routes = { ...studioRoutes(studio), ...control.routes };
  const { url, close } = await serveInspector(port, {
    ...studio,
    source: control.source,
    routes,
    home: "/studio.html",
  });
  return { url, routes, close: () => control.close().then(close) };
}
