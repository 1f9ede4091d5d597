import { readFileSync } from "node:fs";
import { readRows } from "troupe/evals";
import { beforeEach, expect, test, vi } from "vitest";
import { troupe } from "../support/cli.js";
import { numberIn } from "../support/evals.js";
import { hasSandbox } from "../support/sandbox.js";
import { sendJson, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const moduleWith = (instruction) => `
import { Action, Role } from "troupe";
export default new Role({ name: "Ann", actions: [new Action({ name: "Answer", instruction: "${instruction}" })] });
`;
const answer = ({ prompt }) => (prompt.includes("Guess") ? "no idea" : `a${numberIn(prompt)}`);
const evaluate = (file, ...flags) => troupe(["eval", file, "cases.csv", "--scorer", "exact", ...flags]);

async function useServer(handle) {
  const server = await startServer(handle);
  write("config2.yaml", JSON.stringify(server.config({ input_price: 1, output_price: 1 })));
  return server;
}

beforeEach(() => {
  write("good.mjs", moduleWith("Answer."));
  write("bad.mjs", moduleWith("Guess."));
  write("cases.csv", ["id;input;expected", ...[1, 2, 3, 4, 5, 6].map((n) => `c${n};q${n};a${n}`)].join("\r\n"));
});

test("it prints the scores and the comparison, and a threshold sets the exit code", async () => {
  await useServer(answer);
  const good = await evaluate("good.mjs", "--storage", "old", "--threshold", "0.9", "--output", "rows.jsonl");
  expect([good.code, good.stdout]).toEqual([0, expect.stringMatching(/exact +1.000 +0.610 to 1.000 +6/)]);
  expect(good.stderr).toMatch(/^6\/6 c\d: done, exact 1$/m);
  expect(readFileSync("rows.jsonl", "utf8").trim().split("\n")).toHaveLength(6);
  const bad = await evaluate("bad.mjs", "--baseline", "old", "--fail-if-worse");
  expect([bad.code, bad.stdout]).toEqual([1, expect.stringMatching(/exact +1.000 +0.000 +0 +6 +0.031 +worse/)]);
  expect(bad.stdout).toContain("Worse in exact: c1, c2, c3, c4, c5, c6");
});

test.each(["SIGKILL", "SIGINT"])("after %s, the same command pays for no answer twice", async (signal) => {
  let isHeld = true;
  const server = await useServer((request) => (isHeld && request.number > 3 ? undefined : answer(request)));
  const flags = ["--storage", "eval", "--concurrency", "1", "--json"];
  const running = evaluate("good.mjs", ...flags);
  await vi.waitFor(() => expect(server.requests).toHaveLength(4), { timeout: 30_000 });
  running.child.kill(signal);
  const { code, stdout } = await running;
  if (signal === "SIGINT")
    expect([code, JSON.parse(stdout)]).toMatchObject([
      130,
      { scores: { exact: 1 }, counts: { unfinished: 1, notRun: 2 } },
    ]);
  isHeld = false;
  const report = JSON.parse((await evaluate("good.mjs", ...flags)).stdout);
  expect(report).toMatchObject({ passed: true, kept: 3, usage: { calls: 6 }, scores: { exact: 1 } });
  expect(server.requests).toHaveLength(7);
});

test("a spent budget, a bad key and a mistake each have their exit code", async () => {
  await useServer((request, response) =>
    request.prompt.includes("Guess") ? sendJson(response, 401, {}) : answer(request),
  );
  const spent = await evaluate("good.mjs", "--max-calls=2", "--storage", "eval", "--threshold", "exact=0.5");
  expect([spent.code, spent.stderr.split("To resume: ")[1]]).toEqual([
    3,
    "troupe eval good.mjs cases.csv --scorer exact --threshold exact=0.5 --storage eval --max-calls 4\n",
  ]);
  const refused = await evaluate("bad.mjs", "--json");
  expect([refused.code, JSON.parse(refused.stdout)]).toMatchObject([
    1,
    { reason: "failed", error: { code: "BAD_KEY" } },
  ]);
  expect((await evaluate("good.mjs", "--threshold", "0,8")).code).toBe(2);
});

test.runIf(hasSandbox)("a command scores the output and the files of the module's setup, in the sandbox", async () => {
  await useServer(answer);
  const setup = `
import { writeFileSync } from "node:fs";
export const setup = ({ workspace }) => writeFileSync(workspace + "/wanted", "a1");
export const scorers = { short: ({ output }) => output.length < 3 };`;
  write("files.mjs", moduleWith("Answer.") + setup);
  write("two.yaml", "- input: q1\n- input: q2\n");
  await troupe(["eval", "files.mjs", "two.yaml", "--command", 'test "$(cat)" = "$(cat wanted)"', "--storage", "eval"]);
  expect([...readRows("eval")].map(({ scores }) => scores)).toEqual([
    { short: 1, command: 1 },
    { short: 1, command: 0 },
  ]);
});
