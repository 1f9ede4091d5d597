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
 * When a run stops, all its calls reject at once. An action that has started two and awaits the first would crash with
 * an unhandled rejection. So a rejection is reported only if nothing has awaited it by the end of the action.
 */
export class UnawaitedCalls {
  hasCalls = false;
  readonly #onIgnored: (error: unknown) => void;
  #checks: (() => void)[] | undefined = [];

  constructor(onIgnored: (error: unknown) => void) {
    this.#onIgnored = onIgnored;
  }

  /** `onSettled` runs before the code that awaits the call. */
  watch<T>(call: () => Promise<T>, onSettled?: () => void): Promise<T> {
    this.hasCalls = true;
    const promise = new Watched<T>((resolve) => resolve(call()));
    Promise.prototype.then.call(promise, onSettled, (error) => {
      onSettled?.();
      const check = (): void => (promise.isAwaited ? undefined : this.#onIgnored(error));
      if (this.#checks) this.#checks.push(check);
      else check();
    });
    return promise;
  }

  end(): void {
    if (this.hasCalls) for (const check of this.#checks ?? []) check();
    this.#checks = undefined;
  }
}
