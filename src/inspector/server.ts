import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isUsageError, messageOf, TroupeError } from "../util/errors.js";
import { Api, type ApiResponse } from "./api.js";
import { checkCaller, checkHost, securityHeaders } from "./guard.js";
import { type Routes, routeCall } from "./routes.js";
import type { InspectorOptions } from "./watched-run.js";

export interface Inspector {
  /** The page, with the token. */
  readonly url: string;
  /** Sends the last updates first. */
  close(): Promise<void>;
}

interface ServerOptions extends InspectorOptions {
  /** They are behind the same checks as the inspector's own. */
  readonly routes?: Routes;
  /** The page's file that is served at `/`. */
  readonly home?: string;
}

const contentTypes: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/** Serves the page on loopback. With `port` 0, on any that is free. */
export async function serveInspector(port: number, options: ServerOptions): Promise<Inspector> {
  const token = randomBytes(24).toString("base64url");
  const files = readPageFiles();
  const api = new Api(options);
  const { routes = {}, home = "/index.html" } = options;

  async function route(request: IncomingMessage, response: ServerResponse): Promise<ApiResponse | undefined> {
    const url = checkHost(request) ? null : URL.parse(`http://${request.headers.host}${request.url}`);
    const isApi = /^\/api(\/|$)/.test(url?.pathname ?? "");
    const rejection = checkHost(request) ?? (url && isApi ? checkCaller(request, url, token) : undefined);
    if (rejection) return [rejection[0], { error: rejection[1] }];
    if (url && isApi) {
      const added = routes[`${request.method} ${url.pathname}` as keyof Routes];
      return added ? added(routeCall(request, response, url)) : api.handle(request, response, url);
    }
    const name = url?.pathname === "/" ? home : (url?.pathname ?? "");
    const file = files.get(name);
    if (!file) return [404, { error: "There is no such page." }];
    response.writeHead(200, { "content-type": contentTypes[extname(name)] ?? "text/plain; charset=utf-8" }).end(file);
    return undefined;
  }

  const server = createServer(async (request, response) => {
    response.setHeaders(new Map(Object.entries(securityHeaders)));
    const result = await route(request, response).catch(
      (error): ApiResponse => [errorStatus(error), { error: messageOf(error) }],
    );
    if (!result) return;
    if (response.headersSent) response.destroy();
    else response.writeHead(result[0], { "content-type": "application/json" }).end(JSON.stringify(result[1]));
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((cause) => {
    const message = `The inspector cannot listen on port ${port} (${messageOf(cause)}). Choose another with --port.`;
    throw new TroupeError("INVALID_ARGUMENT", message, { cause });
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    async close() {
      // A page that has stopped reading must not delay the exit.
      await Promise.race([api.close(), sleep(1000, undefined, { ref: false })]);
      server.close().closeAllConnections();
    },
  };
}

/** Read at the start, so that no request ever names a file. */
function readPageFiles(): Map<string, Buffer> {
  const folder = fileURLToPath(new URL("page", import.meta.url));
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => extname(name) !== "");
  return new Map(names.map((name) => [`/${name.replaceAll(sep, "/")}`, readFileSync(join(folder, name))]));
}

function errorStatus(error: unknown): number {
  if (!isUsageError(error)) return 500;
  return (error as TroupeError).code === "STORAGE_IN_USE" ? 409 : 400;
}
