import { TroupeError } from "../util/errors.js";
import type { PlacedFinding } from "../workflow/edit/place.js";
import { type FromJob, Job } from "./runs/job.js";
import type { Studio } from "./studio.js";
import { type CheckRequest, checkWorkflow } from "./workflow-checks.js";

/** In milliseconds: how long the error of a process that has ended is given, before another is started. */
const retryDelay = 10_000;

/** Checks the editor's texts. The module of `--functions` is the user's code, so with one a process does that. */
export class Checker {
  readonly #studio: Studio;
  #current: { job: Job; revision: string; loaded: Promise<unknown> } | undefined;
  #onMessage: (message: FromJob) => void = () => {};
  /** The process is asked one thing at a time. */
  #queue: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(studio: Studio) {
    this.#studio = studio;
  }

  async check(request: CheckRequest): Promise<PlacedFinding[]> {
    const { project, vars, runner } = this.#studio;
    if (!runner.flags.functions) return checkWorkflow(project, request, { vars });
    const findings = this.#queue.then(() => this.#ask(request));
    this.#queue = findings.catch(() => {});
    return findings;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#current?.job.kill("The studio has ended.");
  }

  async #ask(request: CheckRequest): Promise<PlacedFinding[]> {
    if (this.#isClosed) throw new TroupeError("INVALID_ARGUMENT", "The studio is ending.");
    const { job, loaded } = this.#process();
    await loaded;
    const reply = this.#next(job, "checked");
    job.send({ type: "check", request });
    return (await reply).findings;
  }

  /** A new one once a source file has changed. */
  #process(): { job: Job; loaded: Promise<unknown> } {
    const { project, runner } = this.#studio;
    const revision = project.revision();
    if (this.#current?.revision === revision) return this.#current;
    void this.#current?.job.kill("A file has changed.");
    const job: Job = new Job(runner.script, { kind: "check", flags: runner.flags }, (message) => {
      if (this.#current?.job === job) this.#onMessage(message);
    });
    const current = { job, revision, loaded: this.#next(job, "loaded") };
    void job.ended.then(() => setTimeout(() => Object.assign(current, { revision: "" }), retryDelay).unref());
    this.#current = current;
    return current;
  }

  #next<Type extends FromJob["type"]>(job: Job, type: Type): Promise<Extract<FromJob, { type: Type }>> {
    return new Promise((resolve, reject) => {
      this.#onMessage = (message) => message.type === type && resolve(message as Extract<FromJob, { type: Type }>);
      void job.ended.then(({ error }) => reject(new TroupeError("INVALID_ARGUMENT", `--functions: ${error}`)));
    });
  }
}
