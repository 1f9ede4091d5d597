export interface Limits {
  /** A hash that stands for one server and key. */
  readonly endpoint: string;
  /** The least time between two requests, in milliseconds. */
  readonly spacing: number;
  readonly concurrency: number;
}

/** Holds an endpoint's limits across processes. */
export interface Gate {
  /** Waits until a request may go, and gives what to call when it has ended. */
  enter(limits: Limits, signal: AbortSignal): Promise<() => void>;
  holdOff(endpoint: string, milliseconds: number): void;
}
