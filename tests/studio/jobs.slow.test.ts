import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isAlive, processStartTime } from "../../src/store/folder-lock.js";
import { troupe } from "../support/cli.js";
import { until } from "../support/inspector-api.js";
import { studioCommand } from "../support/studio.js";
import { imports, model } from "../support/team-module.js";
import { write } from "../support/teams.js";

/** A team whose one action notes its process, and then does what the idea says. */
const team = `${imports}import { writeFileSync } from "node:fs";
  class Work extends Action {
    async run(ctx) {
      const idea = ctx.news[0].content;
      writeFileSync(idea + ".pid", String(process.pid));
      while (idea === "loop");
      if (idea === "exit") process.exit(3);
      return ctx.ask("Go on.");
    }
  }
  export default new Team().hire([new Role({ name: "Ann", actions: [new Work({ name: "Work" })] })]);`;

async function start(studio, text, file = "team.mjs", fields = {}) {
  const id = `start of ${text}`;
  const body = JSON.stringify({ id, file, text, caps: { dollars: 1 }, ...fields });
  // Twice, as after a lost connection.
  await Promise.all([1, 2].map(() => studio.call("studio/start", { method: "POST", body })));
  return until(async () => {
    const view = await studio.get(`studio/start?${new URLSearchParams({ id })}`);
    expect(view).not.toEqual({});
    return view;
  });
}

/** Gives a check that the run's process has ended. */
async function processOf(idea) {
  const pid = await until(() => Number(/\d+/.exec(readFileSync(`${idea}.pid`, "utf8"))[0]));
  const started = processStartTime(pid) ?? "";
  return () => expect(isAlive(pid, started)).toBe(false);
}

const savedStates = async () =>
  Object.fromEntries(
    JSON.parse((await troupe(["runs", "--json"])).stdout).runs.map(({ idea, state, reason }) => [
      idea,
      reason ?? state,
    ]),
  );

test("outlives code that exits or loops, and leaves no process when it ends", { timeout: 120_000 }, async () => {
  const { requests } = await model(() => undefined);
  write("team.mjs", team);
  write(
    "eager.mjs",
    `${team.replace("export default", "const team =")} await team.run({ idea: "eager" }); export default team;`,
  );
  const studio = await studioCommand(["team.mjs", "eager.mjs"]);
  const [exit, , , eager] = await Promise.all([
    ...["exit", "loop", "ask"].map((idea) => start(studio, idea)),
    start(studio, "any", "eager.mjs"),
  ]);
  expect(eager.error).toContain("It starts a run when it is imported");
  expect(existsSync("eager.pid")).toBe(false);
  await until(async () =>
    expect((await studio.get(`studio/control?run=${exit.run}&location=x`)).error).toContain("exit code 3"),
  );
  const checks = await Promise.all(["loop", "ask"].map(processOf));
  await until(() => expect(requests).toHaveLength(1));

  studio.command.child.kill("SIGINT");
  expect((await studio.command).code).toBe(0);
  for (const hasEnded of checks) hasEnded();
  expect(await savedStates()).toEqual({ exit: "killed", loop: "killed", ask: "aborted" });
  expect(requests).toHaveLength(1);
});

test("its runs end even if it is killed", { timeout: 120_000 }, async () => {
  const { requests } = await model(() => undefined);
  write("team.mjs", team);
  const studio = await studioCommand(["team.mjs"]);
  await Promise.all(["loop", "ask"].map((idea) => start(studio, idea)));
  const checks = await Promise.all(["loop", "ask"].map(processOf));
  await until(() => expect(requests).toHaveLength(1));
  studio.command.child.kill("SIGKILL");
  for (const hasEnded of checks) await until(hasEnded);
  expect(await savedStates()).toEqual({ loop: "killed", ask: "aborted" });
});

test("runs no workflow that leaves the folder or exposes a key, and outlives its --functions", async () => {
  const { requests } = await model(() => "Never.");
  const oneNode = (type, config) => `graph:\n  start: A\n  nodes: [{ id: A, type: ${type}, config: ${config} }]\n`;
  write(".env", "MY_API_KEY=private-0123456789\nSIZE=private");
  write("../outside.yaml", oneNode("agent", "{}"));
  write("out.yaml", oneNode("subgraph", "{ type: file, config: { path: ../outside.yaml } }"));
  write("key.yaml", oneNode("agent", '{ role: "${MY_API_KEY}", params: { max_tokens: "${SIZE}" } }'));
  write("own.mjs", "process.exit(7);");
  const studio = await studioCommand(["--functions", "own.mjs"]);
  const text = `${oneNode("passthrough", "{}")}  edges: [{ from: A, to: A, condition: mine }]`;
  const body = JSON.stringify({ file: "out.yaml", text });
  const check = async () => (await studio.call("studio/workflow/check", { method: "POST", body })).text();
  expect(await check()).toContain("exit code 7");
  write("own.mjs", "export const conditions = { mines: () => true };");
  const [findings, out, key] = await Promise.all([
    check(),
    start(studio, "out", "out.yaml"),
    start(studio, "key", "key.yaml"),
  ]);
  expect(findings).toMatch(/Did you mean ..mines/);
  expect(out.error).toContain("is not a file below");
  expect(key.error).toContain("The page cannot allow this");
  expect(key.error).not.toContain("private");
  expect(requests).toEqual([]);
});

test("with --store, asks a person on the page, and forks and resumes in the database", async () => {
  write(
    "team.mjs",
    `${imports}export default new Team().hire([new Role({ name: "Hal", is_human: true, actions: [new Action({ name: "Say", instruction: "Say it." })] })]);`,
  );
  const studio = await studioCommand(["team.mjs", "--store", "runs.db"]);
  async function answer(key, text) {
    const run = await studio.watch(key);
    await run.answer(await until(() => run.questions[0].id), text);
    await until(() => expect(run.run.reason).toBe("done"));
    return run.messages.map(({ content }) => content);
  }
  const { run } = await start(studio, "first");
  expect(await answer(run, "one")).toEqual(["first", "one"]);
  const fork = await studio.send("POST", "fork", { id: "a", run, what: "1", text: "second" });
  await start(studio, "resume", "team.mjs", { run: fork.run, text: undefined });
  expect(await answer(fork.run, "two")).toEqual(["second", "two"]);
  expect(existsSync("storage")).toBe(false);
});
