import { capabilitiesOf } from "../config/api-types.js";
import { addModelSecrets } from "../config/secrets.js";
import { runUntilStop } from "../run/lifecycle.js";
import type { RunEvent } from "../run/reporting/events.js";
import { Run } from "../run/run.js";
import type { Step } from "../run/step.js";
import { messageOf } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { complete } from "./complete.js";
import { ContextWindow } from "./context-window.js";
import type { ChatOptions, ChatReply } from "./layer.js";
import { hasNativeTools } from "./layers/text-protocol.js";
import type { Model } from "./models.js";
import type { ChatMessage } from "./provider.js";

export interface Probe {
  readonly feature: string;
  readonly works: boolean;
  readonly detail?: string;
}

// The prompt does not mention this shape, so only a server that enforces it can produce it.
const secretShape = {
  type: "object",
  properties: { mark: { type: "string", enum: ["k7"] } },
  required: ["mark"],
  additionalProperties: false,
};
const weatherTool = {
  name: "get_weather",
  description: "Gives the current weather in a city.",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};
const redSquare =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX/AAAZ4gk3AAAAD0lEQVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC";

/** Tries a model with four small requests, and says what it can do. If the first fails, that is all there is to say. */
export async function probeModel(configured: Model, onEvent: (event: RunEvent) => void): Promise<Probe[]> {
  const { inProcess } = capabilitiesOf(configured.llm.api_type);
  // Room for a reasoning model to think, but not for any model to run up a bill.
  const llm = {
    ...configured.llm,
    max_retries: 0,
    max_token: inProcess ? 48 : Math.min(configured.llm.max_token ?? 1024, 1024),
  };
  const model: Model = { ...configured, llm, window: new ContextWindow(llm), fallback: undefined };

  async function send(message: Omit<ChatMessage, "role">, options?: ChatOptions) {
    const run = new Run("probe", () => undefined);
    const events: RunEvent[] = [];
    addModelSecrets(llm, run.secrets);
    run.reporter.events$.subscribe((event) => {
      events.push(event);
      onEvent(event);
    });
    let completion: ChatReply | undefined;
    const schedule = async (step: Step): Promise<"done"> => {
      completion = await complete(step, model, [{ role: "user", ...message }], options);
      return "done";
    };
    const error = await runUntilStop(run, { begin: () => ({}), schedule, snapshot: () => [] }).then(
      () => undefined,
      messageOf,
    );
    return {
      ...completion,
      error,
      count: (type: RunEvent["type"]) => events.filter((event) => event.type === type).length,
    };
  }

  const chat = await send({ content: "Count from one to five in words." });
  if (!chat.charge) return [{ feature: "chat", works: false, detail: chat.error }];
  const shaped = await send({ content: "Say hello." }, { schema: secretShape });
  const tooled = await send({ content: "What is the weather in Oslo? Use your tool." }, { tools: [weatherTool] });
  const calledIt = tooled.answer?.toolCalls?.[0]?.name === weatherTool.name;
  const isNative = hasNativeTools(model, await model.provider());
  const seen = await send({ content: "Name the colour of this image in one word.", images: [redSquare] });
  const isEnforced = JSON.stringify(tryJson(shaped.answer?.text ?? "")) === '{"mark":"k7"}';
  const sawIt = /\bred\b/i.test(seen.answer?.text ?? "");
  const { cost, estimated } = chat.charge;
  return [
    { feature: "chat", works: true },
    { feature: "streaming", works: chat.count("token") > 1 },
    { feature: "usage", works: !estimated, detail: estimated && "token counts will be estimated" },
    {
      feature: "price",
      works: cost !== null,
      detail: cost === null ? "set input_price and output_price to use a budget in dollars" : undefined,
    },
    {
      feature: "schema mode",
      works: isEnforced,
      detail: isEnforced ? undefined : (shaped.error ?? "the prompt alone will ask for JSON"),
    },
    {
      feature: "tools",
      works: calledIt,
      detail:
        tooled.error ?? (calledIt ? (isNative ? undefined : "through the prompt") : "it did not call a test tool"),
    },
    { feature: "reasoning", works: chat.count("reasoning") > 0 },
    {
      feature: "images",
      works: sawIt,
      detail: sawIt ? undefined : (seen.error ?? "it did not name the colour of a test image"),
    },
  ];
}
