import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix, relative } from "node:path";
import type { ProjectFolder } from "../project/folder.js";
import { isTest } from "../project/source.js";

/** How the programs of one language are started and tested. */
export interface Toolchain {
  /** How its code is to be written, in a new project. */
  readonly rules: string;
  start(entry: string): string;
  /** The name of the test file for a subject, such as "board". */
  testFile(subject: string): string;
  /** How a test file at `file` is to be written, for these sources. */
  testRules(file: string, sources: readonly string[]): string;
  /** What is wrong with a test file, if that can be seen without running it. */
  flawIn(code: string): string | undefined;
  test(file: string, code: string): string;
  /** Installs what the project lists, into its own folder. */
  readonly install: string;
  /** How a person installs what the project needs. */
  readonly setUp: string;
}

/** A word for the shell. A model has named it. */
export function quoted(word: string): string {
  return /^[\w./@][\w./@-]*$/.test(word) ? word : `'${word.replace(/^-/, "./-").replaceAll("'", "'\\''")}'`;
}

const withPackages = "PYTHONPATH=.:src:.packages ";

const python: Toolchain = {
  rules: 'Importing the file must not start anything: put what starts the program under `if __name__ == "__main__":`.',
  start: (entry) => (entry.includes("/") ? `python3 -m ${quoted(moduleOf(entry))}` : `python3 ${quoted(entry)}`),
  testFile: (subject) => `test_${subject}.py`,
  testRules: (_, sources) =>
    `Use unittest: one class that extends unittest.TestCase. Import what you test from ${sources.map(moduleOf).join(", ")}, and do not write it again.`,
  flawIn: (code) =>
    /^\s*(async )?def test/m.test(code) && /\bassert/.test(code)
      ? undefined
      : "It has no method whose name starts with test and that asserts something",
  test: (file, code) =>
    /TestCase/.test(code)
      ? `python3 -m unittest discover -s ${quoted(posix.dirname(file))} -p ${quoted(posix.basename(file))}`
      : `python3 -m pytest -q ${quoted(file)}`,
  install:
    "python3 -m pip install --quiet --disable-pip-version-check --upgrade --target .packages -r requirements.txt",
  setUp: "python3 -m pip install -r requirements.txt",
};

function moduleOf(path: string): string {
  return path.replace(/\.py$/, "").replaceAll("/", ".");
}

function nodeFor(suffix: string, flags: string): Toolchain {
  return {
    rules:
      "Write an ES module for Node 20, with import and export and no require. Name an imported file with its suffix. Keep logic apart from the terminal and the page, so that it can be tested.",
    start: (entry) => `node ${flags}${quoted(entry)}`,
    testFile: (subject) => `${subject}.test.${suffix}`,
    testRules(file, sources) {
      const paths = sources.map((source) =>
        JSON.stringify(posix.relative(posix.dirname(file), source).replace(/^(?!\.\.\/)/, "./")),
      );
      return `Start with:\nimport test from "node:test";\nimport assert from "node:assert/strict";\nImport what you test from ${paths.join(", ")}, and do not write it again.`;
    },
    flawIn: (code) =>
      /\b(test|it)\s*\(/.test(code) && /\b(assert[.(]|expect\()/.test(code)
        ? undefined
        : "It has no test(...) that asserts something",
    test: (file) => `node ${flags}--test ${quoted(file)}`,
    install: "npm install --ignore-scripts --no-audit --no-fund --no-package-lock",
    setUp: "npm install",
  };
}

const toolchains = new Map(
  Object.entries({ python, javascript: nodeFor("mjs", ""), typescript: nodeFor("ts", "--import jiti/register ") }),
);

/** Undefined for a language whose commands the model must give. */
export function toolchainOf(language: string | undefined): Toolchain | undefined {
  return toolchains.get(language ?? "");
}

/** A command as it is run in the sandbox, where Python's packages lie in the project. */
export function runnable(command: string): string {
  return command.startsWith("python3 ") ? withPackages + command : command;
}

/** Puts our own copy of the TypeScript loader where `npm install` would, so that tests need no network. */
export async function provideLoader({ files }: ProjectFolder): Promise<void> {
  const home = dirname(createRequire(import.meta.url).resolve("jiti/package.json"));
  for (const entry of readdirSync(home, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const path = join(entry.parentPath, entry.name);
    await files.write(posix.join("node_modules/jiti", relative(home, path)), readFileSync(path));
  }
}

/** The command that runs the tests that a project already has, if it has any. */
export async function existingTests(folder: ProjectFolder, tracked: readonly string[]): Promise<string | undefined> {
  const tests = tracked.filter(isTest);
  const commands: string[] = [];
  const script = /"test"\s*:\s*"((?:[^"\\]|\\.)*)"/.exec((await folder.read("package.json")) ?? "")?.[1];
  if (script && !script.includes("no test specified")) commands.push("npm test");
  else {
    for (const [pattern, flags] of [
      [/\.test\.[cm]?js$|(^|\/)test\/.*\.[cm]?js$/, ""],
      [/\.test\.m?ts$/, "--import jiti/register "],
    ] as const) {
      const files = tests.filter((file) => pattern.test(file));
      if (files.length > 0) commands.push(`node ${flags}--test ${files.map(quoted).join(" ")}`);
    }
  }
  const pythonTests = tests.filter((file) => /(^|\/)test[^/]*\.py$|_test\.py$/.test(file));
  // unittest would pass over tests that are plain functions without a word.
  let needsPytest = tracked.some((file) => /(^|\/)(conftest\.py|pytest\.ini)$/.test(file));
  for (const file of pythonTests.slice(0, 50))
    needsPytest ||= /^(async )?def test|\bpytest\b/m.test((await folder.read(file)) ?? "");
  if (needsPytest) commands.push(runnable("python3 -m pytest -q -p no:cacheprovider"));
  else {
    for (const place of new Set(pythonTests.map((file) => posix.dirname(file))))
      commands.push(
        runnable(
          `python3 -m unittest discover -s ${quoted(place)} -p '*test*.py'${tracked.includes(`${place}/__init__.py`) ? " -t ." : ""}`,
        ),
      );
  }
  if (tracked.includes("go.mod") && tests.some((file) => file.endsWith(".go"))) commands.push("go test ./...");
  if (tracked.includes("Cargo.toml")) commands.push("cargo test --offline");
  if (commands.length === 0 && /^test\s*:/m.test((await folder.read("Makefile")) ?? "")) commands.push("make test");
  return commands.join(" && ") || undefined;
}
