import { currentTick } from "../../run/parallel/branch.js";
import { isSameJson, tryCopyJson } from "../../util/json.js";

/**
 * Finds the lists and objects of a role that other code may have changed during one action. The program can hold them
 * too, and a rollback must not remove what it has put there. No other code can run while the action's code does, so a
 * change counts as the action's own only if the event loop did not run between the checks before and after it.
 */
export class OutsideChanges {
  /** Each object that is still watched, and a copy of it from the last check. */
  readonly #copies: Map<object, unknown>;
  readonly #changed = new Set<unknown>();
  #tick: number | undefined;

  /** `committed` has each object's committed value. One that differs from it already was changed by other code. */
  constructor(committed: Iterable<[object, unknown]>) {
    this.#copies = new Map(committed);
    this.check();
  }

  check(): void {
    if (this.#copies.size === 0) return;
    const tick = currentTick();
    for (const [value, copy] of this.#copies) {
      if (isSameJson(copy, value)) continue;
      if (tick === this.#tick) this.#copies.set(value, tryCopyJson(value));
      else {
        this.#copies.delete(value);
        this.#changed.add(value);
      }
    }
    this.#tick = tick;
  }

  has(value: unknown): boolean {
    return this.#changed.has(value);
  }
}
