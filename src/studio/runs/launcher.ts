import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import type { ControlView, StartView } from "../../inspector/control-view.js";
import { LiveRun } from "../../inspector/live.js";
import { TroupeError } from "../../util/errors.js";
import { type FromJob, Job, type JobEnd, type Runner, type Task } from "./job.js";

/** A file that the page has sent. */
export interface Upload {
  readonly name: string;
  /** In base64. */
  readonly data: string;
}

interface Launch {
  readonly job: Job;
  readonly live: LiveRun;
  /** The saved run or the thread that it goes on with. */
  readonly subject: string | undefined;
  /** Set once the run has begun. A warning may come before that, and an error then. */
  run?: string;
  hasStopped?: boolean;
  end?: JobEnd;
}

const maxRunning = 8;
/** How many launches are remembered after they have ended. */
const maxEnded = 200;

/** The runs that this studio has started, each in a process of its own. */
export class Launcher {
  readonly #runner: Runner;
  /** By the id that the page gave each, oldest first. */
  readonly #launches = new Map<string, Launch>();
  #isClosed = false;

  constructor(runner: Runner) {
    this.#runner = runner;
  }

  /** An `id` that it has seen starts nothing, so a request can be sent twice. */
  async start(id: string, task: Extract<Task, { file: string }>, uploads: readonly Upload[]): Promise<void> {
    const subject = task.kind === "exchange" ? task.thread : task.flags.recoverPath;
    // The page sees a run stop a moment before its process ends.
    await this.#running.find((each) => subject && each.subject === subject && each.hasStopped)?.job.ended;
    if (this.#launches.has(id)) return;
    this.#assertRoom(subject);
    const { folder, paths: attach } = saveUploads(uploads);
    const live = new LiveRun();
    const asked = new Map<string, AbortController>();
    const onMessage = (message: FromJob): void => {
      if (message.type === "event") {
        live.onEvent(message.event);
        if (message.event.type === "runEnd") launch.hasStopped = true;
        if (message.event.type !== "runStart") return;
        launch.run = message.event.run;
        this.#runner.live.set(launch.run, live);
      } else if (message.type === "question") {
        const [question, withdrawal] = [message.question.id, new AbortController()];
        asked.set(question, withdrawal);
        const answered = live.ask({ ...message.question, signal: withdrawal.signal });
        void answered.then((answer) => job.send({ type: "answer", question, answer }));
      } else if (message.type === "withdrawn") asked.get(message.question)?.abort();
    };
    const job = new Job(this.#runner.script, { ...task, flags: { ...task.flags, attach } }, onMessage);
    const launch: Launch = { job, live, subject };
    this.#launches.set(id, launch);
    void job.ended.then((end) => {
      launch.end = { error: folder ? end.error?.replaceAll(folder + sep, "") : end.error };
      if (this.#runner.live.get(launch.run ?? "") === live) this.#runner.live.delete(launch.run ?? "");
      if (folder) rmSync(folder, { recursive: true, force: true });
      const ended = [...this.#launches].filter(([, each]) => each.end);
      for (const [old] of ended.slice(0, -maxEnded)) this.#launches.delete(old);
    });
  }

  progressOf(id: string): StartView & { readonly hasEnded: boolean } {
    const launch = this.#launches.get(id);
    if (!launch) throw new TroupeError("UNKNOWN_RUN", "The studio knows of no such start. Start it again.");
    const { run, end } = launch;
    return { run, error: end?.error, hasEnded: end !== undefined };
  }

  controlOf(run: string): ControlView {
    const { job, live, end } = this.#latestOf(run) ?? {};
    if (job && !end) return { job: job.isStopping ? "stopping" : "running", warnings: [] };
    return { error: end?.error, warnings: [...(live?.warnings ?? [])] };
  }

  /** Takes the key of a run, or the id of a start. */
  stop(name: string): void {
    const launch = this.#launches.get(name) ?? this.#latestOf(name);
    if (!launch) throw new TroupeError("INVALID_ARGUMENT", "It was not started here. Stop it where it was started.");
    if (!launch.end) void launch.job.stop();
  }

  /** Stops and saves every run, and waits for their processes. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#running.map(({ job }) => job.stop()));
  }

  get #running(): Launch[] {
    return [...this.#launches.values()].filter(({ end }) => !end);
  }

  #latestOf(run: string): Launch | undefined {
    return [...this.#launches.values()].findLast((launch) => launch.run === run);
  }

  #assertRoom(subject: string | undefined): void {
    const refuse = (message: string): never => {
      throw new TroupeError("STORAGE_IN_USE", message);
    };
    if (this.#isClosed) refuse("The studio is ending.");
    if (subject !== undefined && this.#running.some((launch) => launch.subject === subject))
      refuse("It is running already. Wait for it, or stop it.");
    if (this.#running.length >= maxRunning) refuse(`${maxRunning} runs are going on. Wait for one, or stop it.`);
  }
}

/** They go into a temporary folder, since a run takes attachments by their paths. */
function saveUploads(uploads: readonly Upload[]): { folder?: string; paths?: string[] } {
  if (uploads.length === 0) return {};
  const folder = mkdtempSync(join(tmpdir(), "troupe-uploads-"));
  try {
    for (const { name, data } of uploads) writeFileSync(join(folder, name), data, { encoding: "base64", flag: "wx" });
    return { folder, paths: uploads.map(({ name }) => join(folder, name)) };
  } catch (cause) {
    rmSync(folder, { recursive: true, force: true });
    const message = `The attachments could not be saved (${(cause as NodeJS.ErrnoException).code}). Give each a short name of its own.`;
    throw new TroupeError("INVALID_ARGUMENT", message, { cause });
  }
}
