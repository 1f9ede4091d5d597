import { setTimeout as sleep } from "node:timers/promises";
import type { RateLimits, SharedRateLimiter } from "../run/budget/rate-limiter.js";
import { TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import type { Connection } from "./connection.js";
import type { Lease } from "./valkey-store.js";

/**
 * The limits of endpoints, kept in Valkey. A place that a dead worker held is free again after `lock` milliseconds.
 * It lets no call through without the run's `lease`, since another worker would pay for it again.
 */
export function gateOn(link: Connection, lock: number, lease: Lease, onLost: () => void): SharedRateLimiter {
  // Nobody waits for these, and what they keep expires by itself.
  const send = (...call: Parameters<Connection["onGate"]>): void => void link.onGate(...call).catch(() => {});
  return {
    async enter({ endpoint, spacing, concurrency }: RateLimits, signal: AbortSignal) {
      const holder = newId();
      const places = concurrency === Infinity ? 0 : concurrency;
      for (;;) {
        const wait = await link.onGate("enter", endpoint, [holder, lock, spacing, places, lease.token], lease.key);
        if (wait === "lost") {
          onLost();
          throw signal.reason ?? new TroupeError("STORAGE_FAILED", "This worker has lost its lock on the run.");
        }
        if (wait === 0) break;
        // The jitter keeps the nearest worker from always being first.
        await sleep(Number(wait) + Math.random() * 5, undefined, { signal });
      }
      if (places === 0) return () => {};
      const staying = setInterval(send, lock / 4, "stay", endpoint, [holder, lock]);
      return () => {
        clearInterval(staying);
        send("leave", endpoint, [holder]);
      };
    },
    holdOff: (endpoint, milliseconds) => send("holdOff", endpoint, [Math.ceil(milliseconds) + 1]),
  };
}
