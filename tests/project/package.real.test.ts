import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { checkout, node, start } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";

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
  for (const file of git("-C", checkout, "ls-files", "-co", "--exclude-standard").trim().split("\n")) {
    if (existsSync(join(checkout, file))) cpSync(join(checkout, file), join("source", file));
  }
  git("init", "-q", "source");
  git("-C", "source", "add", "-A");
  git("-C", "source", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All");
  return resolve("source");
}

async function expectToWork(spec) {
  const server = await startServer(() => "an answer");
  write("app/package.json", "{}");
  await npm(["install", spec, "--no-audit"], "app");
  cpSync(join(checkout, "examples/election.ts"), "app/election.ts");
  cpSync(join(checkout, "examples/debate.ts"), "app/debate.ts");
  const command = (...args) => start(resolve("app/node_modules/.bin/troupe"), args, { cwd: "app", input: "" });

  expect(await command("run", "debate.ts")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install node-llama-cpp"),
  });
  write("app/config2.yaml", JSON.stringify(server.config()));
  expect(await command("run", "debate.ts", "--n-round", "2")).toMatchObject({ code: 0, stdout: "an answer\n" });
  expect([(await command("validate", "election.ts")).code, (await command("--init-config")).code]).toEqual([0, 0]);
}

test("a fresh clone starts with npm start alone, and what npm pack makes of it runs a team elsewhere", async () => {
  const server = await startServer(() => "an answer");
  git("clone", "-q", repository(), "clone");
  const config = write("mine.yaml", JSON.stringify(server.config()));
  expect((await npm(["start", "--silent", "--", "My own idea", "--config", config], "clone")).stdout).toBe(
    "an answer\n",
  );
  expect(server.requests[0].prompt).toContain("My own idea");
  expect(git("-C", "clone", "status", "--porcelain")).toBe("");

  mkdirSync("packed");
  await npm(["pack", "--pack-destination", resolve("packed")], "clone");
  await expectToWork(resolve("packed", readdirSync("packed")[0]));
});

test("the package installs from a git URL", async () => {
  await expectToWork(`git+file://${repository()}`);
});

test("the types of every entry point compile, and can be named, in a project that has no optional package", async () => {
  const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  mkdirSync("packed");
  await npm(["pack", "--pack-destination", resolve("packed")], checkout);
  write("app/package.json", "{}");
  const tarball = resolve("packed", readdirSync("packed")[0]);
  await npm(["install", tarball, "@types/node@20", "--omit=optional", "--no-audit"], "app");
  const optional = Object.keys({ ...manifest.optionalDependencies, ...manifest.peerDependencies });
  expect(optional.filter((name) => existsSync(join("app/node_modules", name)))).toEqual([]);

  const entryPoints = Object.keys(manifest.exports).filter((path) => manifest.exports[path].types);
  write("app/all.mts", entryPoints.map((path, n) => `export * as e${n} from "troupe${path.slice(1)}";`).join("\n"));
  write(
    "app/inferred.mts",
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
  write("app/tsconfig.json", JSON.stringify({ compilerOptions }));
  const tsc = join(checkout, "node_modules/typescript/bin/tsc");
  expect(await node([tsc, "-p", "app"])).toMatchObject({ code: 0, stdout: "" });
});
