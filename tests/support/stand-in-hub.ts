import { createHash } from "node:crypto";
import { vi } from "vitest";
import { serve } from "./server.js";

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/**
 * Serves `files` as huggingface.co does: the hub reports the checksum, and redirects to a storage host that has an
 * ETag of its own. Replace `send` to corrupt a download, and unset `takesRanges` to have it ignore them.
 * HF_ENDPOINT points at it until the test ends.
 */
export async function standInHub(files) {
  const hub = {
    requests: [],
    downloads: [],
    reportsChecksums: true,
    takesRanges: true,
    send: (response, bytes) => response.end(bytes),
  };
  const fileFor = (request) => files[decodeURIComponent(request.url.split("/").at(-1))];
  const storage = await serve((request, response) => {
    hub.downloads.push(request);
    response.setHeader("etag", `"${sha256(request.url)}"`);
    const bytes = fileFor(request);
    const from = hub.takesRanges ? Number(/^bytes=(\d+)-$/.exec(request.headers.range ?? "")?.[1] ?? 0) : 0;
    if (from >= bytes.length) return response.writeHead(416).end();
    if (from > 0) {
      response.statusCode = 206;
      response.setHeader("content-range", `bytes ${from}-${bytes.length - 1}/${bytes.length}`);
    }
    hub.send(response, bytes.subarray(from));
  });
  const front = await serve((request, response) => {
    hub.requests.push(request);
    const bytes = fileFor(request);
    if (bytes === undefined) return response.writeHead(404).end();
    const linked = hub.reportsChecksums && { "x-linked-etag": `"${sha256(bytes)}"`, "x-linked-size": bytes.length };
    response.writeHead(302, { location: storage.url + request.url, ...linked }).end();
  });
  vi.stubEnv("HF_ENDPOINT", front.url);
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  vi.stubEnv("no_proxy", "127.0.0.1");
  return Object.assign(hub, { stop: front.close });
}
