export interface RateLimits {
  /** A hash that stands for one server and key. */
  readonly endpoint: string;
  /** The least time between two requests, in milliseconds. */
  readonly spacing: number;
  readonly concurrency: number;
}

/** Holds an endpoint's limits across processes. */
export interface SharedRateLimiter {
  /** Waits until a request may go, and gives what to call when it has ended. */
  enter(limits: RateLimits, signal: AbortSignal): Promise<() => void>;
  holdOff(endpoint: string, milliseconds: number): void;
}
