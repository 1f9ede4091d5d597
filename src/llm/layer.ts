import type { Charge } from "../run/budget/ledger.js";
import type { EventBody } from "../run/reporting/events.js";
import type { Step } from "../run/step.js";
import type { TroupeError } from "../util/errors.js";
import type { Answer } from "./answer.js";
import type { PromptPart } from "./chat.js";
import type { BoundMiddleware } from "./middleware/types.js";
import type { Model } from "./models.js";
import type { ChatMessage, ModelReply, ModelRequest, Provider, ToolCall, ToolSpec } from "./provider.js";
import type { PromptForm } from "./tool-form.js";

export type Next<Request, Reply> = (request: Request) => Promise<Reply>;

/** One layer around a model call. It may change the request or the reply, and call `next` any number of times. */
export type Layer<Request, Reply> = (request: Request, next: Next<Request, Reply>, step: Step) => Promise<Reply>;

/** Puts layers around a function, the outermost first. */
export function compose<Request, Reply>(
  layers: readonly Layer<Request, Reply>[],
  innermost: (request: Request, step: Step) => Promise<Reply>,
): (request: Request, step: Step) => Promise<Reply> {
  return layers.reduceRight<typeof innermost>(
    (inner, layer) => (request, step) => layer(request, (changed) => inner(changed, step), step),
    innermost,
  );
}

/** Replaces the default rules for retries. Times are in milliseconds. */
export interface RetryPolicy {
  /** The maximum number of retries. `configured` is the config's `max_retries`. */
  retries(byDefault: number, configured: number | undefined): number;
  readonly minWait?: number;
  readonly maxWait?: number;
  applies?(error: TroupeError, byDefault: boolean): boolean;
}

/** What chat and embedding requests have in common. */
export interface BaseRequest {
  readonly model: Model;
  /** The estimated number of input tokens. */
  readonly estimate: number;
  readonly maxTokens?: number;
  readonly retry?: RetryPolicy;
  /** Set while middleware holds back the model's output. An error's message may quote that, so it is not reported. */
  readonly isWithheld?: boolean;
  /** Whether nobody waits for the reply any more. */
  readonly isAbandoned?: () => boolean;
  /** Ends one attempt. The `attempt` layer sets it, and the model's loaded provider. */
  readonly controller?: AbortController;
  readonly provider?: Provider;
  /** Called when more of the reply has arrived, with the text if there is any. */
  readonly onProgress?: (piece?: string) => void;
  readonly onUsage?: (usage: ModelReply["usage"]) => void;
}

export interface BaseReply {
  /** For the step to record with its result. Absent if middleware answered without a model. */
  readonly charge?: Charge;
  /** Tool calls as the provider gave them. They count as output, even if they were not streamed. */
  readonly nativeToolCalls?: readonly ToolCall[];
}

/** How a request is sent. None of it is in the request's hash. */
export interface RequestOptions extends Pick<ModelRequest, "params">, Pick<BaseRequest, "retry"> {
  /** Set to leave the messages unmerged and in their order, if the provider accepts that. */
  readonly asGiven?: boolean;
}

/** Gives a request's parts with a summary in place of the oldest. */
export interface Compaction {
  /** Set if it is needed even if the prompt fits. */
  readonly isDue: boolean;
  /** `step` is that of the call. `overhead` is the estimated tokens that go along with the parts. */
  compact(step: Step, model: Model, overhead: number): Promise<readonly PromptPart[]>;
}

/** Without `tools`, none may be called. */
export interface ChatOptions extends RequestOptions, Pick<ModelRequest, "schema" | "tools"> {
  readonly middleware?: BoundMiddleware;
  /** Called with each prompt that goes to a provider. */
  readonly onSend?: (prompt: SentPrompt) => void;
  /** Without it, history that does not fit is dropped. */
  readonly compaction?: Compaction;
  /** Set if this role answers a user in a conversation. */
  readonly speaker?: { readonly name: string; readonly profile: string };
  /** Takes the events of the streamed reply. By default they go to the step. */
  readonly emit?: (event: EventBody) => void;
}

export interface ChatRequest extends BaseRequest, ChatOptions {
  readonly parts: readonly PromptPart[];
  /** Set if middleware has changed the messages or the tools. */
  readonly isRewritten?: boolean;
}

/** A prompt as it was sent: `form` turns `parts` and `tools` into `messages`. */
export interface SentPrompt {
  readonly parts: readonly PromptPart[];
  readonly tools?: readonly ToolSpec[];
  readonly form: readonly PromptForm[];
  readonly messages: readonly ChatMessage[];
  readonly estimate: number;
}

export interface ChatReply extends BaseReply {
  readonly answer: Answer;
  /** The server's id of the reply and its name for the model. They go into traces, and are not saved. */
  readonly response?: Pick<ModelReply, "id" | "model">;
  /** Absent if middleware answered without a model. */
  readonly prompt?: SentPrompt;
  /** Set if middleware has run: the sum of `charge` and those that are already in the journal. */
  readonly totalCharge?: Charge;
}
