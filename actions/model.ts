import type { ActionContext } from "../src/index.js";

/** What the company can expect of an action's model. */
export interface ModelCapability {
  /** Whether it is too weak for a tool loop, and too weak to judge a test. */
  readonly isSmall: boolean;
  readonly isPerson: boolean;
  /** How many characters of code one prompt may show. */
  readonly room: number;
}

const minBillions = 14;
const minWindow = 16_000;
/** A hosted model with an unknown context window has at least this many tokens. */
const defaultWindow = 100_000;
const maxPromptChars = 200_000;

export async function modelCapability(ctx: ActionContext): Promise<ModelCapability> {
  const model = await ctx.model();
  const { window = defaultWindow, billions = Infinity } = model ?? {};
  return {
    isSmall: billions < minBillions || window < minWindow,
    isPerson: model === undefined,
    // One character for each token fills about a quarter of the window.
    room: Math.min(window, maxPromptChars),
  };
}
