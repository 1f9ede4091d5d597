import { existsSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { SandboxSettings } from "../../config/schema.js";
import { isYes } from "../../human/question.js";
import { TroupeError } from "../../run/errors.js";
import type { Run } from "../../run/run.js";
import { isWithin, Workspace } from "../workspace.js";
import { Bubblewrap } from "./bubblewrap.js";
import { Child, capture, infoDescriptor } from "./child.js";
import { findNode, findPython, type Interpreter } from "./host.js";
import type { Execution, Program } from "./program.js";

const defaultTimeout = 120;
const defaultMemory = 2048;
const longestOutput = 100_000;
const commonEnv = {
  LANG: "C.UTF-8",
  USER: "sandbox",
  NO_COLOR: "1",
  MPLBACKEND: "Agg",
  // Numeric libraries set memory aside for each core, which on a large machine is more than the limit.
  OMP_NUM_THREADS: "4",
  PYTHONDONTWRITEBYTECODE: "1",
  // So that a rebuilt session walks its sets in the same order.
  PYTHONHASHSEED: "0",
  PYTHONUNBUFFERED: "1",
  PYTHONUTF8: "1",
};

/** Where one run executes what a model wrote, from when it first needs to until it stops. */
export class Sandbox {
  readonly #settings: SandboxSettings;
  readonly #workspace: string;
  /** Absent only with the user's consent. */
  readonly #bubblewrap: Bubblewrap | undefined;
  readonly #python: Interpreter | undefined;
  readonly #children = new Set<Child>();

  private constructor(settings: SandboxSettings, workspace: string, bubblewrap?: Bubblewrap, python?: Interpreter) {
    this.#settings = settings;
    this.#workspace = workspace;
    this.#bubblewrap = bubblewrap;
    this.#python = python;
  }

  static async open(run: Run, settings: SandboxSettings, folder: string): Promise<Sandbox> {
    const workspace = realpathSync(folder);
    if (isWithin(workspace, existsSync(homedir()) ? realpathSync(homedir()) : homedir())) {
      const remedy = "Give the run a folder of its own as its workspace.";
      throw new TroupeError(
        "INVALID_CONFIG",
        `The workspace ${workspace} holds your home folder, so code could change all of it. ${remedy}`,
      );
    }
    const missing = settings.readable?.find((path) => !existsSync(path));
    if (missing)
      throw new TroupeError(
        "INVALID_CONFIG",
        `sandbox.readable names ${missing}, which does not exist. Correct the path.`,
      );
    const [found, python] = await Promise.all([Bubblewrap.find(workspace), findPython(settings.python, workspace)]);
    if (typeof found === "string") await getConsent(run, settings, found);
    const sandbox = new Sandbox(settings, workspace, typeof found === "string" ? undefined : found, python);
    run.atStop(() => sandbox.#close());
    return sandbox;
  }

  /** In milliseconds. */
  timeoutOf(seconds: number | undefined): number {
    return (seconds ?? this.#settings.timeout ?? defaultTimeout) * 1000;
  }

  get python(): string {
    if (this.#python) return this.#python.path;
    throw new TroupeError(
      "MISSING_DEPENDENCY",
      "There is no Python to run code with. Install python3, or set sandbox.python in the config.",
    );
  }

  async exec(program: Program, signal: AbortSignal): Promise<Execution> {
    signal.throwIfAborted();
    const child = this.start(this.#commandOf(program), program.cwd);
    const [stdout, stderr] = [
      capture(child.process.stdout, longestOutput),
      capture(child.process.stderr, longestOutput),
    ];
    const timer = setTimeout(() => child.kill("time"), this.timeoutOf(program.timeout));
    const cancel = (): void => child.kill();
    signal.addEventListener("abort", cancel);
    child.process.stdin.end(program.input);
    const exitCode = await child.ended;
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
    signal.throwIfAborted();
    return { exitCode, stdout: stdout(), stderr: stderr(), ...(child.stoppedBy && { stoppedBy: child.stoppedBy }) };
  }

  start(command: readonly string[], folder = ""): Child {
    const cwd = new Workspace(this.#workspace).folder(folder);
    const interpreters = [...(this.#python ? [this.#python] : []), findNode()];
    const { allow_network = false, memory_mb = defaultMemory } = this.#settings;
    const readable = (this.#settings.readable ?? []).map((path) => resolve(path));
    const programs = [...interpreters.map(({ path }) => dirname(path)), ...readable.map((path) => join(path, "bin"))];
    const env = { ...commonEnv, ...this.#python?.env };
    let child: Child;
    if (this.#bubblewrap) {
      const memory = memory_mb * 1024 ** 2;
      const needs = interpreters.flatMap((interpreter) => interpreter.needs);
      const walls = {
        workspace: this.#workspace,
        cwd,
        readable: [...needs, ...readable],
        allowNetwork: allow_network,
        memory,
      };
      const PATH = [...programs, "/usr/local/bin", "/usr/bin", "/bin"].join(":");
      const confined = this.#bubblewrap.commandFor(command, walls, ["--info-fd", String(infoDescriptor)]);
      child = new Child(confined, "/", { ...env, PATH, HOME: "/tmp" }, memory);
    } else {
      const HOME = mkdtempSync(join(tmpdir(), "troupe-home-"));
      const PATH = [...programs, process.env.PATH].join(delimiter);
      child = new Child(command, join(this.#workspace, cwd), {
        ...env,
        PATH,
        HOME,
        SYSTEMROOT: process.env.SYSTEMROOT,
      });
      void child.ended.then(() => rmSync(HOME, { recursive: true, force: true })).catch(() => {});
    }
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  #commandOf(program: Program): readonly string[] {
    if ("code" in program && program.language === "python") return [this.python, "-c", program.code];
    // Models write both require() and import.
    if ("code" in program)
      return [findNode().path, "--experimental-detect-module", "--no-warnings", `--eval= ${program.code}`];
    if (typeof program.command !== "string") return program.command;
    return process.platform === "win32"
      ? ["powershell", "-NoProfile", "-Command", program.command]
      : ["/bin/sh", "-c", program.command];
  }

  #close(): Promise<unknown> {
    for (const child of this.#children) child.kill();
    return Promise.all([...this.#children].map(({ ended }) => ended));
  }
}

/** Consent is never saved with a run, so that no saved file can give it. */
async function getConsent(run: Run, { allow_unsandboxed }: SandboxSettings, why: string): Promise<void> {
  const risk = "with your files and your network in its reach";
  const mayAsk = allow_unsandboxed === undefined && process.stdin.isTTY && process.stderr.isTTY;
  const prompt = `There is no sandbox (${why}). Run model-written code on this machine anyway, ${risk}? (yes or no)`;
  if (allow_unsandboxed || (mayAsk && (await confirmAtConsole(run, prompt)))) {
    run.reporter.warn({}, "UNSANDBOXED", `Model-written code runs with no sandbox (${why}), ${risk}.`);
    return;
  }
  throw new TroupeError(
    "NO_SANDBOX",
    `No code was run, because there is no sandbox (${why}). On Linux, install bubblewrap. To run code anyway, ${risk}, ` +
      'pass --allow-unsandboxed or put "allow_unsandboxed: true" under "sandbox:" in the config.',
  );
}

async function confirmAtConsole({ identity, signal }: Run, prompt: string): Promise<boolean> {
  const { askAtConsole } = await import("../../human/console.js");
  const messages = [{ role: "user", content: prompt }] as const;
  const answer = await askAtConsole({ id: "consent", run: identity.id, role: "Sandbox", prompt, messages, signal });
  signal.throwIfAborted();
  return isYes(String(answer));
}
