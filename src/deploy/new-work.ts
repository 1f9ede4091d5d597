import type { AgentRun } from "../agent/services.js";
import { type FinishedStep, isContainer } from "../run/entries.js";
import { parentOf } from "../run/paths.js";
import { enclosingPositions } from "../run/run.js";
import type { Step, StepInterceptor, StepResult, StepSpec } from "../run/step.js";
import { OpenSteps } from "../testing/replay/open-steps.js";

/** A result or an open question that a resume should come to again. */
export interface SavedWork {
  readonly path: string;
  /** The kind of its step, or "question". */
  readonly kind: string;
  readonly result?: FinishedStep;
}

/** A step that has no saved result, so that a real resume would do it. */
export interface NewStep extends Pick<Step, "path" | "place">, Pick<StepSpec<unknown>, "input"> {
  /** The kind of the step, or "run" for a separate run that the code starts. */
  readonly kind: string;
  /** Set for a tool call that has got past its approval. */
  readonly isApproved?: boolean;
}

/** How long code may run without any step, in milliseconds. */
const maxSilence = 10_000;

/** Lets a resume use its saved results, and holds every step that would do new work. */
export class NewWork implements StepInterceptor {
  readonly held: NewStep[] = [];
  /** The outermost steps whose code was still running, with no step held, when the wait ended. */
  busy: readonly string[] = [];
  readonly #run: AgentRun;
  readonly #saved: readonly SavedWork[];
  readonly #openActions: ReadonlySet<string> | undefined;
  readonly #steps = new OpenSteps();
  readonly #outermost: string[] = [];

  /** `openActions` are the paths of a team's unfinished actions. */
  constructor(run: AgentRun, saved: readonly SavedWork[], openActions: ReadonlySet<string> | undefined) {
    this.#run = run;
    this.#saved = saved;
    this.#openActions = openActions;
  }

  /** What the resume has not come to. */
  get unused(): SavedWork[] {
    const { journal } = this.#run;
    return this.#saved.filter(({ path, result }) =>
      result ? !journal.wasUsed(result) : !this.held.some((step) => step.path === path),
    );
  }

  perform<T>(step: Step, { kind, input }: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>> {
    const { path, place } = step;
    const enters = this.#enters(path, kind, input);
    if (enters && parentOf(path) === "") this.#outermost.push(path);
    return this.#steps.run(path, enters, enters ? body : () => this.#hold({ path, place, kind, input }));
  }

  valueAt(): undefined {}

  /** Takes the place of every tool's own code. */
  holdTool(): Promise<never> {
    const step = enclosingPositions()[0]?.step;
    const { path, place } = step as Step;
    return this.#hold({ path, place, kind: "tool", isApproved: true });
  }

  /** A separate run has its own journal and services, so it cannot be held, and must not start. */
  refuseRun(): never {
    this.held.push({ path: "", place: {}, kind: "run" });
    throw this.#run.pause("ABORTED", "A check starts no other run.");
  }

  /** Runs the resume until it can get no further without new work. */
  async watch<T>(launch: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const steps = this.#steps;
    const controller = new AbortController();
    const stop = (): void => {
      controller.abort();
      steps.notify();
    };
    steps.io.start();
    try {
      const running = steps.io.track("", () => launch(controller.signal)).finally(stop);
      return (await Promise.all([running, this.#untilQuiet(controller.signal).finally(stop)]))[0];
    } finally {
      steps.io.stop();
    }
  }

  async #untilQuiet(stopped: AbortSignal): Promise<void> {
    const steps = this.#steps;
    for (let goesOn = true; goesOn; ) {
      await steps.settle();
      await this.#run.resumeOrder.draining;
      const held = this.held.map(({ path }) => path);
      this.busy = this.#outermost.filter(
        (path) => !stopped.aborted && !steps.isClosed(path) && !held.some((each) => each.startsWith(`${path}/`)),
      );
      const [next] = this.unused;
      if (stopped.aborted || (held.length > 0 && !next && this.busy.length === 0)) return;
      goesOn = await (held.length > 0 ? steps.waitWhileBusy(next?.path ?? "", held) : steps.nextChange(maxSilence));
    }
  }

  /** As little of the user's code runs as can show what becomes of the saved work. */
  #enters(path: string, kind: string, input: unknown): boolean {
    if (this.#openActions && parentOf(path) === "") return this.#openActions.has(path);
    if (isContainer(kind)) return this.#openActions !== undefined || this.unused.length > 0;
    const inside = kind === "tool" ? this.#saved.filter((saved) => saved.path.startsWith(`${path}/`)) : [];
    // Only a tool that runs a role, a team or a graph has an input. Of any other, only the approval can be checked.
    return inside.some(
      (saved) => input !== undefined || (["question", "answer"].includes(saved.kind) && parentOf(saved.path) === path),
    );
  }

  #hold(step: NewStep): Promise<never> {
    this.held.push(step);
    this.#steps.notify();
    return this.#run.cancellation.unlessAborted(new Promise<never>(() => {}));
  }
}
