import { posix } from "node:path";
import type { ProjectFolder } from "../../project/folder.js";
import { fileLanguage, isTest } from "../../project/source.js";
import { shellQuote } from "../toolchains.js";
import { nodeFileSuite, nodeSuite, npmSuite, readTestScript } from "./npm-script.js";
import { cargoReader, goReader } from "./output-readers.js";
import { pytestReporter, unittestReporter } from "./python-reporters.js";
import type { Suite } from "./relay.js";

const pythonTest = /(^|\/)test[^/]*\.py$|_test\.py$/;
const nodeTest = /[._-]test\.[cm]?[jt]s$|(^|\/)test(-[^/]*)?\.[cm]?js$|(^|\/)test\/.*\.[cm]?js$/;
/** Matches tests that unittest would silently skip: plain functions or classes. It is also used with grep. */
const pytestStyle = String.raw`^(async )?def test|^class Test\w*(\(\))?:|^\s*(import|from) pytest`;

function pytestSuite(...files: string[]): Suite {
  const command = ["python3 -m pytest", ...files.map(shellQuote)].join(" ");
  const flags = `-p troupe_pytest -q --tb=short --maxfail=0 --continue-on-collection-errors -o cache_dir="$TROUPE_TEST_TOOLS/cache"`;
  return { command, script: `${command} ${flags}`, reporters: { "troupe_pytest.py": pytestReporter }, runners: 1 };
}

function unittestSuite(files: readonly string[]): Suite {
  const names = files.map(shellQuote).join(" ");
  return {
    command: `python3 -m unittest ${names}`,
    script: `python3 "$TROUPE_TEST_TOOLS/troupe_unittest.py" ${names}`,
    reporters: { "troupe_unittest.py": unittestReporter },
    runners: 1,
  };
}

function goSuite(what: string): Suite {
  // The sandbox's home is temporary. Beside the packages, Go's cache survives from one copy to the next.
  const script = `GOCACHE="$PWD/.packages/go-build" go test -json -count=1 ${what}`;
  return { command: `go test ${what}`, script, reader: goReader, runners: 1 };
}

function cargoSuite(...flags: string[]): Suite {
  const command = ["cargo test --offline", ...flags].join(" ");
  return { command, script: `RUST_TEST_THREADS=1 ${command} --no-fail-fast 2>&1`, reader: cargoReader, runners: 1 };
}

async function usesPytest(folder: ProjectFolder, paths: readonly string[]): Promise<boolean> {
  if (paths.some((path) => /(^|\/)(conftest\.py|\.?pytest\.(ini|toml))$/.test(path))) return true;
  const settings = paths.filter((path) => /^(pyproject\.toml|setup\.cfg|tox\.ini)$/.test(path));
  const files = [...settings, ...paths.filter((path) => pythonTest.test(path)).slice(0, 500)];
  if (files.length === 0) return false;
  // Search in the sandbox, since every file that is read here is saved in the journal.
  const pattern = String.raw`${pytestStyle}|^\[(tool[.:])?pytest`;
  return (await folder.exec(["grep", "-qsE", pattern, "--", ...files])).exitCode === 0;
}

/** The suites that together run all the tests of a project. */
export async function projectSuites(folder: ProjectFolder): Promise<Suite[]> {
  const paths = (await folder.paths()).toSorted();
  const tests = paths.filter((path) => isTest(path) && !/(^|\/)(fixtures|testdata|node_modules)\//.test(path));
  const suites: Suite[] = [];
  const script = await readTestScript(folder);
  const inNode = tests.filter((path) => nodeTest.test(path));
  if (script) suites.push(npmSuite(script));
  else if (inNode.length > 0) suites.push(nodeSuite(inNode));
  const inPython = tests.filter((path) => pythonTest.test(path));
  if (inPython.length > 0) suites.push((await usesPytest(folder, paths)) ? pytestSuite() : unittestSuite(inPython));
  if (paths.includes("go.mod") && tests.some((path) => path.endsWith("_test.go"))) suites.push(goSuite("./..."));
  if (paths.includes("Cargo.toml")) suites.push(cargoSuite());
  if (suites.length === 0 && /^test\s*:/m.test((await folder.read("Makefile")) ?? ""))
    suites.push({ command: "make test", runners: 0 });
  return suites;
}

/** The suites that can run one test file, with the project's own runner first. */
export async function fileSuites(folder: ProjectFolder, file: string): Promise<Suite[]> {
  const code = (await folder.read(file)) ?? "";
  switch (fileLanguage(file)) {
    case "python":
      if (new RegExp(pytestStyle, "m").test(code)) return [pytestSuite(file)];
      return [...((await usesPytest(folder, await folder.paths())) ? [pytestSuite(file)] : []), unittestSuite([file])];
    case "javascript":
    case "typescript":
      return [nodeFileSuite(file, code, await readTestScript(folder))];
    case "go": {
      const names = [...code.matchAll(/^func ((?:Test|Example|Fuzz)\w*)\(/gm)].map(([, name]) => name);
      return [goSuite(`${shellQuote(`./${posix.dirname(file)}`)} -run ${shellQuote(`^(${names.join("|")})$`)}`)];
    }
    case "rust":
      return [
        /(^|\/)tests\/[^/]+$/.test(file) ? cargoSuite("--test", shellQuote(posix.parse(file).name)) : cargoSuite(),
      ];
    default:
      return [];
  }
}
