import { execFileSync, spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { describe, expect, test } from "vitest";
import { runProjectTests, runTestFile } from "../../actions/checks/test-results.js";
import { hasSandbox } from "../support/sandbox.js";
import { app, inApp, messageOf, put, statuses } from "../support/test-results.js";

// Read before each test gets a home of its own, since npm's settings and cache are in the real one.
const env = { ...process.env, HOME: homedir() };
const said = (program, ...args) => spawnSync(program, args, { encoding: "utf8" }).stdout?.trim();
const [goRoot, rustRoot] = [said("go", "env", "GOROOT"), said("rustc", "--print", "sysroot")];

function install(runner, script, files) {
  put({ "package.json": JSON.stringify({ scripts: { test: script } }), ...files });
  execFileSync("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", runner], { cwd: app, env });
}

const allAndOne = (file, sandbox = {}) =>
  inApp(async (folder) => [await runProjectTests(folder), await runTestFile(folder, file)], sandbox);

describe.runIf(hasSandbox)("test runners that must be installed", () => {
  test.each([
    ["jest@30", "jest --bail", "failing"],
    ["vitest@4", "vitest --globals", "fails"],
  ])("%s", async (runner, script, failing) => {
    install(runner, script, {
      "a.test.js": `describe("group", () => { it("holds", () => {}); it("breaks", () => expect(1).toBe(2)); });
        it.todo("todo"); it.skip("skip", () => {}); it.${failing}("expected", () => expect(1).toBe(2));`,
      "b.test.js": 'throw new Error("at import");',
      "c.test.js": 'it("alone", () => {});',
      "d.test.js": "",
    });
    const [all, one] = await allAndOne("c.test.js");
    expect(statuses(all)).toEqual({
      "a.test.js > group > holds": "passed",
      "a.test.js > group > breaks": "failed",
      "a.test.js > todo": "skipped",
      "a.test.js > skip": "skipped",
      "a.test.js > expected": "skipped",
      "b.test.js": "failed",
      "c.test.js > alone": "passed",
      "d.test.js": "failed",
    });
    expect([messageOf(all, "b.test.js"), all.unfinished]).toEqual([expect.stringContaining("at import"), undefined]);
    expect([one.command, statuses(one)]).toEqual(["npm test -- c.test.js", { "c.test.js > alone": "passed" }]);

    put({ "c.test.js": 'process.exit(0); it("alone", () => {});' });
    const ended = await inApp((folder) => runTestFile(folder, "c.test.js"));
    expect([ended.broken, statuses(ended)]).toEqual([true, { "c.test.js": "failed" }]);
  });

  test("mocha", async () => {
    install("mocha@11", "mocha --bail --reporter spec test/", {
      "test/a.js": 'describe("group", () => { it("breaks", () => { throw new Error("no"); }); it("todo"); });',
      "test/b.js": 'it("holds", () => {});',
    });
    const [all, one] = await allAndOne("test/b.js");
    expect(statuses(all)).toEqual({
      "test/a.js > group > breaks": "failed",
      "test/a.js > group > todo": "skipped",
      "test/b.js > holds": "passed",
    });
    expect(statuses(one)).toEqual({ "test/b.js > holds": "passed" });

    put({ "test/b.js": 'it("leaves", () => process.exit(0));' });
    expect(statuses(await inApp(runProjectTests))).toEqual({ "test/b.js > leaves": "failed" });
  });

  test.runIf(goRoot)("go test", async () => {
    const head = (name) => `package ${name}\nimport "testing"\n`;
    put({
      "go.mod": "module app\ngo 1.20\n",
      "a/a_test.go": `${head("a")}func TestBreaks(t *testing.T) { t.Error("no") }\nfunc TestSkip(t *testing.T) { t.Skip() }`,
      "a/one_test.go": `${head("a")}func TestHolds(t *testing.T) {}`,
      "b/b_test.go": `${head("b")}func TestB(t *testing.T) { nowhere() }`,
    });
    const [all, one] = await allAndOne("a/one_test.go", { readable: [goRoot], timeout: 280 });
    expect(statuses(all)).toEqual({
      "app/a > TestBreaks": "failed",
      "app/a > TestSkip": "skipped",
      "app/a > TestHolds": "passed",
      "app/b": "failed",
    });
    expect(all.output).toMatch(/a_test.go:3: no/);
    expect(all.output).toMatch(/undefined: nowhere/);
    expect(statuses(one)).toEqual({ "app/a > TestHolds": "passed" });
  });

  test.runIf(rustRoot)("cargo test", async () => {
    put({
      "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"',
      "src/lib.rs": `/// \`\`\`\n/// assert_eq!(app::one(), 1);\n/// \`\`\`\npub fn one() -> i32 { 1 }
        #[test] fn breaks() { assert_eq!(one(), 2); }\n#[test] #[ignore] fn skip() {}`,
      "tests/leaves.rs": "#[test] fn leaves() { std::process::exit(0); }",
      "tests/one.rs": "#[test] fn holds() {}",
    });
    const [all, one] = await allAndOne("tests/one.rs", { readable: [rustRoot] });
    expect(statuses(all)).toEqual({
      "app src/lib.rs > breaks": "failed",
      "app src/lib.rs > skip": "skipped",
      "tests/leaves.rs > leaves": "failed",
      "tests/one.rs > holds": "passed",
      "Doc-tests app > src/lib.rs - one": "passed",
    });
    expect(messageOf(all, "breaks")).toContain("right: 2");
    expect(statuses(one)).toEqual({ "tests/one.rs > holds": "passed" });
  });
});
