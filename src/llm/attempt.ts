import { z } from "zod";
import type { Charge } from "../run/budget/ledger.js";
import { outsideRuns } from "../run/run.js";
import type { Step } from "../run/step.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import type { Fitted } from "./context-window.js";
import { Deadline } from "./deadline.js";
import { Meter } from "./meter.js";
import type { Model } from "./models.js";
import { pricerOf } from "./prices.js";
import type { ChatMessage, ModelCall, ModelRequest, Provider } from "./provider.js";
import { ReplyText } from "./thinking.js";
import { authorOf, callsInText, type Form, inForm, inNativeForm, withIds } from "./tool-form.js";

const extraSchema = z.record(z.string(), z.unknown()).optional();
const toolCallsSchema = z.array(
  z.object({ id: z.string(), name: z.string(), arguments: z.string(), extra: extraSchema }),
);

/** A model's reply, as the journal keeps it. */
export const answerSchema = z.object({
  text: z.string(),
  model: z.string().optional(),
  cutOff: z.literal(true).optional(),
  refusal: z.string().optional(),
  reasoned: z.literal(true).optional(),
  toolCalls: toolCallsSchema.optional(),
  extra: extraSchema,
  /** Who wrote the extra fields. */
  by: z.string().optional(),
});
export type Answer = z.infer<typeof answerSchema>;

/** Departs from the usual way to try again. Times are in milliseconds. */
export interface RetryPolicy {
  /** From how many there would usually be. */
  retries(usual: number, configured: number | undefined): number;
  readonly shortestWait?: number;
  readonly longestWait?: number;
  applies?(error: TroupeError, usually: boolean): boolean;
}

/** How a request is sent. None of it is in the request's hash. */
export interface Manner extends Pick<ModelRequest, "params"> {
  /** Set to leave the messages unmerged and in their order, where the provider takes that. */
  readonly asGiven?: boolean;
  readonly retry?: RetryPolicy;
}

/** What a request asks for besides text. Without `tools`, none may be called. */
export type Wanted = Pick<ModelRequest, "schema" | "tools"> & Manner;

export interface Reply {
  readonly answer: Answer;
  readonly charge: Charge;
  /** The prompt as it was sent, and how it came from its parts. */
  readonly messages: readonly ChatMessage[];
  readonly form: readonly Form[];
}

/** A shorter wait at an endpoint's gate is not worth a line in the journal. */
const notableWait = 50;
const takeAnyOrder = ["openai", "azure", "scripted"];

export function hasNativeTools({ llm, refusesTools }: Model, { takesTools }: Provider): boolean {
  return Boolean(takesTools) && llm.native_tools !== false && !refusesTools;
}

/** Sends one request, once: through the endpoint's gate, within the budget and under the timeouts. */
export async function attempt(
  scope: Step,
  model: Model,
  fitted: Fitted,
  { schema, tools, params, asGiven }: Wanted,
): Promise<Reply> {
  const { run } = scope;
  const llm = { ...model.llm, max_token: fitted.maxTokens };
  const controller = new AbortController();
  const { signal } = controller;
  const stopListening = run.cancellation.onAbort(() => controller.abort(run.signal.reason));
  const reply = new ReplyText((event) =>
    scope.emit("text" in event ? { ...event, text: run.secrets.scrub(event.text) } : event),
  );
  const clock = new Deadline(llm, controller);
  let meter: Meter | undefined;
  let isSent = false;
  const heard = (piece: string): boolean => {
    if (signal.aborted || !clock.heard(piece)) return false;
    meter?.count(piece);
    return true;
  };
  const call: ModelCall = {
    role: scope.place.role,
    action: scope.place.action,
    signal,
    text: (piece) => heard(piece) && reply.add(piece),
    reasoning: (piece) => heard(piece) && reply.addReasoning(piece),
    alive: (piece) => void (piece ? heard(piece) : clock.heard(".")),
    usage: (usage) => meter?.report(usage),
    warn: (message) => scope.warn("PROVIDER", message),
    notice: (message, progress) => run.reporter.notice(scope.place, message, progress),
  };
  const checkBudget = (): void => {
    run.assertLive();
    if (run.ledger.exhausted()) throw run.budgetSpent();
  };

  try {
    checkBudget();
    const [provider, pricer] = await Promise.all([model.provider(), pricerOf(model.llm)]);
    await provider.prepare?.(llm, call);
    const queued = Date.now();
    meter = new Meter(scope, model, fitted, pricer);
    await meter.reserve(controller);
    const sent = await model.endpoint.admit(
      async () => {
        if (Date.now() - queued >= notableWait) scope.annotate("queued", {}, { began: queued });
        // Again, because the calls ahead in the queue have been paid for meanwhile.
        checkBudget();
        run.requestsInFlight += 1;
        isSent = true;
        clock.start();
        const isNative = tools && hasNativeTools(model, provider);
        const form: Form[] = [];
        if (!isNative && (tools || fitted.parts.some(({ toolCalls }) => toolCalls))) form.push("toolsAsText");
        if (llm.use_system_prompt === false) form.push("noSystem");
        else if (asGiven && takeAnyOrder.includes(llm.api_type) && (isNative || !tools)) form.push("asGiven");
        const messages = inForm(isNative ? inNativeForm(fitted.parts, llm) : fitted.parts, form, tools);
        // A run that the provider starts would otherwise wait for the budget that this request holds.
        const said = await outsideRuns(() =>
          provider.complete(
            {
              llm,
              messages,
              // A server that holds the reply to a schema leaves no way to call a tool.
              schema: llm.schema_mode === false || tools ? undefined : schema,
              ...(isNative && { tools }),
              ...(params && { params }),
            },
            call,
          ),
        );
        meter?.report(said?.usage);
        signal.throwIfAborted();
        return { said, messages, form, isNative };
      },
      signal,
      run.rateLimiter,
    );
    const { said, messages, form, isNative } = sent;
    model.endpoint.reached = true;
    const text = reply.finish();
    const flags = {
      ...(said?.cutOff && { cutOff: true as const }),
      ...(said?.refusal && { refusal: said.refusal }),
      ...(reply.reasoned && { reasoned: true as const }),
    };
    const called = said?.toolCalls?.length
      ? { text, toolCalls: said.toolCalls }
      : tools && callsInText(text, tools, !isNative);
    if (!called) return { answer: { text, model: llm.model, ...flags }, charge: meter.finish(), messages, form };
    if (called.text !== text) scope.emit({ type: "reset" });
    const toolCalls = withIds(check(toolCallsSchema, called.toolCalls, "Its tool calls", "MODEL_REFUSED"), scope.path);
    const hasExtra = said?.extra || toolCalls.some(({ extra }) => extra);
    const extras = hasExtra && { extra: said.extra, by: authorOf(llm) };
    const answer = { text: called.text, model: llm.model, ...flags, toolCalls, ...extras };
    return { answer, charge: meter.finish(said?.toolCalls), messages, form };
  } catch (error) {
    meter?.fail();
    if (reply.started) scope.emit({ type: "reset" });
    if (signal.aborted) throw signal.reason;
    if (error instanceof TroupeError) throw error;
    throw new TroupeError("MODEL_REFUSED", `The provider of ${llm.model} failed: ${messageOf(error)}`, {
      cause: error,
    });
  } finally {
    if (isSent) run.requestsInFlight -= 1;
    clock.stop();
    stopListening();
  }
}
