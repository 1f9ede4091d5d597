export type MaybePromise<T> = T | Promise<T>;

/** Like `await`, but it creates no promise for a plain value. Most nodes and conditions are synchronous. */
export function andThen<T, Result>(
  value: T | PromiseLike<T>,
  next: (value: T) => MaybePromise<Result>,
): MaybePromise<Result> {
  if (typeof (value as PromiseLike<T> | undefined)?.then !== "function") return next(value as T);
  return (async () => next(await value))();
}
