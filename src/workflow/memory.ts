import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { searchMemory } from "../agent/effects/recall.js";
import { findVendor } from "../config/api-types.js";
import { type ConfigData, toLayer } from "../config/config.js";
import type { Block } from "../config/layer.js";
import type { GraphContext } from "../graph/graph-context.js";
import { Database } from "../memory/database.js";
import { LongTermMemory, storageKey } from "../memory/long-term-memory.js";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { clip } from "../util/text.js";
import type { LoadContext, NodeExecution, SharedResource, WritableStore } from "./compiled-workflow.js";
import type { Report } from "./file/report.js";
import type { ConfigOf, StoreSpec } from "./file/schema.js";
import { indexFiles, resolveSources } from "./file-memory.js";
import type { NodeOutput, WorkflowMessage } from "./message.js";
import { foreignHost, resolveEndpoint, toConfig } from "./nodes/model.js";

type MemoryUse = ConfigOf<"agent">["memories"][number] & { readonly store: MemoryStore };

const maxExchanges = 1000;
const minExchangeLength = 20;
const noMem0 = "is a hosted Mem0 store, which Troupe does not provide";

/** An entry of a graph's `memory`, kept in a long-term memory. */
export class MemoryStore implements WritableStore {
  readonly #spec: StoreSpec;
  readonly #embedding: Block | undefined;
  /** Set for a store that persists across runs. */
  readonly #namespace: string | undefined;

  constructor(spec: StoreSpec, loadContext: LoadContext) {
    const { report, checks } = loadContext;
    this.#spec = spec;
    if (spec.type === "mem0") {
      report.warn(
        report.at(spec),
        "UNSUPPORTED",
        `the memory "${spec.name}" ${noMem0}. A node that uses it fails. Use the type simple.`,
      );
      return;
    }
    if (spec.type !== "blackboard") {
      this.#embedding = embeddingConfig(spec.config, report);
      checks.push(({ run }) => run.services.models.embeddingModel(this.#embedding));
    }
    if (spec.type === "file") {
      const sources = resolveSources(spec.config.file_sources, loadContext);
      const { base_url = "" } = spec.config.embedding ?? {};
      const location = report.at(spec.config.embedding ?? spec, "base_url");
      const host = !findVendor(base_url) && foreignHost(location, base_url);
      if (host)
        report.warn(
          location,
          "KEY_EXPOSED",
          `the files of "${spec.name}" would be sent to ${host}, which this file names. Run it only if you trust that host.`,
        );
      this.#namespace = `workflow files ${shortHash(JSON.stringify(sources))}`;
      checks.push(
        (context) =>
          context.run.isRunning &&
          !context.run.isDryRun &&
          indexFiles(this.#open(context, ""), sources, loadContext.folder, context),
      );
    } else if (spec.config.memory_path !== undefined && spec.config.memory_path !== "auto") {
      const path = spec.config.memory_path;
      this.#namespace = `workflow ${path}`;
      if (existsSync(path))
        report.warn(
          report.at(spec.config, "memory_path"),
          "UNSUPPORTED",
          `${path} is neither read nor changed. This memory is kept in storage/memory.db, under that name.`,
        );
    }
  }

  get name(): string {
    return this.#spec.name;
  }

  get shared(): SharedResource {
    return this.#namespace ?? this;
  }

  async read(
    { top_k, similarity_threshold }: MemoryUse,
    about: string,
    { context, instance }: NodeExecution,
  ): Promise<string[]> {
    const store = this.#open(context, instance);
    const isBlackboard = this.#spec.type === "blackboard";
    const entries = await searchMemory(context.step, {
      store,
      about,
      owner: this.name,
      model: () => (isBlackboard ? undefined : context.run.services.models.embeddingModel(this.#embedding)),
      candidates: 3 * top_k,
      minSimilarity: similarity_threshold,
      async choose(query, byMeaning) {
        if (isBlackboard) return (await store.list({ limit: top_k })).reverse();
        // Keywords only reorder the entries that the embedding search found.
        const found = store[storageKey]
          .find(query, 6 * top_k, byMeaning)
          .filter(({ id }) => byMeaning?.includes(id) ?? true);
        return found.slice(0, top_k);
      },
    });
    return entries.map(({ content }) => content);
  }

  /** A resume calls this again, so each output has an id by which it is stored only once. */
  write(context: GraphContext, stepName: string, outputs: readonly NodeOutput[]): void {
    const spec = this.#spec;
    if (spec.type === "file" || context.run.isDryRun) return;
    const { identity, secrets } = context.run;
    const store = this.#open(context, context.path);
    const isWhole = spec.type === "blackboard";
    const shorten = (text = ""): string => clip(secrets.scrub(text), 250).replace(/\s+/g, " ").trim();
    const entries = outputs.map(({ text, about }, index) => ({
      id: shortHash(JSON.stringify([identity.id, context.path, stepName, index]), 32),
      sent_from: stepName.replace(/#\d+$/, ""),
      content: isWhole ? secrets.scrub(text) : `Input: ${shorten(about)}\nOutput: ${shorten(text)}`,
      isWhole,
    }));
    store[storageKey].insert(entries.filter(({ content }) => isWhole || content.length >= minExchangeLength));
    store[storageKey].keepNewest(isWhole ? spec.config.max_items : maxExchanges);
  }

  #open(context: GraphContext, instance: string): LongTermMemory {
    if (this.#spec.type === "mem0")
      throw new TroupeError("INVALID_CONFIG", `The memory "${this.name}" ${noMem0}. Use the type simple.`);
    if (this.#namespace) {
      const store = new LongTermMemory({ namespace: this.#namespace });
      if (this.#spec.type === "file") store[storageKey].neverCopy();
      return store;
    }
    const namespace = `${this.name} ${shortHash(`${context.run.identity.id} ${instance}`)}`;
    // A dry run never searches it, so it needs no file.
    if (context.run.isDryRun) return new LongTermMemory({ namespace });
    return new LongTermMemory({ namespace, path: context.stateFor(MemoryStore, () => openRunDatabase(context)) });
  }
}

/** Next to the journal, or on a worker next to the workspace, so that a resume pays for no embedding again. */
function openRunDatabase({ run }: GraphContext): string {
  const { store, identity } = run;
  const besideWorkspace = (): string => `${run.services.workspace.path}.memory-${Date.parse(identity.started)}`;
  const folder = store ? (store.folder ?? besideWorkspace()) : mkdtempSync(join(tmpdir(), "troupe-memory-"));
  const { path } = new LongTermMemory({ namespace: "any", path: join(folder, "memory.db") });
  run.onStop(() => {
    Database.close(path);
    if (!store) rmSync(folder, { recursive: true, force: true });
  });
  return path;
}

function embeddingConfig(
  { embedding }: Extract<StoreSpec, { type: "simple" }>["config"],
  report: Report,
): Block | undefined {
  if (!embedding) return undefined;
  if (embedding.provider.toLowerCase() === "local") {
    const problem =
      "there is no local embedding provider, so the config's embedding is used, or else keywords. For a local model, use ollama.";
    return report.warn(report.at(embedding, "provider"), "UNSUPPORTED", problem);
  }
  const settings = resolveEndpoint(embedding, report).set("model", [embedding.model, report.at(embedding, "model")]);
  return toLayer(toConfig("embedding", settings, report.at(embedding)) as ConfigData, "").embedding;
}

export function resolveMemories(
  { memories }: ConfigOf<"agent">,
  stores: ReadonlyMap<string, MemoryStore>,
  report: Report,
): MemoryUse[] {
  return memories.flatMap((use) => {
    const store = stores.get(use.name);
    if (!store)
      report.unknown(report.at(use, "name"), "memory", use.name, stores.keys(), "Declare it under the graph's memory.");
    return store && (use.read || use.write) ? { ...use, store } : [];
  });
}

/** What a node's stores recall at one `retrieve_stage`, in the format that ChatDev's prompts refer to. It may be empty. */
export async function memoryBlock(
  uses: readonly MemoryUse[],
  stage: MemoryUse["retrieve_stage"][number],
  input: readonly WorkflowMessage[],
  execution: NodeExecution,
): Promise<string> {
  const sections: string[] = [];
  for (const use of uses) {
    if (!use.read || (use.retrieve_stage.length > 0 && !use.retrieve_stage.includes(stage))) continue;
    // Without the labels, whose words every entry would share.
    const found = await use.store.read(use, input.map(({ text }) => text).join("\n\n"), execution);
    if (found.length > 0)
      sections.push([`--- ${use.name} ---`, ...found.map((text, index) => `${index + 1}. ${text}`)].join("\n"));
  }
  return sections.length === 0
    ? ""
    : ["===== Related Memories =====", ...sections, "===== End of Memory ====="].join("\n\n");
}
