import type { Run } from "../../run/run.js";
import type { Step } from "../../run/step.js";
import type { BaseReply, BaseRequest, Next } from "../layer.js";
import { Meter } from "../meter.js";
import { loadPricer } from "../prices.js";

export function assertBudgetLeft(run: Run): void {
  run.assertLive();
  if (run.ledger.exhausted()) throw run.budgetSpent();
}

/** Waits until the budget has room, stops a reply that runs past a cap, and works out the charge. */
export async function budget<Request extends BaseRequest, Reply extends BaseReply>(
  request: Request,
  next: Next<Request, Reply>,
  step: Step,
): Promise<Reply> {
  const meter = new Meter(step, request, await loadPricer(request.model.llm));
  try {
    await meter.reserve(request.controller);
    const reply = await next({
      ...request,
      onProgress: (piece) => piece && meter.count(piece),
      onUsage: (usage) => meter.report(usage),
    });
    return { ...reply, charge: meter.finish(reply.nativeToolCalls) };
  } catch (error) {
    meter.fail();
    throw error;
  }
}
