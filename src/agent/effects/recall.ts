import { z } from "zod";
import type { PromptPart } from "../../llm/chat.js";
import { embed } from "../../llm/embed.js";
import type { Model } from "../../llm/models.js";
import {
  type LongTermMemory,
  type MemoryEntry,
  memoryEntrySchema,
  splitIntoChunks,
  storageKey,
} from "../../memory/long-term-memory.js";
import type { Step, StepResult } from "../../run/step.js";
import { clip } from "../../util/text.js";
import type { Actor } from "../action.js";
import { logOf } from "../memory.js";
import type { AgentRun, AgentStep } from "../services.js";
import { longTermMemoryOf } from "./thread-memory.js";

const foundSchema = z.array(memoryEntrySchema).nullable();
/** So many of a role's latest messages are taken to be in its prompt already. */
const recentMessages = 30;
const defaultBatch = 64;
const maxQueryLength = 4000;
/** How much of each role's memory a run has handed to the store. */
const createCounts = (): Map<Actor, number> => new Map();

/** Stores what a role has come to remember. Call it only while none of its actions is running. */
export function keepMemories(run: AgentRun, role: Actor): void {
  const store = longTermMemoryOf(run, role);
  if (!store) return;
  const kept = run.services.state(createCounts);
  if (!kept.has(role)) run.onStop(() => kept.delete(role));
  const fresh = logOf(role.memory).items.slice(kept.get(role));
  store[storageKey].insert(fresh.map((message) => ({ ...message, content: run.secrets.scrub(message.content) })));
  kept.set(role, role.memory.size);
}

export interface Search {
  readonly store: LongTermMemory;
  /** Whose memories they are, for a notice. */
  readonly owner: string;
  readonly about: string;
  /** The embedding model. Asked for only when the search is not a recorded one. */
  model(): Model | undefined;
  /** How many entries to rank by meaning, and the least cosine that one of them may have. */
  readonly candidates: number;
  readonly minSimilarity?: number;
  /** `byMeaning` is absent if there is no embedding model. */
  choose(query: string, byMeaning?: readonly number[]): MemoryEntry[] | Promise<MemoryEntry[]>;
}

/** Recorded, so that a resumed step sends the same prompt whatever the store has learnt since. */
export async function searchMemory(parent: Step, search: Search): Promise<MemoryEntry[]> {
  const { store } = search;
  const { secrets, reporter } = parent.run;
  const query = clip(secrets.scrub(search.about.trim()), maxQueryLength);

  /** One request's worth of work. Null means that it went on embedding older entries, and more is to do. */
  async function advance(step: Step): Promise<StepResult<MemoryEntry[] | null>> {
    const model = search.model();
    let byMeaning: number[] | undefined;
    let notes: StepResult<unknown>["notes"];
    if (model && query !== "") {
      const { model: name, dimensions = "", embed_batch_size: batch = defaultBatch } = model.llm;
      const space = `${name} ${dimensions}`.trim();
      const missing = store[storageKey].withVectors(space, (vectors) => vectors.missing(batch));
      const isLast = missing.length < batch;
      if (!isLast)
        reporter.notice(
          step.place,
          `Embedding ${search.owner}'s older memories with ${name}, which is needed only once.`,
        );
      const { vectors, charge } = await embed(step, model, [
        ...missing.map(({ content }) => secrets.scrub(content)),
        ...(isLast ? [query] : []),
      ]);
      notes = { usage: charge };
      store[storageKey].addVectors(space, missing, vectors);
      if (!isLast) return { value: null, notes };
      byMeaning = store[storageKey].withVectors(space, (stored) =>
        stored.nearest(vectors.at(-1) ?? [], search.candidates, search.minSimilarity),
      );
    }
    const entries = (await search.choose(query, byMeaning)).map((entry) => ({
      ...entry,
      content: secrets.scrub(entry.content),
    }));
    step.emit({ type: "recall", memories: entries.map(({ content }) => content) });
    return { value: entries, notes };
  }

  let entries: MemoryEntry[] | null = null;
  while (!entries)
    entries = await parent.child({ kind: "recall", name: parent.numbered("recall"), schema: foundSchema }, advance);
  return entries;
}

/** The older entries of a role that bear on a query, as a part for the prompt. */
export async function recall(parent: AgentStep, role: Actor, about: string): Promise<PromptPart | undefined> {
  const { run } = parent;
  const store = longTermMemoryOf(run, role) as LongTermMemory;
  const known = new Set(
    role.memory.get(recentMessages).flatMap(({ content }) => splitIntoChunks(run.secrets.scrub(content))),
  );
  const candidates = store.limit + Math.min(known.size, 200);
  const entries = await searchMemory(parent, {
    store,
    owner: role.name,
    about,
    model: () => run.services.models.embeddingModel(),
    candidates,
    choose: (query, byMeaning) =>
      store[storageKey]
        .find(query, candidates, byMeaning)
        .filter(({ content }) => !known.has(content) && known.add(content))
        .slice(0, store.limit)
        .sort((a, b) => a.time - b.time || a.id - b.id),
  });
  if (entries.length === 0) return undefined;
  const lines = entries.map(({ time, sent_from, content }) => {
    const who = sent_from === role.name ? "you" : sent_from || "the user";
    return `- On ${new Date(time).toISOString().slice(0, 10)}, ${who} said: ${content}`;
  });
  return { role: "user", content: `You remember this from earlier. Use it where it helps.\n${lines.join("\n")}` };
}
