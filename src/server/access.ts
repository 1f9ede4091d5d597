import { z } from "zod";
import { contextSchema } from "../run/context/run-context.js";
import { messageOf } from "../util/errors.js";
import { check } from "../util/validate.js";
import { ClientError } from "./core/errors.js";
import type { Identity, Settings } from "./options.js";

/** The user of a server that has no `authenticate`. */
export const localUser: Identity = { user: "local" };

const identitySchema = z.object({ user: z.string().min(1), context: contextSchema.optional() });
/** What @hono/node-server gives a handler beside the request. */
interface NodeBindings {
  readonly incoming?: { readonly socket?: { readonly remoteAddress?: string } };
}

export function isLoopback(host: string): boolean {
  return /^(localhost|\[?::1\]?|(::ffff:)?127(\.\d{1,3}){3})$/i.test(host);
}

export async function identify(request: Request, bindings: unknown, settings: Settings): Promise<Identity> {
  const { authenticate, log } = settings;
  if (!authenticate) {
    const problem = findNonLocal(request, (bindings as NodeBindings | undefined)?.incoming?.socket?.remoteAddress);
    if (!problem) return localUser;
    const remedy = "Give the handler an authenticate function, or troupe serve a --token.";
    log({ level: "warn", message: `A request was refused, since ${problem}. ${remedy}` });
    throw new ClientError(403, "FORBIDDEN", "Without authentication, this server answers only on its own machine.");
  }
  try {
    const given = await authenticate(request);
    if (given) return check(identitySchema, given, "What it returned") as Identity;
  } catch (error) {
    log({ level: "error", message: `authenticate failed: ${messageOf(error)}`, error });
  }
  throw new ClientError(401, "UNAUTHORIZED", "The request is not authenticated.");
}

/** Only the address of the socket proves where a request comes from. Any client can write "Host: localhost". */
function findNonLocal({ headers, url }: Request, peer: string | undefined): string | undefined {
  const isLocal = (address: string): boolean => isLoopback(URL.parse(address)?.hostname ?? "");
  if (peer === undefined) return "the handler cannot tell whether it comes from this machine";
  if (!isLoopback(peer)) return "it comes from another machine";
  if (["forwarded", "x-forwarded-for", "x-real-ip"].some((name) => headers.has(name))) return "it came through a proxy";
  // With DNS rebinding, a page of another site reaches loopback under that site's name.
  if (!isLocal(url)) return "its Host is not localhost";
  if (!isLocal(headers.get("origin") ?? url) || headers.get("sec-fetch-site") === "cross-site")
    return "a page of another site sent it";
  return undefined;
}

/**
 * A page of another origin can send a POST with the user's cookies, unless it has a header that makes the browser ask
 * the server first. A JSON content type is such a header, and so is Authorization.
 */
export function refuseForgedPost({ method, headers }: Request): void {
  const isFromOtherOrigin = ["cross-site", "same-site"].includes(headers.get("sec-fetch-site") ?? "");
  if (method === "POST" && isFromOtherOrigin && !hasJsonType(headers) && !headers.has("authorization"))
    throw new ClientError(403, "FORBIDDEN", "A request from another origin must have Content-Type: application/json.");
}

export function hasJsonType(headers: Headers): boolean {
  return /^application\/json\s*(;|$)/i.test(headers.get("content-type") ?? "");
}
