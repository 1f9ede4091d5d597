import { z } from "zod";
import type { Execution } from "../../src/index.js";
import { summarizeOutput } from "../checks/evidence.js";
import type { ProjectFolder } from "../project/folder.js";
import { cut } from "../text.js";
import type { Edits } from "./edits.js";
import {
  type Failure,
  type Manager,
  parseScriptResult,
  type RequestedPackage,
  ScriptFailure,
  secondsToInstall,
} from "./manager.js";
import * as scripts from "./pip-scripts.js";
import { addRequirement, canonical, setVersion } from "./requirements.js";

const surveySchema = z.object({
  listed: z.array(
    z.object({
      name: z.string(),
      /** In pip's requirement syntax. */
      spec: z.string(),
      /** Absent for pytest, if only the tests say that they need it. */
      file: z.string().optional(),
      text: z.string().optional(),
      range: z.string(),
      version: z.string().nullable(),
      isNew: z.boolean(),
      isNeeded: z.boolean(),
      isThere: z.boolean(),
      isHashed: z.boolean().optional(),
    }),
  ),
  /** The options for pip that the manifests give. */
  options: z.array(z.string()),
  flaws: z.array(z.object({ summary: z.string(), isNew: z.boolean() })),
});
type Found = z.infer<typeof surveySchema>;

const staging = ".packages/.staging";
const isManifest =
  /^(pyproject\.toml|([\w-]+[-_])?requirements[\w.-]*\.txt|requirements\/[\w.-]+\.txt|tests?\/requirements\.txt)$/;
const isForOtherWork = /(^|[-_/.])(docs?|lint|release|publish)[-_.]/;
const isTestFile = /(^|\/)(test[^/]*|conftest|[^/]*_test)\.py$/;

function python(folder: ProjectFolder, script: string, input?: unknown): Promise<Execution> {
  const env = { PYTHONPATH: "" };
  return folder.exec(["python3", "-c", script], { input: JSON.stringify(input), env, maxOutput: 1_000_000 });
}

async function runSurvey(folder: ProjectFolder, paths: readonly string[]): Promise<Found | undefined> {
  const manifests = paths.filter((path) => isManifest.test(path) && !isForOtherWork.test(path));
  const tests = paths.filter((path) => isTestFile.test(path)).slice(0, 200);
  if (manifests.length + tests.length === 0) return undefined;
  const base: Record<string, string | null> = {};
  for (const path of manifests) base[path] = (await folder.readBase(path)) ?? null;
  const hasPytestFiles = paths.some((path) => /(^|\/)(conftest\.py|pytest\.ini)$/.test(path));
  const run = await python(folder, scripts.survey, { manifests, base, tests, hasPytestFiles });
  const what =
    run.exitCode === 127 ? "There is no Python. Install it, or set sandbox.python in the config." : undefined;
  return parseScriptResult(run, surveySchema, what ?? "The Python packages could not be listed.");
}

export const pip: Manager = {
  example: "requests or requests==2.32.3",

  parse(text) {
    const requirement = /^([a-z\d](?:[\w.-]*[a-z\d])?)((?:\[[\w,.-]+\])?(?:(?:[<>]=?|[=~!]=)[\w.*+!]+,?)*)$/i;
    const [, name, version = ""] = requirement.exec(text.replace(/ *([<>=~!,]+) */g, "$1")) ?? [];
    // pip would treat these as files.
    return name && !/\.(whl|zip|tgz|tar(\.\w+)?)$/.test(name) ? { name, version } : undefined;
  },

  async add(folder, edits, wanted, dev) {
    const { listed = [] } = (await runSurvey(folder, await folder.paths())) ?? {};
    for (const { name, version } of wanted) {
      const entries = listed.flatMap(({ file, isNeeded, ...entry }) =>
        file && isNeeded && canonical(entry.name) === canonical(name) ? { file, ...entry } : [],
      );
      if (entries.length === 0) await addRequirement(edits, name + version, dev);
      else if (version) for (const entry of entries) await setVersion(edits, entry, version);
    }
  },

  async survey(folder, edits, paths) {
    const found = await runSurvey(folder, paths);
    if (!found) return undefined;
    const missing = found.listed.filter(({ isNeeded, isThere }) => isNeeded && !isThere);
    return {
      missing,
      flaw: found.flaws[0],
      async install() {
        // pip checks hashes for all of its requirements or for none.
        const hashed = new Set(missing.flatMap(({ file, isHashed }) => (isHashed ? `--requirement=${file}` : [])));
        const plain = new Set(missing.flatMap(({ spec, isHashed }) => (isHashed ? [] : spec)));
        const failure = hashed.size > 0 ? await download(folder, [...hashed]) : undefined;
        if (failure || plain.size === 0) return failure;
        return download(folder, [...found.options, ...plain], buildConstraints(found));
      },
      pin: (added) => pin(edits, found, added),
    };
  },
};

/** Without constraints, a new package could install another version of a listed one. */
function buildConstraints({ listed }: Found): string {
  return listed.flatMap(({ name, range, isNeeded }) => (isNeeded && range !== "@" ? `${name}${range}\n` : [])).join("");
}

async function download(folder: ProjectFolder, args: string[], constraints = ""): Promise<Failure | undefined> {
  const clear = async (): Promise<string[]> =>
    parseScriptResult(await python(folder, scripts.clear), z.array(z.string()), `${staging} could not be emptied.`);
  await clear();
  await folder.files.write(`${staging}/constraints.txt`, constraints);
  const env = {
    // The sandbox's own /tmp is too small for a large wheel.
    TMPDIR: `${staging}/tmp`,
    PYTHONPATH: "",
    PIP_NO_INPUT: "1",
    PIP_NO_CACHE_DIR: "1",
    PIP_PROGRESS_BAR: "off",
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
    PIP_ROOT_USER_ACTION: "ignore",
  };
  // As flags, so that they do not reach the pip that installs what a build needs.
  const own = ["--quiet", `--target=${staging}/new`, `--log=${staging}/log`, `--constraint=${staging}/constraints.txt`];
  const command = ["python3", "-I", "-m", "pip", "install", ...args, ...own];
  const run = await folder.exec(command, { installer: "pip", env, timeout: secondsToInstall });
  if (run.exitCode === 0) {
    const merged = await python(folder, scripts.merge);
    if (merged.exitCode !== 0) throw new ScriptFailure("The packages could not be moved into .packages.", merged);
  }
  const [refusal] = await clear();
  if (run.exitCode === 0) return undefined;
  return { ...classifyFailure(run, refusal), command: `pip install ${args.join(" ")}`, output: summarizeOutput(run) };
}

/** pip reports "no such package" whenever it finds none, so first check whether an index refused the request. */
function classifyFailure({ stderr, stoppedBy }: Execution, refusal: string | undefined): Failure {
  if (refusal) {
    const remedy = /^40[137]/.test(refusal)
      ? "The index refused the login. Check it in your own pip settings or .netrc"
      : "The index could not be reached. Check the network, and index-url, proxy and cert in your own pip settings";
    return { cause: "machine", summary: `${remedy}. pip said: ${cut(refusal, 0, 400)}` };
  }
  const unmet = /^ERROR: (No matching distribution.*|Cannot install .*|Invalid requirement.*)/m.exec(stderr)?.[1];
  if (unmet) return { cause: "manifest", summary: `pip cannot install what is listed: ${unmet}` };
  const said = stoppedBy
    ? `stopped at the limit on ${stoppedBy}`
    : [...stderr.matchAll(/^ *error: (.*)/gim)].at(-1)?.[1];
  const remedy =
    "Install them for the Python that sandbox.python names. One that is built from source may need a compiler";
  return { cause: "machine", summary: `pip could not install the packages (${said ?? "see its output"}). ${remedy}.` };
}

async function pin(edits: Edits, { listed }: Found, added: readonly RequestedPackage[]): Promise<string[]> {
  const old = listed.filter(({ file, isNew, range }) => file && !isNew && range);
  // A library allows newer versions.
  const isOpen = old.filter(({ range }) => range.includes(">=")).length * 2 > old.length;
  const pinned: string[] = [];
  for (const { file, name, text, range, version, isNew, isThere } of listed) {
    const isAdded = added.some((each) => canonical(each.name) === canonical(name));
    if (!file || !isNew || !isThere || /^(@|==[^*]*)$/.test(range) || (range && isOpen && !isAdded)) continue;
    await setVersion(edits, { file, name, text }, `${isOpen ? (text ? ">=" : "^") : "=="}${version}`);
    pinned.push(`${name} ${version}`);
  }
  return pinned;
}
