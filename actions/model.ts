import type { ActionContext } from "../src/index.js";

/** What the company can expect of an action's model. */
export interface Ability {
  /** Whether it is too weak for a tool loop, and for its own word on a test to count. */
  readonly isSmall: boolean;
  readonly isPerson: boolean;
  /** How many characters of code one prompt may show. */
  readonly room: number;
}

const minBillions = 14;
const minWindow = 16_000;
/** Hosted models of unknown window have at least this. */
const usualWindow = 100_000;
const maxRoom = 200_000;

export async function abilityOf(ctx: ActionContext): Promise<Ability> {
  const model = await ctx.model();
  const { window = usualWindow, billions = Infinity } = model ?? {};
  return {
    isSmall: billions < minBillions || window < minWindow,
    isPerson: model === undefined,
    // A character for each token is about a quarter of the window.
    room: Math.min(window, maxRoom),
  };
}
