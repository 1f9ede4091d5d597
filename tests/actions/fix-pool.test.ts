import { expect, test } from "vitest";
import { describeDoubt } from "../../actions/engineer/find-fix.js";
import { FixPool } from "../../actions/engineer/fix-pool.js";

const example = (code, expected) => ({ text: code, language: "python", code, expects: "value", expected });
const bug = {
  files: { "sums.py": "def half(n):\n    return n / 3\n" },
  sources: ["sums.py"],
  examples: [example("half(8)", "4"), example("half(2)", "1")],
  tested: [],
  suspects: [{ path: "sums.py" }],
};
const changeTo = (line) => ({ path: "sums.py", start: 1, end: 2, lines: [line], cost: 1 });

test.each([
  [3, undefined],
  [2, expect.stringContaining("before it had tried every change")],
])("a search that gets through %i of 3 versions has the doubt %s", async (tried, doubt) => {
  // In place of a sandbox whose time runs out, which would take 40 seconds. Only the second version passes.
  async function exec(_, { input }) {
    const { variants, examples } = JSON.parse(input).group.job;
    const outcomes = (at) => examples.map(() => ({ is: at === 1 ? "passed" : "wrong", digest: `${at}` }));
    return { exitCode: 0, stdout: JSON.stringify(variants.slice(0, tried).map((_, at) => [at, outcomes(at)])) };
  }
  const pool = new FixPool(bug);
  await pool.add({ exec }, [changeTo("    return n / 2"), changeTo("    return n // 2")]);
  expect([pool.fixes.length, describeDoubt(bug, pool.fixes)]).toEqual([1, doubt]);
});
