import type { Step } from "../../run/step.js";
import type { BaseRequest, Next } from "../layer.js";
import { assertBudgetLeft } from "./budget.js";

/** A shorter wait in the queue is not worth a line in the journal. In milliseconds. */
const minRecordedWait = 50;

/** Queues the request until its endpoint's limits let it through. */
export async function rateLimit<Request extends BaseRequest, Reply>(
  request: Request,
  next: Next<Request, Reply>,
  step: Step,
): Promise<Reply> {
  const { run } = step;
  const { endpoint } = request.model;
  const queued = Date.now();
  let sent: Promise<Reply> | undefined;
  function send(): Promise<Reply> {
    if (Date.now() - queued >= minRecordedWait) step.annotate("queued", {}, { began: queued });
    // Again, because the calls ahead in the queue have been paid for meanwhile.
    assertBudgetLeft(run);
    run.requestsInFlight += 1;
    sent = next(request);
    return sent;
  }
  try {
    const reply = await endpoint.admit(send, (request.controller ?? run).signal, run.rateLimiter);
    endpoint.reached = true;
    return reply;
  } catch (error) {
    // The queue rejects as soon as the signal fires. The inner layers must finish first, and may have a whole reply.
    if (sent) return await sent;
    throw error;
  } finally {
    if (sent) run.requestsInFlight -= 1;
  }
}
