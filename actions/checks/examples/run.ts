import { posix } from "node:path";
import { z } from "zod";
import type { ProjectFolder } from "../../project/folder.js";
import { summarizeOutput } from "../evidence.js";
import { type Example, type ExampleResult, type Language, statusSchema } from "./example.js";
import { javascriptCheck, javascriptHelpers, javascriptWorker, withinFunction } from "./javascript.js";
import { pythonCheck, pythonHelpers, pythonWorker } from "./python.js";
import { assignedNames } from "./session.js";
import { calleeName, namesIn, variablesIn } from "./syntax.js";

/** In seconds. After one example times out, the code has failed, so the others get less time. */
const limits = { loading: 20, example: 5, later: 1.5 };

/** Its letters are no variables. */
const regexLiteral = /(?<=[(,=] ?)\/(?:\\.|[^/\\"'\n])+\/[a-z]*/g;

const importSchema = z.union([
  z.object({ line: z.string(), folder: z.string().nullish() }),
  z.object({ name: z.string(), file: z.string(), how: z.enum(["named", "default", "member", "all", "script"]) }),
]);
const lineSchema = z.object({ n: z.int(), status: statusSchema, actual: z.string(), imports: z.array(importSchema) });
/** Where a name that an example uses was found. */
export type Import = z.infer<typeof importSchema>;

/** The start of a program that runs workers. `start` gives the worker's process, which reports on descriptor 3. */
export const workerStarter = `
const fs = require("node:fs"), { spawn } = require("node:child_process");
const folder = fs.mkdtempSync(require("node:os").tmpdir() + "/examples-");
const isInstalled = (name) => fs.existsSync("node_modules/" + name);
const loader = isInstalled("tsx") ? ["--import", "tsx"] : isInstalled("jiti/lib/jiti-register.mjs") ? ["--import", "jiti/register"] : [];
function start({ language, worker, job, needsLoader, flags = [] }, first) {
  fs.writeFileSync(folder + "/job.json", JSON.stringify(job));
  fs.writeFileSync(folder + "/worker.cjs", worker);
  const [program, ...args] = language === "python" ? ["python3", "-B", "-c", worker] : [process.execPath, ...flags, ...(needsLoader ? loader : []), folder + "/worker.cjs"];
  return spawn(program, [...args, folder + "/job.json", String(first)], { stdio: ["ignore", "ignore", "ignore", "pipe"], detached: true });
}`;

// The project's code runs in a worker, which has no input and whose output is dropped. One that hangs or exits is replaced.
const supervisor = String.raw`${workerStarter}
const { groups, limits } = JSON.parse(fs.readFileSync(0, "utf8"));
let limit = limits.example;
function work(group, first) {
  const { language, job } = group, child = start(group, first);
  return new Promise((resolve) => {
    let next = first, imports = [], isLoaded = false, timer, isOver = false;
    const tell = (fields) => fs.writeSync(1, JSON.stringify({ imports, ...fields, n: job.examples[next++].n }) + "\n");
    const end = (status, actual, isForAll) => {
      if (isOver) return;
      isOver = true;
      clearTimeout(timer);
      try { process.kill(-child.pid, "SIGKILL"); } catch {}
      do if (next < job.examples.length) tell({ status, actual });
      while (isForAll && next < job.examples.length);
      resolve(next);
    };
    const wait = (seconds) => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        limit = limits.later;
        end("failed", (isLoaded ? "does not end" : "cannot be called, since importing the code does not end") + " within " + seconds + " seconds", !isLoaded);
      }, seconds * 1000);
    };
    wait(limits.loading);
    require("node:readline").createInterface({ input: child.stdio[3] }).on("error", () => {}).on("line", (line) => {
      let fields;
      try { fields = JSON.parse(line); } catch { return; }
      if (isOver || !fields?.imports) return;
      isLoaded = fields.loaded;
      imports = isLoaded ? fields.imports : [];
      if (!isLoaded) tell(fields);
      if (next === job.examples.length) end();
      else wait(isLoaded && language !== "shell" ? limit : limits.loading);
    });
    child.on("error", () => end("unverified", child.spawnfile + " is not installed", true));
    child.on("close", (code, signal) => end("failed", "ends the process with " + (signal ?? "exit code " + code)));
  });
}
(async () => {
  for (const group of groups) for (let next = 0; next < group.job.examples.length; ) next = await work(group, next);
  fs.rmSync(folder, { recursive: true });
  process.exit(0);
})();
`;

/** The statements of an example, in the language of a worker or a test file. */
export function exampleStatements(example: Example, language: Language): string[] {
  const setup = example.language === "shell" ? [] : (example.setup ?? []);
  return language === "python"
    ? [...setup, pythonCheck(example)]
    : [...setup.map(withinFunction), javascriptCheck(example)];
}

function toWorkerJob(example: Example, n: number) {
  const { language, setup = [], code, expects, expected = "" } = example;
  const job = { n, expects, lines: exampleStatements(example, language === "python" ? language : "javascript") };
  if (language === "python") return job;
  if (language === "shell") return { ...job, names: [], command: code, expected };
  const bound = setup.flatMap(assignedNames);
  const all = [...setup, code, expects === "value" ? expected : ""].join(";\n");
  const variables = variablesIn(all, language);
  const isUsed = (name: string) => variables.includes(name) || all.includes(`${name}(`) || all.includes(`${name}.`);
  const names = namesIn(all).filter((name) => !bound.includes(name) && isUsed(name));
  return {
    ...job,
    names,
    needed: [calleeName(code)?.split(".")[0], ...variablesIn(code.replace(regexLiteral, "0"), language)],
  };
}

/** What a worker needs to run the examples of one language. */
export function buildWorkerGroup(
  language: Example["language"],
  examples: readonly Example[],
  sources: readonly string[],
) {
  return {
    language,
    needsLoader:
      language === "javascript" && (sources.length === 0 || sources.some((path) => /\.[cm]?tsx?$/.test(path))),
    job: {
      helpers: Object.values(language === "python" ? pythonHelpers : javascriptHelpers).join("\n"),
      sources: sources.map((path) => posix.normalize(path)),
      examples: examples.flatMap((example, n) => (example.language === language ? [toWorkerJob(example, n)] : [])),
    },
  };
}

/** The results, each with the imports that its example needed. */
export async function resolveAndRun(
  folder: ProjectFolder,
  examples: readonly Example[],
  sources: readonly string[],
  seconds?: number,
): Promise<(ExampleResult & { imports: Import[] })[]> {
  if (examples.length === 0) return [];
  const groups = (["python", "javascript", "shell"] as const).map((language) => ({
    ...buildWorkerGroup(language, examples, sources),
    worker: language === "python" ? pythonWorker : javascriptWorker,
  }));
  const execution = await folder.exec(["node", "-e", supervisor], {
    input: JSON.stringify({ limits, groups: groups.filter(({ job }) => job.examples.length > 0) }),
    timeout: seconds ?? 2 * limits.loading + examples.length * limits.loading,
    ...(seconds !== undefined && { maxOutput: 1000 * examples.length }),
  });
  const lines = execution.stdout.split("\n").flatMap((line) => {
    try {
      return [lineSchema.parse(JSON.parse(line))];
    } catch {
      return [];
    }
  });
  const results = new Map(lines.map(({ n, ...result }) => [n, result]));
  // The sandbox stops the whole run at its limit on memory or processes. The example that was running is the cause.
  const running = groups.flatMap(({ job }) => job.examples).find(({ n }) => !results.has(n))?.n;
  const { stoppedBy } = execution;
  return examples.map((example, n) => ({
    example,
    ...(results.get(n) ??
      (n === running && stoppedBy && stoppedBy !== "time"
        ? { status: "failed", actual: `is stopped at the limit on ${stoppedBy}`, imports: [] }
        : {
            status: "unverified",
            actual: `the run ended before it. ${summarizeOutput({ ...execution, stdout: "" }, 300)}`,
            imports: [],
          })),
  }));
}

/** Runs the examples on the project. Names are looked up in `sources` first, and then in its other files. `seconds` is for all of them. */
export async function runExamples(
  folder: ProjectFolder,
  examples: readonly Example[],
  sources: readonly string[],
  seconds?: number,
): Promise<ExampleResult[]> {
  return (await resolveAndRun(folder, examples, sources, seconds)).map(({ example, status, actual }) => ({
    example,
    status,
    actual,
  }));
}
