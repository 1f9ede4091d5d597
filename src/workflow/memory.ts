import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { searchMemory } from "../agent/effects/recall.js";
import { vendorAt } from "../config/api-types.js";
import { type ConfigData, layerOf } from "../config/config.js";
import type { Block } from "../config/layer.js";
import type { GraphContext } from "../graph/graph-context.js";
import { Database } from "../memory/database.js";
import { LongTermMemory } from "../memory/long-term-memory.js";
import { TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { clip } from "../util/text.js";
import type { Firing, Loading, Shared } from "./chart.js";
import type { Report } from "./file/report.js";
import type { ConfigOf, StoreSpec } from "./file/schema.js";
import { indexFiles, sourcesOf } from "./file-memory.js";
import { configOf, endpointOf, foreignHost } from "./nodes/model.js";
import type { Note, Output } from "./note.js";

type Use = ConfigOf<"agent">["memories"][number] & { readonly store: Store };

const mostExchanges = 1000;
const shortestExchange = 20;
const noMem0 = "is a hosted Mem0 store, which Troupe does not provide";

/** An entry of a graph's `memory`, kept in a long-term memory. */
export class Store {
  readonly #spec: StoreSpec;
  readonly #embedding: Block | undefined;
  /** Set for one that outlasts the run. */
  readonly #namespace: string | undefined;

  constructor(spec: StoreSpec, loading: Loading) {
    const { report, checks } = loading;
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
      this.#embedding = embeddingOf(spec.config, report);
      checks.push(({ run }) => run.services.models.embeddingOf(this.#embedding));
    }
    if (spec.type === "file") {
      const sources = sourcesOf(spec.config.file_sources, loading);
      const { base_url = "" } = spec.config.embedding ?? {};
      const spot = report.at(spec.config.embedding ?? spec, "base_url");
      const host = !vendorAt(base_url) && foreignHost(spot, base_url);
      if (host)
        report.warn(
          spot,
          "KEY_EXPOSED",
          `the files of "${spec.name}" would be sent to ${host}, which this file names. Run it only if you trust that host.`,
        );
      this.#namespace = `workflow files ${shortHash(JSON.stringify(sources))}`;
      checks.push(
        (play) =>
          play.run.isRunning && !play.run.isDryRun && indexFiles(this.#open(play, ""), sources, loading.folder, play),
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

  get shared(): Shared {
    return this.#namespace ?? this;
  }

  async read({ top_k, similarity_threshold }: Use, about: string, { play, instance }: Firing): Promise<string[]> {
    const store = this.#open(play, instance);
    const isBlackboard = this.#spec.type === "blackboard";
    const entries = await searchMemory(play.callerFor({ name: this.name }).step, {
      store,
      about,
      owner: this.name,
      model: () => (isBlackboard ? undefined : play.run.services.models.embeddingOf(this.#embedding)),
      candidates: 3 * top_k,
      leastSimilarity: similarity_threshold,
      async choose(query, byMeaning) {
        if (isBlackboard) return (await store.list({ limit: top_k })).reverse();
        // Keywords reorder what is close in meaning, and add nothing to it.
        const found = store.find(query, 6 * top_k, byMeaning).filter(({ id }) => byMeaning?.includes(id) ?? true);
        return found.slice(0, top_k);
      },
    });
    return entries.map(({ content }) => content);
  }

  /** A resumed run does this again, and each output is kept once. */
  write(play: GraphContext, firing: string, outputs: readonly Output[]): void {
    const spec = this.#spec;
    if (spec.type === "file" || play.run.isDryRun) return;
    const { identity, secrets } = play.run;
    const store = this.#open(play, play.path);
    const isWhole = spec.type === "blackboard";
    const squeezed = (text = ""): string => clip(secrets.scrub(text), 250).replace(/\s+/g, " ").trim();
    const sightings = outputs.map(({ text, about }, index) => ({
      id: shortHash(JSON.stringify([identity.id, play.path, firing, index]), 32),
      sent_from: firing.replace(/#\d+$/, ""),
      content: isWhole ? secrets.scrub(text) : `Input: ${squeezed(about)}\nOutput: ${squeezed(text)}`,
      isWhole,
    }));
    store.keep(sightings.filter(({ content }) => isWhole || content.length >= shortestExchange));
    store.keepNewest(isWhole ? spec.config.max_items : mostExchanges);
  }

  #open(play: GraphContext, instance: string): LongTermMemory {
    if (this.#spec.type === "mem0")
      throw new TroupeError("INVALID_CONFIG", `The memory "${this.name}" ${noMem0}. Use the type simple.`);
    if (this.#namespace) return new LongTermMemory({ namespace: this.#namespace });
    const namespace = `${this.name} ${shortHash(`${play.run.identity.id} ${instance}`)}`;
    // A dry run never searches it, so it needs no file.
    if (play.run.isDryRun) return new LongTermMemory({ namespace });
    return new LongTermMemory({ namespace, path: play.keptFor(Store, () => fileOfRun(play)) });
  }
}

/** Beside the journal, or on a worker beside the workspace, so that no embedding is paid for again after a stop. */
function fileOfRun({ run }: GraphContext): string {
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

function embeddingOf(
  { embedding }: Extract<StoreSpec, { type: "simple" }>["config"],
  report: Report,
): Block | undefined {
  if (!embedding) return undefined;
  if (embedding.provider.toLowerCase() === "local") {
    const problem =
      "there is no local embedding provider, so the config's embedding is used, or else keywords. For a local model, use ollama.";
    return report.warn(report.at(embedding, "provider"), "UNSUPPORTED", problem);
  }
  const settings = endpointOf(embedding, report).set("model", [embedding.model, report.at(embedding, "model")]);
  return layerOf(configOf("embedding", settings, report.at(embedding)) as ConfigData, "").embedding;
}

export function storesOf({ memories }: ConfigOf<"agent">, stores: ReadonlyMap<string, Store>, report: Report): Use[] {
  return memories.flatMap((use) => {
    const store = stores.get(use.name);
    if (!store)
      report.unknown(report.at(use, "name"), "memory", use.name, stores.keys(), "Declare it under the graph's memory.");
    return store && (use.read || use.write) ? { ...use, store } : [];
  });
}

/** What a node's stores have to say at one stage, in the frame that ChatDev's prompts refer to. Empty if nothing. */
export async function memoryBlock(
  uses: readonly Use[],
  stage: Use["retrieve_stage"][number],
  input: readonly Note[],
  firing: Firing,
): Promise<string> {
  const sections: string[] = [];
  for (const use of uses) {
    if (!use.read || (use.retrieve_stage.length > 0 && !use.retrieve_stage.includes(stage))) continue;
    // Without the labels, whose words every entry would share.
    const found = await use.store.read(use, input.map(({ text }) => text).join("\n\n"), firing);
    if (found.length > 0)
      sections.push([`--- ${use.name} ---`, ...found.map((text, index) => `${index + 1}. ${text}`)].join("\n"));
  }
  return sections.length === 0
    ? ""
    : ["===== Related Memories =====", ...sections, "===== End of Memory ====="].join("\n\n");
}
