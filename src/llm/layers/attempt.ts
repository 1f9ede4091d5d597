import type { Step } from "../../run/step.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import type { BaseRequest, Next } from "../layer.js";
import { assertBudgetLeft } from "./budget.js";
import { createModelCall, settingsFor } from "./provider.js";

/** Sets up one attempt: its abort signal and its provider. Whatever goes wrong in it comes out as a TroupeError. */
export async function attempt<Request extends BaseRequest, Reply>(
  request: Request,
  next: Next<Request, Reply>,
  step: Step,
): Promise<Reply> {
  const { run, cancellation } = step;
  const controller = new AbortController();
  const { signal } = controller;
  const stopListening = cancellation.onAbort(() => controller.abort(cancellation.signal.reason));
  try {
    // First, since a provider may download a model.
    assertBudgetLeft(run);
    const provider = await request.model.provider();
    if (provider.prepare) await provider.prepare(settingsFor(request), createModelCall(step, signal));
    return await next({ ...request, controller, provider });
  } catch (error) {
    if (signal.aborted) throw signal.reason;
    if (error instanceof TroupeError) throw error;
    const message = `The provider of ${request.model.llm.model} failed: ${messageOf(error)}`;
    throw new TroupeError("MODEL_REFUSED", message, { cause: error });
  } finally {
    stopListening();
  }
}
