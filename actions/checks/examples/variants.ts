import { z } from "zod";
import type { ProjectFolder } from "../../project/folder.js";
import type { Example } from "./example.js";
import { freshModules, freshModulesFlags } from "./fresh-modules.js";
import { javascriptProgramRunner, pythonProgramRunner } from "./in-process.js";
import { javascriptRunner } from "./javascript.js";
import { pythonRunner } from "./python.js";
import { buildWorkerGroup, workerStarter } from "./run.js";

/** A file with some of its lines replaced. */
export interface Variant {
  readonly path: string;
  /** The replaced lines: zero-based, with the end excluded. */
  readonly start: number;
  readonly end: number;
  readonly lines: readonly string[];
}

/** Equal results have the same `digest`. "crashed" is an error or a timeout. */
const outcomeSchema = z.object({
  is: z.enum(["passed", "wrong", "crashed"]),
  digest: z.string(),
  text: z.string().optional(),
});
export type VariantOutcome = z.infer<typeof outcomeSchema>;
const reportSchema = z.array(z.tuple([z.int(), z.array(outcomeSchema)]));

export interface VariantRun {
  /** The texts that the variants are made from, by their paths. */
  readonly files: Readonly<Record<string, string>>;
  readonly variants: readonly Variant[];
  /** Examples in another language than the first one are skipped. */
  readonly examples: readonly Example[];
  readonly sources: readonly string[];
  /** Gives up on a variant at its first failure. */
  readonly stopsAtFailure?: boolean;
  /** Reports each result's `text` too. */
  readonly withText?: boolean;
  /** The variants that are left after this time are not run. */
  readonly seconds: number;
}

/*
 * A worker first runs the code as it is, which loads its packages and shows how long a call takes. Then for each variant
 * it writes the file, imports the project afresh and gives each call ten times as much CPU time, and `minSeconds` at least.
 */
const pythonWorker = String.raw`${pythonRunner}
import signal, time
class TimeIsUp(BaseException): pass
def time_is_up(*_): raise TimeIsUp()
signal.signal(signal.SIGPROF, time_is_up)
tell, limit, began = send, 0.3, 0
def send(**_):
    global began
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, limit, limit)

def outcome_of(example):
    global current
    current = example
    try:
        try:
            return "passed", run(example, [])
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except AssertionError as error:
        return "wrong", str(error)
    except BaseException as error:
        return "crashed", type(error).__name__

def write(path, lines):
    with open(os.path.join(root, path), "w", encoding="utf-8") as file:
        file.write("\n".join(lines))

# An example needs the same imports for every variant.
find_imports, known_imports = imports_for, {}
def imports_for(tree):
    key = tuple(current["lines"])
    if key not in known_imports:
        known_imports[key] = find_imports(tree)
    return known_imports[key]

# Only the file of a variant is compiled again.
from importlib.machinery import SourceFileLoader
compiled = functools.lru_cache(256)(lambda data, path: compile(data, path, "exec", dont_inherit=True))
SourceFileLoader.source_to_code = lambda self, data, path, *_, **__: compiled(data, path)

kept = set(sys.modules)
def forget_project():
    for name in set(sys.modules) - kept:
        path = os.path.abspath(getattr(sys.modules[name], "__file__", None) or "/")
        if path.startswith(root + os.sep) and ".packages" not in path:
            del sys.modules[name]
        else:
            kept.add(name)
${pythonProgramRunner}
files = {path: text.split("\n") for path, text in job["files"].items()}
for path, lines in files.items():
    write(path, lines)
    text_of(path)
slowest = 0
for example in job["examples"][: None if job["stopsAtFailure"] else 1]:
    if outcome_of(example)[0] != "crashed":
        slowest = max(slowest, time.process_time() - began)
limit = max(job["minSeconds"], 10 * slowest)
tell()
for variant in job["variants"][first:]:
    lines, outcomes = files[variant["path"]], []
    write(variant["path"], lines[: variant["start"]] + variant["lines"] + lines[variant["end"] :])
    forget_project()
    for example in job["examples"]:
        outcomes.append(outcome_of(example))
        if job["stopsAtFailure"] and outcomes[-1][0] != "passed":
            break
    write(variant["path"], lines)
    tell(outcomes=[(kind, actual[:2000]) for kind, actual in outcomes])
os._exit(0)
`;

// Node can neither unload a module nor interrupt a loop. So each variant gets new modules, and each loop a check of the time.
const javascriptWorker = String.raw`${javascriptRunner}
${freshModules}
const tell = send, now = () => process.cpuUsage().user / 1000;
let limit = 300, began = now(), turns = 0;
send = () => (began = now());
globalThis.checkTime = () => {
  if (++turns % 256 === 0 && now() - began > limit) throw new Error("Time is up");
};
const timed = (text) => text.replace(/\bfor ?\(.* of .*\) ?\{$/gm, "$&globalThis.checkTime?.();").replace(/\bwhile ?\(|\bfor ?\([^;\n]*;(?=[^;\n]*;)/g, (head, at) => head + "globalThis.checkTime?.()," + (/^\s*;/.test(text.slice(at + head.length)) ? "true" : ""));
const write = (file, lines) => fs.writeFileSync(path.resolve(projectRoot, file), /\.[cm]?[jt]sx?$/.test(file) ? timed(lines.join("\n")) : lines.join("\n"));
${javascriptProgramRunner}
async function outcomeOf(example) {
  try {
    return ["passed", await run(example, [])];
  } catch (error) {
    return error?.code === "ERR_ASSERTION" ? ["wrong", error.message] : ["crashed", error?.message === "Time is up" ? "TimeIsUp" : String(error?.name)];
  }
}
process.on("uncaughtException", () => {});
(async () => {
  const files = Object.fromEntries(Object.entries(job.files).map(([file, text]) => [file, text.split("\n")]));
  for (const [file, lines] of Object.entries(files)) write(file, lines);
  let slowest = 0;
  for (const example of job.examples.slice(0, job.stopsAtFailure ? Infinity : 1)) {
    // The first call is slow, since Node compiles its own code too.
    if ((await outcomeOf(example))[0] === "crashed") continue;
    await outcomeOf(example);
    slowest = Math.max(slowest, now() - began);
  }
  limit = Math.max(1000 * job.minSeconds, 10 * slowest);
  tell({});
  for (const variant of job.variants.slice(Number(first))) {
    const lines = files[variant.path], outcomes = [];
    write(variant.path, lines.toSpliced(variant.start, variant.end - variant.start, ...variant.lines));
    forgetProject();
    for (const example of job.examples) {
      began = Infinity;
      outcomes.push(await outcomeOf(example));
      if (job.stopsAtFailure && outcomes.at(-1)[0] !== "passed") break;
    }
    write(variant.path, lines);
    tell({ outcomes: outcomes.map(([kind, actual]) => [kind, actual.slice(0, 2000)]) });
    // Old modules are never freed, so a new worker takes over.
    if (process.memoryUsage.rss() > 400e6) return tell({ isFull: true });
  }
  exit(0);
})();
`;

// A worker that hangs or dies is replaced, and its variant gets no outcome.
const supervisor = String.raw`${workerStarter}
const { group, seconds } = JSON.parse(fs.readFileSync(0, "utf8"));
const { variants, stopsAtFailure, withText } = group.job, found = [], sent = new Set(), deadline = Date.now() + seconds * 1000;
const digestOf = (text) => require("node:crypto").createHash("sha256").update(text.replace(/0x[\da-f]+/g, "")).digest("hex").slice(0, 6);
// Each text is sent once, since many variants give the same.
const textOnce = (digest, text) => (withText && !sent.has(digest) && sent.add(digest) ? text : undefined);
function work(next) {
  const child = start(group, next);
  return new Promise((resolve) => {
    let timer, isReady = false, isOver = false;
    const end = () => {
      isOver = true;
      clearTimeout(timer);
      try { process.kill(-child.pid, "SIGKILL"); } catch {}
      resolve(isReady ? next + 1 : Infinity);
    };
    timer = setTimeout(end, 20000);
    require("node:readline").createInterface({ input: child.stdio[3] }).on("error", () => {}).on("line", (line) => {
      let outcomes, isFull;
      try { ({ outcomes, isFull } = JSON.parse(line)); } catch { return; }
      if (isOver) return;
      if (isFull) return next--, end();
      isReady = true;
      if (outcomes) found.push([next, outcomes.map(([is, actual]) => ({ is, digest: digestOf(actual), text: textOnce(digestOf(actual), actual) }))]);
      if (outcomes) next++;
      clearTimeout(timer);
      timer = setTimeout(end, stopsAtFailure ? 2000 : 5000);
      if (Date.now() > deadline) end();
    });
    child.on("error", end).on("close", end);
  });
}
(async () => {
  for (let next = 0; next < variants.length && Date.now() < deadline; ) next = await work(next);
  fs.rmSync(folder, { recursive: true });
  process.stdout.write(JSON.stringify(found), () => process.exit(0));
})();
`;

/**
 * Runs examples on many variants of a project in one process, at a few milliseconds each. It overwrites files, so it needs
 * a copy. Modules share state here that they would not in a run of their own, so a result is only a hint.
 */
export async function runVariants<Each extends Variant>(
  copy: ProjectFolder,
  {
    files,
    variants,
    examples,
    sources,
    stopsAtFailure = false,
    withText,
    seconds,
  }: VariantRun & { variants: readonly Each[] },
): Promise<Map<Each, VariantOutcome[]>> {
  const language = examples[0]?.language;
  if (!language || variants.length === 0) return new Map();
  const { job, ...rest } = buildWorkerGroup(language, examples, sources);
  const group = {
    ...rest,
    flags: freshModulesFlags,
    worker: language === "python" ? pythonWorker : javascriptWorker,
    job: {
      ...job,
      files,
      stopsAtFailure,
      withText,
      // A call that crashes today does not show how long it needs. So a few variants get more time than many.
      minSeconds: Math.max(0.01, Math.min(0.25, 5 / variants.length) / (stopsAtFailure ? 1 : examples.length)),
      variants: variants.map(({ path, start, end, lines }) => ({ path, start, end, lines })),
    },
  };
  const { exitCode, stdout } = await copy.exec(["node", "-e", supervisor], {
    input: JSON.stringify({ group, seconds }),
    timeout: seconds + 30,
    maxOutput: 4_000_000,
  });
  // The sandbox stops all of it if one variant takes too much memory.
  const report = exitCode === 0 ? reportSchema.parse(JSON.parse(stdout)) : [];
  const texts = new Map<string, string | undefined>();
  for (const outcome of withText ? report.flatMap(([, outcomes]) => outcomes) : []) {
    outcome.text ??= texts.get(outcome.digest);
    texts.set(outcome.digest, outcome.text);
  }
  return new Map(report.map(([at, outcomes]) => [variants[at] as Each, outcomes]));
}
