import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import codeTeam from "../../examples/code-team.js";
import { hasSandbox } from "../support/sandbox.js";
import { startServer } from "../support/server.js";

const double = "def double(x):\n    return x * 2";

/** What the tester reports of this code and these tests. */
async function reportOn(code, tests) {
  const server = await startServer(({ number }) => [code, tests, "Fine."][number - 1]);
  const { history, reason } = await codeTeam().run({ idea: "Double it", config: server.config() });
  expect(reason).toBe("done");
  expect(server.requests[2].prompt).toContain(history[2].content);
  return history[2].content.slice(tests.length).trim();
}

test.skipIf(!hasSandbox).each([
  ["right code", double, "assert double(1) == 2\nassert double(0) == 0", /^Ran the tests: 2 passed, 0 failed\.$/],
  [
    "a failure among passes",
    double,
    "assert double(1) == 3\ndef test_zero():\n    assert double(0) == 0",
    /1 passed, 1 failed\.\nassert double\(1\) == 3 .*AssertionError/,
  ],
  [
    "tests with their own copy",
    "def double(x):\n    return x",
    `${double}\nassert double(1) == 2`,
    /0 passed, 1 failed/,
  ],
  ["tests that check nothing", double, "print(double(1))", /^No test was found/],
  ["code that does not load", "import nowhere", "assert True", /could not run: ModuleNotFoundError/],
  ["code that exits", "raise SystemExit(0)", "assert True", /could not run: the code exited/],
])("npm start tells the truth about %s", async (_, code, tests, report) => {
  expect(await reportOn(code, tests)).toMatch(report);
  expect(readdirSync("workspace").filter((name) => name[0] !== ".")).toEqual(["solution.py", "test_solution.py"]);
});

test("with no sandbox, npm start says that the tests were not run, and goes on", async () => {
  vi.stubEnv("PATH", "");
  expect(await reportOn(double, "assert double(1) == 2")).toMatch(/^The tests were not run\. .*no sandbox/);
});
