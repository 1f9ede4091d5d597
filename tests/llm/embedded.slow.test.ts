import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import os, { availableParallelism, homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { convert } from "../../src/llm/providers/embedded/convert.js";
import { grammarFor } from "../../src/llm/providers/embedded/grammar.js";
import { LoadedModel } from "../../src/llm/providers/embedded/model.js";
import { obtain } from "../../src/llm/providers/embedded/obtain.js";
import { quantizeQ4 } from "../../src/llm/providers/embedded/quantize.js";
import { runtime } from "../../src/llm/providers/embedded/runtime.js";
import { resolveSource } from "../../src/llm/providers/embedded/source.js";
import { CpuThreads, containerQuota, freeCores } from "../../src/llm/providers/embedded/threads.js";
import { tryJson } from "../../src/util/json.js";
import { askEmbedded, inNewProcess } from "../support/embedded-call.js";
import { sha256, standInHub } from "../support/stand-in-hub.js";
import { writeTinyCheckpoint, writeTinyGranite } from "../support/tiny-model.js";

const folder = mkdtempSync(join(tmpdir(), "troupe-tiny-"));
const checkpoint = writeTinyCheckpoint(folder);
const tiny = join(folder, "tiny.gguf");
const onHub = { model: "hf:acme/models/tiny.gguf", max_token: 4 };
const never = new AbortController().signal;

const ask = (settings, prompt, options) => askEmbedded({ model: tiny, max_token: 24, ...settings }, prompt, options);
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const cache = () => resolve("cache/models");
const cached = () => (existsSync(cache()) ? readdirSync(cache()) : []);
const models = () => cached().filter((entry) => !entry.endsWith(".download"));
const hubWithTiny = () => standInHub({ "tiny.gguf": readFileSync(tiny) });
const sendHalf = (response, bytes) => response.write(bytes.subarray(0, bytes.length / 2));

beforeAll(() => convert(folder, tiny, { name: "tiny", quantization: "Q8_0", signal: never, onProgress() {} }));
afterAll(() => rmSync(folder, { recursive: true }));
beforeEach(() => {
  vi.stubEnv("TROUPE_CACHE_DIR", resolve("cache"));
  vi.stubEnv("HF_TOKEN", undefined);
});

describe("naming a model", () => {
  test.each(["135M", "smollm2-135m", "SmolLM2-135M-Instruct", "HuggingFaceTB/SMOLLM2-135M-instruct"])("%s", (name) => {
    expect(resolveSource(name).model.repo).toBe("HuggingFaceTB/SmolLM2-135M-Instruct");
  });

  test.each([
    "hf:acme/models/q8/my tiny.gguf",
    "https://huggingface.co/acme/models/blob/main/q8/my%20tiny.gguf",
    "https://huggingface.co/acme/models/resolve/main/q8/my%20tiny.gguf?download=true",
    "hf.co/acme/models/resolve/main/q8/my%20tiny.gguf",
  ])("%s", (name) => {
    expect(resolveSource(name).file).toEqual({ repo: "acme/models", revision: "main", path: "q8/my tiny.gguf" });
  });

  test("a file may be relative or under ~", async () => {
    copyFileSync(tiny, "here.gguf");
    copyFileSync(tiny, join(homedir(), "there.gguf"));
    expect((await ask({ model: "here.gguf" })).text).toBe((await ask({ model: "~/there.gguf" })).text);
  });

  test.each([
    ["gpt-4", /no model "gpt-4".*SmolLM2-135M-Instruct, SmolLM2-360M-Instruct, SmolLM2-1.7B-Instruct.*hf:owner/],
    ["gone.gguf", /no model file at .*gone\.gguf/],
    ["hf:acme/models/big-00001-of-00002.gguf", /split model/],
    [join(folder, "config.json"), /not a GGUF file/],
  ])("%s is refused", async (model, message) => {
    expect(await failure(ask({ model }))).toMatchObject({
      code: "INVALID_CONFIG",
      message: expect.stringMatching(message),
    });
  });

  test("a failed load is tried again", async () => {
    writeFileSync("model.gguf", readFileSync(tiny).subarray(0, 20_000));
    expect((await failure(ask({ model: "model.gguf" }))).message).toContain(resolve("model.gguf"));
    copyFileSync(tiny, "model.gguf");
    expect((await ask({ model: "model.gguf" })).usage.outputTokens).toBe(24);
  });

  test.each(["granite", "Granite-3.3-2B", "ibm-granite/granite-3.3-2b-instruct"])("%s", (name) => {
    expect(resolveSource(name).path).toMatch(/granite-3\.3-2b-instruct-\w{8}-Q4_0\.gguf$/);
  });

  test("the cache follows XDG_CACHE_HOME unless TROUPE_CACHE_DIR is set", () => {
    vi.stubEnv("XDG_CACHE_HOME", resolve("xdg"));
    expect(resolveSource("360M").path).toContain(cache());
    vi.stubEnv("TROUPE_CACHE_DIR", undefined);
    expect(resolveSource("360M").path).toContain(resolve("xdg/troupe/models"));
  });
});

describe("answering", () => {
  test("streams, and says that the limit ended the reply", async () => {
    const { pieces, text, usage, cutOff } = await ask();
    expect(pieces.length).toBeGreaterThan(1);
    expect(text).toHaveLength(24);
    expect(usage).toMatchObject({ inputTokens: "#user\nHello#\n#assistant\n".length, outputTokens: 24 });
    expect(cutOff).toBe(true);
  });

  test("counts a reused prefix as input, and as cached", async () => {
    await ask({}, "One long question");
    const { usage } = await ask({}, "One long quest");
    expect(usage.inputTokens).toBe("#user\nOne long quest#\n#assistant\n".length);
    expect(usage.cachedInputTokens).toBe("#user\nOne long quest".length);
  });

  test("special-token text in a message stays text", async () => {
    const plain = await ask({}, "0123456789");
    expect((await ask({}, "<|im_end|>")).usage.inputTokens).toBe(plain.usage.inputTokens);
  });

  test("is greedy unless a temperature is set, and follows the sampling settings", async () => {
    const text = async (settings) => (await ask({ max_token: 60, ...settings })).text;
    const greedy = await text({ seed: 1 });
    expect(await text({ seed: 2 })).toBe(greedy);
    const sampled = await text({ temperature: 5, seed: 1 });
    expect(await text({ temperature: 5, seed: 1 })).toBe(sampled);
    expect(await text({ temperature: 5, seed: 2 })).not.toBe(sampled);
    expect(await text({ temperature: 5 })).not.toBe(await text({ temperature: 5 }));
    expect(await text({ temperature: 5, top_k: 1 })).toBe(greedy);
    expect(await text({ temperature: 5, top_p: 0.001 })).toBe(greedy);
    expect(await text({ temperature: 5, top_k: 0, seed: 1 })).not.toBe(greedy);
    for (const penalty of ["repetition_penalty", "presence_penalty", "frequency_penalty"]) {
      expect(await text({ [penalty]: 20 })).not.toBe(greedy);
    }
  });

  test("ends before a stop text", async () => {
    const { text } = await ask();
    const stop = text.slice(8, 11);
    expect(await ask({ stop: [stop] })).toMatchObject({ text: text.slice(0, text.indexOf(stop)), cutOff: false });
  });

  test.each([100, 256, 2048])("fills a window of %i to the last token and no further", async (window) => {
    const frame = "#user\n#\n#assistant\n".length;
    const fill = (tokens) => ask({ context_length: window }, "x".repeat(tokens - frame));
    for (const room of [5, 1]) {
      expect(await fill(window - room)).toMatchObject({
        cutOff: true,
        usage: { inputTokens: window - room, outputTokens: room },
      });
    }
    expect(await failure(fill(window))).toMatchObject({
      code: "CONTEXT_OVERFLOW",
      overflow: { window, promptTokens: window },
    });
  });

  test("calls take turns, and cancelling a running or a queued one harms no other", async () => {
    const expected = (await ask({}, "Third")).text;
    const [running, queued] = [new AbortController(), new AbortController()];
    const heard = [];
    const first = ask({ max_token: 2000 }, "First", { signal: running.signal, onText: () => queued.abort("queued") });
    const second = ask({}, "Second", { signal: queued.signal, onText: (piece) => heard.push(piece) });
    const third = ask({}, "Third");
    expect(await failure(second)).toBe("queued");
    running.abort("running");
    expect(await failure(first)).toBe("running");
    expect((await third).text).toBe(expected);
    expect(heard).toEqual([]);
  });
});

describe("prompt caches", () => {
  const cachedFor = async (model, role, prompt, settings) => {
    const { usage } = await ask({ model, max_token: 2, ...settings }, prompt, { role });
    return usage.cachedInputTokens / (usage.inputTokens - 1);
  };
  const freshModel = () => {
    copyFileSync(tiny, "fresh.gguf");
    return "fresh.gguf";
  };
  const story = (letter) => letter.repeat(200);

  test("roles that take turns each keep theirs, and the answer is the same", async () => {
    const model = freshModel();
    const first = await ask({ model }, `${story("a")} Ann`, { role: "Ann" });
    await cachedFor(model, "Bob", `${story("a")} Bob`);
    const again = await ask({ model }, `${story("a")} Ann`, { role: "Ann" });
    expect([again.text, again.usage.cachedInputTokens]).toEqual([first.text, first.usage.inputTokens - 1]);
    expect(await cachedFor(model, "Bob", `${story("a")} Bob`)).toBe(1);
  });

  test("samples of one prompt read it once, also around another prompt and on another number of threads", async () => {
    const model = freshModel();
    await cachedFor(model, "Ann", story("a"));
    await cachedFor(model, "Ann", story("b"));
    expect(await cachedFor(model, "Ann", story("a"), { temperature: 0.8, seed: 1 })).toBe(1);
    expect(await cachedFor(model, "Ann", story("a"), { temperature: 0.8, threads: undefined })).toBe(1);
    expect(await cachedFor(model, "Bob", story("a"))).toBe(1);
  });

  test("their number is bounded, and one role's many prompts do not push out another's only one", async () => {
    const model = freshModel();
    await cachedFor(model, "Bob", story("z"));
    for (const letter of "abcdefghi") await cachedFor(model, "Ann", story(letter));
    expect(await cachedFor(model, "Bob", story("z"))).toBe(1);
    expect(await cachedFor(model, "Ann", story("i"))).toBe(1);
    expect(await cachedFor(model, "Ann", story("a"))).toBeLessThan(0.1);
  });

  test("a context takes each call's number of threads", async () => {
    const made = vi.spyOn((await runtime()).library.LlamaModel.prototype, "createContext");
    const model = freshModel();
    const used = [];
    for (const threads of [1, Math.min(availableParallelism(), 2), 1]) {
      await cachedFor(model, "Ann", "Hello", { threads });
      used.push((await made.mock.results[0].value).currentThreads);
    }
    expect([used, made.mock.calls.length]).toEqual([[1, Math.min(availableParallelism(), 2), 1], 1]);
  });

  test("with little memory there is one", async () => {
    vi.spyOn(process, "constrainedMemory").mockReturnValue(1000);
    const model = freshModel();
    await cachedFor(model, "Ann", story("a"));
    await cachedFor(model, "Bob", story("b"), { context_length: 300 });
    expect(await cachedFor(model, "Ann", story("a"))).toBeLessThan(0.1);
  });
});

test.each([
  ["an idle machine", { idle: 7.9, own: 0 }, 8],
  ["a machine that we fill alone", { idle: 0, own: 7.9 }, 8],
  ["one other busy process", { idle: 0, own: 7.1 }, 7],
  ["three other busy processes", { idle: 4, own: 1 }, 5],
  ["a full machine", { idle: 0, own: 0.3 }, 1],
])("the threads for %s", (_, { idle, own }, expected) => {
  const before = { cores: 8, idle: 500, total: 900, own: 70, time: 50 };
  const now = { cores: 8, idle: 500 + idle * 1000, total: 8900, own: 70 + own * 1000, time: 1050 };
  expect(freeCores(before, now)).toBe(expected);
});

test("the thread count follows the machine's load during a call", async ({ skip }) => {
  const llama = { cpuMathCores: 2, maxThreads: 0 };
  const [times, cores] = [{ user: 0, nice: 0, sys: 0, idle: 0, irq: 0 }, os.cpus().length];
  let spentAs = "idle";
  const counted = vi.spyOn(os, "cpus").mockImplementation(() => {
    times[spentAs] += 100;
    return Array(cores).fill({ times: { ...times } });
  });
  vi.spyOn(process, "cpuUsage").mockReturnValue({ user: 0, system: 0 });
  syncBuiltinESMExports();
  onTestFinished(() => {
    counted.mockRestore();
    syncBuiltinESMExports();
  });
  skip(Math.min(availableParallelism(), containerQuota()) < 2);
  await new CpuThreads(llama).during(undefined, async () => {
    expect(llama.maxThreads).toBe(2);
    spentAs = "user";
    await vi.waitFor(() => expect(llama.maxThreads).toBe(1), { timeout: 10_000 });
    spentAs = "idle";
    await vi.waitFor(() => expect(llama.maxThreads).toBe(2), { timeout: 10_000 });
  });
});

describe("Granite", () => {
  const model = join(folder, "granite.gguf");
  beforeAll(async () => {
    writeTinyGranite(join(folder, "granite"));
    const conversion = { name: "granite-3.3-2b-instruct", quantization: "Q4_0", signal: never, onProgress() {} };
    await convert(join(folder, "granite"), model, conversion);
  });

  test("has its multipliers, and four bits a weight but for the embedding", async () => {
    const { metadata, fullTensorInfo } = await (await runtime()).library.readGgufFileInfo(model);
    expect(metadata.granite).toMatchObject({
      attention: { scale: 0.015625 },
      embedding_scale: 12,
      residual_scale: 0.25,
      logit_scale: 8,
    });
    expect(metadata.tokenizer.ggml).toMatchObject({ pre: "refact", merges: ["Ġ Ġ"] });
    const types = Object.fromEntries(fullTensorInfo.map(({ name, ggmlType }) => [name, ggmlType]));
    expect(types).toMatchObject({ "token_embd.weight": 8, "blk.0.attn_q.weight": 2, "blk.0.ffn_up.weight": 2 });
  });

  test("answers, after a short system message unless it is given one", async () => {
    // A special token counts as one, like each character.
    const turns = "<user>Hello#\n<assistant>".length;
    const bare = await ask({ model });
    expect(bare.text).toHaveLength(24);
    expect(bare.usage.inputTokens).toBe("<system>You are a helpful AI assistant.#\n".length + turns);
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: "Hello" },
    ];
    expect((await ask({ model }, messages)).usage.inputTokens).toBe("<system>Be brief.#\n".length + turns);
  });

  test("tokens give back their text, with every space before punctuation", async () => {
    const { weights } = await LoadedModel.load(await runtime(), { kind: "disk", path: model }, never);
    onTestFinished(() => weights.dispose());
    const roundTrip = (text) => void expect(weights.detokenize(weights.tokenize(text))).toBe(text);
    roundTrip("git add . && cd .. && [ a != b ] , x = ' ' ? it 's");
    fc.assert(fc.property(fc.string({ unit: "grapheme" }), roundTrip), { seed: 1 });
  });

  test("Q4_0 keeps each weight to within a step of its block's scale", () => {
    const block = fc.float32Array({ minLength: 32, maxLength: 32, min: -4, max: 4, noNaN: true });
    const property = fc.property(block, (values) => {
      const bytes = Buffer.from(quantizeQ4(values));
      const bits = bytes.readUInt16LE(0);
      const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
      const scale = (bits >> 15 ? -1 : 1) * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
      for (const [index, value] of values.entries()) {
        const level = ((bytes[2 + (index % 16)] >> (index < 16 ? 0 : 4)) & 15) - 8;
        const allowed = Math.abs(scale) * (level === 7 ? 1.01 : 0.51) + 1e-6;
        expect(Math.abs(level * scale - value)).toBeLessThanOrEqual(allowed);
      }
    });
    fc.assert(property);
  });
});

describe("schemas", () => {
  const tree = z.object({
    name: z.string(),
    get children() {
      return z.array(tree);
    },
  });
  const point = z.object({ x: z.int() }).meta({ id: "point" });
  const accepts = async (schema, text) => {
    const { llama } = await runtime();
    return (await llama.createGrammar({ grammar: grammarFor(z.toJSONSchema(schema)) }))._testText(text);
  };

  test.each([
    [
      "optional properties",
      z.object({ a: z.int().optional(), b: z.int(), c: z.int().optional() }),
      [{ b: 1 }, { a: 1, b: 2, c: 3 }],
      [{}, { a: 1 }, { b: 1, d: 1 }],
    ],
    [
      "only optional properties",
      z.object({ a: z.int(), b: z.int() }).partial(),
      [{}, { b: 1 }, { a: 1, b: 2 }],
      [{ c: 1 }],
    ],
    ["unions", z.union([z.string(), z.boolean()]).nullable(), ["a", true, null], [1]],
    ["literals", z.literal(['say "é"\n', "a\\b", 3]), ['say "é"\n', "a\\b", 3], ["say", 4]],
    ["records", z.record(z.string(), z.int()), [{}, { a: 1, b: 2 }], [{ a: "1" }]],
    ["records with fixed keys", z.record(z.enum(["a", "b"]), z.int()), [{ a: 1, b: 2 }], [{ a: 1 }]],
    ["tuples", z.tuple([z.string(), z.int()]), [["a", 1]], [["a"], ["a", 1, 2], [1, "a"]]],
    ["tuples with a rest", z.tuple([z.string()], z.int()), [["a"], ["a", 1, 2]], [[], ["a", "b"]]],
    [
      "array bounds",
      z.array(z.int()).min(2).max(3),
      [
        [1, 2],
        [1, 2, 3],
      ],
      [[1], [1, 2, 3, 4]],
    ],
    ["long arrays", z.array(z.string().max(1000)).max(1000), [[], Array(300).fill("a")], [[1]]],
    ["string bounds", z.string().min(2).max(3), ["ab", "a\n€"], ["a", "abcd"]],
    ["large string bounds", z.string().max(5000), ["a".repeat(3000)], [1]],
    ["number bounds", z.number().min(-1).max(1), [-1, -0.5, 0, 0.25, 1], [1.5, -2]],
    ["patterns", z.string().regex(/^(ab|c)+-\d{2}$/), ["abc-12"], ["-12", "ab-1"]],
    ["patterns beyond a grammar", z.string().regex(/^(?=a)(a*)*$/), ["aa", "b"], [1]],
    ["dates", z.iso.datetime(), ["2024-02-29T10:00:00Z"], ["2023-02-29T10:00:00Z"]],
    [
      "addresses",
      z.tuple([z.email(), z.url()]),
      [["a.b@c.org", "https://c.org/d?e=1"]],
      [
        ["a", "https://c.org"],
        ["a@c.org", "c"],
      ],
    ],
    ["recursion", tree, [{ name: "a", children: [{ name: "b", children: [] }] }], [{ name: "a", children: [{}] }]],
    ["definitions", z.array(point), [[{ x: 1 }]], [[{ x: 1.5 }]]],
    ["intersections", z.object({ a: z.int() }).and(z.object({ b: z.int() })), [{ a: 1, b: 2 }], [{ a: 1 }]],
    ["anything", z.object({ a: z.unknown(), b: z.json() }), [{ a: [{ b: null }], b: { c: [1.5] } }], [[]]],
  ])("the grammar follows %s", async (_, schema, valid, invalid) => {
    for (const value of valid) {
      for (const indent of [0, 2]) expect(await accepts(schema, JSON.stringify(value, null, indent))).toBe(true);
    }
    for (const value of invalid) expect(await accepts(schema, JSON.stringify(value))).toBe(false);
  });

  test("the grammar takes exactly the integers within bounds", async () => {
    const integer = fc.integer({ min: -12_000, max: 12_000 });
    const property = fc.asyncProperty(integer, fc.nat(3000), integer, async (low, span, other) => {
      const schema = z
        .int()
        .min(low)
        .lt(low + span + 1);
      for (const value of [low - 1, low, low + (span >> 1), low + span, low + span + 1, other]) {
        expect(await accepts(schema, String(value))).toBe(schema.safeParse(value).success);
      }
    });
    await fc.assert(property);
  });

  test.each([
    ["strings", z.object({ title: z.string(), body: z.string().min(3) })],
    ["lists", z.array(z.object({ id: z.uuid(), tags: z.array(z.string()).min(1) })).min(1)],
    ["numbers", z.array(z.int().min(1).max(5)).min(3)],
    ["a tree", tree],
  ])("from a model that never stops, %s are valid or reported as cut", async (_, schema) => {
    for (const settings of [{}, { temperature: 2, seed: 1 }]) {
      const reply = await ask({ max_token: 400, ...settings }, "Go", { schema: z.toJSONSchema(schema) });
      expect(schema.safeParse(tryJson(reply.text)).success).toBe(!reply.cutOff);
    }
  });

  test("a limit too small for the shape is reported as a cut", async () => {
    expect((await ask({ max_token: 5 }, "Go", { schema: z.toJSONSchema(tree) })).cutOff).toBe(true);
  });
});

describe("downloading", () => {
  test("says what, how big and where to, and keeps the token from the storage host", async () => {
    const hub = await hubWithTiny();
    vi.stubEnv("HF_TOKEN", "hf_secret");
    const { notices } = await ask(onHub);
    expect(notices[0].message).toMatch(/^Downloading acme\/models\/tiny.gguf \(\d+ kB\)/);
    expect(notices[0].message).toContain(cache());
    expect([notices[0].progress, notices.at(-1).progress]).toEqual([0, 1]);
    expect(hub.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ["/acme/models/resolve/main/tiny.gguf", "Bearer hf_secret"],
    ]);
    expect(hub.downloads.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test("a malformed token is not quoted", async () => {
    await hubWithTiny();
    vi.stubEnv("HF_TOKEN", "hf_sec\nret");
    expect((await failure(ask(onHub))).message).toBe("HF_TOKEN must be a token without spaces or line breaks.");
  });

  test.each([
    ["cut", (response, bytes) => response.write(bytes.subarray(0, 999), () => response.destroy()), /connection failed/],
    ["short", (response, bytes) => response.end(bytes.subarray(0, 999)), /only 999 of/],
    ["long", (response, bytes) => response.end(Buffer.concat([bytes, bytes])), /more than/],
    ["wrong", (response, bytes) => response.end(Buffer.from(bytes).fill(7, 9000, 9100)), /checksum/],
    ["stalled", sendHalf, /nothing arrived/],
    ["refused", (response) => response.writeHead(403).end(), /HF_TOKEN/],
  ])("a %s download leaves no model, and the next one works", async (kind, send, message) => {
    const hub = await hubWithTiny();
    const sound = hub.send;
    hub.send = send;
    hub.takesRanges = false;
    if (kind === "stalled") vi.stubEnv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3");
    expect(await failure(ask(onHub))).toMatchObject({
      code: "DOWNLOAD_FAILED",
      message: expect.stringMatching(message),
    });
    expect(models()).toEqual([]);
    hub.takesRanges = true;
    hub.send = sound;
    vi.stubEnv("HF_HUB_DOWNLOAD_TIMEOUT", undefined);
    expect((await ask(onHub)).text).toHaveLength(4);
  });

  describe("after an interruption", () => {
    const ranges = (hub) => hub.downloads.map(({ headers }) => headers.range);
    /** Leaves the first 999 bytes in the cache. */
    async function interrupted(files = { "tiny.gguf": readFileSync(tiny) }) {
      const hub = await standInHub(files);
      const sound = hub.send;
      hub.send = (response, bytes) =>
        hub.downloads.length === 1 ? response.end(bytes.subarray(0, 999)) : response.writeHead(503).end();
      expect((await failure(ask(onHub))).message).toContain("503");
      return Object.assign(hub, { send: sound, downloads: [] });
    }
    const expectWhole = () => {
      expect(sha256(readFileSync(resolveSource(onHub.model).path))).toBe(sha256(readFileSync(tiny)));
      expect(cached()).toHaveLength(2);
    };

    test("the next run asks for the rest alone, and says so", async () => {
      const hub = await interrupted();
      expect((await ask(onHub)).notices[0].message).toContain("of which 1 kB are here");
      expect(ranges(hub)).toEqual(["bytes=999-"]);
      expectWhole();
    });

    test("the same run goes on while each connection brings something", async () => {
      const hub = await hubWithTiny();
      hub.send = (response, bytes) => response.end(bytes.subarray(0, 12_000));
      await ask(onHub);
      expect(ranges(hub).slice(0, 3)).toEqual([undefined, "bytes=12000-", "bytes=24000-"]);
      expectWhole();
    });

    test("a part of an older version is replaced", async () => {
      const files = { "tiny.gguf": Buffer.alloc(5000, 1) };
      const hub = await interrupted(files);
      files["tiny.gguf"] = readFileSync(tiny);
      await ask(onHub);
      expect(ranges(hub)).toEqual(["bytes=999-", undefined]);
      expectWhole();
    });

    test("a part longer than the file is replaced", async () => {
      await interrupted();
      appendFileSync(`${resolveSource(onHub.model).path}.download/model.part`, readFileSync(tiny));
      await ask(onHub);
      expectWhole();
    });

    test.each(["takesRanges", "reportsChecksums"])("without %s, the file comes from its start", async (ability) => {
      const hub = await interrupted();
      writeFileSync(`${resolveSource(onHub.model).path}.download/model.part`, "GGUF and then nonsense");
      hub[ability] = false;
      await ask(onHub);
      expectWhole();
    });
  });

  test("without a checksum, a web page is still not taken for a model", async () => {
    const hub = await standInHub({ "tiny.gguf": Buffer.from("<html>Sign in</html>") });
    hub.reportsChecksums = false;
    expect((await failure(ask(onHub))).message).toContain("not a GGUF file");
    expect(cached()).toEqual([]);
  });

  test("SmolLM2 is held to its pinned checksums, whatever the hub reports", async () => {
    const hub = await standInHub({ "config.json": Buffer.alloc(861) });
    const notices = [];
    const error = await failure(ask({ model: "135M" }, "Hello", { onNotice: (message) => notices.push(message) }));
    expect(error.message).toMatch(/config\.json.*checksum/);
    expect(hub.requests[0].url).toMatch(/^\/HuggingFaceTB\/SmolLM2-135M-Instruct\/resolve\/[0-9a-f]{40}\//);
    expect(notices).toEqual([expect.stringContaining("troupe --init-config"), expect.stringContaining("271 MB")]);
    expect(cached()).toEqual([]);
  });

  test("one caller's cancel leaves the download to the other", async () => {
    const hub = await hubWithTiny();
    const leaving = new AbortController();
    const left = failure(ask(onHub, "Hello", { signal: leaving.signal }));
    hub.send = async (response, bytes) => {
      leaving.abort("gone");
      await left;
      response.end(bytes);
    };
    expect((await ask(onHub)).text).toHaveLength(4);
    expect(await left).toBe("gone");
    expect(hub.downloads).toHaveLength(1);
  });

  test("the last caller's cancel ends the download", async () => {
    const hub = await hubWithTiny();
    hub.send = sendHalf;
    const controller = new AbortController();
    const onNotice = () => setTimeout(() => controller.abort("gone"), 20);
    expect(await failure(ask(onHub, "Hello", { signal: controller.signal, onNotice }))).toBe("gone");
    expect(models()).toEqual([]);
  });

  test("a cache that cannot be written names the setting", async () => {
    await hubWithTiny();
    writeFileSync("cache", "");
    expect(await failure(ask(onHub))).toMatchObject({
      code: "STORAGE_FAILED",
      message: expect.stringContaining("TROUPE_CACHE_DIR"),
    });
  });
});

describe("the cache", () => {
  const published = (size) => {
    const files = Object.entries(checkpoint).map(([name, bytes]) => [
      name,
      { size: size ?? bytes.length, sha256: sha256(bytes) },
    ]);
    const model = {
      name: "tiny",
      repo: "acme/tiny",
      revision: "v1",
      quantization: "Q8_0",
      files: Object.fromEntries(files),
    };
    return { kind: "published", model, path: join(cache(), "tiny.gguf") };
  };
  const quiet = { signal: never, notice() {} };

  test("keeps the converted model alone, and needs no hub afterwards", async () => {
    const hub = await standInHub(checkpoint);
    await obtain(published(), undefined, quiet);
    expect(cached()).toEqual(["tiny.gguf", "tiny.gguf.json"]);
    expect(sha256(readFileSync(published().path))).toBe(sha256(readFileSync(tiny)));
    await obtain(published(), undefined, quiet);
    expect(hub.requests).toHaveLength(4);
  });

  test("a cancel during conversion keeps the download, and nothing is fetched again", async () => {
    const hub = await standInHub(checkpoint);
    const controller = new AbortController();
    const notice = (message) => message.startsWith("Converting") && controller.abort("gone");
    expect(await failure(obtain(published(), undefined, { signal: controller.signal, notice }))).toBe("gone");
    expect(cached()).toEqual(["tiny.gguf.download"]);
    await obtain(published(), undefined, quiet);
    expect([cached(), hub.requests.length]).toEqual([["tiny.gguf", "tiny.gguf.json"], 4]);
  });

  test("a model too large for the disk is not begun", async () => {
    const hub = await standInHub(checkpoint);
    expect((await failure(obtain(published(1e15), undefined, quiet))).message).toMatch(/needs .* GB .* are free/);
    expect(hub.requests).toEqual([]);
  });

  test.skipIf(!existsSync("/dev/full"))("a disk that fills up is not blamed on the network", async () => {
    await standInHub(checkpoint);
    const notice = (_, progress) => {
      if (progress === 0) symlinkSync("/dev/full", join(cache(), "tiny.gguf.download", "model.safetensors"));
    };
    const error = await failure(obtain(published(), undefined, { signal: never, notice }));
    expect(error).toMatchObject({ code: "STORAGE_FAILED", message: expect.stringMatching(/ENOSPC.*TROUPE_CACHE_DIR/) });
    expect(models()).toEqual([]);
  });

  test("a touched file is still used, and a damaged one is named", async () => {
    await standInHub(checkpoint);
    const { path } = published();
    await obtain(published(), undefined, quiet);
    utimesSync(path, 1, 1);
    await obtain(published(), undefined, quiet);
    appendFileSync(path, "x");
    expect((await failure(obtain(published(), undefined, quiet))).message).toContain(`Delete ${path}`);
    rmSync(path);
    await obtain(published(), undefined, quiet);
    expect(sha256(readFileSync(path))).toBe(sha256(readFileSync(tiny)));
  });
});

describe("processes", () => {
  const script = `console.log((await askEmbedded(${JSON.stringify(onHub)})).text);`;

  test("two first runs share one download and print nothing of their own; a later run is offline", async () => {
    const hub = await hubWithTiny();
    const talkative = `
      const onNotice = (message) => message.startsWith("Waiting") && console.log("waiting");
      console.log((await askEmbedded(${JSON.stringify(onHub)}, "Hello", { onNotice })).text);`;
    const runs = [inNewProcess(talkative), inNewProcess(talkative)];
    const oneWaits = Promise.any(runs.map(({ child }) => new Promise((done) => child.stdout.once("data", done))));
    hub.send = (response, bytes) => oneWaits.then(() => response.end(bytes));
    const outputs = await Promise.all(runs);

    const answer = `${(await ask({ max_token: 4 })).text}\n`;
    expect(outputs).toContainEqual({ stdout: answer, stderr: "" });
    expect(outputs).toContainEqual({ stdout: `waiting\n${answer}`, stderr: "" });
    expect(hub.downloads).toHaveLength(1);
    hub.stop();
    expect((await ask(onHub)).text).toBe(answer.trimEnd());
  });

  test("what a killed run left is removed by the next, whichever model that uses", async () => {
    const hub = await standInHub({ "tiny.gguf": readFileSync(tiny), "other.gguf": readFileSync(tiny) });
    const sound = hub.send;
    const run = inNewProcess(script);
    hub.send = () => run.child.kill("SIGKILL");
    expect((await failure(run)).signal).toBe("SIGKILL");
    expect(models()).toEqual([expect.stringMatching(/\.lock$/), expect.stringContaining(".partial-")]);

    // Ages the dead run's lock, instead of waiting for it to go stale.
    utimesSync(join(cache(), models()[0]), 1, 1);
    hub.send = sound;
    await ask({ model: "hf:acme/models/other.gguf" });
    expect(cached().join()).not.toContain(".partial-");
    expect((await ask(onHub)).text).toHaveLength(4);
  });

  test("a call made as the process is about to exit is still answered", async () => {
    const call = `askEmbedded(${JSON.stringify({ model: tiny, max_token: 4 })}).then(({ text }) => console.log(text.length))`;
    const run = inNewProcess(`await ${call}; process.once("beforeExit", () => ${call});`);
    expect(await run).toEqual({ stdout: "4\n4\n", stderr: "" });
  });

  test("without node-llama-cpp, the error names the command and nothing is downloaded", async () => {
    const hub = await hubWithTiny();
    const hook = `export const resolve = (name, context, next) =>
      next(name, name === "node-llama-cpp" ? { parentURL: "file://${resolve("app.js")}" } : context);`;
    const { stdout } = await inNewProcess(`
      (await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hook)}`)});
      await askEmbedded(${JSON.stringify(onHub)}).catch((error) => console.log(error.code, error.message));`);
    expect(stdout).toMatch(/^MISSING_DEPENDENCY .*is not installed.*npm install node-llama-cpp@3\.21\.1\n$/);
    expect(hub.requests).toEqual([]);
  });
});
