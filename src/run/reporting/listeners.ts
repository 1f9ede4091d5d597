import { Observable, type Observer, type Operator, Subscriber, type Subscription } from "rxjs";

/** Calls a listener, so that it cannot harm the run. */
export type Guard = (listen: () => unknown) => void;

/**
 * A stream for the user's listeners. RxJS ends the whole process over an error that a subscriber throws.
 * Here the first one of each subscriber goes to its guard, also after `pipe`, and the subscriber stays subscribed.
 */
export class GuardedObservable<T> extends Observable<T> {
  readonly #newGuard: () => Guard;

  constructor(source: Observable<unknown>, newGuard: () => Guard) {
    super();
    this.source = source;
    this.#newGuard = newGuard;
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return Object.assign(new GuardedObservable<R>(this, this.#newGuard), { operator });
  }

  override subscribe(
    given?: Partial<Observer<T>> | ((value: T) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    // An operator's own subscriber passes errors on to the user's.
    if (given instanceof Subscriber) return super.subscribe(given);
    const observer = typeof given === "function" || !given ? { next: given, error, complete } : given;
    const guard = this.#newGuard();
    return super.subscribe({
      next: (value) => guard(() => observer.next?.(value)),
      error: (failure) => guard(() => (observer.error ? observer.error(failure) : Promise.reject(failure))),
      complete: () => guard(() => observer.complete?.()),
    });
  }
}

let listenerCalls = 0;

/** It differs from an earlier count if a listener of any run has been called since. */
export function countListenerCalls(): number {
  return listenerCalls;
}

/** Only the first error is reported, since the report may itself go to that listener. */
export function guardWith(call: (listen: () => unknown) => unknown, onError: (error: unknown) => void): Guard {
  let hasFailed = false;
  const report = (error: unknown): void => {
    if (hasFailed) return;
    hasFailed = true;
    onError(error);
  };
  return (listen) => {
    listenerCalls++;
    try {
      const result = call(listen);
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  };
}
