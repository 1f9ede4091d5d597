import { z } from "zod";
import { TroupeError } from "../../util/errors.js";

const recordSchema = z.object({
  number: z.int().positive(),
  branch: z.array(z.int()),
  /** Set if timing decided whether it began before or after another of its branch. */
  raced: z.literal(true).optional(),
});

type OrderRecord = z.infer<typeof recordSchema>;
type RecordSpec = { kind: "order"; name: string; schema: typeof recordSchema };

/** What it needs of the step in which the calls are made. */
interface Parent {
  recordedValue(spec: RecordSpec): OrderRecord | undefined;
  recordValue(spec: RecordSpec, read: () => OrderRecord): unknown;
  warn(code: "RECOVERY", message: string): void;
}

export interface OrderedCall {
  readonly name: string;
  /** How the user's code starts it, for a message. */
  readonly call: string;
  /** How to tell its repeats apart. */
  readonly remedy: string;
}

/** Where and when a call is made. */
interface Arrival {
  readonly branch: number[];
  readonly tick: number;
  /** Whether a timer or I/O has had a say in the order of the steps around it. */
  readonly isTimed: boolean;
}

/**
 * Numbers the calls of `ctx.step`, or of `ctx.run`, with one name in one step, so that each has the same number on a resume.
 * Calls in a row are just counted. Once they overlap or come from parallel branches, each one's branch is recorded before it starts.
 */
export class StepOrder {
  readonly #parent: Parent;
  readonly #spec: OrderedCall;
  /** The branch of each number, as earlier tries recorded it. */
  readonly #saved = new Map<number, string>();
  /** The other way round, if each call had a branch to itself. Workers that loop over a queue may take other items next time. */
  readonly #numbers: Map<string, number> | undefined;
  /** How deeply the saved branches are nested. If today's are not, the code has changed. */
  readonly #depths = new Set<number>();
  /** For each branch that has made a call: how many are running, and when the last began. */
  readonly #branches = new Map<string, { running: number; tick: number }>();
  /** The numbers above `#next` that are in use. */
  readonly #taken = new Set<number>();
  #next = 1;
  #highest = 0;
  #records = 0;
  #isReordered = false;
  #isRefused = false;

  constructor(parent: Parent, spec: OrderedCall) {
    this.#parent = parent;
    this.#spec = spec;
    for (let record = parent.recordedValue(this.#nextSpec); record; record = parent.recordedValue(this.#nextSpec)) {
      this.#records++;
      this.#saved.set(record.number, record.branch.join());
      this.#depths.add(record.branch.length);
      this.#highest = Math.max(this.#highest, record.number);
      this.#isRefused ||= record.raced === true;
    }
    const numbers = new Map([...this.#saved].map(([number, branch]) => [branch, number]));
    if (numbers.size === this.#highest && !numbers.has("")) this.#numbers = numbers;
  }

  /** Starts a call under its number. Throws if that cannot be known. */
  begin<T>({ branch, tick, isTimed }: Arrival, start: (number: number) => Promise<T>): Promise<T> {
    const key = branch.join();
    const number = this.#numberFor(branch) ?? this.#refuse();
    this.#isReordered ||= number !== this.#next;
    this.#highest = Math.max(this.#highest, number);
    this.#taken.add(number);
    while (this.#taken.delete(this.#next)) this.#next++;

    const calls = this.#branches.get(key) ?? { running: 0, tick };
    const raced = (isTimed && calls.running > 0 && calls.tick !== tick) || undefined;
    const hasSiblings = this.#branches.size > 1 && key !== "";
    if (raced || (isTimed && hasSiblings && this.#branches.has(key))) {
      const what = `Timing decides the order of the calls of ${this.#spec.call}, so a resume of this action may be refused.`;
      this.#parent.warn("RECOVERY", `${what} ${this.#spec.remedy}`);
    }
    if (
      raced ||
      (number === this.#highest && !this.#saved.has(number) && branch.length + this.#records + calls.running > 0)
    ) {
      this.#parent.recordValue(this.#nextSpec, () => ({ number, branch, raced }));
      this.#records++;
    }

    this.#branches.set(key, Object.assign(calls, { running: calls.running + 1, tick }));
    const work = start(number);
    const done = (): number => calls.running--;
    work.then(done, done);
    return work;
  }

  #numberFor(branch: readonly number[]): number | undefined {
    const key = branch.join();
    const isRepeat = this.#branches.has(key);
    if (this.#isRefused || (isRepeat && this.#isReordered && key !== "")) return undefined;
    // The calls before the first record were made in a row.
    if (this.#next > this.#highest || (this.#saved.get(this.#next) ?? "") === key) return this.#next;
    if (isRepeat || !this.#numbers || !this.#depths.has(branch.length)) return undefined;
    return this.#numbers.get(key) ?? this.#highest + 1;
  }

  #refuse(): never {
    this.#isRefused = true;
    const what = `This resume cannot repeat the order of the calls of ${this.#spec.call}, so one could get another's result.`;
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${what} ${this.#spec.remedy} Under their new names they will run again.`,
    );
  }

  get #nextSpec(): RecordSpec {
    return { kind: "order", name: `order of ${this.#spec.name}#${this.#records + 1}`, schema: recordSchema };
  }
}
