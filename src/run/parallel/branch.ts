/**
 * Which branch of `Promise.all`, `allSettled` or `any` the calling code runs in, such as [2], or [0, 2] if they are nested.
 * V8 has this in its async stack traces. Those that are awaited outside the function named `boundary` do not count.
 */
export function currentBranch(boundary: string): number[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace: { stack?: NodeJS.CallSite[] } = {};
  try {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, frames) => frames;
    Error.captureStackTrace(trace);
    const frames = Array.isArray(trace.stack) ? trace.stack : [];
    const end = frames.findIndex((frame) => frame.getFunctionName() === boundary);
    return (end < 0 ? frames : frames.slice(0, end)).flatMap((frame) => frame.getPromiseIndex() ?? []).reverse();
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

let ticks = 0;
let isCounted = false;

/** The same for all code that runs before the event loop next calls a timer or reports I/O. */
export function currentTick(): number {
  if (isCounted) return ticks;
  isCounted = true;
  // From within a microtask, nextTick runs once no microtask is left.
  queueMicrotask(() =>
    process.nextTick(() => {
      isCounted = false;
    }),
  );
  return ++ticks;
}
