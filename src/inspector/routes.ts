import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import type { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";
import type { ApiResponse } from "./api.js";

/** A request whose host, origin and token have been checked. */
export interface RouteCall {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** The parameters of the URL, checked. */
  query<T>(schema: z.ZodType<T>): T;
  /** The JSON body, checked. */
  body<T>(schema: z.ZodType<T>, maxMegabytes?: number): Promise<T>;
}

/** Gives nothing if it has written the response itself. A usage error that it throws is answered with 400. */
export type Route = (call: RouteCall) => ApiResponse | undefined | Promise<ApiResponse | undefined>;

/** Further routes, by their method and their exact path, such as `"GET /api/studio/files"`. */
export type Routes = Readonly<Record<`${"GET" | "POST" | "PUT" | "DELETE"} /api/${string}`, Route>>;

/** Wraps a request for a route. */
export function routeCall(request: IncomingMessage, response: ServerResponse, url: URL): RouteCall {
  return {
    request,
    response,
    query: (schema) => check(schema, Object.fromEntries(url.searchParams), "The query"),
    async body(schema, maxMegabytes = 10) {
      if (Number(request.headers["content-length"]) <= maxMegabytes * 1_000_000)
        return check(schema, tryJson(await text(request)), "The request");
      throw new TroupeError("INVALID_ARGUMENT", `The request needs a Content-Length, of ${maxMegabytes} MB at most.`);
    },
  };
}
