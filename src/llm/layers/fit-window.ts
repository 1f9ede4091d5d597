import type { Step } from "../../run/step.js";
import { TroupeError } from "../../util/errors.js";
import { estimateTools } from "../context-window.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import type { Model } from "../models.js";

const maxRefits = 4;

/** Shortens the prompt to fit the context window, and shortens it further if the server says that it is too long. */
export const fitWindow: Layer<ChatRequest, ChatReply> = async (request, next, step) => {
  const { model, compaction } = request;
  let whole = request.parts;
  let fitted = model.window.fit(whole, estimateTools(request.tools));
  for (let refits = 0; ; refits++) {
    if (compaction && (fitted.dropped > 0 || compaction.isDue)) {
      whole = await compaction.compact(step, model, fitted.overhead);
      fitted = model.window.fit(whole, fitted.overhead);
    }
    try {
      const { parts, estimate, maxTokens, dropped } = fitted;
      const reply = await next({ ...request, parts, estimate, maxTokens });
      warnOfLosses(step, model, dropped, reply);
      return reply;
    } catch (error) {
      if (!(error instanceof TroupeError) || error.code !== "CONTEXT_OVERFLOW" || refits >= maxRefits) throw error;
      fitted = model.window.refit(whole, fitted, error);
    }
  }
};

function warnOfLosses(step: Step, { llm, window }: Model, dropped: number, { charge, prompt }: ChatReply): void {
  if (dropped > 0) {
    const what = "older messages are left out of the prompt. The role still remembers them.";
    step.warn(
      "HISTORY_TRIMMED",
      `The history of ${step.place.role} has outgrown the window of ${llm.model} (${window.size} tokens), so ${what}`,
    );
  }
  if (charge && prompt && !charge.estimated && prompt.estimate > 2000 && charge.inputTokens < prompt.estimate / 2) {
    const remedy = 'Set context_length to its real window, and reach Ollama with "api_type: ollama".';
    step.warn(
      "PROMPT_TRUNCATED",
      `${llm.model} counted less than half of the tokens that it was sent, so its server probably cut the prompt. ${remedy}`,
    );
  }
}
