import { readdirSync } from "node:fs";
import { LongTermMemory, Team } from "troupe";
import { evaluate } from "troupe/evals";
import { loadWorkflow } from "troupe/workflow";
import { expect, test } from "vitest";
import { asker, column, knowing } from "../support/evals.js";
import { sendJson, startServer } from "../support/server.js";
import { role, write } from "../support/teams.js";

const cases = ["parcel q1", "parcel q2"].map((input) => ({ input }));
const contents = async (memory) => (await memory.list()).map(({ content }) => content);

/** Its chat answers are "A parcel.", and `embedded` has each text that it was asked to embed. */
async function embeddingServer() {
  const embedded = [];
  const server = await startServer(({ body }, response) => {
    if (!body.input) return "A parcel.";
    embedded.push(...body.input);
    const data = body.input.map((text, index) => ({ index, embedding: /dog|parcel/.test(text) ? [1, 0] : [0, 1] }));
    return sendJson(response, 200, { data, usage: { prompt_tokens: 1 } });
  });
  const chats = () => server.requests.filter(({ body }) => !body.input).map(({ prompt }) => prompt);
  return { embedded, chats, config: { ...server.config(), embedding: { model: "e" } } };
}

test.each([
  ["a role", (made) => made],
  [
    "a run that an action starts",
    (made, config) =>
      role(
        "Bob",
        async ({ news }) =>
          (
            await new Team({ config, storage: false })
              .hire(asker("Answer.", { longTermMemory: made.longTermMemory }))
              .run({ idea: news[0].content })
          ).output,
      ),
  ],
])("%s recalls what its memory held, and nothing of another case or of the baseline", async (_, wrap) => {
  const memory = new LongTermMemory({ namespace: "Ann" });
  await memory.add("A parcel takes two days.");
  const model = knowing();
  const target = wrap(asker("Answer.", { longTermMemory: true }), model.config);
  const options = { cases, config: model.config, concurrency: 1 };
  await evaluate(target, { ...options, storage: "old" });
  expect(model.calls[1].prompt).toContain("two days");
  expect(model.calls[1].prompt).not.toContain("q1");
  expect((await evaluate(target, { ...options, baseline: "old" })).reused.calls).toBe(2);
  expect(await contents(memory)).toEqual(["A parcel takes two days."]);
  expect(readdirSync("old", { recursive: true }).filter((name) => name.includes(".db"))).toEqual([]);
});

test("a case keeps its own changes to a memory over a resume", async () => {
  const memory = new LongTermMemory({ namespace: "notes" });
  await memory.add("Old.");
  const target = role("Ann", async (ctx) => {
    await ctx.step("replace", () =>
      memory
        .clear()
        .then(() => memory.add("New."))
        .then(() => true),
    );
    await ctx.ask("q1");
    return (await contents(memory)).join();
  });
  const options = { cases: cases.slice(1), config: knowing().config, storage: "eval" };
  await evaluate(target, { ...options, budget: { calls: 0 } });
  expect(column(await evaluate(target, options), "output")).toEqual(["New."]);
  expect(await contents(memory)).toEqual(["Old."]);
});

test("the entries that a memory held are embedded once for all cases", async () => {
  const memory = new LongTermMemory({ namespace: "Ann" });
  await memory.add("The dog bites.");
  const { embedded, chats, config } = await embeddingServer();
  await evaluate(asker("Answer.", { longTermMemory: memory }), { cases, config, concurrency: 1 });
  expect(chats().map((prompt) => prompt.includes("The dog bites."))).toEqual([true, true]);
  expect(embedded.filter((text) => text === "The dog bites.")).toHaveLength(1);
});

test("a workflow's cases share the index of its files, and not what it remembers", async () => {
  write("notes/a.txt", "The dog bites.");
  const memory = [
    { name: "said", type: "blackboard", config: { memory_path: "said.json" } },
    { name: "notes", type: "file", config: { file_sources: [{ path: "notes" }] } },
  ];
  const node = { id: "A", type: "agent", config: { role: "Answer.", memories: [{ name: "said" }, { name: "notes" }] } };
  const graph = { id: "w", memory, nodes: [node], edges: [], start: ["A"] };
  const workflow = await loadWorkflow(write("w.yaml", JSON.stringify({ graph })));
  const { embedded, chats, config } = await embeddingServer();
  await evaluate(workflow, { cases, config, concurrency: 1 });
  expect([chats()[1].includes("The dog bites."), chats()[1].includes("A parcel.")]).toEqual([true, false]);
  expect(embedded.filter((text) => text.includes("The dog bites."))).toHaveLength(1);
});
