import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, describe, expect, test, vi } from "vitest";
import { bundle, fixture, setUpFeatures, withAll, withCopies, withNone } from "../support/bundles.js";
import { checkout, node, start } from "../support/cli.js";
import { hasPostgres, usePostgres } from "../support/postgres.js";
import { delta, event, startServer, startStream } from "../support/server.js";
import { write } from "../support/teams.js";
import { freePort, hasValkey, useValkey } from "../support/valkey.js";

// The real home, where npm has its settings and cache.
const env = { HOME: process.env.HOME };
const git = (...args) => execFileSync("git", args, { encoding: "utf8", env: { ...process.env, ...env } });

async function npm(args, cwd) {
  const result = await start("npm", args, { cwd, env, input: "" });
  expect(result.code, result.stderr).toBe(0);
  return result;
}

/** A repository of the files as they are now, committed or not. */
function repository() {
  if (existsSync("source")) return resolve("source");
  for (const file of git("-C", checkout, "ls-files", "-co", "--exclude-standard").trim().split("\n")) {
    if (existsSync(join(checkout, file))) cpSync(join(checkout, file), join("source", file));
  }
  git("init", "-q", "source");
  git("-C", "source", "add", "-A");
  git("-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All");
  return resolve("source");
}

// The package is installed once from its git URL with its optional dependencies, and once from `npm pack` without.
const shared = mkdtempSync(join(tmpdir(), "troupe-package-"));
afterAll(() => rmSync(shared, { recursive: true, force: true }));

/** Makes a folder in `shared`, unless an earlier test has. */
async function once(name, make) {
  const folder = join(shared, name);
  if (!existsSync(folder)) await make(folder);
  return folder;
}

/** It borrows this checkout's packages. The start of `.ci/run` is the test of installing them. */
const clone = () =>
  once("clone", (folder) => {
    git("clone", "-q", repository(), folder);
    symlinkSync(join(checkout, "node_modules"), join(folder, "node_modules"));
    write(join(folder, ".git/info/exclude"), "node_modules");
    // Older than the packages, so that `npm start` leaves them alone.
    utimesSync(join(folder, "package-lock.json"), 0, 0);
  });

function installIn(app, ...args) {
  write(join(app, "package.json"), "{}");
  return npm(["install", ...args, "--no-audit"], app);
}

const fullApp = () => once("full", (app) => installIn(app, `git+file://${repository()}`));
const bareApp = () =>
  once("bare", async (app) => {
    await npm(["pack", "--pack-destination", shared], await clone());
    const packed = readdirSync(shared).find((name) => name.endsWith(".tgz"));
    await installIn(app, join(shared, packed), "@types/node@20", "--omit=optional");
  });

async function expectToWork(app) {
  const server = await startServer(() => "an answer");
  cpSync(join(checkout, "examples/election.ts"), join(app, "election.ts"));
  cpSync(join(checkout, "examples/debate.ts"), join(app, "debate.ts"));
  const command = (...args) => start(join(app, "node_modules/.bin/troupe"), args, { cwd: app, input: "" });

  expect(await command("run", "debate.ts")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install node-llama-cpp"),
  });
  write(join(app, "config2.yaml"), JSON.stringify(server.config()));
  expect(await command("run", "debate.ts", "--n-round", "2")).toMatchObject({ code: 0, stdout: "an answer\n" });
  expect([(await command("validate", "election.ts")).code, (await command("--init-config")).code]).toEqual([0, 0]);
}

test("a clone is built and started by npm start, and what npm pack makes of it runs a team elsewhere", async () => {
  const server = await startServer(() => "an answer");
  const folder = await clone();
  const config = write("mine.yaml", JSON.stringify(server.config()));
  expect((await npm(["start", "--silent", "--", "My own idea", "--config", config], folder)).stdout).toBe(
    "an answer\n",
  );
  expect(server.requests[0].prompt).toContain("My own idea");
  expect(git("-C", folder, "status", "--porcelain")).toBe("");

  await expectToWork(await bareApp());
});

test("the package installs from a git URL", async () => {
  await expectToWork(await fullApp());
});

test("troupe init of an installed package writes a project that depends on the same file", async () => {
  const command = join(await bareApp(), "node_modules/.bin/troupe");
  expect((await start(command, ["init", "mine"], { input: "" })).code).toBe(0);
  const { troupe } = JSON.parse(readFileSync("mine/package.json", "utf8")).dependencies;
  expect(resolve("mine", troupe.slice("file:".length))).toMatch(/troupe-package-.*\.tgz$/);
  expect([existsSync(resolve("mine", troupe.slice("file:".length))), existsSync("mine/team.test.ts")]).toEqual([
    true,
    true,
  ]);
});

test("the types of every entry point compile, and can be named, in a project that has no optional package", async () => {
  const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  const app = await bareApp();
  const optional = Object.keys({ ...manifest.optionalDependencies, ...manifest.peerDependencies });
  expect(optional.filter((name) => existsSync(join(app, "node_modules", name)))).toEqual([]);

  const entryPoints = Object.keys(manifest.exports).filter((path) => manifest.exports[path].types);
  write(
    join(app, "all.mts"),
    entryPoints.map((path, n) => `export * as e${n} from "troupe${path.slice(1)}";`).join("\n"),
  );
  write(
    join(app, "inferred.mts"),
    `import type { Action, ActionContext, Team } from "troupe";
    import type { Workflow } from "troupe/workflow";
    export const seen = (ctx: ActionContext, action: Action) => [ctx.run(action), ctx.latest(action), ctx.role] as const;
    export const pending = async (team: Team) => (await team.run()).pending;
    export const started = (workflow: Workflow) => workflow.run("Tides");`,
  );
  const compilerOptions = {
    strict: true,
    noEmit: true,
    declaration: true,
    module: "nodenext",
    skipLibCheck: false,
    types: ["node"],
  };
  write(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = join(checkout, "node_modules/typescript/bin/tsc");
  expect(await node([tsc, "-p", app])).toMatchObject({ code: 0, stdout: "" });
});

describe.runIf(hasPostgres && hasValkey)("in a bundle", () => {
  const [postgres, valkey] = [usePostgres(), useValkey()];
  const serversEnv = () => ({
    POSTGRES_URL: postgres.url,
    VALKEY_URL: valkey.url,
    MCP_SERVER: join(checkout, "tests/support/mcp-server.mjs"),
  });
  const run = (args, env) => start(process.execPath, args, { input: "", env: { ...serversEnv(), ...env } });

  async function expectFeatures(file, expected) {
    const { stdout, stderr } = await run([file, ...Object.keys(expected)]);
    expect(stderr).toBe("");
    expect(JSON.parse(stdout)).toEqual(expected);
  }

  test.each([
    ["esm", "app.mjs", true, fullApp, withCopies],
    ["cjs", "app.cjs", false, fullApp, withCopies],
    ["esm", "app.mjs", false, bareApp, withNone],
    ["cjs", "app.cjs", true, bareApp, withNone],
  ])(
    "of esbuild, %s as %s with minify %s, each feature works or names its package",
    async (format, file, minify, app, alone) => {
      await bundle(await app(), "main.mjs", file, { format, minify });
      await setUpFeatures(".");
      await expectFeatures(file, alone);
      expect((await run([file, "team"], { TROUPE_LOG: "info" })).stderr).toContain('"msg":"runEnd"');

      symlinkSync(join(await fullApp(), "node_modules"), "node_modules");
      await expectFeatures(file, withAll);
    },
  );

  test("a waiting thread is refused under other minified names, and goes on with the migrate that is suggested", async () => {
    const app = await fullApp();
    await setUpFeatures(".");
    symlinkSync(join(app, "node_modules"), "node_modules");
    const deploy = (NAMED, more) => bundle(app, "deploy.mjs", "app.cjs", { minify: true, define: { NAMED }, ...more });

    await deploy("false");
    expect(await run(["app.cjs"])).toMatchObject({
      stdout: expect.stringMatching(/^waiting [\w$]{1,3}\n$/),
      stderr: expect.stringContaining("names of minified classes"),
    });
    await deploy("false", { packages: "external" });
    expect((await run(["app.cjs"])).stdout).toMatch(/cannot be matched.*Give each a name/);
    await deploy("true");
    const [migrate] = (await run(["app.cjs"])).stdout.match(/{"actions".*}/);
    expect((await run(["app.cjs", migrate])).stdout).toBe("done Approve\n");
  });

  /** Points the config in `folder` at a model that sends "One ", and "two" only after `finish`. */
  async function startHalves(folder) {
    const path = join(folder, "config2.yaml");
    const before = readFileSync(path, "utf8");
    let finish: () => void;
    const finished = new Promise((resolve) => (finish = resolve));
    const model = await startServer(async (_, response) => {
      startStream(response).write(delta("One "));
      await finished;
      response.end(delta("two", "stop") + event("[DONE]"));
    });
    write(path, JSON.stringify(model.config({ input_price: 0, output_price: 0 })));
    return { finish, restore: () => write(path, before) };
  }

  test("of Next.js, the handler streams and serves MCP from SQLite, and a route has every other feature", async () => {
    cpSync(fixture, "site", { recursive: true });
    await npm(["ci", "--no-audit"], "site");
    execFileSync("cp", ["-aln", `${await fullApp()}/node_modules/.`, "site/node_modules"]);
    // One package is missing at build time and installed later, and one is never there.
    for (const name of ["pg", "@anthropic-ai/sdk"]) rmSync(join("site/node_modules", name), { recursive: true });
    const next = (...args) =>
      start(process.execPath, ["node_modules/next/dist/bin/next", ...args], {
        cwd: "site",
        env: { ...serversEnv(), NODE_ENV: "production", NEXT_TELEMETRY_DISABLED: "1" },
      });
    const built = await next("build");
    expect(built.code, built.stdout + built.stderr).toBe(0);
    expect(built.stdout + built.stderr).not.toMatch(/warning/i);
    // Hosts that deploy only the traced files need the driver among them.
    expect(readFileSync("site/.next/server/app/api/[...path]/route.js.nft.json", "utf8")).toMatch(
      /@libsql\/[^"]+\.node/,
    );
    cpSync(join(await fullApp(), "node_modules/pg"), "site/node_modules/pg", { recursive: true });

    await setUpFeatures("site");
    const port = await freePort();
    const server = next("start", "--hostname", "127.0.0.1", "--port", `${port}`);
    await vi.waitFor(() => expect(server.seen.stdout).toContain("Ready"), { timeout: 60_000 });
    const api = `http://127.0.0.1:${port}/api`;
    const headers = { "content-type": "application/json" };
    const post = (path, body) => fetch(`${api}/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    const say = (text) =>
      post("chat", { id: "a", messages: [{ id: text, role: "user", parts: [{ type: "text", text }] }] });
    expect(await (await say("Hello")).text()).toMatch(/"delta":"by chat".*"status":"done"/s);

    // The first half arrives while the model still holds back the second.
    const halves = await startHalves("site");
    let seen = "";
    for await (const text of (await say("Again")).body.pipeThrough(new TextDecoderStream())) {
      seen += text;
      if (seen.includes('"delta":"One"')) halves.finish();
    }
    expect(seen).toMatch(/"delta":"One".*"delta":" two".*"status":"done"/s);
    halves.restore();
    expect((await (await fetch(`${api}/chat/a`)).json()).messages).toHaveLength(4);

    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${api}/mcp`)));
    const { structuredContent } = await client.callTool({ name: "team", arguments: { message: "Hello" } });
    expect(structuredContent).toMatchObject({ status: "done", reply: "by chat" });
    await client.close();

    const expected = {
      ...withAll,
      anthropic: withNone.anthropic,
      unnamed: expect.stringContaining("minified"),
    };
    expect(await (await post("feature", Object.keys(expected))).json()).toEqual(expected);
  });
});
