import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix, relative } from "node:path";
import type { ProjectFolder } from "../project/folder.js";
import { isTest } from "../project/source.js";
import { pythonTests, quoted, unittestIn } from "./toolchains.js";

async function testScriptOf(folder: ProjectFolder): Promise<string | undefined> {
  const script = /"test"\s*:\s*"((?:[^"\\]|\\.)*)"/.exec((await folder.read("package.json")) ?? "")?.[1];
  return script?.includes("no test specified") ? undefined : script;
}

/** The test runner that `npm test` starts, if it is one that takes the name of a file. */
export async function runnerOf(folder: ProjectFolder): Promise<string | undefined> {
  return /\b(jest|vitest|mocha|ava|tap|jasmine|react-scripts)\b/.exec((await testScriptOf(folder)) ?? "")?.[0];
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
  if (await testScriptOf(folder)) commands.push("npm test");
  else {
    for (const [pattern, flags] of [
      [/\.test\.[cm]?js$|(^|\/)test\/.*\.[cm]?js$/, ""],
      [/\.test\.m?ts$/, "--import jiti/register "],
    ] as const) {
      const files = tests.filter((file) => pattern.test(file));
      if (files.length > 0) commands.push(`node ${flags}--test ${files.map(quoted).join(" ")}`);
    }
  }
  const inPython = tests.filter((file) => /(^|\/)test[^/]*\.py$|_test\.py$/.test(file));
  // unittest would pass over tests that are plain functions or classes without a word.
  let needsPytest = tracked.some((file) => /(^|\/)(conftest\.py|pytest\.ini)$/.test(file));
  for (const file of inPython.slice(0, 50)) {
    const code = (await folder.read(file)) ?? "";
    needsPytest ||= /^(async )?def test|^class Test\w*(\(\))?:|\bpytest\b/m.test(code);
  }
  if (needsPytest) commands.push(pythonTests("pytest -q -p no:cacheprovider"));
  else {
    for (const place of new Set(inPython.map((file) => posix.dirname(file))))
      commands.push(unittestIn(place, "*test*.py", tracked));
  }
  if (tracked.includes("go.mod") && tests.some((file) => file.endsWith(".go"))) commands.push("go test ./...");
  if (tracked.includes("Cargo.toml")) commands.push("cargo test --offline");
  if (commands.length === 0 && /^test\s*:/m.test((await folder.read("Makefile")) ?? "")) commands.push("make test");
  return commands.join(" && ") || undefined;
}
