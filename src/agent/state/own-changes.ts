import { countListenerCalls } from "../../run/reporting/listeners.js";
import { isSameJson, ownField, tryCopyJson } from "../../util/json.js";

/**
 * Decides which lists and objects of a role a failed action may roll back. The program can hold them too, and a rollback
 * must not remove what it has put there. A change counts as the action's own if it is made as the action starts, or in
 * the tick in which a call on `ctx` gives its result, and no listener was called meanwhile.
 */
export class OwnChanges {
  /** Each object as the action is known to have left it. Undefined once other code may have changed it. */
  readonly #copies: Map<object, unknown>;
  /** Set while the action's code is taken to be running: how often listeners had been called by then. */
  #listenerCalls: number | undefined;

  /** `committed` has each object's committed value. */
  constructor(committed: Iterable<[object, unknown]>) {
    this.#copies = new Map(committed);
  }

  /** Calls code of the action, and notes what it changes until it first waits. */
  during<T>(code: () => T): T {
    this.#start();
    try {
      return code();
    } finally {
      this.stop();
    }
  }

  /** The action is about to go on with the result of a call. */
  readonly resume = (): void => {
    this.#start();
    process.nextTick(this.stop);
  };

  /** The action starts to wait, or has failed. */
  readonly stop = (): void => {
    const isOwn = this.#listenerCalls === countListenerCalls();
    this.#listenerCalls = undefined;
    for (const [value, copy] of isOwn ? this.#copies : [])
      if (copy !== undefined && !isSameJson(copy, value)) this.#copies.set(value, tryCopyJson(value));
  };

  #start(): void {
    this.stop();
    for (const [value, copy] of this.#copies) if (!isSameJson(copy, value)) this.#copies.set(value, undefined);
    this.#listenerCalls = countListenerCalls();
  }

  /** False for an object that the role was given during the action. */
  has(value: unknown): value is object {
    return this.#copies.has(value as object);
  }

  /** True if all that the object now holds is committed, or was put there by the action. */
  canRollBack(value: object): boolean {
    const copy = this.#copies.get(value);
    return copy !== undefined && hasNothingNew(value, copy as object);
  }
}

/** Whether `value` is `json`, perhaps with some items or keys removed. */
function hasNothingNew(value: object, json: object): boolean {
  if (!Array.isArray(value) || !Array.isArray(json))
    return Object.entries(value).every(
      ([key, item]) => item === undefined || isSameJson(ownField(Object(json), key), item),
    );
  let found = 0;
  for (const item of json) if (found < value.length && isSameJson(item, value[found])) found++;
  return found === value.length;
}
