import type { Step } from "../run/step.js";

interface Timer {
  readonly step: Step;
  readonly expire: () => void;
  /** In milliseconds, as of `since`. */
  left: number;
  since: number;
  /** How many questions are open inside its step. */
  questions: number;
  handle?: NodeJS.Timeout;
}

/** Timeouts of steps. Each one pauses while a question inside its step waits for a person. */
export class WorkTimers {
  readonly #timers = new Set<Timer>();

  /** Returns the way to stop it. */
  start(step: Step, milliseconds: number, expire: () => void): () => void {
    const timer: Timer = { step, expire, left: milliseconds, since: 0, questions: 0 };
    this.#timers.add(timer);
    schedule(timer);
    return () => {
      clearTimeout(timer.handle);
      this.#timers.delete(timer);
    };
  }

  /** Pauses the timers of the steps around a question. Returns the way to resume them. */
  pauseAround(question: Step): () => void {
    const paused = [...this.#timers].filter(({ step }) => step.encloses(question));
    for (const timer of paused) {
      if (timer.questions++ > 0) continue;
      clearTimeout(timer.handle);
      timer.left -= performance.now() - timer.since;
    }
    return () => {
      for (const timer of paused) if (--timer.questions === 0 && this.#timers.has(timer)) schedule(timer);
    };
  }
}

function schedule(timer: Timer): void {
  timer.since = performance.now();
  timer.handle = setTimeout(timer.expire, Math.max(timer.left, 0));
}
