import { randomInt } from "node:crypto";
import type { ChatHistoryItem, LLamaChatGenerateResponseOptions, LlamaContextSequence, Token } from "node-llama-cpp";
import type { LlmSettings } from "../../../config/schema.js";
import { messageOf, TroupeError } from "../../../util/errors.js";
import type { ChatMessage, ModelCall, ModelReply, ModelRequest } from "../../provider.js";
import { grammarFor } from "./grammar.js";
import type { LoadedModel } from "./model.js";
import { RepetitionGuard } from "./repetition-guard.js";

const defaultMaxTokens = 1024;
/** llama.cpp cannot be interrupted inside a batch, so this bounds how long a cancelled call holds the model. */
const promptBatch = 128;

/** Answers one request. The caller ensures that only one runs at a time. */
export async function generate(model: LoadedModel, request: ModelRequest, call: ModelCall): Promise<ModelReply> {
  call.signal.throwIfAborted();
  try {
    return await model.runtime.threads.during(request.llm.threads, () => answer(model, request, call));
  } catch (cause) {
    call.signal.throwIfAborted();
    if (cause instanceof TroupeError) throw cause;
    await model.caches.clear();
    throw new TroupeError(
      "MODEL_REFUSED",
      `${request.llm.model} could not answer: ${messageOf(cause)}. Check that it is a chat model and fits in memory.`,
      { cause },
    );
  }
}

async function answer(
  model: LoadedModel,
  { llm, messages, schema }: ModelRequest,
  call: ModelCall,
): Promise<ModelReply> {
  if (messages.some(({ images }) => images?.length)) {
    throw new TroupeError("MODEL_REFUSED", "The embedded model cannot see images. Use a vision model on a server.");
  }
  const { library, llama } = model.runtime;
  const chatHistory = [...messages, { role: "assistant", content: "" } as const].map(historyItem);
  const prompt = model.template.generateContextState({ chatHistory }).contextText.tokenize(model.weights.tokenizer);
  const window = model.windowFor(llm);
  if (prompt.length >= window) {
    const remedy =
      window < model.weights.trainContextSize ? "raise llm.context_length" : "use a model with a larger window";
    throw new TroupeError(
      "CONTEXT_OVERFLOW",
      `The prompt has ${prompt.length} tokens, and the window of ${llm.model} holds ${window}, reply included. ` +
        `Shorten the prompt, or ${remedy}.`,
      { overflow: { window, promptTokens: prompt.length } },
    );
  }
  const maxTokens = Math.min(llm.max_token ?? defaultMaxTokens, window - prompt.length);
  const grammar = schema && (await llama.createGrammar({ grammar: grammarFor(schema) }));
  const guard = schema && new RepetitionGuard(model);

  const sequence = await model.sequenceFor(llm, call.role, prompt);
  // Reading a long prompt may take longer than the default timeout, which is meant for a server that hangs.
  const onBatch = llm.timeout || llm.idle_timeout ? undefined : () => call.alive();
  const cachedInputTokens = await readPrompt(sequence, prompt, call.signal, onBatch);
  const outputBefore = sequence.tokenMeter.usedOutputTokens;
  const written = (): number => sequence.tokenMeter.usedOutputTokens - outputBefore;
  const chat = new library.LlamaChat({
    contextSequence: sequence,
    chatWrapper: model.template,
    autoDisposeSequence: false,
  });
  try {
    const { metadata } = await chat.generateResponse(chatHistory, {
      ...sampling(llm),
      maxTokens,
      grammar,
      tokenBias: guard && (() => guard.bias()),
      contextShift: { size: 1 },
      signal: call.signal,
      onTextChunk(piece) {
        guard?.read(piece);
        if (piece !== "" && !call.signal.aborted) call.text(piece);
      },
    });
    const cutOff = metadata.stopReason === "maxTokens";
    if (guard?.intervened)
      call.warn(`${llm.model} kept repeating itself in a structured reply, so that part was ended.`);
    return { usage: { inputTokens: prompt.length, outputTokens: written(), cachedInputTokens }, cutOff };
  } finally {
    chat.dispose();
  }
}

function historyItem({ role, content }: ChatMessage): ChatHistoryItem {
  if (role === "assistant") return { type: "model", response: content === "" ? [] : [content] };
  return { type: role, text: content };
}

/** Evaluates what is new in the prompt, and returns how many tokens were there already. */
async function readPrompt(
  sequence: LlamaContextSequence,
  prompt: Token[],
  signal: AbortSignal,
  onBatch?: () => void,
): Promise<number> {
  // The last token is left to the generation, which starts from it.
  const head = prompt.slice(0, -1);
  const readBefore = sequence.tokenMeter.usedInputTokens;
  await sequence.adaptStateToTokens(head, false);
  for (let start = sequence.nextTokenIndex; start < head.length; start += promptBatch) {
    signal.throwIfAborted();
    await sequence.evaluateWithoutGeneratingNewTokens(head.slice(start, start + promptBatch));
    onBatch?.();
  }
  return Math.max(head.length - (sequence.tokenMeter.usedInputTokens - readBefore), 0);
}

type Sampling = Pick<
  LLamaChatGenerateResponseOptions,
  "temperature" | "topP" | "topK" | "seed" | "customStopTriggers" | "repeatPenalty"
>;

function sampling(llm: LlmSettings): Sampling {
  const { repetition_penalty, presence_penalty, frequency_penalty, seed = -1 } = llm;
  return {
    temperature: llm.temperature ?? 0,
    topP: llm.top_p,
    topK: llm.top_k,
    // The library's own default is the current second, which would make samples taken together identical.
    seed: seed < 0 ? randomInt(2 ** 31) : seed % (2 ** 32 - 1),
    customStopTriggers: llm.stop?.filter((stop) => stop !== ""),
    repeatPenalty: Boolean(repetition_penalty || presence_penalty || frequency_penalty) && {
      penalty: repetition_penalty || 1,
      presencePenalty: presence_penalty,
      frequencyPenalty: frequency_penalty,
    },
  };
}
