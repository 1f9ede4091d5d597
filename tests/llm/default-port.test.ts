import { describe, expect, onTestFinished, test } from "vitest";
import { apiTypes } from "../../src/config/api-types.js";
import { sendJson, startServer } from "../support/server.js";
import { askOnce } from "../support/teams.js";

/** Moves the two default addresses of llama_cpp to servers of the test's own, each of the given kind. */
async function serversAs(...kinds) {
  const urls = [];
  for (const [index, kind] of kinds.entries()) {
    const server = await startServer(({ body }, response) => {
      if (kind === "web") return void response.writeHead(200, { "content-type": "text/html" }).end("<p>");
      return body ? `server ${index}` : sendJson(response, kind === "unlisted" ? 404 : 200, { data: [] });
    });
    if (kind === "none") server.close();
    urls.push(`${server.url}/v1`);
  }
  const type = apiTypes.get("llama_cpp");
  const before = { ...type };
  onTestFinished(() => void Object.assign(type, before));
  Object.assign(type, { url: urls[0], otherUrl: urls[1] });
  return urls;
}

describe("api_type: llama_cpp", () => {
  const ask = (llm = {}) => askOnce({ llm: { api_type: "llama_cpp", max_retries: 0, ...llm } });

  test.each([
    ["llama", "llama", "server 0"],
    ["unlisted", "none", "server 0"],
    ["none", "llama", "server 1"],
    ["web", "llama", "server 1"],
  ])("with %s on the old port and %s on the new one, it asks %s", async (old, current, answer) => {
    await serversAs(old, current);
    expect((await ask()).value).toBe(answer);
  });

  test("with no server, the error names both", async () => {
    const urls = await serversAs("none", "none");
    expect((await ask()).error.message).toContain(`${urls[0]} or ${urls[1]}`);
  });

  test("a base_url is the only address that is tried", async () => {
    const [base_url] = await serversAs("none", "llama");
    expect((await ask({ base_url })).error.code).toBe("MODEL_UNAVAILABLE");
  });
});
