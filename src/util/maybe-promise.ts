export type MaybePromise<T> = T | Promise<T>;

/** Like `await`, but it creates no promise for a plain value. Many nodes, conditions and actions are synchronous. */
export function andThen<T, Result>(
  value: T | PromiseLike<T>,
  next: (value: T) => MaybePromise<Result>,
): MaybePromise<Result> {
  return isThenable(value) ? (async () => next(await value))() : next(value);
}

/** Like calling an async function, but a plain value is returned as it is. */
export function callAsAsync<T>(body: () => T | PromiseLike<T>): MaybePromise<T> {
  try {
    const result = body();
    return isThenable(result) ? Promise.resolve(result) : result;
  } catch (error) {
    return Promise.reject(error);
  }
}

function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === "function";
}
