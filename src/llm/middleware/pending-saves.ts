import type { Run } from "../../run/run.js";

type Save = () => Promise<unknown> | undefined;

/**
 * Saves what `next` gave to middleware, so that a resume need not do it again. A save waits for one turn of the event
 * loop. Most middleware has returned by then, and only the result of its step is stored.
 */
export class PendingSaves {
  readonly #run: Run;
  readonly #saves: Save[] = [];
  #timer: NodeJS.Immediate | undefined;
  #state: "open" | "interrupted" | "dropped" = "open";

  constructor(run: Run) {
    this.#run = run;
  }

  get isDropped(): boolean {
    return this.#state === "dropped";
  }

  add(save: Save): void {
    if (this.isDropped) return;
    this.#saves.push(save);
    if (this.#state === "interrupted") void this.flush();
    else this.#timer ??= setImmediate(() => this.flush());
  }

  flush(): Promise<unknown> | undefined {
    clearImmediate(this.#timer);
    this.#timer = undefined;
    if (this.#saves.length === 0) return undefined;
    const work = Promise.all(this.#saves.splice(0).map((save) => save()));
    this.#run.waitFor(work);
    return work;
  }

  /** The step ends without a result. What is pending is saved now, and so is whatever still arrives. */
  interrupt(): void {
    this.#state = "interrupted";
    void this.flush();
  }

  /** No resume will need them. */
  drop(): void {
    this.#state = "dropped";
    this.#saves.length = 0;
    void this.flush();
  }
}
