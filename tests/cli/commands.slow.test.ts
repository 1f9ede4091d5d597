import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { node, troupe } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";
import { chain, imports, model, resumeCommand } from "../support/team-module.js";
import { write } from "../support/teams.js";

describe("troupe run", () => {
  test("runs a TypeScript module, with the result on standard output and plain progress on standard error", async () => {
    await model(() => "done \x1b]0;title\x07here");
    write("parts.ts", 'export enum Names { Ann = "Ann" }');
    write(
      "team.ts",
      `${imports}import { Names } from "./parts.js";\nconst team: Team = new Team();\nexport default team.hire(new Role({ name: Names.Ann, actions: [new Action({ name: "Say", instruction: "?" })] }));`,
    );
    const { code, stdout, stderr } = await troupe(["run", "team.ts", "go"]);
    expect([code, stdout]).toEqual([0, "done \x1b]0;title\x07here\n"]);
    expect(stderr).toMatch(
      /Ann \(Say\) asks stand-in[\s\S]*Stopped \(done\).*1 call, 10 tokens in, 5 out, cost unknown/,
    );
    expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
  });

  test("at a limit it lists the pending work, and the command that it prints resumes the run", async () => {
    const server = await model();
    const first = await troupe(["run", chain(6), "go", "--n_round=5", "--json"]);
    expect([first.code, JSON.parse(first.stdout)]).toMatchObject([
      0,
      { reason: "limit", output: "answer 5", pending: [{ role: "R5" }] },
    ]);
    expect(first.stderr).toContain("Still to act: R5");
    const second = await troupe(resumeCommand(first));
    expect([second.code, server.requests.length]).toEqual([0, 6]);
  });

  test("a limit that the user did not set exits with 3", async () => {
    write(
      "loop.mjs",
      `${imports}class Again extends Action { run(ctx) { ctx.publish({ content: "x", send_to: "<self>" }); } }\nexport default new Team().hire(new Role({ actions: [Again] }));`,
    );
    expect(await troupe(["run", "loop.mjs", "go"])).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("--recover-path storage/team"),
    });
  });

  test("a failure exits with 1 and is one JSON object too, and neither it nor the log shows the key", async () => {
    await model((_, response) => sendJson(response, 401, { error: "sk-hush-hush is wrong" }), {
      api_key: "sk-hush-hush",
    });
    const { code, stdout, stderr } = await troupe(["run", chain(1), "go", "--json", "--log-level", "trace"]);
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      { reason: "failed", error: { code: "BAD_KEY", role: "R0", action: "S0" } },
    ]);
    expect(stderr).toMatch(/"type":"callStart"[\s\S]*To resume/);
    expect(stdout + stderr).not.toContain("hush");
  });

  test.each([
    [["run", "gone.ts", "go"], "no such file"],
    [["run", "team.mjs"], "Give the team an idea"],
    [["run", "empty.mjs", "go"], "default export must be a Team"],
    [["run", "team.mjs", "go", "--n-round", "many"], "whole number"],
    [["run", "team.mjs", "go", "--config", "gone.yaml"], "no config at"],
    [["run", "team.mjs", "--recover-path", "gone"], "no saved run"],
    [["run", "wrong.ts", "go"], '"troupe" does not export StateGraph'],
    [["rnu"], 'Did you mean "troupe run"'],
  ])("%j exits with 2", async (args, message) => {
    chain(1);
    write("empty.mjs", "");
    write("wrong.ts", 'import { StateGraph } from "troupe"; export default new StateGraph();');
    expect(await troupe(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(existsSync("storage")).toBe(false);
  });
});

test("troupe validate reports every file's mistakes, draws a team, and never starts a run", async () => {
  const server = await model();
  const lost = 'new Role({ name: "Lost", watch: ["Nothing"], actions: [new Action({ name: "A", instruction: "?" })] })';
  write("lost.mjs", `${imports}export default new Team().hire(${lost});`);
  write("twins.mjs", `${imports}export default new Team().hire([${lost}, ${lost}]);`);
  write("script.mjs", `${imports}await ${lost}.run("go");`);
  const { code, stdout } = await troupe(["validate", "lost.mjs", "twins.mjs", "script.mjs", chain(2)]);
  expect(stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^lost.mjs: error: Lost watches Nothing, which is never published/),
    expect.stringMatching(/^lost.mjs: error: Nothing can wake Lost/),
    expect.stringMatching(/^twins.mjs: error: The name "Lost" is repeated/),
    expect.stringMatching(/^script.mjs: error: It starts a run/),
    "team.mjs: no mistakes found",
  ]);
  expect([code, server.requests]).toEqual([2, []]);
  expect(await troupe(["validate", "team.mjs", "--mermaid"])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^flowchart LR[\s\S]*n2 -->\|"S0"\| n3\n$/),
  });
});

describe("troupe config", () => {
  test("shows each value with its file, and no key", async () => {
    const home = write(join(homedir(), ".metagpt/config2.yaml"), "llm:\n  api_key: YOUR_API_KEY\n  model: gpt-4o");
    const project = write("config2.yml", "llm:\n  api_key: sk-hush");
    const { code, stdout } = await troupe(["config"]);
    expect(stdout).toMatch(new RegExp(`api_key: \\[redacted\\] +# ${project}:2\\n +model: gpt-4o +# ${home}:3`));
    expect([code, stdout.includes("hush")]).toEqual([0, false]);
  });

  test("shows each header and param with its line, and no credential", async () => {
    const file = write(
      "config2.yaml",
      `llm:
  base_url: http://127.0.0.1:1/v1/responses
  model: m
  headers: { X-Title: Desk, X-Pin: hush }
  params: { n: 1, tag: "1", login: { api_key: hush } }`,
    );
    const { code, stdout } = await troupe(["config"]);
    expect(stdout.replace(/ +#/g, " #")).toContain(`  headers.x-title: Desk # ${file}:4
  headers.x-pin: [redacted] # ${file}:4
  params.n: 1 # ${file}:5
  params.tag: "1" # ${file}:5
  params.login: {"api_key":"[redacted]"} # ${file}:5
  uses m (openai at http://127.0.0.1:1/v1), through the responses API`);
    expect(code).toBe(0);
  });

  test("--init-config writes a starter once, and overwrites nothing", async () => {
    const file = join(homedir(), ".troupe/config2.yaml");
    expect(await troupe(["--init-config"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Wrote ${file}`),
    });
    write(file, "# mine");
    expect((await troupe(["config", "--init_config"])).stdout).toContain("already exists");
    expect(readFileSync(file, "utf8")).toBe("# mine");
  });

  test("--check tries each model and says what it supports", async () => {
    const server = await startServer(({ body }, response) => {
      if (!body || body.model === "gone") return sendJson(response, 404, { error: "no such model" });
      if (Array.isArray(body.messages[0].content)) return sendJson(response, 400, { error: "text only" });
      return body.response_format ? '{"mark": "k7"}' : "one two";
    });
    write("config2.yaml", JSON.stringify({ ...server.config(), models: { gone: { temperature: 0 } } }));
    const { code, stdout } = await troupe(["config", "--check"]);
    expect(stdout).toMatch(
      /chat +yes\s+streaming +yes\s+usage +yes\s+price +no.*\s+schema mode +yes\s+tools +no.*\s+reasoning +no\s+images +no.*text only/,
    );
    expect([code, stdout]).toEqual([1, expect.stringMatching(/models.gone:[\s\S]*chat +no .*no such model/)]);
  });
});

test("importing troupe reads no config, loads no provider and keeps nothing running", async () => {
  write("config2.yaml", "not: [valid");
  write(
    "hooks.mjs",
    "export const resolve = (name, context, next) => { if (/^(openai|ollama|undici|node-llama-cpp|pino|@pydantic)/.test(name)) throw new Error(name); return next(name, context); };",
  );
  write(
    "main.mjs",
    'import { register } from "node:module"; register("./hooks.mjs", import.meta.url); await import("troupe"); await import("troupe/testing");',
  );
  expect(await node(["--no-deprecation", "main.mjs"])).toMatchObject({ code: 0, stdout: "", stderr: "" });
});

test("an action that can never finish is named, and the run is saved", async () => {
  write(
    "never.mjs",
    `${imports}class Never extends Action { run() { return new Promise(() => {}); } }\nexport default new Team().hire(new Role({ name: "Ann", actions: [Never] }));`,
  );
  const { stdout, stderr } = await troupe(["run", "never.mjs", "go", "--json"]);
  expect([JSON.parse(stdout).reason, stderr]).toEqual(["aborted", expect.stringContaining("Ann can never finish")]);
});
