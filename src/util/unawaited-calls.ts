/** A promise that knows whether anyone has waited for it. */
class Watched<T> extends Promise<T> {
  isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A = T, B = never>(
    ...handlers: [((value: T) => A | PromiseLike<A>)?, ((error: unknown) => B | PromiseLike<B>)?]
  ): Promise<A | B> {
    this.isAwaited = true;
    return super.then(...handlers);
  }
}

/**
 * A stop rejects every call at once, which would crash a program that has started two and is awaiting the first.
 * So a rejection may be awaited as late as the action's end, and is reported only if it never is.
 */
export class UnawaitedCalls {
  readonly #onIgnored: (error: unknown) => void;
  #checks: (() => void)[] | undefined = [];

  constructor(onIgnored: (error: unknown) => void) {
    this.#onIgnored = onIgnored;
  }

  watch<Args extends unknown[], T>(call: (...args: Args) => Promise<T>): (...args: Args) => Promise<T> {
    return (...args) => {
      const promise = new Watched<T>((resolve) => resolve(call(...args)));
      Promise.prototype.then.call(promise, undefined, (error) => {
        const check = (): void => (promise.isAwaited ? undefined : this.#onIgnored(error));
        if (this.#checks) this.#checks.push(check);
        else check();
      });
      return promise;
    };
  }

  end(): void {
    for (const check of this.#checks ?? []) check();
    this.#checks = undefined;
  }
}
