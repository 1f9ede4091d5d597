import type { Observer, Operator, Subscription } from "rxjs";
// Not the index of RxJS: see subject.ts.
import { Observable } from "rxjs/internal/Observable";
import { Subscriber } from "rxjs/internal/Subscriber";
import { withPosition } from "../current-run.js";

/**
 * A stream for the user's listeners. RxJS ends the whole process over an error that a subscriber throws.
 * Here the first one of each subscriber goes to `onError`, also after `pipe`, and the subscriber stays subscribed.
 */
export class GuardedObservable<T> extends Observable<T> {
  readonly #onError: (error: unknown) => void;

  constructor(source: Observable<unknown>, onError: (error: unknown) => void) {
    super();
    this.source = source;
    this.#onError = onError;
  }

  override lift<R>(operator?: Operator<T, R>): Observable<R> {
    return Object.assign(new GuardedObservable<R>(this, this.#onError), { operator });
  }

  override subscribe(
    given?: Partial<Observer<T>> | ((value: T) => void) | null,
    error?: ((error: unknown) => void) | null,
    complete?: (() => void) | null,
  ): Subscription {
    // An operator's own subscriber passes errors on to the user's.
    if (given instanceof Subscriber) return super.subscribe(given);
    const observer = typeof given === "function" || !given ? { next: given, error, complete } : given;
    const guard = guardWith(this.#onError);
    return super.subscribe({
      next: (value) => guard(() => observer.next?.(value)),
      error: (failure) => guard(() => (observer.error ? observer.error(failure) : Promise.reject(failure))),
      complete: () => guard(() => observer.complete?.()),
    });
  }
}

/** Gives a way to call a listener. Only its first error is reported, since the report may itself go to that listener. */
export function guardWith(onError: (error: unknown) => void): (listen: () => unknown) => void {
  let hasFailed = false;
  const report = (error: unknown): void => {
    if (hasFailed) return;
    hasFailed = true;
    onError(error);
  };
  return (listen) => {
    try {
      // A run that a listener starts is no part of the one that it listens to.
      const result = withPosition(undefined, listen);
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  };
}
