import type { Run } from "../../run/run.js";

type Save = () => Promise<unknown> | undefined;

/**
 * Saves what `next` gave to middleware that calls it several times, so that a resume need not do it all again.
 * With one call, only what the middleware returns is saved, since it may be there to redact the rest.
 */
export class PendingSaves {
  readonly #run: Run;
  readonly #saves: Save[] = [];
  #calls = 0;
  #isDropped = false;

  constructor(run: Run) {
    this.#run = run;
  }

  get isDropped(): boolean {
    return this.#isDropped;
  }

  /** Call it for each `next`, and await it before that one does any work. */
  beginCall(): Promise<unknown> | undefined {
    this.#calls += 1;
    return this.#flush();
  }

  add(save: Save): void {
    if (this.#isDropped) return;
    this.#saves.push(save);
    void this.#flush();
  }

  /** No resume will need them. */
  drop(): void {
    this.#isDropped = true;
    this.#saves.length = 0;
  }

  #flush(): Promise<unknown> | undefined {
    if (this.#calls < 2 || this.#saves.length === 0) return undefined;
    const work = Promise.all(this.#saves.splice(0).map((save) => save()));
    this.#run.waitFor(work);
    return work;
  }
}
