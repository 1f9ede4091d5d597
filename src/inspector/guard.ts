import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

export type Rejection = readonly [status: number, error: string];

/** Sent with every response. Even if a reply's HTML got into the page, it could run nothing and reach nobody. */
export const securityHeaders = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self'; " +
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** Guards against DNS rebinding. Any port is allowed, for SSH tunnels. */
export function checkHost({ headers }: IncomingMessage): Rejection | undefined {
  const isLoopback = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i.test(headers.host ?? "");
  return isLoopback ? undefined : [403, "The inspector answers only as 127.0.0.1 or localhost."];
}

export function checkCaller({ headers }: IncomingMessage, url: URL, token: string): Rejection | undefined {
  const { origin = url.origin, "sec-fetch-site": site = "none", authorization } = headers;
  if (origin !== url.origin || !["same-origin", "none"].includes(String(site)))
    return [403, "The inspector answers only its own page."];
  const given = authorization?.replace(/^Bearer /i, "") ?? url.searchParams.get("token") ?? "";
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(given), digest(token))
    ? undefined
    : [401, "The token is missing or wrong. Open the link that the command printed."];
}
