import { existsSync } from "node:fs";
import { join } from "node:path";
import { Action, Role, Team } from "troupe";
import { GeneratorVerifier, OrchestratorWorkers } from "troupe/patterns";
import { softwareCompany } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { checkout, install, start, troupe } from "../support/cli.js";
import { answering, calculator } from "../support/company.js";
import { hasSandbox } from "../support/sandbox.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";
import { hasValkey, useValkey } from "../support/valkey.js";

const imports = 'import { Action, Role, Team } from "troupe";\nimport { Graph } from "troupe/graph";\n';
const serve = async (reply, llm = {}) => write("config2.yaml", JSON.stringify((await startServer(reply)).config(llm)));
const rejecting = ({ schema }) => (schema ? { comments: "No.", approved: false } : "x = 1");

describe("a result's failure", () => {
  test.runIf(hasSandbox).each([
    [{}, "The project could not be verified."],
    [{ runTests: false }, undefined],
    [{ implement: false }, undefined],
  ])("of a company with %j that gets no usable tests is %j, after a resume too", async (options, failure) => {
    const { config } = scriptedModel(answering({ ...calculator, WriteTests: "x = 1" }));
    const first = await softwareCompany({ config, ...options }).run({ idea: "Make a calculator" });
    const again = await softwareCompany({ config }).run({ recoverPath: first.storage });
    expect([first.history.at(-1).data.status, first.failure, again.failure]).toEqual(["unverified", failure, failure]);
  });

  test("of a pattern reaches the team that it works in, until there is a new idea", async () => {
    const { config } = scriptedModel(rejecting);
    const team = new Team({ config, storage: false }).hire([
      new Role({ name: "Ann", actions: [new GeneratorVerifier({ maxRevisions: 0 })] }),
      new Role({ name: "Bo", actions: [new Action({ name: "Tell", instruction: "?" })], watch: ["GeneratorVerifier"] }),
    ]);
    expect((await team.run({ idea: "Sort" })).failure).toBe("No solution passed.");
    expect((await team.run({ idea: "Greet", send_to: "Bo" })).failure).toBeUndefined();
  });

  test("of an orchestrator counts the workers that failed", async () => {
    const { config } = scriptedModel(({ schema, prompt }) =>
      schema ? { subtasks: ["a", "b"] } : prompt.includes("your part: b") ? "" : "ok",
    );
    const { failure } = await new OrchestratorWorkers().run("Go", { config, storage: false });
    expect(failure).toBe("1 of 2 subtasks failed, so the answer is not whole.");
  });
});

describe.runIf(hasValkey)("on a worker", () => {
  const valkey = useValkey();
  const pattern = () => new GeneratorVerifier({ maxRevisions: 0 });

  test.each([
    ["a pattern", pattern],
    ["a team", () => new Team().hire(new Role({ actions: [pattern()] }))],
  ])("the failure of %s is the exit code of submit --wait", async (_, make) => {
    await valkey.serve(make, { config: scriptedModel(rejecting).config });
    const { code, stdout } = await troupe(["submit", "Sort", "--wait", "--json", "--redis", valkey.url]);
    expect([code, JSON.parse(stdout).failure]).toEqual([1, "No solution passed."]);
  });
});

describe("the exit code", () => {
  test("is 1 for a solution that never passed, which is printed all the same", async () => {
    await serve(({ body }) => (body.response_format ? '{"comments": "No.", "approved": false}' : "x = 1"));
    write("gv.mjs", 'import { GeneratorVerifier } from "troupe/patterns";\nexport default new GeneratorVerifier();');
    expect(await troupe(["run", "gv.mjs", "Sort"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("x = 1"),
      stderr: expect.stringContaining("error: No solution passed."),
    });
  });

  test.runIf(hasSandbox)("is 1 for a workflow that ends in code that failed", async () => {
    write(
      "flow.yaml",
      JSON.stringify({ graph: { start: ["Run"], nodes: [{ id: "Run", type: "python", config: {} }] } }),
    );
    await serve(() => "unused");
    expect([(await troupe(["run", "flow.yaml", "1/0"])).code, (await troupe(["run", "flow.yaml", "1"])).code]).toEqual([
      1, 0,
    ]);
  });

  const echo = `${imports}export default new Graph({ nodes: { say: () => ({ status: "fails", text: "x".repeat(1e6) }) },
    edges: [["entry", "say", []], ["say", "exit", ["status", "text"]]] });`;
  const shell = (line) => {
    install();
    write("echo.mjs", echo);
    const command = `"${process.execPath}" "${join(checkout, "dist/cli/main.js")}"`;
    return start("bash", ["-o", "pipefail", "-c", line.replace("troupe", command)], { input: "" });
  };

  test("is 0 for a field of the user's own named status, and for a reader that leaves early", async () => {
    expect(await shell("troupe run echo.mjs --no-storage | head -c 1")).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("error"),
    });
  });

  test
    .runIf(existsSync("/dev/full"))
    .each([
      "troupe run echo.mjs --no-storage > /dev/full",
      "troupe validate echo.mjs > /dev/full",
      "troupe run --help > /dev/full",
      "troupe --version > /dev/full",
      "ulimit -f 8; troupe run echo.mjs --no-storage > part.txt",
    ])("is 1 for %s", async (line) => {
    expect(await shell(line)).toMatchObject({ code: 1, stderr: expect.stringContaining("could not be written") });
  });
});

describe("a budget flag replaces one cap, and the printed command raises the one that was reached", () => {
  const asks = "async (ctx) => { for (let n = 0; n < 9; n++) await ctx.ask('?'); }";
  test.each([
    [
      `new Team().invest({ calls: 2 }).hire(new Role({ actions: [Object.assign(new Action(), { run: ${asks} })] }))`,
      ["go", "--investment", "5"],
    ],
    [
      `new Graph({ nodes: { ask: (_, ctx) => (${asks})(ctx) }, edges: [["entry", "ask", []], ["ask", "exit", []]] })`,
      ["--max-calls", "2"],
    ],
  ])("%#", async (made, words) => {
    await serve(() => "ok", { input_price: 1, output_price: 1 });
    write("it.mjs", `${imports}export default ${made};`);
    const run = async (...more) => {
      const { stdout, stderr } = await troupe(["run", "it.mjs", ...more, "--json"]);
      return { ...JSON.parse(stdout), stderr };
    };
    const first = await run(...words);
    const second = await run("--recover-path", first.storage, "--investment", "9");
    expect([first, second]).toMatchObject(Array(2).fill({ reason: "budget", usage: { calls: 2 } }));
    const third = await run(.../To resume: troupe run it.mjs (.*)/.exec(second.stderr)[1].split(" "));
    expect(third.usage.calls).toBe(4);
  });
});
