import { type ChildProcess, fork } from "node:child_process";
import pidtree from "pidtree";
import type { BudgetFlags } from "../../history/resume-command.js";
import type { HumanAnswer, Question } from "../../human/question.js";
import type { TargetView } from "../../inspector/control-view.js";
import type { LiveRun } from "../../inspector/live.js";
import type { RunEvent } from "../../run/reporting/events.js";
import type { PlacedFinding } from "../../workflow/edit/place.js";
import type { CheckRequest } from "../workflow-checks.js";

/** Flags of `troupe run`. */
export interface JobFlags extends BudgetFlags {
  readonly var?: string[];
  readonly functions?: string;
  readonly store?: string;
  readonly attach?: string[];
  readonly nRound?: number;
  readonly maxSteps?: number;
  readonly recoverPath?: string;
  readonly workspace?: string;
  /** Only in the studio: a new, empty folder in place of the usual workspace. */
  readonly ownWorkspace?: boolean;
  /** Only in the studio: the names in `var` whose values come from the page. */
  readonly pageVars?: readonly string[];
}

/** How the studio runs the user's code. */
export interface Runner {
  /** The file of the `troupe` command. */
  readonly script: string;
  /** Those that the studio was started with. Any consent is among them, and never comes from the page. */
  readonly flags: JobFlags;
  /** The studio adds its runs to this, and its source reads it. */
  readonly live: Map<string, LiveRun>;
}

/** What one process is to do. An exchange with no `text` resumes the thread. A "check" answers until it is ended. */
export type Task = { readonly flags: JobFlags } & (
  | { readonly kind: "describe"; readonly files: readonly string[] }
  | { readonly kind: "check" }
  | { readonly kind: "run"; readonly file: string; readonly text?: string }
  | { readonly kind: "exchange"; readonly file: string; readonly text?: string; readonly thread: string }
);

/** A message from the studio to a job's process. */
export type ToJob =
  | { readonly type: "task"; readonly task: Task }
  | { readonly type: "answer"; readonly question: string; readonly answer: HumanAnswer }
  | { readonly type: "check"; readonly request: CheckRequest }
  | { readonly type: "stop" };

/** A message from a job's process to the studio. */
export type FromJob =
  | { readonly type: "ready" }
  | { readonly type: "described"; readonly view: TargetView }
  | { readonly type: "loaded" }
  | { readonly type: "checked"; readonly findings: PlacedFinding[] }
  | { readonly type: "event"; readonly event: RunEvent }
  | { readonly type: "question"; readonly question: Omit<Question, "signal"> }
  | { readonly type: "withdrawn"; readonly question: string }
  | { readonly type: "ended"; readonly error?: string };

/** In milliseconds: how long a process has to save its run, before it is killed. */
export const stopTimeout = 5000;
const loadSeconds = 60;
const keptOutput = 1500;

/** How a job has ended. */
export interface JobEnd {
  readonly error?: string;
}

/** A process that loads the user's files afresh and does one task. Whatever that code does, the studio goes on. */
export class Job {
  /** It resolves once the process has ended. */
  readonly ended: Promise<JobEnd>;
  readonly #child: ChildProcess;
  #stopping: NodeJS.Timeout | undefined;
  #whyKilled: string | undefined;

  constructor(script: string, task: Task, onMessage: (message: FromJob) => void) {
    // With no terminal, it cannot ask for consent. In its own group, one signal reaches what it has started.
    const detached = process.platform !== "win32";
    const child = fork(script, ["studio-job"], { execArgv: [], detached, stdio: ["ignore", "pipe", "pipe", "ipc"] });
    this.#child = child;
    let output = "";
    let end: JobEnd | undefined;
    for (const stream of [child.stdout, child.stderr])
      stream?.setEncoding("utf8").on("data", (text: string) => {
        output = (output + text).slice(-keptOutput);
        if ("file" in task) process.stderr.write(text);
      });
    const tooSlow = `It did not load within ${loadSeconds} s. Look for an endless loop or wait at the top of the module.`;
    const loading = setTimeout(() => void this.kill(tooSlow), loadSeconds * 1000);
    child.on("message", (message: FromJob) => {
      // The user's code can send messages too.
      if (message?.type === "event" || message?.type === "loaded") clearTimeout(loading);
      if (message?.type === "ready") this.send(this.isStopping ? { type: "stop" } : { type: "task", task });
      else if (message?.type === "ended") end = { error: message.error };
      else if (message?.type) onMessage(message);
    });
    this.ended = new Promise((resolve) => {
      const finish = (how: string): void => {
        clearTimeout(loading);
        clearTimeout(this.#stopping);
        const error = this.#whyKilled ?? `Its process ended early (${how}).\n${output}`.trim();
        if (this.isStopping && how === "exit code 130") end ??= { error: "It was stopped before it began." };
        resolve(end ?? { error });
      };
      child.on("error", ({ message }) => child.pid === undefined && finish(message));
      child.once("close", (code, signal) => finish(signal ?? `exit code ${code}`));
      child.once("exit", () => {
        if (detached && child.pid) signalProcess(-child.pid);
        // A process that has left the group could hold the pipes open forever.
        setTimeout(() => [child.stdout, child.stderr].map((stream) => stream?.destroy()), 1000).unref();
      });
    });
  }

  get isStopping(): boolean {
    return this.#stopping !== undefined;
  }

  send(message: ToJob): void {
    // If the process has ended, `ended` reports that.
    this.#child.send(message, () => {});
  }

  /** Has it stop and save, as Ctrl-C does, and kills it if it does not. */
  stop(): Promise<JobEnd> {
    if (!this.#stopping) this.send({ type: "stop" });
    const why = `It did not stop within ${stopTimeout / 1000} s, so its process was killed.`;
    this.#stopping ??= setTimeout(() => void this.kill(why), stopTimeout).unref();
    return this.ended;
  }

  /** Ends it at once, with all that it has started. */
  async kill(why: string): Promise<JobEnd> {
    const { pid, exitCode, signalCode } = this.#child;
    if (pid === undefined || exitCode !== null || signalCode !== null) return this.ended;
    this.#whyKilled ??= why;
    // It fails if the process has just ended.
    const descendants = await pidtree(pid).catch(() => []);
    this.#child.kill("SIGKILL");
    for (const each of descendants) signalProcess(each);
    return this.ended;
  }
}

function signalProcess(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}
