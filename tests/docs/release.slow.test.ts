import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { LongTermMemory } from "troupe";
import { replay } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkout, troupe, tsx } from "../support/cli.js";
import { blocksIn, expectToCompile, expectToRun, expectValidYaml } from "../support/doc-blocks.js";
import { answer, release } from "../support/release.js";
import { hasSandbox } from "../support/sandbox.js";
import { startServer } from "../support/server.js";
import { contents, write } from "../support/teams.js";
import { hasValkey, useValkey } from "../support/valkey.js";

const names = JSON.parse(readFileSync(join(release, "names.json"), "utf8"));
const blocks = (language) => blocksIn(language, readdirSync(join(release, "pages")), join(release, "pages"));
const needsValkey = ({ code }) => code.includes("troupe/cluster");
const restore = (name, path) => cpSync(join(release, "runs", name), path, { recursive: true });

let server: Awaited<ReturnType<typeof startServer>>;

beforeEach(async () => {
  server = await startServer(answer);
  write("config2.yaml", JSON.stringify(server.config()));
  symlinkSync(join(release, "examples"), "examples", "junction");
});

let imports = 0;
/** An example exports a team that has state, so a query makes each import a new module. */
const importExample = (file) => import(`${join(release, "examples", file)}?import=${++imports}`);

/** Runs an example that is a script, and gives what it printed. */
async function runScript(file, argument) {
  const { argv } = process;
  process.argv = ["node", file, argument];
  onTestFinished(() => void Object.assign(process, { argv }));
  const printed = vi.spyOn(console, "log").mockReturnValue();
  await importExample(file);
  return printed.mock.calls.flat();
}

describe("the docs of 0.1.0", () => {
  test("their programs, the examples and the exports that they name compile", () => {
    const named = Object.entries(names.exports).map(([entry, { values, types }]) => ({
      name: entry.replace("/", "-"),
      code: `import { ${[...values, ...types]} } from "${entry}";\nconsole.log(${values});`,
    }));
    write("package.json", '{ "type": "module" }');
    return expectToCompile([...blocks("ts"), ...named]);
  });

  test.for(blocks("ts").filter((block) => !needsValkey(block)))("runs: $name", expectToRun);

  test.each(blocks("yaml"))("is a config or a workflow without warnings: $name", expectValidYaml);

  // `npm run check:package` fails if this report differs from the command.
  test.each(Object.entries(names.commands))("%s has its flags", (command, flags) => {
    const sections = readFileSync(join(checkout, "api/command.api.md"), "utf8").split(/\n\n|```\n/);
    const section = sections.find((text) => text.match(/^troupe( [a-z]+)?/)?.[0] === command);
    expect(section?.match(/--[\w-]+/g)).toEqual(expect.arrayContaining(flags));
  });

  test("a new run is at storage/team, and its fork at storage/team-fork", async () => {
    const { default: codeTeam, idea } = await importExample("code-team.ts");
    await codeTeam().run({ idea });
    expect(await troupe(["fork", "storage/team", "--round", "3"])).toMatchObject({ code: 0 });
    await codeTeam().run({ recoverPath: "storage/team-fork" });
    expect(server.requests).toHaveLength(4);
  });
});

describe.each([
  // The calls and the output are those of a whole run on 0.1.0.
  { file: "code-team.ts", calls: 3, output: "a reply" },
  { file: "election.ts", calls: 3, output: '{"candidate":"Avery","reason":"text"}' },
  { file: "revise-document.ts", calls: 6, output: "# text\n\n- text" },
  { file: "debate.ts", calls: 3, output: "a reply", n_round: 3 },
  { file: "custom-tool.ts", calls: 2, output: "Order 1042 is at the depot in Leeds, and due on Friday." },
  { file: "mcp-server.ts", calls: 2, output: "The sum of 48213 and 9377 is 57590." },
  { file: "analyze-csv.ts", calls: 3, output: "a reply", runsCode: true, changed: true },
  {
    file: "chatdev-lite.ts",
    calls: 8,
    output: { files: ["main.py", "manual.md"], status: "runs" },
    runsCode: true,
    changed: true,
  },
  { file: "graphs/state-machine.ts", calls: 2, output: { category: "python" } },
  { file: "graphs/two-agents.ts", calls: 2, output: { assistant_response: "text" } },
  { file: "graphs/dialog-loop.ts", calls: 8, output: { assistant_response: "text" } },
  { file: "graphs/switch.ts", calls: 4, output: {} },
  { file: "graphs/own-phase.ts", calls: 4, output: {} },
  { file: "graphs/instructor-assistant.ts", calls: 4, output: {} },
  { file: "graphs/six-phases.ts", calls: 12, output: {} },
  { file: "patterns/generator-verifier.ts", calls: 6, output: { passed: false }, runsCode: true },
  { file: "patterns/orchestrator-workers.ts", calls: 3, output: { answer: "a reply" } },
  { file: "patterns/round-table.ts", calls: 5, output: { summary: "a reply" } },
  { file: "workflows/research.yaml", calls: 4, output: "a reply" },
  { file: "workflows/weather.yaml", calls: 2, output: expect.stringMatching(/"temperature":15.*made up/s) },
])("the example $file of 0.1.0", ({ file, calls, output, n_round, runsCode, changed }) => {
  const expected = { reason: n_round ? "limit" : "done", output, usage: { calls }, warnings: [] };

  async function load() {
    if (file.endsWith(".yaml")) {
      const { tools, conditions, processors } = await importExample("workflows/weather-tools.ts");
      return { target: await loadWorkflow(`examples/${file}`, { tools, conditions, processors }), idea: "Tides" };
    }
    const { default: exported, idea } = await importExample(file);
    return { target: typeof exported === "function" ? exported() : exported, idea };
  }

  function restoreRun() {
    restore(basename(file, extname(file)), "run");
    mkdirSync("workspace", { recursive: true });
    if (existsSync("run/files")) cpSync("run/files", "workspace", { recursive: true });
  }

  beforeEach(({ skip }) => skip(Boolean(runsCode) && !hasSandbox));

  test("runs", async () => {
    const { target, idea } = await load();
    expect(await (target.hire ? target.run({ idea, n_round }) : target.run(idea))).toMatchObject(expected);
  });

  test("resumes a run that was killed in its last call, and makes only that call", async () => {
    restoreRun();
    const { target } = await load();
    const options = { recoverPath: "run" };
    expect(await (target.hire ? target.run(options) : target.run(undefined, options))).toMatchObject(expected);
    expect(server.requests).toHaveLength(1);
  });

  // CHANGELOG.md lists the built-in roles whose steps have changed.
  if (!changed)
    test("replays that run", async () => {
      restoreRun();
      const { reason, requests } = await replay((await load()).target, "run");
      expect([reason, server.requests]).toEqual(["unfinished", []]);
      // Tool calls and file operations count too.
      expect(requests).toBeGreaterThanOrEqual(calls - 1);
    });
});

describe("the scripts of 0.1.0", () => {
  test("resume.ts makes only the call that was left", async () => {
    restore("resume", "storage/team");
    expect(await runScript("resume.ts", "storage/team")).toEqual([
      "Title: a reply",
      "(calling stand-in)",
      "a reply\n2 calls in all",
    ]);
  });

  test("remember.ts recalls by the saved embeddings, and does not pay for them again", async () => {
    restore("memory.db", "storage/memory.db");
    write("config2.yaml", JSON.stringify({ ...server.config(), embedding: { model: "stand-in" } }));
    await runScript("remember.ts", "Which pet?");
    const [embedding, chat] = server.requests;
    expect(embedding.body.input).toEqual(["Which pet?", "Which pet?"]);
    expect(chat.prompt).toContain("My dog is called Biscuit.");
    expect(contents(await new LongTermMemory({ namespace: "Ada" }).search("Leeds"))).toEqual(["I live in Leeds."]);
  });

  test("http-server.ts starts a run, and resumes it with an answer", async () => {
    const { child } = tsx(["examples/http-server.ts"], { env: { PORT: "0", WAIT_SECONDS: "0" } });
    const runs = `${(await once(child.stdout, "data"))[0].trim()}/runs`;
    const post = (url, body) =>
      fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
    const { id } = await (await post(runs, { idea: "A poem" })).json();
    const result = async () => JSON.parse((await (await fetch(`${runs}/${id}/events`)).text()).split("data: ").at(-1));
    await post(`${runs}/${id}/answer`, { questionId: (await result()).questions[0].id, answer: "Shorter" });
    expect(await result()).toMatchObject({ reason: "done", usage: { calls: 2 } });
  });
});

test("review-loop.yaml of 0.1.0 revises until the person accepts", async () => {
  const answers = ["Shorter", "ACCEPT"];
  const workflow = await loadWorkflow("examples/workflows/review-loop.yaml");
  expect(await workflow.run("A poem", { human: () => answers.shift() })).toMatchObject({
    reason: "done",
    output: "a reply",
    usage: { calls: 2 },
  });
});

describe.runIf(hasValkey)("0.1.0 on Valkey", () => {
  const valkey = useValkey();

  test.for(blocks("ts").filter(needsValkey))("runs: $name", (block, context) => {
    vi.stubEnv("TROUPE_REDIS", valkey.url);
    return expectToRun(block, context);
  });

  test("a waiting run and a killed one finish, and repeat no call", async () => {
    await valkey.load(join(release, "runs/valkey.json"));
    const { default: codeTeam } = await importExample("code-team.ts");
    await valkey.serve(() => codeTeam({ humanReviewer: true }));
    const cluster = valkey.client();
    for (const id of ["waiting", "killed"]) {
      expect(await cluster.result(id)).toMatchObject({ reason: "waiting" });
      await cluster.answer(id, "ok");
      expect(await cluster.result(id)).toMatchObject({ reason: "done", usage: { calls: 2 } });
    }
    expect(server.requests).toHaveLength(1);
  });
});
