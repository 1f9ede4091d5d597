import { z } from "zod";
import type { ProjectFolder } from "../../project/folder.js";
import { shellQuote } from "../toolchains.js";
import { jestReporter, mochaReporter, nodePreload, nodeReporter, vitestReporter } from "./node-reporters.js";
import type { Suite } from "./relay.js";

/** A test runner that a script may start, and how to make it report each test and continue after a failure. */
interface Runner {
  readonly pattern: RegExp;
  readonly reporters: Readonly<Record<string, string>>;
  reporting(command: string): string;
}

const tool = (name: string): string => `"$TROUPE_TEST_TOOLS/${name}"`;
/** A program's name as a word of its own, or at the end of a path. */
const program = (names: string): RegExp =>
  new RegExp(String.raw`(?:^|\s|\S*(?:\.bin|/bin)/)(?:${names})(?:\.js)?(?=\s|$)`);

const nodeTest: Runner = {
  pattern: /\b(node|tsx)\s(.*\s)?--test(?=\s|$)/,
  reporters: { "node.cjs": nodeReporter, "preload.cjs": nodePreload },
  reporting: (command) =>
    command
      .replace(/\s--test-reporter(-destination)?[= ]\S+/g, "")
      .replace(
        /\s--test(?=\s|$)/,
        () => ` --test --require ${tool("preload.cjs")} --test-reporter=${tool("node.cjs")}`,
      ),
};

const runners: readonly Runner[] = [
  {
    pattern: program("vitest"),
    reporters: { "vitest.mjs": vitestReporter },
    reporting: (command) =>
      `${command.replace(/\s--(run(?=\s|$)|bail[= ]\d+)/g, "")} --run --bail=0 --reporter=${tool("vitest.mjs")}`,
  },
  {
    pattern: program("jest|react-scripts test"),
    reporters: { "jest.cjs": jestReporter },
    reporting: (command) =>
      `${command.replace(/\s(--bail([= ]\d+)?|-b)(?=\s|$)/g, "")} --bail=0 --reporters=${tool("jest.cjs")}`,
  },
  {
    pattern: program("_?mocha"),
    reporters: { "mocha.cjs": mochaReporter },
    reporting: (command) =>
      `${command.replace(/\s((--reporter|-R)[= ]\S+|(--bail|-b)(?=\s|$))/g, "")} --no-bail --reporter ${tool("mocha.cjs")}`,
  },
  nodeTest,
];

const manifestSchema = z.looseObject({ scripts: z.record(z.string(), z.string()).optional() });

/** Undefined if the text is no package.json. */
export function parseManifest(text: string | undefined): z.infer<typeof manifestSchema> | undefined {
  try {
    return manifestSchema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

/** Splits a shell line: commands are at even indexes, and the operators between them at odd ones. */
function splitShellLine(line: string): string[] {
  const parts = [""];
  for (const [token, joint] of line.matchAll(/"(?:\\.|[^"\\])*"|'[^']*'|\\.|(&&|\|\|?|;)|./gs)) {
    if (joint) parts.push(joint, "");
    else parts[parts.length - 1] += token;
  }
  return parts.map((part) => part.trim());
}

/** The parts of a script, with its pre and post scripts and the scripts that it calls inlined. */
function expandScript(
  scripts: Readonly<Record<string, string>>,
  name: string,
  callers: readonly string[] = [],
): string[] {
  const line = [`pre${name}`, name, `post${name}`].flatMap((each) => scripts[each] || []).join(" && ");
  return splitShellLine(line).flatMap((part) => {
    const called = /^(?:npm|pnpm|yarn)(?: run(?:-script)?)?(?: -s| --silent)? ([\w:.-]+)$/.exec(part)?.[1];
    if (!called || !Object.hasOwn(scripts, called) || callers.includes(called)) return [part];
    const inner = expandScript(scripts, called, [...callers, name]);
    // If it were inlined, a "cd" or an "||" would affect the commands after it.
    return inner.some((each) => /^(cd\s|\|\||;)/.test(each)) ? [part] : inner;
  });
}

/** How a test command starts. Other commands may also name a runner, as in "eslint --env mocha". */
const launcher =
  /^(\w+=("[^"]*"|'[^']*'|\S*)\s+)*(\S*\/)?(vitest|jest|react-scripts|_?mocha|node|tsx|nyc|c8|istanbul|(cross-|dot)?env|npx|pnpm|yarn)(\.js)?(\s|$)/;

function findRunner(command: string): Runner | undefined {
  return launcher.test(command) ? runners.find(({ pattern }) => pattern.test(command)) : undefined;
}

function toSuite(command: string, parts: readonly string[]): Suite {
  const found = parts.flatMap((part) => findRunner(part) ?? []);
  if (found.length === 0) return { command, runners: 0 };
  return {
    command,
    script: parts.map((part) => findRunner(part)?.reporting(part) ?? part).join(" "),
    reporters: Object.assign({}, ...found.map(({ reporters }) => reporters)),
    runners: found.length,
  };
}

/** The parts of what `npm test` runs, if the project has such a script. */
export async function readTestScript(folder: ProjectFolder): Promise<string[] | undefined> {
  const { scripts = {} } = parseManifest(await folder.read("package.json")) ?? {};
  return !scripts.test || scripts.test.includes("no test specified") ? undefined : expandScript(scripts, "test");
}

export function npmSuite(script: readonly string[]): Suite {
  return toSuite("npm test", script);
}

export function nodeSuite(files: readonly string[]): Suite {
  const loader = files.some((file) => /\.[cm]?tsx?$/.test(file)) ? "--import jiti/register " : "";
  const command = `node ${loader}--test ${files.map(shellQuote).join(" ")}`;
  return { command, script: nodeTest.reporting(command), reporters: nodeTest.reporters, runners: 1 };
}

/** One file, with the project's runner and its options, after any build that its script makes first. */
export function nodeFileSuite(file: string, code: string, script: readonly string[] = []): Suite {
  const isForNode = code.includes("node:test");
  const at = script.findIndex((part) => findRunner(part) && (findRunner(part) === nodeTest) === isForNode);
  const own = script[at];
  if (own === undefined) {
    const isOther = !isForNode && script.some((part) => program("ava|tap|tape|jasmine|uvu").test(part));
    return isOther ? { command: `npm test -- ${shellQuote(file)}`, runners: 0 } : nodeSuite([file]);
  }
  const builds = script
    .slice(0, at)
    .filter((part) => /\b(tsc|build|tsup|rollup|esbuild|babel)\b(?!.*--noEmit)/.test(part));
  // Node takes no option after a file's name, so the script's own files are left out.
  const start = isForNode ? own.replace(/(\s--test(?:\s+(?:--(?:import|require|loader)\s+\S+|-\S+))*)\s.*/, "$1") : own;
  const lacksLoader = isForNode && /\.[cm]?tsx?$/.test(file) && !/tsx|--import|--loader|--require|-types/.test(start);
  const command = lacksLoader ? nodeSuite([file]).command : `${start} ${shellQuote(file)}`;
  const typed = isForNode ? [...builds, command].join(" && ") : `npm test -- ${shellQuote(file)}`;
  return toSuite(typed, [...builds.flatMap((build) => [build, "&&"]), command]);
}
