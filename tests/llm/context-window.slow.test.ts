import { Action, Role, UserRequirement } from "troupe";
import { describe, expect, test } from "vitest";
import { sendJson, sendOllama, sendStream, startServer } from "../support/server.js";
import { askOnce, team } from "../support/teams.js";

const tokens = (count) => "abc ".repeat(count);
const sizeOf = ({ prompt }, perToken = 4) => Math.ceil(prompt.length / perToken);

describe("Ollama", () => {
  const prompt = `The fact is 7. ${tokens(8000)}`;

  test("is always given a num_ctx that holds the prompt, and told not to cut it", async () => {
    const server = await startServer((request, response) =>
      sendOllama(response, "ok", { prompt_eval_count: sizeOf(request) }),
    );
    const config = (llm) => server.config({ api_type: "ollama", ...llm });
    await askOnce(config());
    expect((await askOnce(config(), {}, { prompt })).warnings).toEqual([]);
    await askOnce(config());
    await askOnce(config({ context_length: 3000 }));
    expect(server.requests.map(({ body }) => body.options.num_ctx)).toEqual([8192, 16384, 16384, 3000]);
    expect(server.requests[0].body).toMatchObject({ truncate: false, shift: false });
  });

  test("is not sent a prompt that cannot fit", async () => {
    const server = await startServer(() => "ok");
    const { error } = await askOnce(server.config({ api_type: "ollama", context_length: 4096 }), {}, { prompt });
    expect([error.code, server.requests]).toEqual(["CONTEXT_OVERFLOW", []]);
    expect(error.message).toMatch(/about 80\d\d tokens.*4096.*context_length/);
  });

  test("raises a warning if it counted far less than it was sent, or is reached through /v1", async () => {
    const server = await startServer(({ url }, response) =>
      url.endsWith("/api/chat")
        ? sendOllama(response, "ok", { prompt_eval_count: 2050 })
        : sendJson(response, 200, { system_fingerprint: "fp_ollama", choices: [{ message: { content: "ok" } }] }),
    );
    expect((await askOnce(server.config({ api_type: "ollama" }), {}, { prompt })).warnings).toMatchObject([
      { code: "PROMPT_TRUNCATED" },
    ]);
    expect((await askOnce(server.config())).warnings[0].message).toContain("api_type: ollama");
  });

  test("is given a larger num_ctx if the estimate was too low", async () => {
    const server = await startServer(({ url, body }, response) => {
      if (url.endsWith("/show")) return sendJson(response, 200, { model_info: { "llama.context_length": 131072 } });
      return body.options.num_ctx > 8192
        ? "ok"
        : sendJson(response, 400, { error: "the input length exceeds the context length" });
    });
    expect((await askOnce(server.config({ api_type: "ollama" }))).value).toBe("ok");
  });
});

describe("a small window", () => {
  const complaints = {
    "OpenAI's words": (size, asked) => ({
      message: `This model's maximum context length is 4000 tokens. However, you requested ${size + asked} tokens (${size} in the messages, ${asked} in the completion).`,
    }),
    "llama.cpp's fields": (size) => ({
      type: "exceed_context_size_error",
      message: "too long",
      n_ctx: 4000,
      n_prompt_tokens: size,
    }),
    "no figures": () => ({ code: "context_length_exceeded", message: "Too long." }),
  };
  const windowOf4000 = (complaint, perToken) =>
    startServer((request, response) => {
      const [size, asked] = [sizeOf(request, perToken), request.body.max_tokens ?? 0];
      request.refused = size + asked > 4000;
      if (request.refused) sendJson(response, 400, { error: complaint(size, asked) });
      else
        sendStream(response, `reply ${request.number} ${tokens(100)}`, {
          usage: { prompt_tokens: size, completion_tokens: 100 },
        });
    });

  test("the output limit shrinks before anything is sent, if the window is configured", async () => {
    const server = await windowOf4000(complaints["no figures"]);
    await askOnce(server.config({ context_length: 4000, max_token: 1500 }), {}, { prompt: tokens(3000) });
    expect(server.requests).toMatchObject([{ refused: false, prompt: expect.stringContaining(tokens(3000)) }]);
  });

  test.each(Object.keys(complaints))("or else after a refusal in %s", async (style) => {
    const server = await windowOf4000(complaints[style]);
    const { value } = await askOnce(server.config({ max_token: 1500 }), {}, { prompt: tokens(3000) });
    expect([value, server.requests.map(({ refused }) => refused)]).toEqual([
      expect.stringContaining("reply"),
      [true, false],
    ]);
  });

  const windows = [
    ["configured", "no figures", { context_length: 4000 }, 4],
    ...Object.keys(complaints).map((style) => ["learned", style, {}, 2.5]),
  ];

  test.each([false, true].flatMap((compact) => windows.map((window) => [compact, ...window])))(
    "a long history keeps its task and shrinks in large steps (compact: %s, %s, %s)",
    async (compact, _, style, llm, perToken) => {
      const server = await windowOf4000(complaints[style], perToken);
      const speaker = (name, watch) =>
        new Role({ name, watch, actions: [new Action({ name: `${name}Says`, instruction: "Go on." })], compact });
      const talk = team([speaker("A", [UserRequirement, "BSays"]), speaker("B", ["ASays"])], {
        config: server.config(llm),
      });
      const { reason, warnings } = await talk.run({ idea: "THE TASK", n_round: 100 });
      const isTrimmed = warnings.some(({ code }) => code === "HISTORY_TRIMMED");
      expect([reason, talk.roles[0].memory.size, isTrimmed]).toEqual(["limit", 101, !compact]);

      const sent = server.requests.map(({ body }) => JSON.stringify(body));
      expect(new Set(sent).size).toBe(sent.length);
      const prompts = server.requests
        .filter(({ refused, prompt }) => !refused && prompt.startsWith("You are A"))
        .map(({ prompt }) => prompt);
      expect(prompts.every((prompt) => prompt.includes("THE TASK"))).toBe(true);
      expect(prompts.at(-1)).toContain(compact ? "What has happened so far?" : "left out");
      const restarts = prompts.slice(1).filter((prompt, index) => !prompt.startsWith(prompts[index]));
      expect(restarts.length).toBeLessThan(prompts.length / 4);
    },
  );
});
