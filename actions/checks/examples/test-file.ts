import { posix } from "node:path";
import type { ProjectFolder } from "../../project/folder.js";
import { sections } from "../../text.js";
import type { Example } from "./example.js";
import { javascriptHelpers } from "./javascript.js";
import { pythonHelpers } from "./python.js";
import { exampleStatements, type Import, resolveAndRun } from "./run.js";
import { calleeName } from "./syntax.js";

interface Test {
  readonly example: Example;
  readonly imports: readonly Import[];
}

/** A test file for `path`, with one test for each example that can be run. It is for unittest or node:test, by its suffix. */
export async function testFileOf(
  folder: ProjectFolder,
  path: string,
  examples: readonly Example[],
  sources: readonly string[],
): Promise<string> {
  const tests = (await resolveAndRun(folder, examples, sources)).filter(({ status }) => status !== "unverified");
  const top = posix.relative(posix.dirname(path), ".") || ".";
  if (path.endsWith(".py")) return pythonFile(tests, top);
  const isModule =
    /\.m?ts$|\.mjs$/.test(path) ||
    (!path.endsWith(".cjs") && /"type"\s*:\s*"module"/.test((await folder.read("package.json")) ?? ""));
  return `${path.endsWith("ts") ? "// @ts-nocheck\n" : ""}${javascriptFile(tests, top, isModule)}`;
}

function helpersFor(code: string, helpers: Record<string, string>): string[] {
  return Object.entries(helpers).flatMap(([name, helper]) => (code.includes(`${name}(`) ? [helper.trim()] : []));
}

/** The lines of a string that spans several are left as they are. */
function indented(statement: string, margin: string): string {
  return (
    margin +
    statement.replace(/"""[\s\S]*?"""|'''[\s\S]*?'''|`[^`]*`|\n/g, (found) => (found === "\n" ? `\n${margin}` : found))
  );
}

function pythonFile(tests: readonly Test[], top: string): string {
  const imports = tests.flatMap((test) => test.imports).flatMap((one) => ("line" in one ? [one] : []));
  const methods = tests.map(({ example }, n) => {
    // Numbered, since unittest runs tests in the order of their names.
    const name = `test_${String(n + 1).padStart(String(tests.length).length, "0")}_${calleeName(example.code)?.replace(/\W/g, "_") ?? "example"}`;
    const lines = exampleStatements(example, "python").filter((line) => !line.endsWith("import *"));
    return [`    def ${name}(self):`, ...lines.map((line) => indented(line, " ".repeat(8)))].join("\n");
  });
  const helpers = helpersFor(methods.join("\n"), pythonHelpers);
  const used = ["contextlib", "inspect", "io", "math", "re", "subprocess"].filter((name) =>
    helpers.some((helper) => new RegExp(`\\b${name}\\.\\w`).test(helper)),
  );
  const folders = new Set(imports.flatMap(({ folder }) => folder ?? []));
  const head = sections(
    [...used, "os", "sys", "unittest"]
      .sort()
      .map((name) => `import ${name}`)
      .join("\n"),
    [
      `PROJECT_ROOT = os.path.abspath(os.path.join(os.path.dirname(__file__), ${JSON.stringify(top)}))`,
      'sys.path[:0] = [PROJECT_ROOT, os.path.join(PROJECT_ROOT, "src")]',
      ...[...folders].map((folder) => `sys.path.append(os.path.join(PROJECT_ROOT, ${JSON.stringify(folder)}))`),
    ].join("\n"),
    [...new Set(imports.map(({ line }) => line))].join("\n"),
  );
  const body = `class Examples(unittest.TestCase):\n${methods.join("\n\n") || "    pass"}`;
  return `${[head, body, ...helpers, 'if __name__ == "__main__":\n    unittest.main()'].join("\n\n\n")}\n`;
}

function javascriptImport(one: Import, top: string, isStatic: boolean): string {
  if ("line" in one) return "";
  const { name, file, how } = one;
  if (how === "script") return `const ${name} = loadScript(${JSON.stringify(file)}, "${name}");`;
  const from = JSON.stringify(`${top}/${file}`.replace(/[%#?]/g, encodeURIComponent));
  if (isStatic && how !== "member")
    return `import ${{ named: `{ ${name} }`, default: name, all: `* as ${name}` }[how]} from ${from};`;
  const pattern = {
    named: `{ ${name} }`,
    default: `{ default: ${name} }`,
    member: `{ default: { ${name} } }`,
    all: name,
  };
  return `const ${pattern[how]} = await import(${from});`;
}

function javascriptFile(tests: readonly Test[], top: string, isModule: boolean): string {
  const importsOf = (test: Test) => test.imports.map((one) => javascriptImport(one, top, isModule));
  const imports = isModule ? [...new Set(tests.flatMap(importsOf))] : [];
  const body = tests.map((test) => {
    const lines = [
      ...(isModule ? [] : importsOf(test)),
      ...exampleStatements(test.example, "javascript").map((line) => `${line};`),
    ];
    const title = JSON.stringify(test.example.code.slice(0, 100));
    return [`test(${title}, async () => {`, ...lines.map((line) => indented(line, "  ")), "});"].join("\n");
  });
  const helpers = helpersFor([...imports, ...body].join("\n"), javascriptHelpers);
  const needsRoot = helpers.some((helper) => /projectRoot/.test(helper));
  const standard = ["assert", "test", "util"].map((name) =>
    isModule ? `import ${name} from "node:${name}";` : `const ${name} = require("node:${name}");`,
  );
  const root = isModule
    ? `const require = (await import("node:module")).createRequire(import.meta.url);\nconst projectRoot = require("node:url").fileURLToPath(new URL("${top}", import.meta.url));`
    : `const projectRoot = require("node:path").join(__dirname, "${top}");`;
  const isStatic = (line: string) => line.startsWith("import ");
  return `${sections([...standard, ...imports.filter(isStatic)].join("\n"), needsRoot && root, imports.filter((line) => !isStatic(line)).join("\n"), ...body, ...helpers)}\n`;
}
