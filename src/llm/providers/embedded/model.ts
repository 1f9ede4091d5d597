import { availableParallelism } from "node:os";
import type { ChatWrapper, LlamaContext, LlamaContextSequence, LlamaModel, Token } from "node-llama-cpp";
import type { LlmSettings } from "../../../config/schema.js";
import { messageOf, TroupeError } from "../../../util/errors.js";
import { embeddedWindow } from "./describe.js";
import { keepSpaces } from "./detokenize.js";
import { isGguf } from "./gguf.js";
import { PromptCaches } from "./prompt-caches.js";
import type { Runtime } from "./runtime.js";
import type { ModelSource } from "./source.js";
import { chatTemplateFor } from "./template.js";

/** The library shifts a context that is nearly full, so ours is a little larger than the window. */
const headroom = 8;

/** A model in memory, with the prompts that it has read. */
export class LoadedModel {
  readonly template: ChatWrapper;
  readonly caches = new PromptCaches((size) => this.#createContext(size));

  private constructor(
    readonly runtime: Runtime,
    readonly weights: LlamaModel,
  ) {
    keepSpaces(weights);
    this.template = chatTemplateFor(runtime, weights);
  }

  static async load(runtime: Runtime, { kind, path }: ModelSource, signal: AbortSignal): Promise<LoadedModel> {
    let problem = "it is not a GGUF file";
    let cause: unknown;
    try {
      runtime.takeErrors();
      if (await isGguf(path))
        return new LoadedModel(runtime, await runtime.llama.loadModel({ modelPath: path, loadSignal: signal }));
    } catch (error) {
      signal.throwIfAborted();
      cause = error;
      problem = runtime.takeErrors()[0] ?? messageOf(error);
    }
    const [code, remedy] =
      kind === "disk"
        ? (["INVALID_CONFIG", "Set llm.model to a whole GGUF file of a chat model that fits in memory."] as const)
        : (["STORAGE_FAILED", "If the file is damaged, delete it and run again to fetch a new copy."] as const);
    throw new TroupeError(code, `Could not load the model ${path}: ${problem}. ${remedy}`, { cause });
  }

  windowFor(llm: LlmSettings): number {
    return Math.min(llm.context_length ?? embeddedWindow, this.weights.trainContextSize || Number.POSITIVE_INFINITY);
  }

  /** A sequence with as much of this prompt as has been read before, for the role that asks. */
  sequenceFor(llm: LlmSettings, role: string | undefined, prompt: Token[]): Promise<LlamaContextSequence> {
    return this.caches.sequenceFor(role, prompt, this.windowFor(llm) + headroom).catch((cause: unknown) => {
      throw new TroupeError(
        "INVALID_CONFIG",
        `Could not make a window of ${this.windowFor(llm)} tokens for ${llm.model}: ${messageOf(cause)}. ` +
          "Lower llm.context_length, or use a smaller model.",
        { cause },
      );
    });
  }

  async #createContext(contextSize: number): Promise<LlamaContext> {
    const { llama } = this.runtime;
    const { maxThreads } = llama;
    // A context never takes more threads than it was made with, nor is it made with more than `maxThreads`.
    llama.maxThreads = 0;
    try {
      const threads = Math.max(availableParallelism(), maxThreads);
      return await this.weights.createContext({ contextSize, threads });
    } finally {
      llama.maxThreads = maxThreads;
    }
  }
}
