import { posix } from "node:path";
import type { Execution } from "../../../src/index.js";
import type { ProjectFolder } from "../../project/folder.js";
import { isTest } from "../../project/source.js";
import { cut } from "../../text.js";
import { type Evidence, summarizeOutput } from "../evidence.js";
import { shellQuote } from "../toolchains.js";
import { findUninstalledPackage } from "./crash-cause.js";
import { isAuxiliary } from "./entry-points.js";
import { pluralize, withoutPositions } from "./outcome.js";

/** What one type checker found. */
export interface TypeReport {
  readonly checker: string;
  readonly command: string;
  /** Each starts with its file. */
  readonly errors: readonly string[];
  /** Why the check is inconclusive, unless it found an error. */
  readonly gap?: string;
  readonly output?: string;
}

const limits = { timeout: 300, maxOutput: 200_000 };
const typescript = /\.[cm]?tsx?$/;
/** In a workspace, the compiler is installed further up. */
const findTsc =
  'for top in . .. ../.. ../../..; do tsc="$top/node_modules/.bin/tsc"; [ -x "$tsc" ] && break; done; [ -x "$tsc" ] || exit 127';
const withoutConfig =
  "--skipLibCheck --strict false --target es2022 --module esnext --moduleResolution bundler --allowImportingTsExtensions --esModuleInterop";

/** Whether a change can alter what a type checker says. */
export function mayAffectTypes(changed: readonly string[]): boolean {
  return changed.some((path) => typescript.test(path) || /\.pyi?$|(^|\/)tsconfig.*\.json$/.test(path));
}

/** Runs the project's own type checkers on what has changed. */
export async function checkTypes(copy: ProjectFolder, changed: readonly string[]): Promise<TypeReport[]> {
  if (!mayAffectTypes(changed)) return [];
  const paths = await copy.paths();
  return [...(await checkTypeScript(copy, paths, changed)), ...(await checkPython(copy, paths, changed))];
}

async function checkTypeScript(
  copy: ProjectFolder,
  paths: readonly string[],
  changed: readonly string[],
): Promise<TypeReport[]> {
  const touched = changed.filter((path) => typescript.test(path) || /(^|\/)tsconfig.*\.json$/.test(path));
  if (touched.length === 0 || !paths.some((path) => typescript.test(path))) return [];
  const isAbove = (config: string): boolean =>
    touched.some((path) => !posix.relative(posix.dirname(config), path).startsWith("../"));
  const rank = (config: string): number => Number(!config.endsWith("tsconfig.json")) * 100 - config.split("/").length;
  const configs = paths
    .filter((path) => /(^|\/)tsconfig[\w.-]*\.json$/.test(path) && isAbove(path))
    .sort((a, b) => rank(a) - rank(b));
  let unchecked = touched.filter((path) => typescript.test(path) && paths.includes(path) && !isAuxiliary(path));
  const nodeTypes = (await copy.files.exists("node_modules/@types/node").catch(() => false)) ? " --types node" : "";
  const options = configs.map((config) => `-p ${shellQuote(config)}`);
  if (configs.length === 0 && unchecked.length > 0)
    options.push(`${withoutConfig}${nodeTypes} ${unchecked.map(shellQuote).join(" ")}`);

  const commands: string[] = [];
  const errors: string[] = [];
  const report = (gap?: string, output?: string): TypeReport[] => [
    { checker: "tsc", command: commands.join("\n"), errors, gap, output },
  ];
  for (const option of options) {
    commands.push(`npx tsc --noEmit ${option}`);
    // The file list reveals a config that checks nothing, such as one with only references.
    const run = await copy.exec(
      `${findTsc}; "$tsc" --noEmit --pretty false --listFiles ${option} | grep -v '^/.*/node_modules/'; exit "\${PIPESTATUS[0]}"`,
      limits,
    );
    if (run.exitCode === 127) {
      const unlisted = "the project has no tsc. Add typescript to its devDependencies";
      return report((await findUninstalledPackage(copy, "typescript")) ?? unlisted);
    }
    const found = run.stdout.match(/^(\S.*: )?error TS\d+.*(\n {2}.*)*/gm) ?? [];
    const gap = whyIncomplete(run, found) ?? (await findMissingPackages(copy, found));
    if (gap) return report(gap, summarizeOutput({ ...run, stdout: found.join("\n") }));
    errors.push(...found.filter((error) => !errors.includes(error)));
    unchecked = unchecked.filter((path) => !run.stdout.includes(`/${path}\n`));
    if (unchecked.length === 0) break;
  }
  return commands.length === 0 ? [] : report(unchecked[0] && `no tsconfig.json includes ${unchecked[0]}`);
}

async function findMissingPackages(copy: ProjectFolder, errors: readonly string[]): Promise<string | undefined> {
  const missing = errors.flatMap(
    (error) => /TS2307: Cannot find module '(@[^/']+\/[^/']+|\w[^/':]*)['/]/.exec(error)?.[1] ?? [],
  );
  for (const name of new Set(missing)) {
    const lack = await findUninstalledPackage(copy, name);
    if (lack) return lack;
  }
  return undefined;
}

async function checkPython(
  copy: ProjectFolder,
  paths: readonly string[],
  changed: readonly string[],
): Promise<TypeReport[]> {
  const files = changed.filter((path) => /\.pyi?$/.test(path) && !isAuxiliary(path));
  if (files.length === 0) return [];
  let settings = "";
  for (const name of ["pyproject.toml", "setup.cfg", "mypy.ini", ".mypy.ini"])
    if (paths.includes(name)) settings += `${await copy.read(name)}\n`;
  const checker = /^\[(tool\.)?mypy\]/m.test(settings)
    ? "mypy"
    : /^\[tool\.pyright\]/m.test(settings) || paths.includes("pyrightconfig.json")
      ? "pyright"
      : undefined;
  if (!checker) return [];
  // Check whole packages, since a change can break its callers.
  const tops = files.map((path) => /^(src\/)?[^/]+/.exec(path)?.[0] as string);
  const targets = paths.filter(
    (path) => /^[^/]+\.py$/.test(path) && !isAuxiliary(path) && tops.some((top) => top.endsWith(".py")),
  );
  const present = [...new Set([...tops, ...targets])].filter((top) =>
    paths.some((path) => path === top || path.startsWith(`${top}/`)),
  );
  if (present.length === 0) return [];
  const command = `python3 -m ${checker} ${present.map(shellQuote).join(" ")}`;
  const run = await copy.exec(checker === "mypy" ? `${command} --no-pretty --no-color-output` : command, limits);
  if (run.stderr.includes(`No module named ${checker}`))
    return [
      {
        checker,
        command,
        errors: [],
        gap: `it is not installed. Install it for the Python that sandbox.python in the config names`,
      },
    ];
  const errors = (run.stdout.match(/^.*\.pyi?(:\d+)*(:| -) error: .*/gm) ?? []).map((line) => line.trim());
  // Why the checker stopped before it saw all the code, if it did.
  const gap = whyIncomplete(run, errors) ?? (run.exitCode > 1 ? "an error stopped it" : undefined);
  return [{ checker, command, errors, gap, output: gap && summarizeOutput(run) }];
}

function whyIncomplete({ exitCode, stdout, stoppedBy }: Execution, errors: readonly string[]): string | undefined {
  if (stoppedBy) return `it was stopped at the limit on ${stoppedBy}`;
  if (stdout.length > limits.maxOutput * 0.99) return "its output is too long to compare";
  return exitCode !== 0 && errors.length === 0 ? `it ended with ${exitCode}, and named no error` : undefined;
}

/** Only the errors that the base commit does not have count. */
export function typeCheckEvidence(
  { checker, command, errors, gap, output }: TypeReport,
  base: readonly TypeReport[],
): Evidence {
  const keyOf = (error: string): string => withoutPositions(error.replace(/\(\d+,\d+\)/, ""));
  const before = base.find((report) => report.checker === checker);
  const old = before?.errors.map(keyOf) ?? [];
  const added = errors.filter((error) => {
    // Each old error cancels only one new error, so that a second one of the same kind counts.
    const at = old.indexOf(keyOf(error));
    if (at >= 0) old.splice(at, 1);
    return at < 0;
  });
  const shared = { check: "types", command } as const;
  const shown = cut(added.join("\n"), 0, 2400);
  // The engineer may not change the tests.
  const inCode = added.filter((error) => !isTest(error.replace(/[(:].*/s, "")));
  if (inCode[0] !== undefined) {
    const first = cut(inCode[0].split("\n")[0] as string, 0, 200);
    return {
      ...shared,
      status: "failed",
      summary: `${checker} finds ${pluralize(added.length, before ? "new error" : "error")}: ${first}`,
      output: shown,
    };
  }
  if (gap) return { ...shared, status: "unverified", summary: `${checker} could not check the types: ${gap}.`, output };
  if (added.length > 0)
    return {
      ...shared,
      status: "unverified",
      summary: `${checker} finds ${pluralize(added.length, "error")}, in tests only.`,
      output: shown,
    };
  const summary =
    errors.length > 0
      ? `${checker} finds no new error, beside ${errors.length} that the base commit has too.`
      : `${checker} finds no error.`;
  return { ...shared, status: "passed", summary };
}
