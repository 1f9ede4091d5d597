import type { Routes } from "../inspector/routes.js";
import { type Inspector, serveInspector } from "../inspector/server.js";
import { Checker } from "./checker.js";
import { draftRoutes } from "./draft/routes.js";
import { editorRoutes } from "./editor-routes.js";
import { runControl } from "./runs/index.js";
import type { Studio } from "./studio.js";

/** Each part of the studio gives its routes from a file of its own. */
function studioRoutes(studio: Studio, checker: Checker): Routes {
  return {
    "GET /api/studio/files": () => [200, studio.project.files()],
    ...editorRoutes(studio.project, checker),
    ...draftRoutes(studio),
  };
}

/** Serves the inspector with the studio's page and routes. */
export async function serveStudio(port: number, studio: Studio): Promise<Inspector & { routes: Routes }> {
  const control = runControl(studio);
  const checker = new Checker(studio);
  const routes = { ...studioRoutes(studio, checker), ...control.routes };
  const { url, close } = await serveInspector(port, {
    ...studio,
    source: control.source,
    routes,
    home: "/studio.html",
  });
  return { url, routes, close: () => Promise.all([control.close(), checker.close()]).then(close) };
}
