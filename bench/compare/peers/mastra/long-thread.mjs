import assert from "node:assert/strict";
import { join } from "node:path";
import { Agent } from "@mastra/core/agent";
import { MockMemory } from "@mastra/core/memory";
import { LibSQLStore } from "@mastra/libsql";
import { benchThread, peerWindow, replyTo } from "../../thread-work.mjs";

const model = {
  specificationVersion: "v2",
  provider: "in-process",
  modelId: "stand-in",
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const asked = prompt.at(-1).content[0].text;
    assert.ok(Number(asked.split(" ").at(-1)) < peerWindow || prompt.length > peerWindow - 2, "It has no history.");
    const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
    return { content: [{ type: "text", text: replyTo(asked) }], finishReason: "stop", usage, warnings: [] };
  },
};

await benchThread(async (folder) => {
  const storage = new LibSQLStore({ id: "bench", url: `file:${join(folder, "threads.db")}` });
  await storage.init();
  // The core's own implementation of memory. It passes each call on to the store.
  const memory = new MockMemory({ storage, options: { lastMessages: peerWindow } });
  const agent = new Agent({ id: "ann", name: "Ann", instructions: "You are Ann.", model, memory });
  return {
    send: async (thread, text) => (await agent.generate(text, { memory: { thread, resource: "user" } })).text,
    async fill(threadId, texts) {
      const start = Date.now() - texts.length;
      await memory.createThread({ threadId, resourceId: "user" });
      const messages = texts.map((text, index) => ({
        id: `${threadId} ${index}`,
        threadId,
        resourceId: "user",
        role: index % 2 ? "assistant" : "user",
        createdAt: new Date(start + index),
        content: { format: 2, parts: [{ type: "text", text }] },
      }));
      await memory.saveMessages({ messages });
    },
    async readBack(threadId) {
      const { messages } = await memory.recall({ threadId, perPage: false });
      return messages.map(({ content }) => content.parts.find(({ type }) => type === "text").text);
    },
  };
});
