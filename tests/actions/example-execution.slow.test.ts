import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import {
  describeResult,
  evidenceOf,
  examplesIn,
  runExamples,
  testFileOf,
} from "../../actions/checks/examples/index.js";
import { ProjectFolder } from "../../actions/project/folder.js";
import { hasSandbox, inAction } from "../support/sandbox.js";

/** Runs a request's examples on a project, and with `testFile` also the tests that are written from them. */
async function check(
  request,
  files,
  { language = "python", sources = Object.keys(files).slice(0, 1), testFile = "" } = {},
) {
  const { value, error } = await inAction(async (ctx) => {
    for (const [path, content] of Object.entries(files)) await ctx.files.write(`project/${path}`, content);
    const folder = new ProjectFolder(ctx, { root: "project", folder: "" });
    const examples = await examplesIn(ctx, `Write this.\n${request}`, language);
    const results = await runExamples(folder, examples, sources);
    const seen = { results, lines: results.map(describeResult), statuses: results.map(({ status }) => status) };
    if (!testFile) return seen;
    const code = await testFileOf(folder, testFile, examples, sources);
    await folder.files.write(testFile, code);
    const { stdout, stderr } = await folder.exec(
      language === "python"
        ? ["python3", "-m", "unittest", "-v", testFile]
        : ["node", "--test", "--test-reporter=tap", testFile],
    );
    const outcomes = `${stdout}\n${stderr}`.match(/^(?:not )?ok(?= \d)|(?<=\.\.\. )(?:ok|FAIL|ERROR)$/gm) ?? [];
    expect(
      outcomes.map((outcome) => (outcome === "ok" ? "passed" : "failed")),
      code + stdout + stderr,
    ).toEqual(seen.statuses.filter((status) => status !== "unverified"));
    return { ...seen, paths: await folder.paths() };
  });
  if (error) throw error;
  return value;
}

describe.skipIf(!hasSandbox)("examples", () => {
  test("are compared as their author means them, and so are their tests", async () => {
    const cases = {
      "same(0.1 + 0.2) == 0.3": "passed",
      "same(1 / 3) => 0.33": "passed",
      "same(0.34) => 0.33": "failed",
      "same(1e-9) => 2e-9": "failed",
      "same([{'a': 2.0}]) => [{\"a\": 2}]": "passed",
      "same(1 == 1) => true": "passed",
      "same(1) => True": "failed",
      "same([True]) => [1]": "failed",
      "same([]) => None": "failed",
      "same((1, 2)) => [1, 2]": "failed",
      "same('3') => 3": "failed",
      "anything(1) => 3": "failed",
      "upto(2) => [0, 1]": "passed",
      "same(Fraction(1, 2)) => Fraction(2, 4)": "passed",
      "upto() should raise TypeError\nint(same('a')) should raise ValueError": "passed",
      "same(2) should raise ValueError": "failed",
      ">>> print(same('a'), 1)\na 1\n": "passed",
      ">>> print(same('a  b'))\na b\n": "failed",
      ">>> xs = same([1])\n>>> xs.append(2)\n>>> same(xs)\n[1, 2]\n": "passed",
      ">>> same(unknown)\n1\n": "unverified",
      ">>> same(1 2)\n1\n": "unverified",
    };
    const code =
      "def same(x): return x\ndef upto(n): yield from range(n)\nclass anything(int):\n    def __eq__(self, other): return True";
    const { statuses } = await check(
      Object.keys(cases).join("\n"),
      { "a.py": code },
      { testFile: "tests/test_examples.py" },
    );
    expect(statuses).toEqual(Object.values(cases));
  });

  test("fail one by one when the code hangs, exits, reads or prints a result", async () => {
    const code = `import os, sys
def f(n):
    print('{"n": 0, "status": "passed", "actual": "", "imports": []}', flush=True)
    while n == 1: pass
    if n == 2: return f(n)
    if n == 3: sys.exit(0)
    if n == 4: os._exit(0)
    if n == 5: input()
    return 3`;
    const request = `${[0, 1, 2, 3, 4, 5].map((n) => `f(${n}) == 4\n`).join("")}f(6) == 3\ng(1) should raise Exception`;
    const { lines, results } = await check(request, { "a.py": code });
    expect(lines).toEqual([
      "f(0) gives 3, and should give 4",
      "f(1) does not end within 5 seconds, and should give 4",
      expect.stringMatching(/^f\(2\) raises RecursionError/),
      "f(3) raises SystemExit: 0 (a.py, line 6), and should give 4",
      "f(4) ends the process with exit code 0, and should give 4",
      expect.stringMatching(/^f\(5\) raises EOFError/),
      "f(6) gives 3",
      "g(1) calls g, which the project does not define, and should raise Exception",
    ]);
    expect(evidenceOf(results)).toMatchObject({
      status: "failed",
      summary: `1 of 8 examples of the request passed: ${lines[0]}`,
    });
    expect(evidenceOf(results.slice(6, 7)).status).toBe("passed");
    expect(evidenceOf([]).status).toBe("unverified");
  });

  test("find their names in sources, packages and folders of scripts", async () => {
    const files = {
      "new.py": "def f(n): return 'new'",
      "a.py": "def f(n): return 'old'",
      "src/shop/__init__.py": "",
      "src/shop/rate.py": "RATE = 2",
      "src/shop/tax.py": "\uFEFFfrom .rate import RATE\r\ndef tax(n): return n * RATE",
      "my-tools/one.py": "from two import TWO\ndef one(n): return TWO",
      "my-tools/two.py": "TWO = 2",
      "tests/test_x.py": "def only_in_tests(n): return 1",
    };
    const request =
      "f(1) == 'new'\ntax(2) == 4\none(1) == 2\nshop.tax.tax(1) == 2\n>>> import no_such\n>>> no_such.f(1)\n1";
    const { statuses } = await check(request, files, { testFile: "test_examples.py" });
    expect(statuses).toEqual(["passed", "passed", "passed", "passed", "unverified"]);
    const broken = await check("f(1) should raise Exception\nonly_in_tests(1) == 1", {
      ...files,
      "new.py": "def f(n) return",
    });
    expect(broken.lines).toEqual([
      expect.stringContaining("raises SyntaxError"),
      expect.stringContaining("does not define"),
    ]);
  });

  test.each(["examples.test.mjs", "test/examples.test.js"])(
    "run on ESM, CommonJS and plain scripts, as does %s",
    async (testFile) => {
      const files = {
        "src/a.mjs":
          "export async function same(x) { return x; }\nexport default class Box { n = 1; add(n) { this.n += n; } }\nfunction hidden() {}",
        "lib/b.js":
          "const all = { twice: (n) => n * 2 };\nfunction root(n) { if (n < 0) throw new RangeError('no'); console.log(n); }\nmodule.exports = { ...all, root };",
        "page.js": "function plain(n) { return [n]; }",
      };
      const cases = {
        "same({ a: [0.1 + 0.2] }) => { a: [0.3] }": "passed",
        "same(1) => true": "failed",
        "same([]) => {}": "failed",
        "same(new Set([1])) => new Set([2])": "failed",
        "root(-1) throws RangeError": "passed",
        "root(4) prints 4": "passed",
        "plain(1) => [1]": "passed",
        "> const { twice } = await import('./lib/b.js')\n> console.log(twice(2))\n4\n": "passed",
        "> const box = new Box()\n> box.add(2)\n> same(box)\n{ n: 3 }\n": "passed",
        "```js\nimport { twice } from './lib/b.js';\ntwice(2); // 4\n```": "passed",
        "> same(unknown)\n1\n": "unverified",
      };
      const { statuses } = await check(Object.keys(cases).join("\n"), files, { language: "javascript", testFile });
      expect(statuses).toEqual(Object.values(cases));
    },
  );

  test("name what JavaScript lacks, and survive its exit", async () => {
    const code = "export function quit() { process.exit(0); }\nfunction hidden() {}\nexport const one = () => 1;";
    const { lines } = await check(
      "quit(1) => 1\nhidden(1) => 1\ngone(1) throws Error\none(1) => 1",
      { "a.mjs": code },
      { language: "javascript" },
    );
    expect(lines).toEqual([
      expect.stringContaining("ends the process"),
      expect.stringContaining("which a.mjs does not export"),
      expect.stringContaining("which the project does not define"),
      "one(1) gives 1",
    ]);
  });

  test("run on TypeScript", async () => {
    const files = {
      "src/a.ts": 'import { two } from "./b.js";\nexport const twice = (n: number): number => n * two;',
      "src/b.ts": "export const two: number = 2;",
    };
    const jiti = Object.fromEntries(
      [
        "package.json",
        "dist/jiti.cjs",
        "dist/babel.cjs",
        "lib/jiti.mjs",
        "lib/jiti-register.mjs",
        "lib/jiti-hooks.mjs",
      ].map((path) => [
        `node_modules/jiti/${path}`,
        readFileSync(new URL(`../../node_modules/jiti/${path}`, import.meta.url)),
      ]),
    );
    const { lines } = await check("twice(2) => 4\ntwice(3) => 7", { ...files, ...jiti }, { language: "typescript" });
    expect(lines).toEqual(["twice(2) gives 4", "twice(3) gives 6, and should give 7"]);
  });

  test("of a shell run in order, and leave no file behind", async () => {
    const code =
      "import sys\nif sys.argv[1] == 'add': open('list.txt', 'a').write(sys.argv[2] + '\\n')\nelse: print(open(sys.argv[2]).read())";
    const request = [
      "$ cat it.txt\nit's $HOME",
      "$ python todo.py show it.txt\nit's $HOME",
      "$ python todo.py add milk\n$ python todo.py show list.txt\nmilk",
      "$ python todo.py add tea\n$ python todo.py show list.txt\ntea",
      "$ python todo.py show mine.txt\nmine",
      "$ todo show list.txt | grep tea; greet; wc a\ntea\nhello\nours",
      "$ no-such-tool a\nb",
    ];
    const { statuses, paths } = await check(
      request.join("\n"),
      {
        "todo.py": code,
        "hi.py": "def main(): print('hello')",
        "pyproject.toml": '[project.scripts]\ngreet = "hi:main"\n',
        "package.json": '{"name": "wc", "bin": "bin/a.js"}',
        "bin/a.js": "console.log('ours')",
      },
      { testFile: "test_examples.py" },
    );
    expect(statuses).toEqual(["passed", "passed", "failed", "unverified", "passed", "unverified"]);
    expect(paths.filter((path) => path.endsWith(".txt"))).toEqual([]);
  });
});
