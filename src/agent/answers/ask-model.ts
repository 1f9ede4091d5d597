import type { Answer } from "../../llm/answer.js";
import { complete } from "../../llm/complete.js";
import type { ChatOptions, SentPrompt } from "../../llm/layer.js";
import type { Model } from "../../llm/models.js";
import type { Summary } from "../../run/context/summaries.js";
import { type Caller, placeOf } from "../caller.js";
import { bindMiddleware } from "../middleware/bind.js";
import type { AgentRequest } from "../request-key.js";
import { limitsOf, type SavedAnswer, savedAnswerSchema } from "./cut-off.js";
import { noteBegan } from "./note-began.js";
import { PromptLog, type StoredPrompt, storedPromptSchema } from "./prompt-log.js";

type Prompt = Pick<SentPrompt, "parts" | "tools"> & Partial<Pick<SentPrompt, "form">>;

/** In any other form, a prompt with no parts would be read back with a message added. */
const nothingSent: Prompt = { parts: [], form: ["asGiven", "byMiddleware"] };

/** Whether middleware made a saved prompt, so that it cannot be compared with what the caller asks for. */
export function isByMiddleware(prompt: unknown): boolean {
  const parts = storedPromptSchema.safeParse(prompt).data ?? [];
  return parts.some((part) => "form" in part && part.form.includes("byMiddleware"));
}

interface CallNotes {
  /** See the event "callStart". */
  readonly returned?: boolean;
  /** The call whose tool results this one brings back. */
  readonly follows?: string;
  /** Set if the call writes a summary, which is then recorded with its answer. */
  readonly toSummary?: (answer: Answer) => Summary;
}

/** One model call, as a step. */
export function askModel(
  caller: Caller,
  name: string,
  model: Model,
  request: AgentRequest,
  options: ChatOptions,
  { follows, returned, toSummary }: CallNotes,
): Promise<SavedAnswer> {
  const { step: parent, role, committedLength = 0 } = caller;
  const { ledger, secrets, services, store } = parent.run;
  const middleware = bindMiddleware(caller, "call");
  // Middleware may take text out of a prompt, so then only what has gone to a provider is saved.
  let lastPrompt: Prompt = middleware ? nothingSent : { parts: request.parts, tools: options.tools };
  const onSend = (prompt: SentPrompt): void => {
    lastPrompt = prompt;
  };
  const save = (log: PromptLog, { parts, tools, form }: Prompt): StoredPrompt =>
    log.record(role.name, parts, committedLength, { tools, follows, form });
  const spec = {
    kind: "call",
    name,
    schema: savedAnswerSchema,
    isInterchangeable: true,
    place: { ...placeOf(caller), call: parent.pathOf(name) },
    input: request,
    // In a log of its own, since later prompts must not build on one that may never reach the journal.
    notes: () => ({ prompt: save(new PromptLog(secrets.scrub), lastPrompt) }),
  } as const;
  return parent.child<SavedAnswer>(spec, async (step) => {
    const asked = model.llm.model;
    noteBegan(caller);
    step.emit({ type: "callStart", model: asked, ...(returned && { returned }) });
    try {
      const reply = await complete(
        step,
        model,
        request.parts,
        middleware ? { ...options, middleware, onSend } : options,
      );
      const { answer, charge, totalCharge: usage = charge, prompt = lastPrompt } = reply;
      return {
        // The request's key has the model that was asked in it, so a fallback's answer names that one too.
        value: {
          ...answer,
          ...(answer.cutOff && { limits: limitsOf(model) }),
          ...(answer.model !== asked && { insteadOf: asked }),
          ...(toSummary && { summary: toSummary(answer) }),
        },
        notes: { usage: charge, prompt: store && save(services.prompts, prompt) },
        onRecorded: () => step.emit({ type: "callEnd", model: answer.model as string, usage, total: ledger.usage }),
      };
    } catch (error) {
      step.emit({ type: "callEnd", model: asked, total: ledger.usage });
      throw error;
    }
  });
}
