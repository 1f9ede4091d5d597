import { spawn } from "node:child_process";
import { once } from "node:events";
import { Action, Role, Team, UserRequirement } from "troupe";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { resolveSource } from "../../src/llm/providers/embedded/source.js";
import { troupe } from "../support/cli.js";
import { freePort, startOllama } from "../support/ollama-server.js";
import { askOnce, write } from "../support/teams.js";
import { adder } from "../support/tools.js";

// One small model behind each of the three ways to reach one.
const common = { temperature: 0, max_token: 40 };
const configs = { embedded: { api_type: "embedded", model: "135M", threads: 1 } };
const stops = [];

beforeAll(async () => {
  await askOnce({ llm: { ...configs.embedded, max_token: 1 } });
  const gguf = resolveSource("135M").path;

  const ollama = await startOllama();
  stops.push(ollama.stop);
  await ollama.create("small", gguf);
  configs.ollama = { api_type: "ollama", base_url: ollama.url, model: "small", threads: 1 };

  const port = await freePort();
  const llama = spawn(
    "llama-server",
    ["-m", gguf, "--host", "127.0.0.1", "--port", port, "-c", "1024", "-np", "1", "-t", "1", "--offline"],
    { stdio: "ignore" },
  );
  stops.push(() => llama.kill("SIGKILL"));
  await once(llama, "spawn");
  configs["llama-server"] = { api_type: "llama.cpp", base_url: `http://127.0.0.1:${port}/v1` };
  await vi.waitUntil(
    () =>
      fetch(`http://127.0.0.1:${port}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeout: 120_000, interval: 200 },
  );
});

afterAll(() => Promise.all(stops.map((stop) => stop())));

describe.each(["ollama", "llama-server"].flatMap((name) => ["responses", "messages"].map((api) => [name, api])))(
  "%s, through the API %s",
  (name, api) => {
    const config = (llm = {}) => {
      const { base_url, model = "small" } = configs[name];
      const server = { api_type: "open_llm", base_url: base_url.replace(/(\/v1)?$/, "/v1"), model, api };
      return { llm: { ...common, ...server, max_retries: 0, ...llm } };
    };

    test.each([true, false])("chats and counts (stream: %s)", async (stream) => {
      const prompt = "What is the capital of France?";
      const { value, of } = await askOnce(config({ stream }), { partial: true, system: "Be brief." }, { prompt });
      expect(value).toContain("Paris");
      const { estimated, inputTokens, outputTokens } = of("callEnd")[0].usage;
      expect([of("token").length > 3, estimated, inputTokens > 10, outputTokens > 1]).toEqual([
        stream,
        undefined,
        true,
        true,
      ]);
    });

    test("is never left to answer without a PDF that it cannot read", async () => {
      const { error } = await askOnce(config(), { files: [write("a.pdf", "%PDF-1.4\n")] });
      expect(error?.code).toBe("MODEL_REFUSED");
    });

    test("reports an answer that was cut off", async () => {
      const { error } = await askOnce(config({ max_token: 16 }), {}, { prompt: "Write a long story about a cat." });
      expect(error?.code).toBe("OUTPUT_CUT_OFF");
    });

    test("takes a schema, which only Ollama's Responses API enforces", async () => {
      const schema = z.object({ mood: z.enum(["good", "bad"]) });
      const { value, error } = await askOnce(config(), { schema }, { prompt: "I love it! What is my mood?" });
      const unenforced = name === "ollama" && api === "responses" ? [] : ["INVALID_ANSWER", "OUTPUT_CUT_OFF"];
      expect(["good", "bad", ...unenforced], error?.message).toContain(value?.mood ?? error.code);
    });

    test("takes tools, and a history with their results", async () => {
      const toolCalls = [{ id: "call_1", name: "add", arguments: '{"a":1,"b":2}', result: "3" }];
      const withHistory = (request, next) =>
        next({ ...request, messages: [...request.messages, { role: "assistant", content: "", toolCalls }] });
      const options = { tools: [adder], partial: true, maxToolRounds: 1 };
      const { error, usage } = await askOnce(config({ max_token: 64 }), options, {
        prompt: "1 + 2?",
        use: [{ call: withHistory }],
      });
      expect([error, usage.calls > 0]).toEqual([undefined, true]);
    });
  },
);

describe.each(["embedded", "ollama", "llama-server"])("%s", (name) => {
  const config = (llm = {}) => ({ llm: { ...common, ...configs[name], ...llm } });

  test("chats, streams and counts", async () => {
    const { value, of, usage } = await askOnce(
      config(),
      { partial: true },
      { prompt: "What is the capital of France?" },
    );
    expect(value).toContain("Paris");
    expect(
      of("token")
        .map(({ text }) => text)
        .join(""),
    ).toBe(value);
    expect([of("token").length > 3, of("callEnd")[0].usage.estimated, usage.cost]).toEqual([true, undefined, 0]);
  });

  test("is told of tools in the prompt, since its template has none", async () => {
    const { of, warnings } = await askOnce(config({ max_token: 5 }), { tools: ["workspace"], maxToolRounds: 1 });
    expect(of("callEnd")[0].usage.inputTokens).toBeGreaterThan(300);
    expect(warnings.some(({ message }) => message.includes("described in the prompt"))).toBe(name !== "embedded");
  });

  test("answers without streaming", async () => {
    expect(
      (await askOnce(config({ stream: false }), { partial: true }, { prompt: "What is the capital of France?" })).value,
    ).toContain("Paris");
  });

  test("follows a schema, and survives one that would crash it unfiltered", async () => {
    const schema = z.object({ mood: z.enum(["good", "bad"]), sure: z.boolean() });
    expect(
      schema.parse(
        (await askOnce(config({ max_token: 100 }), { schema }, { prompt: "I love it! What is my mood?" })).value,
      ),
    ).toBeDefined();
    const risky = z.object({ email: z.email(), code: z.string().regex(/^\d{3}$/), bio: z.string().max(5000) });
    const { error, usage } = await askOnce(config(), { schema: risky }, { prompt: "Invent a person." });
    expect([undefined, "INVALID_ANSWER", "OUTPUT_CUT_OFF"]).toContain(error?.code);
    expect(usage.calls).toBeGreaterThan(0);
  });

  // Digits are a token each, so these are four times their estimate, and it is the server that refuses.
  const digits = (count) => "1234567890".repeat(count / 10);
  const small = name === "llama-server" ? {} : { context_length: 1024 };

  test("refuses a prompt that overflows, and never cuts it", async () => {
    const { error, usage } = await askOnce(config(small), {}, { prompt: digits(2000) });
    expect([error.code, usage.calls]).toEqual(["CONTEXT_OVERFLOW", 0]);
  });

  test("drops old history that overflows, and says so", async () => {
    const prompt = [
      { role: "user", content: "Be brief." },
      ...Array.from({ length: 16 }, () => ({ role: "user", content: digits(100) })),
      "What is the capital of France?",
    ];
    const { warnings, usage, error } = await askOnce(
      config({ ...small, max_token: 8 }),
      { partial: true },
      { prompt, compact: false },
    );
    expect([error, usage.calls, usage.inputTokens < 1024]).toEqual([undefined, 1, true]);
    expect(warnings.map(({ code }) => code)).toContain("HISTORY_TRIMMED");
  });

  test("runs a team", async () => {
    const step = (label, instruction, watch) =>
      new Role({ name: label, watch, actions: [new Action({ name: `${label}Work`, instruction, partial: true })] });
    const roles = [
      step("Coder", "Write the function.", [UserRequirement]),
      step("Tester", "Write one test.", ["CoderWork"]),
      step("Reviewer", "Review it.", ["TesterWork"]),
    ];
    const { reason, history, usage } = await new Team({ config: config() })
      .hire(roles)
      .run({ idea: "Add two numbers in Python" });
    expect([reason, history.length, usage.calls]).toEqual(["done", 4, 3]);
  });

  test("is described by troupe config --check", async () => {
    write("config2.yaml", JSON.stringify(config()));
    const { code, stdout } = await troupe(["config", "--check"]);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(
        /chat +yes\s+streaming +yes\s+usage +yes\s+price +yes\s+schema mode +yes\s+tools +no.*\s+reasoning +no\s+images +no/,
      ),
    ]);
  });
});

test("a running Ollama is found, and one that lacks the model says how to fetch it", async () => {
  vi.stubEnv("OLLAMA_HOST", configs.ollama.base_url);
  expect((await askOnce({ llm: { max_token: 4 } })).of("callEnd")[0]).toMatchObject({
    model: "small:latest",
    usage: { outputTokens: 4 },
  });
  expect((await askOnce({ llm: { api_type: "ollama", model: "absent" } })).error.message).toContain(
    "ollama pull absent",
  );
});

test("Ollama's own limit is found when the window is not configured, and think is dropped for a model without it", async () => {
  const { error } = await askOnce({ llm: configs.ollama }, {}, { prompt: "1234567890".repeat(1200) });
  expect(error.code).toBe("CONTEXT_OVERFLOW");
  expect((await askOnce({ llm: { ...configs.ollama, think: true, max_token: 2 } })).warnings[0].message).toContain(
    "does not take think",
  );
});
