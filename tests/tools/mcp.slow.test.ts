import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { inspect } from "node:util";
import fc from "fast-check";
import { mcpServer } from "troupe";
import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { qualifiedToolName } from "../../src/tools/mcp-server.js";
import { checkout, start, troupe } from "../support/cli.js";
import { freePort } from "../support/ollama-server.js";
import { processesWith } from "../support/sandbox.js";
import { serve } from "../support/server.js";
import { askOnce, write } from "../support/teams.js";
import { resultsIn, toolOf, useTools } from "../support/tools.js";

const everything = join(checkout, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");
const ours = (name, tools, options = {}) =>
  mcpServer({
    name,
    command: process.execPath,
    args: [join(checkout, "tests/support/mcp-server.mjs"), name, ...tools],
    ...options,
  });

test("a server from npm over stdio, from the config, stops with the run", async () => {
  vi.stubEnv("MY_PASSWORD", "swordfish");
  vi.stubEnv("DEMO_TOKEN", "token-0123456789");
  const mark = `mark-${Math.random()}`;
  const demo = {
    command: "node",
    args: [everything, "stdio", mark],
    env: { API_TOKEN: `\${DEMO_TOKEN}` },
    approval: ["echo"],
  };
  let running = 0;
  const human = () => {
    running = processesWith(mark).length;
    return "no";
  };
  const { results, model } = await useTools(
    ["demo"],
    [
      ["demo__get-sum", { a: 2, b: 3 }],
      ["demo__get-sum", { a: "two" }],
      ["demo__get-env"],
      ["demo__get-tiny-image"],
      ["demo__echo", { message: "x" }],
    ],
    { mcpServers: { demo } },
    { human },
  );
  expect(model.calls[0].tools).toContain("demo__echo");
  expect(results).toMatchObject(
    [/is 5/, /^Error: .*number/s, /"PATH"/, /image\/png, saved as mcp/, /not approve/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect(JSON.parse(results[2])).toMatchObject({ API_TOKEN: "[redacted]" });
  expect(results[2]).not.toContain("swordfish");
  expect(readFileSync(`workspace/${/mcp\/\S+png/.exec(results[3])}`).toString("latin1", 1, 4)).toBe("PNG");
  expect([running, processesWith(mark)]).toEqual([1, []]);
});

test("the same server over streamable HTTP, with its headers, and its session ended", async () => {
  const port = await freePort();
  // It would listen on every address.
  const loopback = write(
    "loopback.cjs",
    `const { prototype } = require("node:net").Server, { listen } = prototype;
    prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready); };`,
  );
  const { seen } = start(process.execPath, ["-r", loopback, everything, "streamableHttp"], {
    env: { PORT: String(port) },
  });
  await vi.waitUntil(() => /listening/.test(seen.stdout + seen.stderr), 30_000);
  const requests = [];
  const { url } = await serve((incoming, response) => {
    const { method, headers, url: path } = incoming;
    requests.push([method, headers.authorization]);
    const onward = request({ host: "127.0.0.1", port, method, headers, path }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
  });
  const web = mcpServer({ name: "web", url: `${url}/mcp`, headers: { Authorization: "Bearer token-0123456789" } });
  const { results } = await useTools([web], [["web__echo", { message: "hi" }]]);
  expect([results, requests.at(-1)]).toEqual([["Echo: hi"], ["DELETE", "Bearer token-0123456789"]]);
  expect(inspect(web) + JSON.stringify(web)).not.toContain("0123456789");
});

test("two servers with one name of a tool, and names that need cleaning", async () => {
  const long = "x".repeat(80);
  const model = scriptedModel([({ tools }) => tools.map((name) => toolCall(name)), "ok"]);
  await askOnce(model.config, { tools: [ours("one", ["search"]), ours("two", ["search", "a.b", "a_b", long])] });
  expect(model.calls[0].tools).toEqual([
    "one__search",
    "two__search",
    expect.stringMatching(/^two__a_b_\w{6}$/),
    "two__a_b",
    expect.stringMatching(/^two__x+_\w{6}$/),
  ]);
  expect(resultsIn(model)).toEqual([
    "one ran search",
    "two ran search",
    "two ran a.b",
    "two ran a_b",
    `two ran ${long}`,
  ]);
});

test("every pair of server and tool gets a safe name of its own", () => {
  const name = fc.string({
    unit: fc.constantFrom("a", "_", "__", ".", "1", "é", "b".repeat(30)),
    minLength: 1,
    maxLength: 4,
  });
  fc.assert(
    fc.property(fc.uniqueArray(fc.tuple(name, name), { selector: String, minLength: 100, maxLength: 200 }), (pairs) => {
      const names = pairs.map((pair) => qualifiedToolName(...pair));
      return new Set(names).size === pairs.length && names.every((offered) => /^[a-z_][\w-]{0,63}$/i.test(offered));
    }),
    { seed: 43, numRuns: 30 },
  );
});

test("a tool's error and a server's death go to the model, and the server is started again", async () => {
  const { results } = await useTools([ours("s", ["fail", "crash", "work"])], [["s__fail"], ["s__crash"], ["s__work"]]);
  expect(results).toEqual(["Error: s ran fail", expect.stringMatching(/^Error: .*closed/i), "s ran work"]);
});

test.each([
  [{ command: "npx -y some-server" }, "MCP_FAILED", /did not start.*put the rest under args/],
  [
    { command: "sh", args: ["-c", "echo bad key $KEY >&2"], env: { KEY: "key-0123456789" } },
    "MCP_FAILED",
    /It said:\nbad key \[redacted\]/,
  ],
  [{ command: "x", aproval: true }, "INVALID_CONFIG", /"aproval" is unknown in mcp_servers.s. Did you mean "approval"/],
  [{ type: "ws", url: "http://127.0.0.1:1" }, "INVALID_CONFIG", /mcp_servers.s.type: expected stdio, http or sse/],
  [{ args: ["x"] }, "INVALID_CONFIG", /needs either a command to start or a url/],
  [{ command: "x", env: { KEY: `\${NOT_SET}` } }, "INVALID_CONFIG", /NOT_SET is not set/],
  [{ ...ours("s", ["delete"]).settings, approval: "delte" }, "UNKNOWN_TOOL", /Did you mean "delete"/],
])("a server that cannot be used is an error before any call: %j", async (s, code, message) => {
  const { error, model } = await useTools(["s"], [], { mcp_servers: { s } });
  expect([error.code, error.message, model.calls]).toEqual([code, expect.stringMatching(message), []]);
  expect((await useTools(["workspace"], [], { mcp_servers: { s } })).value).toBe("ok");
});

test("a server behind a launcher is stopped too, though it would not go by itself", async () => {
  const mark = `mark-${Math.random()}`;
  const { command, args } = ours(mark, ["work"]).settings;
  const launched = [
    "-c",
    '"$@"; true',
    "sh",
    command,
    "--import",
    "data:text/javascript,setInterval(()=>{},1e3)",
    ...args,
  ];
  expect((await useTools([mcpServer({ name: "s", command: "sh", args: launched })], [["s__work"]])).results).toEqual([
    `${mark} ran work`,
  ]);
  await vi.waitFor(() => expect(processesWith(mark)).toEqual([]), 10_000);
});

test("the keys of a server that is not in use are secrets too, and its other settings are not", async () => {
  const env = {
    GIT_AUTHOR_EMAIL: "ann@example.com",
    DATABASE_URL: "postgres://u:secret-one-1234@db/x",
    apiKey: "secret-two-1234",
  };
  const args = [
    "--header",
    "Authorization: Bearer secret-three-1234",
    "-e",
    "GITHUB_TOKEN=secret-four-1234",
    "--keyspace",
    "public-keyspace",
  ];
  const { results } = await useTools([toolOf("dump", () => [env, args])], [["dump"]], {
    mcp_servers: { s: { command: "x", env, args } },
  });
  expect([results[0].match(/redacted/g).length, results[0]]).toEqual([
    4,
    expect.stringMatching(/ann@example.com.*public-keyspace/),
  ]);
});

test("a refused address is named without its query", async () => {
  const { url } = await serve((_, response) => response.writeHead(403).end("no"));
  const { error } = await useTools([mcpServer({ name: "web", url: `${url}/mcp?key=key-0123456789` })], []);
  expect([error.code, error.message.includes(`${url}/mcp `), inspect(error).includes("0123456789")]).toEqual([
    "MCP_FAILED",
    true,
    false,
  ]);
});

test("troupe config shows the servers, the sandbox and the embedding model, and no key", async () => {
  write(
    "config2.yaml",
    `llm: { api_type: ollama, model: m }\nembedding: { model: e }\nsandbox: { timeout: "5" }
mcp_servers:\n  files:\n    command: npx\n    args: [--token, key-0123456789]\n    env: { KEY: key-0123456789 }\n`,
  );
  const { stdout, code } = await troupe(["config"]);
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/uses e \(ollama.*mcp_servers.files:\n {2}command: npx .*config2.yaml:5.*timeout: 5/s),
  ]);
  expect(stdout).not.toContain("0123456789");
});
