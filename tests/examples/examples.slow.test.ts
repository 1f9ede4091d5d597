import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { checkout, troupe, tsx } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { sampleOf, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const example = (name) => join(checkout, "examples", name);
let server: Awaited<ReturnType<typeof startServer>>;

let call: object | undefined;

beforeEach(async () => {
  server = await startServer(({ body, prompt, number }) => {
    if (body.tools && number === 1) return JSON.stringify(call);
    if (body.response_format) return JSON.stringify(sampleOf(body.response_format.json_schema.schema));
    return /Python|assert st|fenced block/.test(prompt)
      ? `Here:\n\`\`\`python\nx = ${number}\n\`\`\``
      : `reply ${number}`;
  });
  write("config2.yaml", JSON.stringify(server.config({ temperature: 0.7 })));
});

async function runExample(name, flags = [], input = "") {
  const { stdout, stderr } = await troupe(["run", example(name), "--json", ...flags], { input });
  expect(stderr).not.toContain("warning");
  return JSON.parse(stdout);
}

async function run(...args) {
  const result = await runExample(...args);
  return { ...result, speakers: result.history.slice(1).map(({ sent_from }) => sent_from) };
}

async function evalExample(name) {
  const { stdout } = await troupe([
    "eval",
    example(`evals/${name}`),
    example("evals/cases.csv"),
    "--scorer",
    "exact",
    "--json",
  ]);
  return JSON.parse(stdout);
}

const checks = {
  "one-role.ts": async () => {
    expect(await tsx([example("one-role.ts")])).toMatchObject({ stdout: "reply 1\n", stderr: "" });
  },
  "evals/before.ts": async () => {
    expect(await evalExample("before.ts")).toMatchObject({ counts: { done: 12 }, scores: { exact: 0 } });
  },
  "evals/after.ts": async () => {
    await evalExample("after.ts");
    expect(server.requests[0].prompt).toContain("the answer alone");
  },
  "code-team.ts": async () => {
    expect(await run("code-team.ts")).toMatchObject({ reason: "done", speakers: ["Alice", "Bob", "Cleo"] });
    expect(readFileSync("workspace/solution.py", "utf8")).toBe("x = 1\n");
  },
  "human-review.ts": async () => {
    const { speakers, usage } = await run("human-review.ts", [], "Handle None\nok\n");
    expect([speakers, usage.calls]).toEqual([["Alice", "Bob", "Cleo", "Alice", "Bob"], 4]);
    expect(server.requests[2].prompt).toContain("Handle None");
  },
  "revise-document.ts": async () => {
    expect(await run("revise-document.ts")).toMatchObject({
      output: "# text\n\n- text",
      speakers: ["Ana", "Pat", "Ana", "Pat", "Ana", "Pat"],
    });
  },
  "election.ts": async () => {
    expect((await run("election.ts")).history.at(-1).data).toMatchObject({ candidate: "Avery" });
    expect(server.requests.map(({ body }) => body.temperature).sort()).toEqual([0.4, 0.7, 0.9]);
  },
  "debate.ts": async () => {
    expect(await run("debate.ts", ["--n-round", "3"])).toMatchObject({
      reason: "limit",
      speakers: ["Pia", "Cal", "Pia"],
    });
  },
  "custom-tool.ts": async () => {
    call = { name: "find_order", arguments: { number: 1042 } };
    expect((await run("custom-tool.ts")).output).toBe("reply 2");
    expect(server.requests[1].prompt).toContain("depot in Leeds");
  },
  "mcp-server.ts": async () => {
    call = { name: "demo__get-sum", arguments: { a: 48213, b: 9377 } };
    await run("mcp-server.ts");
    expect(server.requests[1].prompt).toContain("57590");
  },
  "analyze-csv.ts": async ({ skip }) => {
    skip(!hasSandbox);
    const replies = ['{"tasks": [{"id": 1, "instruction": "Sum"}]}', "print(3500 * 2)", "North has 7,000."];
    server = await startServer(({ number }) => replies[number - 1]);
    write("config2.yaml", JSON.stringify(server.config()));
    expect(await run("analyze-csv.ts")).toMatchObject({ reason: "done", output: "North has 7,000." });
    expect([server.requests[0].prompt, readdirSync("workspace")]).toEqual([
      expect.stringContaining("month,region"),
      ["analysis.ipynb", "sales.csv"],
    ]);
  },
  "support/chat.ts": async () => {
    const calls = {
      1: { name: "transfer_to_Billing", arguments: {} },
      2: { name: "refund", arguments: { order: 1057 } },
    };
    server = await startServer(({ number }) => (calls[number] ? JSON.stringify(calls[number]) : "It is refunded."));
    write("config2.yaml", JSON.stringify(server.config()));
    const chat = async (input) => (await tsx([example("support/chat.ts")], { input })).stdout;
    expect(await chat("My card is 4111 1111 1111 1111\nRefund 1057, please.\n")).toMatch(
      /card number out.*To the manager.*1057/s,
    );
    expect(await chat("/yes\n")).toContain("Billing: It is refunded.");
    expect([readFileSync("storage/shop.json", "utf8").includes("refunded"), server.requests.length]).toEqual([true, 3]);
  },
  "remember.ts": async () => {
    await tsx([example("remember.ts"), "My dog is called Biscuit."]);
    await tsx([example("remember.ts")]);
    expect(server.requests[1].prompt).toContain("Biscuit");
  },
  "chatdev-lite.ts": async ({ skip }) => {
    skip(!hasSandbox);
    expect((await runExample("chatdev-lite.ts")).output).toMatchObject({
      directory: "project",
      files: ["main.py", "manual.md"],
      status: "runs",
    });
  },
  "patterns/generator-verifier.ts": async ({ skip }) => {
    skip(!hasSandbox);
    expect((await runExample("patterns/generator-verifier.ts")).output).toMatchObject({ passed: false, iterations: 3 });
  },
  ...Object.fromEntries(
    Object.entries({
      "graphs/state-machine.ts": 2,
      "graphs/two-agents.ts": 2,
      "graphs/dialog-loop.ts": 8,
      "graphs/switch.ts": 4,
      "graphs/own-phase.ts": 4,
      "graphs/instructor-assistant.ts": 4,
      "graphs/six-phases.ts": 12,
      "patterns/orchestrator-workers.ts": 3,
      "patterns/round-table.ts": 5,
    }).map(([name, calls]) => [
      name,
      async () => expect(await runExample(name)).toMatchObject({ reason: "done", usage: { calls } }),
    ]),
  ),
  "workflows/review-loop.yaml": async () => {
    const { output } = await runExample("workflows/review-loop.yaml", ["A poem"], "Shorter\nACCEPT\n");
    expect([output, server.requests[1].prompt]).toEqual([
      "reply 2",
      expect.stringMatching(/A poem\nreply 1\nShorter$/),
    ]);
  },
  "workflows/research.yaml": async () => {
    server = await startServer(({ prompt }) =>
      prompt.startsWith("List 2") ? "1. Why?\n2) How?" : `On ${prompt.slice(-4)}`,
    );
    write("config2.yaml", JSON.stringify(server.config()));
    await runExample("workflows/research.yaml", ["Tides", "--var", "QUESTIONS=2"]);
    expect(server.requests.at(-1).prompt).toMatch(/\nTides\nOn Why\?\nOn How\?$/);
  },
  "workflows/weather.yaml": async () => {
    call = { name: "get_weather", arguments: { city_num: 3704 } };
    const { output } = await runExample("workflows/weather.yaml", [
      "Oslo",
      "--functions",
      example("workflows/weather-tools.ts"),
    ]);
    expect([output, server.requests[1].prompt]).toEqual([
      "reply 2\n(The weather is made up.)",
      expect.stringContaining('"temperature":15'),
    ]);
  },
  "http-server.ts": async () => {
    const { child } = tsx([example("http-server.ts")], { env: { PORT: "0", WAIT_SECONDS: "0" } });
    const runs = `${(await once(child.stdout, "data"))[0].trim()}/runs`;
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: '{"idea":"A poem"}' };
    const { id } = await (await fetch(runs, request)).json();
    expect(await (await fetch(`${runs}/${id}/events`)).text()).toContain('"reason":"waiting","output":"reply 1"');
  },
  "resume.ts": async () => {
    expect((await tsx([example("resume.ts")])).signal).toBe("SIGKILL");
    expect((await tsx([example("resume.ts"), "storage/team"])).stdout).toBe(
      "Title: reply 1\n(calling stand-in)\nreply 2\n2 calls in all\n",
    );
  },
};

// tests/docs has the compose file and the starter project, and tests/server the support desk's page.
test.for(
  readdirSync(example("."), { recursive: true }).filter((name) =>
    /(?<!-tools|starter.*|support.(shop|team|web.server))\.ts$|(?<!compose)\.yaml$/.test(name),
  ),
)("%s", (name, context) => checks[name](context));
