import { availableParallelism } from "node:os";
import type { ChatWrapper, LlamaContextSequence, LlamaModel } from "node-llama-cpp";
import type { LlmSettings } from "../../config/schema.js";
import { messageOf, TroupeError } from "../../run/errors.js";
import { isGguf } from "./gguf.js";
import type { Runtime } from "./runtime.js";
import type { ModelSource } from "./source.js";
import { templateOf } from "./template.js";

/** Many models are trained for windows that would take more memory than their weights. */
const defaultWindow = 8192;
/** The library shifts a context that is nearly full, so ours is a little larger than the window. */
const headroom = 8;

/** A model in memory, with the one context that its calls take turns in. */
export class LoadedModel {
  readonly template: ChatWrapper;
  #current?: { readonly sequence: LlamaContextSequence; readonly threads: number };

  private constructor(
    readonly runtime: Runtime,
    readonly weights: LlamaModel,
  ) {
    this.template = templateOf(runtime, weights);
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
        : (["STORAGE_FAILED", "If the file is damaged, delete it and run again to fetch it anew."] as const);
    throw new TroupeError(code, `Could not load the model ${path}: ${problem}. ${remedy}`, { cause });
  }

  windowFor(llm: LlmSettings): number {
    return Math.min(llm.context_length ?? defaultWindow, this.weights.trainContextSize || Number.POSITIVE_INFINITY);
  }

  /** The context of the last call, with the prompt it has evaluated, unless these settings need another. */
  async sequenceFor(llm: LlmSettings): Promise<LlamaContextSequence> {
    const contextSize = this.windowFor(llm) + headroom;
    const threads = llm.threads ?? this.#defaultThreads();
    const current = this.#current;
    if (current?.threads === threads && current.sequence.contextSize >= contextSize) return current.sequence;

    await this.dropContext();
    const context = await this.weights.createContext({ contextSize, threads }).catch((cause: unknown) => {
      throw new TroupeError(
        "INVALID_CONFIG",
        `Could not make a window of ${this.windowFor(llm)} tokens for ${llm.model}: ${messageOf(cause)}. ` +
          "Lower llm.context_length, or use a smaller model.",
        { cause },
      );
    });
    this.#current = { sequence: context.getSequence(), threads };
    return this.#current.sequence;
  }

  async dropContext(): Promise<void> {
    const context = this.#current?.sequence.context;
    this.#current = undefined;
    await context?.dispose();
  }

  /** llama.cpp's threads spin while they wait for each other, so one without a core stalls them all. */
  #defaultThreads(): number {
    const cores = Math.min(this.runtime.llama.cpuMathCores, availableParallelism());
    return Math.min(Math.max(Math.floor(cores / 2), 1), 8);
  }
}
