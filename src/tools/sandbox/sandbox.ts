import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import type { Readable } from "node:stream";
import type { SandboxSettings } from "../../config/schema.js";
import { hasConsent } from "../../human/consent.js";
import type { Run } from "../../run/run.js";
import { TroupeError } from "../../util/errors.js";
import { takeStart } from "../../util/text.js";
import { sandboxHome } from "../file-name.js";
import { isWithin, Workspace } from "../workspace.js";
import type { Launcher, WorkspaceCopy } from "./backend.js";
import { openBackend } from "./backends/index.js";
import { Capture } from "./capture.js";
import type { Child } from "./child.js";
import { CopyFolder } from "./copy-folder.js";
import { rewriteProjectUrls, toDirectUrls } from "./installer/addresses.js";
import type { InstallerAccess } from "./installer/install.js";
import { npmSettings } from "./installer/npm.js";
import { pipSettings } from "./installer/pip.js";
import { findNode, findPython, type Interpreter } from "./interpreters.js";
import type { Execution, Program } from "./program.js";
import { toArgv } from "./shell.js";

const defaultTimeout = 120;
const defaultMemoryMb = 2048;
const defaultMaxOutput = 100_000;
const commonEnv = {
  GIT_AUTHOR_NAME: "Troupe",
  GIT_COMMITTER_NAME: "Troupe",
  EMAIL: "troupe@localhost",
  LANG: "C.UTF-8",
  USER: "sandbox",
  NO_COLOR: "1",
  MPLBACKEND: "Agg",
  // Numeric libraries reserve memory for each core, which exceeds the limit on a large machine.
  OMP_NUM_THREADS: "4",
  PYTHONDONTWRITEBYTECODE: "1",
  // So that a rebuilt session iterates over its sets in the same order.
  PYTHONHASHSEED: "0",
  PYTHONUNBUFFERED: "1",
  PYTHONUTF8: "1",
};

/** Runs model-written code for one run. It is opened on first use and closed when the run stops. */
export class Sandbox {
  readonly #run: Run;
  readonly #settings: SandboxSettings;
  readonly #workspace: string;
  /** The workspace's path as configured, which may contain a link. */
  readonly #folder: string;
  readonly #launcher: Launcher;
  readonly #python: Interpreter | undefined;
  readonly #noPython: TroupeError | undefined;
  readonly #children = new Set<Child>();
  /** The user's answers about installers, so that none is asked twice. A no covers all commands, a yes only one. */
  readonly #installs = { isRefused: false, allowed: new Set<string>() };
  /** The user's answer about the machine's loopback, once asked. It covers all later programs. */
  #loopbackAnswer: Promise<boolean> | undefined;
  #allowLoopback: boolean;

  private constructor(
    run: Run,
    settings: SandboxSettings,
    folder: string,
    launcher: Launcher,
    python: Interpreter | TroupeError,
  ) {
    this.#run = run;
    this.#settings = settings;
    this.#workspace = realpathSync(folder);
    this.#folder = folder;
    this.#launcher = launcher;
    if (python instanceof TroupeError) this.#noPython = python;
    else this.#python = python;
    this.#allowLoopback = settings.allow_loopback === true;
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
    const [backend, python] = await Promise.all([
      openBackend(workspace, settings.allow_unsandboxed === true),
      findPython(settings.python, workspace),
    ]);
    const { fileConfinement, networkIsolation } = backend.guarantees;
    if (!fileConfinement || !networkIsolation) await requireConsent(run, settings, backend.whySkipped);
    const sandbox = new Sandbox(run, settings, folder, backend.launcher, python);
    run.onStop(() => sandbox.#close());
    return sandbox;
  }

  /** In milliseconds. */
  timeoutMs(seconds: number | undefined): number {
    return (seconds ?? this.#settings.timeout ?? defaultTimeout) * 1000;
  }

  get python(): string {
    if (this.#python) return this.#python.path;
    throw this.#noPython;
  }

  /** The workspace's path, as a program sees it. */
  get workspacePath(): string {
    return this.#launcher.workspacePath;
  }

  copyWorkspace(signal: AbortSignal): Promise<WorkspaceCopy> {
    return CopyFolder.create([this.#workspace, this.#folder], signal, (folder) =>
      this.#launcher.copyWorkspace(folder, signal),
    );
  }

  capture(stream: Readable, maxChars: number): Capture {
    return new Capture(stream, maxChars, this.#run.secrets);
  }

  /** Code runs from a file, since it may look up its own path or check whether it is the main module. */
  async exec(program: Program, signal: AbortSignal): Promise<Execution> {
    if ("installer" in program && program.installer) return this.#install(program, signal);
    if (program.network) await this.#assertNetwork(program);
    else if (program.loopback) await this.#askForLoopback();
    if ("command" in program && program.command !== undefined)
      return this.#exec(toArgv(program.command, this.#python?.path), program, signal);
    const { language, code, cwd = "" } = program as Extract<Program, { code: string }>;
    const interpreter = language === "python" ? this.python : findNode().path;
    const isCommonJs =
      /\brequire\(|\b(require\.main|module\.exports|__dirname)\b/.test(code) && !/^\s*(import|export)\s/m.test(code);
    const files = new Workspace(this.#workspace).within(program.root ?? "");
    const file = await files.create(
      join(files.folder(cwd), `.main.${language === "python" ? "py" : isCommonJs ? "cjs" : "mjs"}`),
      code,
    );
    // The program may have removed it.
    return this.#exec([interpreter, basename(file)], program, signal).finally(() => files.delete(file).catch(() => {}));
  }

  async #install(program: Extract<Program, { command: unknown }>, signal: AbortSignal): Promise<Execution> {
    const { installer, root = "", cwd = "" } = program;
    const command = toArgv(program.command, this.#python?.path);
    const files = new Workspace(this.#workspace).within(root).within(cwd);
    // If an earlier attempt was killed, the project's files may still contain relay URLs.
    rewriteProjectUrls(files, toDirectUrls);
    if (!this.#installs.allowed.has(command.join(" "))) {
      await this.#assertNetwork(program, this.#installs.isRefused).catch((error) => {
        this.#installs.isRefused = true;
        throw error;
      });
      this.#installs.allowed.add(command.join(" "));
    }
    // Imported on demand, since it loads an HTTP client that few runs need.
    const { runInstaller } = await import("./installer/install.js");
    const settings = await (installer === "npm" ? npmSettings(this.#workspace) : pipSettings(this.python));
    return runInstaller(settings, files, command, (argv, access) =>
      this.#exec(argv, { ...program, network: true, access }, signal),
    );
  }

  async #exec(
    command: readonly string[],
    program: Program & { access?: InstallerAccess },
    signal: AbortSignal,
  ): Promise<Execution> {
    signal.throwIfAborted();
    const child = this.start(command, program);
    const [stdout, stderr] = [
      this.capture(child.process.stdout, program.maxOutput ?? defaultMaxOutput),
      this.capture(child.process.stderr, program.maxOutput ?? defaultMaxOutput),
    ];
    const timer = setTimeout(() => child.kill("time"), this.timeoutMs(program.timeout));
    const cancel = (): void => child.kill();
    signal.addEventListener("abort", cancel);
    child.process.stdin.end(program.input);
    const exitCode = await child.ended;
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
    signal.throwIfAborted();
    return {
      exitCode,
      stdout: stdout.take(),
      stderr: stderr.take(),
      ...(child.stoppedBy && { stoppedBy: child.stoppedBy }),
    };
  }

  async #assertNetwork(program: Program, isRefused = false): Promise<void> {
    const what = this.#run.secrets.scrub("command" in program ? [program.command].flat().join(" ") : program.code);
    const configured = isRefused ? false : this.#settings.allow_network;
    if (await hasConsent(this.#run, configured, `This needs the network:\n  ${what}\nAllow it?`)) return;
    const remedy = 'Pass --allow-network, or put "allow_network: true" under "sandbox:" in the config.';
    throw new TroupeError(
      "NO_CONSENT",
      `"${takeStart(what, 200)}" was not run, because it needs the network. ${remedy}`,
    );
  }

  async #askForLoopback(): Promise<void> {
    if (!this.#launcher.sharesLoopback || this.#settings.allow_network) return;
    const risk = "It could then reach the servers that you run on this machine, and others could reach its servers.";
    const question = `Model-written code needs localhost, as to start a server and test it. ${risk} Allow it?`;
    this.#loopbackAnswer ??= hasConsent(this.#run, this.#settings.allow_loopback, question);
    this.#allowLoopback = await this.#loopbackAnswer;
  }

  /** With `copy`, the program works in that copy, which is removed when the program ends. */
  start(
    command: readonly string[],
    options: Pick<Program, "root" | "cwd" | "env" | "network"> & { access?: InstallerAccess } = {},
    copy?: WorkspaceCopy,
  ): Child {
    const { root = "", env = {}, network, access } = options;
    const workspace = join(this.#workspace, new Workspace(this.#workspace).folder(root));
    const cwd = new Workspace(workspace).folder(options.cwd ?? "");
    const interpreters = [...(this.#python ? [this.#python] : []), findNode()];
    const { allow_network = false, memory_mb = defaultMemoryMb } = this.#settings;
    const readable = (this.#settings.readable ?? []).map((path) => resolve(path));
    const child = (copy ?? this.#launcher).start({
      command,
      workspace,
      readOnly: root === "" ? [] : [".git"],
      cwd,
      readable: [
        ...interpreters.flatMap((interpreter) => interpreter.readable),
        ...readable,
        ...(access?.readable ?? []),
      ],
      binFolders: [...interpreters.map(({ path }) => dirname(path)), ...readable.map((path) => join(path, "bin"))],
      env: { ...commonEnv, ...this.#python?.env, ...access?.env },
      programEnv: this.workspacePath === sandboxHome ? env : withRealPythonPath(env, workspace),
      allowNetwork: allow_network || network === true,
      allowLoopback: this.#allowLoopback,
      maxMemory: memory_mb * 1024 ** 2,
    });
    void child.ended.then(() => copy?.folder.remove()).catch(() => {});
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  #close(): Promise<unknown> {
    for (const child of this.#children) child.kill();
    return Promise.all([...this.#children].map(({ ended }) => ended));
  }
}

/** So that /workspace in PYTHONPATH also works where the workspace keeps its own path, unless that folder exists. */
function withRealPythonPath(
  env: Readonly<Record<string, string>>,
  workspace: string,
): Readonly<Record<string, string>> {
  if (env.PYTHONPATH === undefined || existsSync(sandboxHome)) return env;
  const toReal = (path: string): string =>
    `${path}/`.startsWith(`${sandboxHome}/`) ? join(workspace, path.slice(sandboxHome.length)) : path;
  return { ...env, PYTHONPATH: env.PYTHONPATH.split(delimiter).map(toReal).join(delimiter) };
}

async function requireConsent(run: Run, { allow_unsandboxed }: SandboxSettings, why: string): Promise<void> {
  const risk = "with your files and your network in its reach";
  const question = `There is no sandbox (${why}). Run model-written code on this machine anyway, ${risk}?`;
  if (await hasConsent(run, allow_unsandboxed, question)) {
    run.reporter.warn({}, "UNSANDBOXED", `Model-written code runs with no sandbox (${why}), ${risk}.`);
    return;
  }
  throw new TroupeError(
    "NO_SANDBOX",
    `No code was run, because there is no sandbox (${why}). To run code anyway, ${risk}, ` +
      'pass --allow-unsandboxed or put "allow_unsandboxed: true" under "sandbox:" in the config.',
  );
}
