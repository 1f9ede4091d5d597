import { enclosingPositions, type Run } from "../run.js";
import type { Step } from "../step.js";
import { type Caps, type Charge, Ledger, spendingSchema } from "./ledger.js";
import { Reservations } from "./reservations.js";

/** A budget that binds a call besides that of its own run. */
export interface NestedBudget {
  /** For a message, as in "the team that Ann runs". */
  readonly owner: string;
  /** Whether it is that of a step inside the run, and not of a run around it. */
  readonly isInner?: boolean;
  readonly reservations: Reservations;
  readonly ledger: Ledger;
  charge(usage: Charge): void;
  /** Stops the steps that started this run, so that none passes its unfinished result on. */
  onSpent?(cap: string | undefined): void;
}

declare module "../run.js" {
  interface Run<Services> {
    /** A budget that it shares with other runs. It also binds the runs that are started inside it. */
    sharedBudget?: NestedBudget;
  }
}

const ofSteps = new WeakMap<Run, Map<Step, NestedBudget>>();

/** Those of the steps around this one, of the runs in whose actions its run was started, and shared ones. Innermost first. */
export function nestedBudgetsOf(step: Step): NestedBudget[] {
  const steps = [...(ofSteps.get(step.run) ?? [])].filter(([owner]) => owner.encloses(step));
  const callers = step.run.caller ? enclosingPositions(step.run.caller) : [];
  const stopCallers = (count: number, cap?: string): void => {
    for (const caller of callers.slice(0, count)) caller.step?.stopWith(caller.run.budgetSpent(cap));
  };
  return [
    ...steps.map(([, budget]) => budget).reverse(),
    ...callers.map(({ run: { reservations, ledger, journal } }, index) => ({
      owner: "the run that started this one",
      reservations,
      ledger,
      charge: (usage: Charge) => void journal.append({ kind: "innerRun", value: undefined, usage }),
      onSpent: (cap?: string) => stopCallers(index + 1, cap),
    })),
    ...[step, ...callers].flatMap(({ run: { sharedBudget } }, depth) => {
      const onSpent = (cap?: string): void => {
        stopCallers(depth, cap);
        sharedBudget?.onSpent?.(cap);
      };
      return sharedBudget ? { ...sharedBudget, onSpent } : [];
    }),
  ];
}

/** Runs `body` with caps on the calls inside this step. What they have used is saved with the step. */
export async function withBudget<T>(step: Step, owner: string, caps: Caps, body: () => Promise<T>): Promise<T> {
  const { run } = step;
  const spec = { kind: "spent", name: "spent", schema: spendingSchema } as const;
  const ledger = new Ledger();
  ledger.invest(caps);
  ledger.spent = step.recordedValue(spec) ?? ledger.spent;
  const charge = (usage: Charge): void => {
    ledger.add(usage);
    void run.journal.append({ kind: spec.kind, path: step.pathOf(spec.name), value: { ...ledger.spent } });
  };
  const budgets = ofSteps.get(run) ?? new Map<Step, NestedBudget>();
  ofSteps.set(run, budgets.set(step, { owner, isInner: true, ledger, charge, reservations: new Reservations(ledger) }));
  try {
    return await body();
  } finally {
    budgets.delete(step);
  }
}
