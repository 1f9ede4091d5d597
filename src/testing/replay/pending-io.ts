import { AsyncLocalStorage, createHook } from "node:async_hooks";

/** Node's names for timers, file and DNS requests, sockets, child processes and workers. */
const trackedTypes = /^(Timeout|Immediate|TCPWRAP|PROCESSWRAP|WORKER)$|^FSREQ|CLOSEREQ$|REQWRAP$/;

interface Resource {
  readonly type: string;
  readonly path: string;
  readonly handle: { hasRef?(): boolean | undefined };
}

/**
 * The timers and I/O that a run's code has started and that have not ended. A step whose requests are all held may
 * still have a branch that reads a file, and nothing else shows that.
 */
export class PendingIo {
  readonly #path = new AsyncLocalStorage<string>();
  readonly #resources = new Map<number, Resource>();
  readonly #hook = createHook({
    init: (id, type, _trigger, handle) => {
      const path = type !== "PROMISE" && trackedTypes.test(type) ? this.#path.getStore() : undefined;
      if (path !== undefined) this.#resources.set(id, { type, path, handle });
    },
    destroy: (id) => void this.#resources.delete(id),
  });

  start(): void {
    this.#hook.enable();
  }

  stop(): void {
    this.#hook.disable();
    this.#path.disable();
    this.#resources.clear();
  }

  /** What `code` starts belongs to the step at `path`. */
  track<T>(path: string, code: () => T): T {
    return this.#path.run(path, code);
  }

  /** Whether some code is waiting for the next turn of the event loop. */
  get hasImmediate(): boolean {
    return this.#pending().some(({ type }) => type === "Immediate");
  }

  /** The steps that have a timer or I/O pending. */
  get paths(): string[] {
    return this.#pending().map(({ path }) => path);
  }

  #pending(): Resource[] {
    return [...this.#resources.values()].filter(({ handle }) => !handle.hasRef || handle.hasRef());
  }
}
