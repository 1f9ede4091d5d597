import { setTimeout as sleep } from "node:timers/promises";
import type { RateLimits, SharedRateLimiter } from "../run/budget/rate-limiter.js";
import { TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import type { Connection } from "./connection.js";
import type { Lease } from "./valkey-run-store.js";

/**
 * Rate limits that all workers share. A slot that a dead worker held is free again after `lockDuration` milliseconds.
 * It lets no call through without the run's `lease`, since another worker would pay for it again.
 */
export function valkeyRateLimiter(
  connection: Connection,
  lockDuration: number,
  lease: Lease,
  onLost: () => void,
): SharedRateLimiter {
  // Not awaited. If one fails, its keys expire by themselves.
  const send = (...call: Parameters<Connection["runLimiterScript"]>): void =>
    void connection.runLimiterScript(...call).catch(() => {});
  return {
    async enter({ endpoint, spacing, concurrency }: RateLimits, signal: AbortSignal) {
      const holder = newId();
      const slots = concurrency === Infinity ? 0 : concurrency;
      for (;;) {
        const wait = await connection.runLimiterScript(
          "enter",
          endpoint,
          [holder, lockDuration, spacing, slots, lease.token],
          lease.key,
        );
        if (wait === "lost") {
          onLost();
          throw signal.reason ?? new TroupeError("STORAGE_FAILED", "This worker has lost its lock on the run.");
        }
        if (wait === 0) break;
        // The jitter keeps the nearest worker from always being first.
        await sleep(Number(wait) + Math.random() * 5, undefined, { signal });
      }
      if (slots === 0) return () => {};
      const renewal = setInterval(send, lockDuration / 4, "renew", endpoint, [holder, lockDuration]);
      return () => {
        clearInterval(renewal);
        send("leave", endpoint, [holder]);
      };
    },
    holdOff: (endpoint, milliseconds) => send("holdOff", endpoint, [Math.ceil(milliseconds) + 1]),
  };
}
