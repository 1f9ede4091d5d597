import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Agent, Graph } from "../../src/graph/index.js";
import { Action, Role, tool } from "../../src/index.js";
import { convert } from "../../src/llm/providers/embedded/convert.js";
import { resolveSource } from "../../src/llm/providers/embedded/source.js";
import { replay } from "../../src/testing/index.js";
import { loadWorkflow } from "../../src/workflow/index.js";
import { troupe, troupeOnTerminal } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { standInHub } from "../support/stand-in-hub.js";
import { role, team, write } from "../support/teams.js";
import { writeTinyCheckpoint } from "../support/tiny-model.js";

const [small, capable] = ["SmolLM2-360M-Instruct", "granite-3.3-2b-instruct"];
const folder = mkdtempSync(join(tmpdir(), "troupe-default-"));
const tiny = join(folder, "tiny.gguf");
const config = { llm: { threads: 1, max_token: 4 } };
const clock = tool({ name: "clock", description: "Tells the time.", input: z.object({}), run: () => "noon" });
const speaks = (options) => new Action({ name: "Speak", instruction: "Speak.", partial: true, ...options });
const asks = (ctx, prompt, options) => ctx.ask(prompt, { partial: true, ...options });
let hub: Awaited<ReturnType<typeof standInHub>>;

beforeAll(() => {
  writeTinyCheckpoint(folder);
  const { signal } = new AbortController();
  return convert(folder, tiny, { name: "tiny", quantization: "Q8_0", signal, onProgress() {} });
});
afterAll(() => rmSync(folder, { recursive: true }));
beforeEach(async () => {
  vi.stubEnv("TROUPE_CACHE_DIR", resolve("cache"));
  hub = await standInHub({});
});

/** Puts the tiny model in the cache under these names. */
function pretendCached(...names) {
  for (const { path } of names.map(resolveSource)) {
    mkdirSync(dirname(path), { recursive: true });
    copyFileSync(tiny, path);
  }
}

/** The tiny model babbles, so a run may fail. What counts is which models it asked. */
async function watch(run) {
  const seen = { models: [], notices: [] };
  const onEvent = (event) => {
    if (event.type === "callStart") seen.models.push(event.model);
    if (event.type === "notice") seen.notices.push(event.message);
  };
  const outcome = await run({ config, onEvent }).catch((error) => ({ error }));
  return { ...outcome, ...seen };
}
const watchTeam = (roles, options) => watch((given) => team(roles).run({ idea: "go", ...given, ...options }));

describe("with no provider", () => {
  beforeEach(() => pretendCached(small, capable));
  const plain = () => new Role({ name: "Ann", actions: [speaks({ name: "Open" })] });
  const later = (options) => new Role({ name: "Bob", watch: ["Open"], actions: [speaks()], ...options });

  test("a plain team takes the small model", async () => {
    expect((await watchTeam([plain(), later()])).models).toEqual([small, small]);
  });

  test.each([
    ["Bob uses tools", { actions: [speaks({ tools: [clock] })] }],
    ["Bob makes a plan", { mode: "plan_and_act" }],
    ["Bob needs a capable model", { needsCapableModel: true }],
    ["Bob needs a capable model", { actions: [speaks({ needsCapableModel: true })] }],
  ])("the whole run takes Granite if %s", async (reason, options) => {
    const { models, notices } = await watchTeam([plain(), later(options)]);
    expect([models.length > 1, new Set(models)]).toEqual([true, new Set([capable])]);
    expect(notices[0]).toContain(`${capable} (embedded). ${reason}`);
    expect(notices[0]).toContain("already downloaded (1.5 GB)");
  });

  test("the need of a role that has a provider does not count", async () => {
    const server = await startServer(() => "ok");
    const bob = later({ needsCapableModel: true, config: server.config({ model: "own" }) });
    expect((await watchTeam([plain(), bob])).models).toEqual([small, "own"]);
  });

  test.each([
    [{ model: "360M" }, "360M"],
    [{ model: "granite" }, "granite"],
    [{ api_type: "embedded" }, small],
  ])("%j is followed", async (llm, model) => {
    const roles = [later({ watch: undefined, needsCapableModel: true, config: { llm } })];
    expect((await watchTeam(roles)).models).toEqual([model]);
  });

  test("a graph takes Granite from its first node if a later one has tools", async () => {
    const nodes = [new Agent({ name: "first" }), new Agent({ name: "second", tools: [clock] })];
    const graph = new Graph({
      nodes,
      edges: [
        ["entry", "first"],
        ["first", "second"],
        ["second", "exit"],
      ],
    });
    expect((await watch((given) => graph.run({ message: "go" }, given))).models[0]).toBe(capable);
  });

  test("so does a workflow", async () => {
    const tooling = [{ type: "function", config: { tools: [{ name: "clock" }] } }];
    const nodes = [
      { id: "first", type: "agent", config: {} },
      { id: "second", type: "agent", config: { tooling } },
    ];
    const graph = { id: "two", start: ["first"], nodes, edges: [{ from: "first", to: "second" }] };
    const workflow = await loadWorkflow(write("two.yaml", JSON.stringify({ graph })), { tools: [clock] });
    expect((await watch((given) => workflow.run("go", given))).models[0]).toBe(capable);
  });

  test("tools that only an ask names change the model from then on, and a resume asks nothing twice", async () => {
    let fails = true;
    const ann = () =>
      role("Ann", async (ctx) => {
        for (const tools of [[], [clock], []]) await asks(ctx, "Hello", { tools });
        if (fails) throw new Error("stop");
      });
    expect((await watchTeam([ann()], { storage: "saved" })).models).toEqual([small, capable, capable]);
    fails = false;
    expect(await watchTeam([ann()], { recoverPath: "saved" })).toMatchObject({ reason: "done", models: [] });
  });

  test.each([
    [false, true, capable],
    [true, false, small],
  ])("a run saved with needsCapableModel %s and resumed with %s keeps its answers", async (before, after, model) => {
    const ann = (needsCapableModel, fails) =>
      role(
        "Ann",
        async (ctx) => {
          const first = await asks(ctx, "One");
          if (fails) throw new Error("stop");
          return first + (await asks(ctx, "Two"));
        },
        { needsCapableModel },
      );
    await watchTeam([ann(before, true)], { storage: "saved" });
    const resumed = await watchTeam([ann(after, false)], { recoverPath: "saved" });
    expect(resumed).toMatchObject({ reason: "done", models: [model], usage: { calls: 2 } });
    expect(resumed.warnings.map(({ code }) => code)).not.toContain("REQUEST_CHANGED");
    expect((await replay(team([ann(after, false)]), "saved")).output).toBe(resumed.output);
  });
});

describe("before Granite is downloaded", () => {
  const file = () =>
    write(
      "team.mjs",
      `import { Action, Role, Team } from "troupe";
      const speaker = (name) => new Role({ name, needsCapableModel: true, actions: [new Action({ name, instruction: "Hi" })] });
      export default () => new Team().hire([speaker("Ann"), speaker("Bob")]);`,
    );
  async function answering(answer) {
    const run = troupeOnTerminal(["run", file(), "go"]);
    await vi.waitFor(() => expect(run.seen.stdout).toContain(`Download ${capable} (5.1 GB)?`), { timeout: 25_000 });
    expect(hub.requests).toEqual([]);
    run.child.stdin.write(`${answer}\n`);
    return (await run).stdout;
  }

  test("a terminal is asked once, and a no fetches nothing and gives the remedy", async () => {
    const shown = await answering("no");
    expect(shown.match(/yes or no/g)).toHaveLength(1);
    expect(shown).toContain("a download of 5.1 GB, once, and then takes 1.5 GB");
    expect(shown).toContain(`model: ${small}`);
    expect(hub.requests).toEqual([]);
  });

  // The stand-in hub has no files. On a disk with less room than Granite needs, the run ends a step sooner.
  const wentAhead = /Could not download ibm-granite|The model needs 6\.6 GB/;

  test("a yes starts the download", async () => {
    expect(await answering("yes")).toMatch(wentAhead);
  });

  test("with no terminal, the size is said and nothing is asked", async () => {
    const { stderr } = await troupe(["run", file(), "go"]);
    expect(stderr).toContain("a download of 5.1 GB");
    expect(stderr).toMatch(wentAhead);
    expect(stderr).not.toContain("yes or no");
  });
});
