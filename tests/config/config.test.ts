// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files hold ${VAR}
import { homedir } from "node:os";
import { join } from "node:path";
import { inspect } from "node:util";
import { Action, Config, Role, registerProvider } from "troupe";
import { describe, expect, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";
import { askOnce, role, team, write } from "../support/teams.js";

const home = (path) => join(homedir(), path);
const asks = (ctx) => ctx.ask("?");
/** The error of a run that is refused before it can make a call. */
const refusal = async (config) => (await askOnce(config, {}, { budget: { calls: 0 } })).error;

test("Action goes over Role goes over Global, key by key", async () => {
  const server = await startServer(() => "Own");
  write(
    "config2.yaml",
    `llm: { base_url: "${server.url}/v1", api_key: k, model: g, temperature: 0.7, top_p: 0.5 }
models: { quick: { max_token: 9 } }
roles: [{ role: Editor, llm: { model: from-file, top_p: 0.1 } }]`,
  );
  const own = new Action({ name: "Own", instruction: "?", config: { llm: { model: "x" } } });
  const plain = new Action({ name: "Plain", instruction: "?" });
  class Editor extends Role {}
  const roles = [
    new Role({ name: "A", actions: [own, plain], config: { llm: { model: "r", temperature: 0 } } }),
    new Role({ name: "B", actions: [plain] }),
    new Role({ name: "C", actions: [plain], config: "quick" }),
    new Editor({ name: "D", actions: [plain], config: { llm: { top_p: 0.2 } } }),
  ];
  await team(roles).run({ idea: "go" });
  const sent = server.requests.map(({ body }) => [body.model, body.temperature, body.top_p, body.max_tokens]);
  expect(sent.sort()).toEqual([
    ["from-file", 0.7, 0.2, undefined],
    ["g", 0.7, 0.5, undefined],
    ["quick", 0.7, 0.5, 9],
    ["r", 0, 0.5, undefined],
    ["x", 0, 0.5, undefined],
  ]);
});

test("the global files are merged in their order, under the team's and the run's config", async () => {
  const server = await startServer(() => "ok");
  const keys = [
    "seed",
    "top_k",
    "max_token",
    "presence_penalty",
    "frequency_penalty",
    "temperature",
    "repetition_penalty",
  ];
  const layer = (rank) => ({ llm: Object.fromEntries(keys.slice(rank - 1).map((key) => [key, rank])) });
  write(home(".metagpt/config2.yaml"), JSON.stringify({ llm: { ...server.config().llm, ...layer(1).llm } }));
  for (const [index, path] of [
    home(".troupe/config2.yaml"),
    "config/config2.yaml",
    "config2.yaml",
    "chosen.yaml",
  ].entries())
    write(path, JSON.stringify(layer(index + 2)));
  vi.stubEnv("TROUPE_CONFIG", "chosen.yaml");
  await askOnce(layer(6), {}, { config: layer(7) });
  expect(keys.map((key) => server.requests[0].body[key.replace("token", "tokens")])).toEqual([1, 2, 3, 4, 5, 6, 7]);
});

describe("a key never travels to another host", () => {
  test.each([
    ["a role's base_url", (other) => ({ llm: { base_url: other, model: "m" } })],
    ["a role's api_type", (other) => ({ llm: { api_type: "ollama", base_url: other, model: "m" } })],
    ["an entry under models", () => "elsewhere"],
    ["the default config given again", () => Config.default()],
  ])("with %s", async (name, configFor) => {
    const [own, other] = [await startServer(() => "ok"), await startServer(() => "ok")];
    vi.stubEnv("OPENAI_API_KEY", "sk-from-the-environment");
    vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-token: sk-in-a-header");
    write(
      home(".troupe/config2.yaml"),
      JSON.stringify({ ...own.config({ api_key: "sk-own" }), models: { elsewhere: { base_url: other.url } } }),
    );
    if (name.includes("default")) write("config2.yaml", `llm: { base_url: "${other.url}", model: m }`);
    await role("A", asks, { config: configFor(other.url) }).run("go");
    expect(other.requests).toHaveLength(1);
    expect(JSON.stringify(other.requests[0].headers)).not.toContain("sk-");
  });

  test("nor does the model, and naming the same host again changes nothing", async () => {
    const server = await startServer(() => "ok");
    write("config2.yaml", JSON.stringify(server.config({ api_key: "sk-own" })));
    await askOnce({ llm: { api_type: "OpenAI", base_url: `${server.url}/v1/` } });
    expect(server.requests[0].headers.authorization).toBe("Bearer sk-own");
    expect((await refusal({ llm: { base_url: `${server.url}/other` } })).message).toContain("no model is named");
  });

  test("a MetaGPT block of key and model is not sent to the vendor below it", async () => {
    write(home(".troupe/config2.yaml"), "llm: { api_type: deepseek, api_key: k, model: deepseek-chat }");
    write("config2.yaml", "llm:\n  api_key: sk-for-openai\n  model: gpt-4-turbo");
    expect(() => Config.default()).toThrow(/config2.yaml:2 .*would send it to api.deepseek.com.*api_type/);
  });

  test("nor after a redirect", async () => {
    const other = await startServer(() => "ok");
    const server = await startServer((_, response) => sendJson(response, 307, {}, { location: other.url }));
    expect((await askOnce(server.config({ api_type: "azure", api_key: "sk-own" }))).error.message).toContain(
      `redirects to ${other.url}`,
    );
    expect(other.requests).toEqual([]);
  });
});

describe("keys", () => {
  test.each(["", "api_key:", 'api_key: ""', "api_key: null", "api_key: YOUR_API_KEY"])(
    "a local server works with %j",
    async (line) => {
      const server = await startServer(() => "ok");
      for (const type of ["ollama", "openai"]) {
        write("config2.yaml", `llm:\n  api_type: ${type}\n  base_url: ${server.url}\n  model: m\n  ${line}`);
        expect((await askOnce()).value).toBe("ok");
      }
      expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
    },
  );

  test("a hosted service's placeholder is refused before any role has spent anything", async () => {
    const server = await startServer(() => "ok");
    const file = write(
      "hosted.yaml",
      `llm:\n  api_type: claude\n  base_url: ${server.url}\n  model: m\n  api_key: YOUR_API_KEY`,
    );
    const late = role("Late", asks, { watch: ["EarlyWork"], config: Config.fromFile(file) });
    await expect(
      team([role("Early", asks), late], { config: server.config() }).run({ idea: "go" }),
    ).rejects.toMatchObject({
      code: "INVALID_CONFIG",
      role: "Late",
      message: expect.stringContaining(`${file}:5: api_key is still the placeholder`),
    });
    expect(server.requests).toEqual([]);
  });
});

describe("which file wins", () => {
  test.each([
    ["config2.yaml", "sk-real", "YOUR_API_KEY"],
    ["config2.yml", "sk-real", "YOUR_API_KEY"],
    ["config2.yaml", "YOUR_API_KEY", "sk-real"],
  ])("%s with %s, and a home config with %s, use the real key", (name, project, atHome) => {
    write(name, `llm: { api_key: ${project} }`);
    write(
      home(".metagpt/config2.yaml"),
      `llm: { api_type: openai, base_url: "https://api.openai.com/v1", model: gpt-4o, api_key: ${atHome} }`,
    );
    expect(Config.default().llm).toMatchObject({ api_key: "sk-real", model: "gpt-4o" });
  });

  test("no config, an empty one and the repository's own all hide nothing", () => {
    expect(Config.default().llm).toEqual({});
    expect(Config.fromFile(write("empty.yaml", "")).llm).toEqual({});
    expect(Config.fromFile(join(checkout, "config2.yaml")).llm).toEqual({});
  });

  test("a file that is named and missing is an error", () => {
    write(home(".metagpt/gpt4.yaml"), "llm: { model: gpt-4 }");
    expect(Config.fromHome("gpt4.yaml").llm.model).toBe("gpt-4");
    expect(() => Config.fromHome("gtp4.yaml")).toThrow('no config "gtp4.yaml"');
    expect(() => Config.fromFile("nope.yaml")).toThrow("nope.yaml");
  });
});

test("a file as people save and type it reads as a clean one", () => {
  const file = write(
    "c.yaml",
    '\ufeffLLM:\r\n  API_Type: "Ollama "\r\n  model: 3.10\r\n  max-token: "512"\r\n  stream: No\r\n  proxy:\r\n  seed: ~\r\nmodels:\r\nroles:\r\n',
  );
  expect(Config.fromFile(file).llm).toEqual({ api_type: "ollama", model: "3.10", max_token: 512, stream: false });
});

test("variables come from the environment, then from .env", async () => {
  write(".env", "\ufeffKEY='sk-from-file'\r\nNAME=file\r\n");
  vi.stubEnv("NAME", "environment");
  write("config2.yaml", "llm:\n  api_key: ${KEY}\n  model: in-${NAME}\nmodels:\n  other:\n    api_key: ${UNSET}");
  expect(Config.default().llm).toEqual({ api_key: "sk-from-file", model: "in-environment" });
  expect(process.env.KEY).toBeUndefined();
  expect(await refusal()).toBeUndefined();
  expect((await refusal("other")).message).toMatch(/config2.yaml:6: api_key needs the variable UNSET/);
});

test("a misspelt key gets a warning with the nearest one, and MetaGPT's own are passed over", async () => {
  write(
    "config2.yaml",
    "llm:\n  api_type: ollama\n  model: m\n  temprature: 1\n  max_tokens: 5\n  calc_usage: true\nmermaid: { engine: ink }\napi_key: sk-stray",
  );
  const { warnings } = await askOnce(undefined, {}, { budget: 0 });
  expect(warnings.map(({ message }) => message.replace(/^.*config2.yaml/, ""))).toEqual([
    ':8: the key "api_key" is unknown and was ignored. Did you mean "api_key", indented under "llm:"?',
    ':4: the key "temprature" is unknown and was ignored. Did you mean "temperature"?',
    ':5: the key "max_tokens" is unknown and was ignored. Did you mean "max_token"?',
  ]);
});

test.each([
  ["llm:\n  temperature: warm", /:2: temperature: expected a number.*"warm"/],
  ["llm:\n  temperature: 0,7", /:2: temperature.*"0,7"/],
  ["llm:\n\tapi_key: sk-secret-secret", /:2: this is not valid YAML \(Tabs/],
  ['llm:\n  api_key: "sk-secret-secret\n', /not valid YAML/],
  ["llm:\n  api_key:sk-secret-secret", /:1: llm must be a map/],
  ["llm:\n  model: a\n  Model: b", /:3: model is set twice/],
  ["llm:\n  api_type: bedrock", /:2: Troupe has no provider "bedrock"/],
  ["llm:\n  api_type: olama", /Did you mean "ollama"/],
  ["llm:\n  api_type: groq\n  model: m", /api.groq.com needs an api_key.*GROQ_API_KEY/],
  ["llm:\n  api_type: azure\n  model: m", /azure needs a base_url/],
  ["llm:\n  base_url: YOUR_BASE_URL\n  api_key: sk-secret-secret", /:2: base_url is still the placeholder/],
  ["llm:\n  api_key: “sk-secret-secret”", /:2: .*curly quote/],
  ["llm:\n  api_key: k\n  input_price: 1", /:3: set both/],
  ["llm:\n  api_key: k\n  fallback: spare", /no entry "spare" under models/],
  ["roles:\n  Coder: x", /:1: roles must be a list/],
  [Buffer.from("\ufeffllm: {}", "utf16le"), /saved as UTF-8/],
  [`# ${"x".repeat(2 ** 20)}`, /limit of 1 MB/],
])("a bad file is refused with its line, and never shows the key (%#)", async (content, expected) => {
  write("config2.yaml", content);
  const error = await refusal();
  expect(error).toMatchObject({ code: "INVALID_CONFIG", message: expect.stringMatching(expected) });
  expect(inspect(error)).not.toContain("secret-secret");
});

test("a Config does not print its key", () => {
  const config = Config.fromFile(
    write("c.yaml", "llm: { api_key: sk-secret, proxy: 'http://me:secret@127.0.0.1:1', model: m }"),
  );
  expect(`${inspect(config)} ${JSON.stringify(config)}`).not.toContain("secret");
  expect(inspect(config)).toContain("model: 'm'");
});

describe("with no provider configured", () => {
  test("OPENAI_API_KEY comes first, and goes where OPENAI_BASE_URL says", async () => {
    const server = await startServer(() => "ok");
    vi.stubEnv("OPENAI_API_KEY", "sk-env");
    vi.stubEnv("OPENAI_BASE_URL", `${server.url}/v1`);
    const { of } = await askOnce();
    expect(server.requests).toMatchObject([
      { url: "/v1/chat/completions", headers: { authorization: "Bearer sk-env" } },
    ]);
    expect(of("notice")[0].message).toMatch(/OPENAI_API_KEY is set.*gpt-5\.4-mini/);
  });

  test("then the Ollama at OLLAMA_HOST, if it has a model that can chat", async () => {
    const models = [
      { name: "nomic-embed-text:latest" },
      { name: "vectors", capabilities: ["embedding"] },
      { name: "mine", remote_host: "https://example.com", capabilities: ["completion"] },
      { name: "qwen:1b", capabilities: ["completion", "tools"] },
    ];
    const server = await startServer(({ url }, response) =>
      url === "/api/tags" ? sendJson(response, 200, { models }) : "ok",
    );
    vi.stubEnv("OLLAMA_HOST", server.url.replace("http://", ""));
    const { of, value, usage } = await askOnce();
    expect([value, usage.cost, of("notice")[0].message]).toEqual([
      "ok",
      0,
      expect.stringContaining("qwen:1b (ollama)"),
    ]);
  });

  test("then the embedded model, which is said even if nobody listens", async () => {
    const server = await startServer((_, response) => sendJson(response, 200, { models: [] }));
    vi.stubEnv("OLLAMA_HOST", server.url);
    const written = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    await team([role("A", asks)], { budget: 0 }).run({ idea: "go" });
    expect(written.mock.calls.join()).toContain("SmolLM2-360M-Instruct (embedded)");
  });
});

test("users can add a provider", async () => {
  registerProvider("Shouty", {
    async complete({ messages, llm }, call) {
      call.text(`${llm.model}: ${messages.at(-1).content.toUpperCase()}`);
      return { usage: { inputTokens: 2, outputTokens: 3 } };
    },
  });
  write("config2.yaml", "llm: { api_type: shouty, model: loud }");
  expect(await askOnce()).toMatchObject({
    value: "loud: HELLO",
    usage: { inputTokens: 2, outputTokens: 3, cost: null },
  });
  expect(() => registerProvider("openai", { complete() {} })).toThrow("built-in");
});

describe("an entry stays with the host that it was written for", () => {
  test("when a stronger file moves the global one", async () => {
    const [own, other] = [await startServer(() => "ok"), await startServer(() => "ok")];
    const entries = { models: { big: { api_key: "sk-big" } }, roles: [{ role: "B", llm: { api_key: "sk-role" } }] };
    write(home(".troupe/config2.yaml"), JSON.stringify({ ...own.config(), ...entries }));
    write("config2.yaml", JSON.stringify(other.config()));
    await team([role("A", asks, { config: "big" }), role("B", asks), role("C", asks)]).run({ idea: "go" });
    const keysAt = ({ requests }) => requests.map(({ headers }) => headers.authorization).sort();
    expect([keysAt(own), keysAt(other)]).toEqual([["Bearer sk-big", "Bearer sk-role"], [undefined]]);
  });

  test("when an action takes it in a role that points elsewhere", async () => {
    const [own, other] = [await startServer(() => "ok"), await startServer(() => "ok")];
    const big = new Action({ name: "Big", instruction: "?", config: "big" });
    await new Role({ actions: [big], config: other.config() }).run("go", {
      config: { ...own.config(), models: { big: { api_key: "sk-big" } } },
    });
    expect([own.requests, other.requests]).toMatchObject([
      [{ body: { model: "big" }, headers: { authorization: "Bearer sk-big" } }],
      [],
    ]);
  });

  test.each([
    ["base_url: YOUR_BASE_URL, api_key: sk-mine", "still the placeholder"],
    ["api_type: openai, api_key: sk-mine", "would send it to gateway.example"],
  ])("and a key beside %j does not go to the gateway below", async (keys, message) => {
    write(home(".troupe/config2.yaml"), "llm: { base_url: 'https://gateway.example/v1', api_key: theirs, model: m }");
    write("config2.yaml", `llm: { ${keys} }`);
    expect((await refusal()).message).toContain(message);
  });
});

test("an indented comment or a line of spaces in .env loses nothing", () => {
  write(".env", "A=1\n  \nB=2\n  # note\nexport C=3\n");
  expect(Config.fromFile(write("c.yaml", "llm:\n  model: ${A}${B}${C}")).llm.model).toBe("123");
});

test("a password that breaks its URL is not shown, and a hosted model with no provider is refused", async () => {
  expect(
    (await refusal({ llm: { api_type: "ollama", model: "m", proxy: "http://me:hush/hush@127.0.0.1:1" } })).message,
  ).toMatch(/"http:\/\/127.0.0.1:1" is not/);
  expect((await refusal({ llm: { model: "gpt-4o" } })).message).toContain("no provider is configured for gpt-4o");
});

test("an entry on the same endpoint still merges key by key, and an unused one is never an error", async () => {
  const server = await startServer(() => "ok");
  const models = { unused: { api_type: "openai", api_key: "sk-other" }, quick: { max_token: 5 } };
  write(
    home(".troupe/config2.yaml"),
    JSON.stringify({ llm: { api_type: "openai", base_url: "https://gateway.example/v1", api_key: "k" }, models }),
  );
  write("config2.yaml", JSON.stringify(server.config({ api_key: "sk-global" })));
  const quick = new Action({ name: "Quick", instruction: "?", config: "quick" });
  await new Role({ actions: [quick], config: { llm: { api_key: "sk-role" } } }).run("go");
  expect(server.requests).toMatchObject([{ body: { model: "quick" }, headers: { authorization: "Bearer sk-role" } }]);
});
