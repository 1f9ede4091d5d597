// How long a role takes to recall from 100,000 memories. docs/memory.md holds the figures.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Action, LongTermMemory, Role, registerProvider, Team } from "troupe";
import { report } from "./report.js";

const [entries, vocabulary, dimensions, queries] = [100_000, 50_000, 384, 100];

function randomFrom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

// Words as common as those of real text, by Zipf's law.
const random = randomFrom(1);
const sentence = (words: number): string =>
  Array.from({ length: words }, () => `w${Math.floor(vocabulary ** random())}`).join(" ");
const texts = Array.from({ length: entries }, () => sentence(30));

// Stands in for the embedding server, whose time is not ours. Texts that share words get close vectors.
const wordVectors = new Map<string, Float32Array>();
function embed(text: string): number[] {
  const sum = new Float64Array(dimensions);
  for (const word of new Set(text.split(" "))) {
    const vector = wordVectors.get(word) ?? Float32Array.from(sum, () => random() - 0.5);
    wordVectors.set(word, vector);
    for (let at = 0; at < dimensions; at++) sum[at] = (sum[at] as number) + (vector[at] as number);
  }
  return Array.from(sum);
}
registerProvider("bench", {
  complete: async () => ({}),
  embed: async (request) => ({ vectors: request.texts.map(embed) }),
});

/**
 * Measures from the start of a turn until its memories are recalled. That includes storing the message that woke it.
 */
async function recall(
  longTermMemory: LongTermMemory,
  idea: string,
  byMeaning: boolean,
): Promise<[number, readonly string[]]> {
  const idle = Object.assign(new Action({ name: "Idle" }), { run() {} });
  const config = {
    llm: { api_type: "bench" },
    ...(byMeaning && { embedding: { model: "e", embed_batch_size: 2000 } }),
  };
  const team = new Team({ config, storage: false }).hire(new Role({ actions: [idle], longTermMemory }));
  let start = 0;
  let found: [number, readonly string[]] = [Number.NaN, []];
  team.events$.subscribe((event) => {
    if (event.type === "turnStart") start = performance.now();
    if (event.type === "recall") found = [performance.now() - start, event.memories];
  });
  await team.run({ idea });
  return found;
}

const root = mkdtempSync(join(tmpdir(), "troupe-bench-"));
try {
  const memory = new LongTermMemory({ namespace: "bench", path: join(root, "memory.db") });
  await memory.add(texts);
  for (const [what, byMeaning] of [
    ["by keywords", false],
    ["by keywords and embeddings", true],
  ] as const) {
    await recall(memory, "w1", byMeaning);
    const times: number[] = [];
    let hits = 0;
    for (let query = 0; query < queries; query++) {
      const target = texts[Math.floor(random() * entries)] as string;
      const [time, found] = await recall(
        memory,
        `${target.split(" ").slice(0, 12).join(" ")} ${sentence(8)}`,
        byMeaning,
      );
      times.push(time);
      if (found.includes(target)) hits++;
    }
    times.sort((a, b) => a - b);
    report(`Recall from 100,000 memories ${what}, median`, times[queries / 2] as number, " ms", 50);
    report("  95th percentile", times[queries * 0.95] as number, " ms", 50);
    console.log(`  The entry that a query was made from was recalled ${hits} times of ${queries}.`);
    if (hits < queries * 0.9) throw new Error("Recall is quick because it is wrong.");
  }
} finally {
  rmSync(root, { recursive: true, force: true });
}
