import { type ChildProcess, fork } from "node:child_process";
import { on, once } from "node:events";
import { fileURLToPath } from "node:url";
import { type Note, noteSchema } from "./job.js";

const resolvePath = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** A real `troupe worker`. Its `folder` is also its home, so that it reads nobody's config. */
export class WorkerProcess {
  readonly ready: Promise<void>;
  readonly starts: Extract<Note, { type: "runStart" }>[] = [];
  killedAt: number | undefined;
  readonly #child: ChildProcess;

  constructor(folder: string, flags: readonly string[]) {
    const child = fork(resolvePath("../../dist/cli/main.js"), ["worker", resolvePath("team.ts"), ...flags], {
      cwd: folder,
      env: { PATH: process.env.PATH, HOME: folder },
      execArgv: [],
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#child = child;
    child.on("message", (message) => {
      const note = noteSchema.parse(message);
      if (note.type === "runStart") this.starts.push(note);
    });
    let said = "";
    child.on("close", () => {
      if (this.killedAt === undefined) throw new Error(`A worker ended by itself:\n${said}`);
    });
    this.ready = new Promise((resolve) => {
      child.stderr?.on("data", (text) => {
        said = said.slice(-2000) + text;
        if (said.includes("Serving ")) resolve();
      });
    });
  }

  /** In milliseconds, since it started. */
  async cpuTime(): Promise<number> {
    this.#child.send("cpu");
    for await (const [message] of on(this.#child, "message")) {
      const note = noteSchema.parse(message);
      if (note.type === "cpu") return note.milliseconds;
    }
    throw new Error("A worker did not tell its CPU time.");
  }

  async kill(): Promise<void> {
    if (this.killedAt !== undefined) return;
    this.killedAt = Date.now();
    this.#child.kill("SIGKILL");
    await once(this.#child, "close");
  }
}
