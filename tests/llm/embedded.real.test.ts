import { expect, test } from "vitest";
import { z } from "zod";
import { askEmbedded, inNewProcess } from "../support/embedded-call.js";

const ask = (prompt, settings, options) => askEmbedded({ model: "135M", ...settings }, prompt, options);
const capital = "What is the capital of France?";

test("streams an answer and counts its tokens", async () => {
  const { text, pieces, usage, notices } = await ask(capital, { max_token: 12 });
  expect(text).toContain("Paris");
  expect(pieces.length).toBeGreaterThan(3);
  expect(usage).toMatchObject({
    inputTokens: 37,
    outputTokens: expect.toSatisfy((count) => count >= pieces.length && count <= 12),
  });
  expect(notices[0].message).toContain("troupe --init-config");
});

test("a conversation reuses what has been read", async () => {
  const opening = [{ role: "user", content: "My name is Ada. Say hello." }];
  const first = await ask(opening, { max_token: 16 });
  const { usage } = await ask(
    [...opening, { role: "assistant", content: first.text }, { role: "user", content: "What is my name?" }],
    { max_token: 16 },
  );
  expect(usage.cachedInputTokens).toBeGreaterThanOrEqual(first.usage.inputTokens);
  expect(usage.inputTokens).toBeGreaterThan(usage.cachedInputTokens);
});

test("characters that span several tokens arrive whole", async () => {
  const { text } = await ask("Greet me.", {}, { schema: z.toJSONSchema(z.literal("日本語 🙂")) });
  expect(JSON.parse(text)).toBe("日本語 🙂");
});

test.each([
  ["Invent a person.", z.object({ name: z.string(), age: z.int().min(0).max(120), email: z.email().optional() })],
  ["List every fruit you know.", z.array(z.string()).min(3)],
  ["Classify: I love it!", z.object({ label: z.enum(["good", "bad"]), score: z.number().min(0).max(1).nullable() })],
  ["Tell a long story.", z.object({ story: z.string(), told: z.iso.date() })],
])("answers %j in the shape asked for", async (prompt, schema) => {
  const { text, cutOff } = await ask(`${prompt} Answer in JSON.`, {}, { schema: z.toJSONSchema(schema) });
  expect(cutOff).toBe(false);
  expect(schema.safeParse(JSON.parse(text)).error).toBeUndefined();
});

test("a cancelled call stops streaming, and the next one is answered", async () => {
  const controller = new AbortController();
  const heard = [];
  const onText = (piece) => heard.push(piece) === 3 && controller.abort("enough");
  await expect(ask("Tell a long story.", {}, { signal: controller.signal, onText })).rejects.toBe("enough");
  expect((await ask(capital, { max_token: 12 })).text).toContain("Paris");
  expect(heard).toHaveLength(3);
});

test("a prompt beyond the window is refused", async () => {
  await expect(ask("word ".repeat(9000))).rejects.toMatchObject({
    code: "CONTEXT_OVERFLOW",
    overflow: { window: 8192, promptTokens: expect.toSatisfy((count) => count > 9000) },
  });
});

test("a process prints only its answer, and exits by itself", async () => {
  const { stdout, stderr } = await inNewProcess(
    `askEmbedded({ model: "135M", max_token: 12 }, ${JSON.stringify(capital)}).then(({ text }) => console.log(text));`,
  );
  expect(stdout).toMatch(/^The capital of France is Paris.*\n$/);
  expect(stderr).toBe("");
});
