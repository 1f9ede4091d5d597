import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readGgufFileInfo } from "node-llama-cpp";
import { Ollama } from "ollama";
import { afterAll, beforeAll, expect, test } from "vitest";
import { convert } from "../../src/llm/providers/embedded/convert.js";
import { download } from "../../src/llm/providers/embedded/download.js";
import { Hub } from "../../src/llm/providers/embedded/hub.js";
import { runtime } from "../../src/llm/providers/embedded/runtime.js";
import { resolveSource } from "../../src/llm/providers/embedded/source.js";
import { askEmbedded } from "../support/embedded-call.js";
import { startOllama } from "../support/ollama-server.js";

const folder = mkdtempSync(join(tmpdir(), "troupe-conversion-"));
const checkpoint = join(folder, "checkpoint");
const ours = join(folder, "ours.gguf");
let theirs = "";
let server = null;

beforeAll(async () => {
  const { name, repo, revision, files } = resolveSource("135M").model;
  const { signal } = new AbortController();
  const hub = new Hub(undefined, signal);
  mkdirSync(checkpoint);
  for (const [path, pinned] of Object.entries(files)) {
    await download(hub, { repo, revision, path }, join(checkpoint, path), { pinned, signal, onProgress() {} });
  }
  await hub.close();
  await convert(checkpoint, ours, { name, quantization: "Q8_0", signal, onProgress() {} });
  server = await startOllama();
  theirs = await server.create("reference", checkpoint, { quantize: "q8_0" });
});

afterAll(async () => {
  await server?.stop();
  rmSync(folder, { recursive: true });
});

async function tensorsOf(path) {
  const bytes = readFileSync(path);
  const { fullTensorInfo } = await readGgufFileInfo(path, { sourceType: "filesystem" });
  return new Map(
    fullTensorInfo.map(({ name, dimensions, ggmlType, fileOffset }) => {
      const values = dimensions.reduce((product, size) => product * Number(size), 1);
      const length = dimensions.length === 1 ? values * 4 : (values / 32) * 34;
      return [name, { dimensions, ggmlType, data: bytes.subarray(Number(fileOffset), Number(fileOffset) + length) }];
    }),
  );
}

test("the tensors are byte for byte those that Ollama makes", async () => {
  const [actual, expected] = [await tensorsOf(ours), await tensorsOf(theirs)];
  expect(expected.size).toBe(272);
  expect([...actual.keys()].sort()).toEqual([...expected.keys()].sort());
  for (const [name, { data, ...layout }] of expected) {
    const { data: ownData, ...ownLayout } = actual.get(name);
    expect(ownLayout, name).toEqual(layout);
    expect(ownData.equals(data), name).toBe(true);
  }
});

// Ollama's file names llama.cpp's generic pre-tokenizer, which differs from the publisher's on text like this.
test("unusual text is split as the publisher's tokenizer splits it", async () => {
  const model = await (await runtime()).llama.loadModel({ modelPath: ours, vocabOnly: true });
  // From Tokenizer.from_file("tokenizer.json").encode(text).ids, in Hugging Face's tokenizers 0.21.4.
  expect(model.tokenize("Translate to English:  «Ça coûte 3,50 €» 日本語 🙂\n\n\tThanks")).toEqual([
    8241, 12837, 288, 2321, 42, 216, 23708, 142, 225, 81, 857, 41307, 676, 216, 35, 28, 37, 32, 24927, 20306, 17097,
    241, 115, 40993, 179, 120, 248, 47526, 1116, 197, 16937,
  ]);
});

test.each([
  "What is the capital of France?",
  "Write a Python function that adds 12345 to a number.",
  "Tell a story about a lighthouse.",
])("the prompt tokens and the greedy reply are the same for %j", async (question) => {
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: question },
  ];
  const own = await askEmbedded({ model: ours, max_token: 40 }, messages);
  const reference = await askEmbedded({ model: theirs, max_token: 40 }, messages);
  expect(own.text).toBe(reference.text);
  expect(own.usage).toEqual(reference.usage);

  // Ollama's own template and tokenizer, as a check on ours.
  const served = await new Ollama({ host: server.url }).chat({
    model: "reference",
    messages,
    options: { num_predict: 1, temperature: 0 },
  });
  expect(own.usage.inputTokens).toBe(served.prompt_eval_count);
  expect(own.pieces[0]).toBe(served.message.content);
});
