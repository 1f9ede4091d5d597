import PQueue from "p-queue";
import type { LlmSettings } from "../../../config/schema.js";
import type { Provider } from "../../provider.js";
import { generate } from "./generate.js";
import { LoadedModel } from "./model.js";
import { obtain } from "./obtain.js";
import type { ProgressListener } from "./progress.js";
import { runtime } from "./runtime.js";
import { SharedJob, untilAborted } from "./shared-job.js";
import { type ModelSource, resolveSource } from "./source.js";

const models = new Map<string, SharedJob<LoadedModel>>();
// One queue for all models, because they compete for the same cores.
const queue = new PQueue({ concurrency: 1 });

function modelFor(source: ModelSource, llm: LlmSettings, caller: ProgressListener): Promise<LoadedModel> {
  caller.signal.throwIfAborted();
  let job = models.get(source.path);
  if (job === undefined || job.isSpent) {
    job = new SharedJob(async (listener) => {
      const started = await runtime();
      listener.signal.throwIfAborted();
      await obtain(source, llm.proxy, listener);
      const model = await LoadedModel.load(started, source, listener.signal);
      started.llama.onDispose.createListener(() => models.delete(source.path));
      return model;
    });
    models.set(source.path, job);
  }
  return job.join(caller);
}

/** Runs a model in this process. docs/embedded-model.md describes it. */
export const embedded: Provider = {
  async prepare(llm, call) {
    const source = resolveSource(llm.model);
    if (source.kind === "published") {
      call.notice(
        `${source.model.name} is a small model for trying things out. ` +
          "Name a better one in config2.yaml, or write that file with `troupe --init-config`.",
      );
    }
    await modelFor(source, llm, call);
  },

  async complete(request, call) {
    const model = await modelFor(resolveSource(request.llm.model), request.llm, call);
    // Given the signal, the queue would start the next call while a cancelled one is still inside llama.cpp.
    return untilAborted(
      queue.add(() => generate(model, request, call)),
      call.signal,
    );
  },
};
