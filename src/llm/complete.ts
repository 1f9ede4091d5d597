import { setTimeout as sleep } from "node:timers/promises";
import type { Charge } from "../run/budget/ledger.js";
import type { Step } from "../run/step.js";
import { type ErrorCode, pauseOf, TroupeError } from "../util/errors.js";
import { attempt, type Reply, type RetryPolicy, type Wanted } from "./attempt.js";
import type { PromptPart } from "./chat.js";
import { estimateTools, type Fitted } from "./context-window.js";
import { retryAfterOf } from "./endpoint.js";
import type { Model } from "./models.js";

const passing: ErrorCode[] = ["MODEL_UNAVAILABLE", "MODEL_TIMEOUT", "RATE_LIMITED"];
const defaultRetries = 6;
const firstBackoff = 500;
const longestBackoff = 30_000;
const mostRefits = 4;

export interface Completion extends Reply {
  /** The parts that there was room for. */
  readonly fitted: Fitted;
}

/** Gets one answer from a model, or from its fallback. This is the one retry layer: providers only ever send a changed request. */
export async function complete(
  scope: Step,
  model: Model,
  parts: readonly PromptPart[],
  wanted: Wanted = {},
): Promise<Completion> {
  try {
    return await persist(scope, model, parts, wanted);
  } catch (error) {
    const isOutage = error instanceof TroupeError && [...passing, "QUOTA_EXHAUSTED"].includes(error.code);
    if (!isOutage || !model.fallback) throw error;
    scope.warn("FALLBACK", `Using the fallback ${model.fallback.llm.model}. ${reasonOf(error)}`);
    return persist(scope, model.fallback, parts, wanted);
  }
}

async function persist(scope: Step, model: Model, parts: readonly PromptPart[], wanted: Wanted): Promise<Completion> {
  let fitted = model.window.fit(parts, estimateTools(wanted.tools));
  for (let retries = 0, refits = 0; ; ) {
    const { refusesTools } = model;
    try {
      const reply = await attempt(scope, model, fitted, wanted);
      reportLosses(scope, model, fitted, reply.charge);
      return { ...reply, fitted };
    } catch (error) {
      if (!(error instanceof TroupeError)) throw error;
      if (error.status !== undefined) model.endpoint.reached = true;
      if (error.code === "CONTEXT_OVERFLOW" && refits++ < mostRefits) fitted = model.window.refit(parts, fitted, error);
      else if (error.code === "TOOLS_UNSUPPORTED" && !refusesTools) {
        model.refusesTools = true;
        scope.warn(
          "PROVIDER",
          `${model.llm.model} has no native tool calls, so its tools are described in the prompt.`,
        );
      } else if (retries < retriesFor(model, error, wanted.retry)) await wait(scope, error, retries++, wanted.retry);
      else throw error;
    }
  }
}

function retriesFor({ llm, endpoint }: Model, error: TroupeError, policy?: RetryPolicy): number {
  const { code } = error;
  const isPassing = passing.includes(code);
  if (pauseOf(error) || !(policy?.applies?.(error, isPassing) ?? isPassing)) return 0;
  // A timeout is slow and may be billed, and a server that never answered is probably not there.
  const isUnpromising = code === "MODEL_TIMEOUT" || (code === "MODEL_UNAVAILABLE" && !endpoint.reached);
  const usual = isUnpromising ? 2 : defaultRetries;
  return policy?.retries(usual, llm.max_retries) ?? llm.max_retries ?? usual;
}

async function wait(scope: Step, error: TroupeError, retries: number, policy?: RetryPolicy): Promise<void> {
  const { shortestWait = 0, longestWait = longestBackoff } = policy ?? {};
  const full = Math.min(Math.max(firstBackoff, shortestWait) * 2 ** retries, longestWait);
  const backoff = Math.max(full * (0.5 + Math.random() / 2), shortestWait);
  const asked = retryAfterOf(error);
  // The jitter keeps roles that failed together from coming back together.
  const delay = Math.ceil(asked === undefined ? backoff : asked + Math.random() * 100);
  const retry = { reason: scope.run.secrets.scrub(reasonOf(error)), wait: delay };
  scope.annotate("retry", retry);
  scope.emit({ type: "retry", ...retry });
  await scope.run.cancellation.unlessAborted(sleep(delay, undefined, { signal: scope.run.signal }));
}

/** Why a call failed, without the advice to do what is being done already. */
function reasonOf({ message }: TroupeError): string {
  return message.replace(/ Try again later(, or name a fallback model)?\.$/, "");
}

function reportLosses(scope: Step, { llm, window }: Model, { dropped, estimate }: Fitted, charge: Charge): void {
  if (dropped > 0) {
    const what = "older messages are left out of the prompt. The role still remembers them.";
    scope.warn(
      "HISTORY_TRIMMED",
      `The history of ${scope.place.role} has outgrown the window of ${llm.model} (${window.size} tokens), so ${what}`,
    );
  }
  if (!charge.estimated && estimate > 2000 && charge.inputTokens < estimate / 2) {
    const remedy = 'Set context_length to its real window, and reach Ollama with "api_type: ollama".';
    scope.warn(
      "PROMPT_TRUNCATED",
      `${llm.model} counted less than half of the tokens that it was sent, so its server probably cut the prompt. ${remedy}`,
    );
  }
}
