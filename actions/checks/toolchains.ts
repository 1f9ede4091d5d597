import { posix } from "node:path";

/** How the programs of one language are started and tested. */
export interface Toolchain {
  /** Coding instructions for a new project. */
  readonly rules: string;
  start(entry: string): string;
  /** The name of the test file for a subject, such as "board". */
  testFile(subject: string): string;
  /** Instructions for writing a test file at `file`, for these sources. */
  testRules(file: string, sources: readonly string[]): string;
  /** What is wrong with a test file, if that can be seen without running it. */
  flawIn(code: string): string | undefined;
  /** How a person installs what the project needs. */
  readonly setUp: string;
}

/** Quotes a shell argument, since it comes from a model. */
export function shellQuote(word: string): string {
  return /^[\w./@][\w./@-]*$/.test(word) ? word : `'${word.replace(/^-/, "./-").replaceAll("'", "'\\''")}'`;
}

const python: Toolchain = {
  rules: "Importing the file must run nothing. Add no demo, example or test code, and keep comments short.",
  // Files in the same folder may be imported by their bare names or as a package.
  start: (entry) =>
    entry.includes("/")
      ? `PYTHONPATH=.:${shellQuote(posix.dirname(entry))} python3 -m ${shellQuote(moduleName(entry))}`
      : `python3 ${shellQuote(entry)}`,
  testFile: (subject) => `test_${subject}.py`,
  testRules: (_, sources) =>
    `Start with "import unittest", and write one class that extends unittest.TestCase. Import what you test from ${sources.map(moduleName).join(", ")}, and do not write it again.`,
  flawIn: (code) =>
    /^\s*(async )?def test/m.test(code) && /\bassert/.test(code)
      ? undefined
      : "It has no method whose name starts with test and that asserts something",
  setUp: "python3 -m pip install -r requirements.txt",
};

function moduleName(path: string): string {
  return path.replace(/\.py$/, "").replaceAll("/", ".");
}

function nodeFor(suffix: string, flags: string): Toolchain {
  return {
    rules:
      "Write an ES module for Node 20, with import and export and no require. Name an imported file with its suffix. Keep logic apart from the terminal and the page, so that it can be tested. Add no demo, example or test code.",
    start: (entry) => `node ${flags}${shellQuote(entry)}`,
    testFile: (subject) => `${subject}.test.${suffix}`,
    testRules(file, sources) {
      const paths = sources.map((source) =>
        JSON.stringify(posix.relative(posix.dirname(file), source).replace(/^(?!\.\.\/)/, "./")),
      );
      return `Start with:\nimport test from "node:test";\nimport assert from "node:assert/strict";\nImport what you test from ${paths.join(", ")}, and do not write it again.`;
    },
    flawIn: (code) => (/\b(assert[.(]|expect\()/.test(code) ? undefined : "It asserts nothing"),
    setUp: "npm install",
  };
}

const toolchains = new Map(
  Object.entries({ python, javascript: nodeFor("mjs", ""), typescript: nodeFor("ts", "--import jiti/register ") }),
);

/** Undefined for a language whose commands the model must give. */
export function findToolchain(language: string | undefined): Toolchain | undefined {
  return toolchains.get(language ?? "");
}
