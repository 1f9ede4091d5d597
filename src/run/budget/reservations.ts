import type { Amount, Ledger } from "./ledger.js";

/** The part of the budget that one request holds while it runs. */
export interface Reservation {
  /** Says what the request has used so far. Gives the cap that the run is now past, if any. */
  update(used: Amount): string | undefined;
  release(): void;
}

interface Waiter {
  readonly expected: () => Amount;
  readonly start: (reservation: Reservation | undefined) => void;
}

/** Lets a request start only while the budget has room beside what the running ones are expected to use. */
export class Reservations {
  readonly #ledger: Ledger;
  readonly #waiting = new Set<Waiter>();
  readonly #reserved = { dollars: 0, tokens: 0, calls: 0 };
  readonly #used = { dollars: 0, tokens: 0, calls: 0 };

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Waits for room, in order of arrival. Gives nothing if the budget is spent, or `signal` fires first. */
  reserve(expected: () => Amount, signal: AbortSignal): Promise<Reservation | undefined> {
    return new Promise((start) => {
      if (signal.aborted) return start(undefined);
      const waiter = { expected, start };
      signal.addEventListener("abort", () => this.#waiting.delete(waiter) && start(undefined), { once: true });
      this.#waiting.add(waiter);
      this.admit();
    });
  }

  /** Starts the requests that there is room for. */
  admit(): void {
    const isSpent = this.#ledger.exhausted() !== undefined;
    for (const waiter of this.#waiting) {
      if (!isSpent && this.#ledger.exhausted(this.#reserved)) return;
      this.#waiting.delete(waiter);
      waiter.start(isSpent ? undefined : this.#hold(waiter.expected()));
    }
  }

  #hold(expected: Amount): Reservation {
    const [reserved, used] = [{ ...nothing }, { ...nothing }];
    const set = (nowReserved: Amount, nowUsed: Amount): void => {
      replace(this.#reserved, reserved, nowReserved);
      replace(this.#used, used, nowUsed);
    };
    set(expected, nothing);
    this.#reserved.calls += 1;
    return {
      update: (now) => {
        set({ dollars: Math.max(now.dollars, expected.dollars), tokens: Math.max(now.tokens, expected.tokens) }, now);
        return this.#ledger.passed(this.#used);
      },
      release: () => {
        set(nothing, nothing);
        // Sums of fractions leave a rest, which must not keep the last request waiting.
        if (--this.#reserved.calls === 0) this.#reserved.dollars = this.#used.dollars = 0;
        this.admit();
      },
    };
  }
}

const nothing: Amount = { dollars: 0, tokens: 0 };

/** Gives one part of a total a new value. */
function replace(total: Amount, part: Amount, value: Amount): void {
  total.dollars += value.dollars - part.dollars;
  total.tokens += value.tokens - part.tokens;
  Object.assign(part, value);
}
