// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files hold ${VAR}
import { inspect } from "node:util";
import fc from "fast-check";
import { Action, Config, Role, registerProvider } from "troupe";
import { describe, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { apiOf } from "../../src/config/api-types.js";
import { Precedence } from "../../src/config/precedence.js";
import { resolveSettings } from "../../src/config/settings.js";
import { variables } from "../../src/config/variables.js";
import { savedText } from "../support/saved-text.js";
import { askOnce, role, team, write } from "../support/teams.js";

/** A provider that keeps the settings of each call. */
function recorder(reply = () => "ok") {
  const seen = [];
  registerProvider("own", {
    async complete({ llm }, call) {
      seen.push(llm);
      call.text(reply(llm));
      return {};
    },
  });
  return seen;
}

// Settings for a hosted service are only resolved, so that no test can call one.
const resolved = (block) => resolveSettings(block, variables(), []);
const layered = (...configs) => new Precedence(configs, () => {});
const settingsOf = (...blocks) => resolved(layered(...blocks.map((llm) => ({ llm }))).global.llm);
const fromFile = (text) => Config.fromFile(write("one.yaml", text));
const here = { base_url: "http://127.0.0.1:1/v1", model: "m" };
const there = { base_url: "http://127.0.0.1:2/v1", model: "m" };
const token = "t0ken-of-the-gateway";

describe("headers", () => {
  test("are filled in, and merged by name in any case", async () => {
    const seen = recorder();
    vi.stubEnv("TOKEN", `${token}\n`);
    write(
      "config2.yaml",
      "llm:\n  api_type: own\n  headers:\n    X-Auth: Bearer ${TOKEN}\n    X-Team: ${UNSET}\n    X-N: 1.10\n    X-Empty:",
    );
    await askOnce({ llm: { headers: { "x-team": "b", "X-AUTH": "Bearer YOUR_TOKEN" } } });
    expect(seen[0].headers).toEqual({ "x-auth": `Bearer ${token}`, "x-team": "b", "x-n": "1.10" });
  });

  test.each(["headers", "params"])("an unset variable in %s is an error once the model is needed", async (key) => {
    recorder();
    write("config2.yaml", `llm: { api_type: own }\nmodels:\n  b:\n    ${key}:\n      a: \${UNSET}`);
    expect((await askOnce({})).value).toBe("ok");
    expect((await askOnce("b")).error.message).toContain(`config2.yaml:5: ${key}.a needs the variable UNSET`);
  });

  test.each([
    ['{ A: "hush\\r\\nB: 1" }', "a holds a line break"],
    ["{ A: “hush” }", "not ASCII"],
    ["{ x-key:hush }", '"x-key…" is not the name of a header'],
    ['"Authorization: hush"', "must be a map"],
    ["[hush]", "must be a map"],
    ["{ A: [hush] }", "a must be text"],
    ["{ A: hush, a: hush }", "set twice"],
    ["{ Content-Length: 1 }", "set by the HTTP client"],
  ])("%s is refused with its line, and is not quoted", (headers, problem) => {
    const read = () => fromFile(`llm:\n  headers: ${headers}`);
    expect(read).toThrow(new RegExp(`one.yaml:2: .*${problem}`));
    expect(read).not.toThrow(/hush/);
  });

  test("credentials reach no saved file, event, error or printed config", async () => {
    const secrets = [token, "c00kie-of-the-session", "9f8e7d6c5b4a3210", "key-in-the-b0dy"];
    const own = {
      headers: { Authorization: `Bearer ${token}`, Cookie: `a=1; id=${secrets[1]}`, "X-Gate": secrets[2] },
      params: { login: [{ api_key: secrets[3] }] },
    };
    recorder(() => {
      throw new Error(`refused ${secrets.join(" ")} of Research-Desk-2`);
    });
    const ann = new Role({ name: "Ann", actions: [new Action({ name: "A", instruction: "?" })], config: { llm: own } });
    const config = { llm: { api_type: "own", headers: { "X-Title": "Research-Desk-2" } } };
    const error = await team(ann, { config, storage: "run" })
      .run({ idea: secrets.join(" ") })
      .catch((thrown) => thrown);
    expect(error.message).toContain("refused [redacted] [redacted] [redacted] [redacted] of Research-Desk-2");
    const shown = [savedText("run"), inspect(fromFile(JSON.stringify({ llm: own })), { depth: 9 })].join();
    expect(secrets.filter((secret) => shown.includes(secret))).toEqual([]);
  });

  test("an authorization takes the place of the key, until a higher layer gives a key", () => {
    vi.stubEnv("OPENAI_BASE_URL", there.base_url);
    vi.stubEnv("OPENAI_API_KEY", "sk-from-the-environment");
    const headers = { Authorization: "Bearer t" };
    expect(settingsOf({ headers })).toMatchObject({ base_url: "https://api.openai.com/v1", api_key: undefined });
    expect(settingsOf({ api_type: "anthropic", model: "m", headers: { "X-Api-Key": "k" } }).api_key).toBeUndefined();
    expect(() => settingsOf({ api_type: "groq", model: "m", headers: { "X-Title": "t" } })).toThrow("needs an api_key");
    expect(settingsOf({ ...here, headers }, { api_key: "k" }).headers).toBeUndefined();
  });
});

describe("params", () => {
  test("have YAML's types at any depth, also through variables, aliases and merges", () => {
    vi.stubEnv("N", "5");
    const { llm } = fromFile(`models:
  a: { params: &shared { on: true, text: "true", over: 1 } }
llm:
  model: 3.10
  params:
    <<: *shared
    over: "1"
    deep: { list: [0.5, null, ~, "1", '', no, !!str 2, &n -3, *n, 1e3], empty: {} }
    count: \${N}
    quoted: "\${N}"
    joined: v\${N}
    nothing:
    block: |
      7`);
    expect(llm.model).toBe("3.10");
    expect(llm.params).toEqual({
      ...{ on: true, text: "true", over: "1", count: 5, quoted: "5", joined: "v5", nothing: null, block: "7\n" },
      deep: { list: [0.5, null, null, "1", "", "no", "2", -3, -3, 1000], empty: {} },
    });
  });

  test("any JSON that is written as YAML is read back", () => {
    const isExact = (value) => !/\$\{|__proto__|<<|e\+|\d{16}/.test(JSON.stringify(value));
    fc.assert(
      fc.property(fc.jsonValue({ maxDepth: 3 }).filter(isExact), (value) => {
        const { llm } = fromFile(stringify({ llm: { params: { value } } }));
        expect(JSON.stringify(llm.params)).toBe(JSON.stringify({ value }));
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  test("a higher layer replaces each field that it names, whole", async () => {
    const seen = recorder();
    write("config2.yaml", "llm: { api_type: own, params: { a: 1, b: 2, thinking: { type: enabled, budget: 9 } } }");
    await askOnce({ llm: { params: { a: undefined, b: null, c: "3", thinking: { type: "disabled" } } } });
    expect(seen[0].params).toEqual({ a: 1, b: null, c: "3", thinking: { type: "disabled" } });
  });

  test.each([
    ...["model", "messages", "input", "tools", "stream"].map((name) => [`${name}: x`, `cannot set ${name}`]),
    ["a: [.inf]", "params.a.0 is a number that cannot be sent"],
    ["a: 12345678901234567890", "cannot be sent exactly"],
  ])("%s is refused with its line", (line, problem) => {
    expect(() => fromFile(`llm:\n  params:\n    ok: 1\n    ${line}`)).toThrow(new RegExp(`one.yaml:4: .*${problem}`));
  });

  test("are refused for the embedded model, and if they are not JSON", () => {
    expect(() => settingsOf({ api_type: "embedded", params: { a: 1 } })).toThrow("embedded model takes no params");
    expect(() => settingsOf({ ...here, params: { a: new Date() } })).toThrow("params.a cannot be sent as JSON");
  });
});

describe("api, headers and params belong to the endpoint", () => {
  const own = { api: "messages", headers: { "x-gate": token }, params: { a: 1 } };
  const keysOf = ({ api, headers, params }) => ({ api, headers, params });

  test("a layer that changes it inherits none", () => {
    expect(keysOf(settingsOf({ ...here, ...own }, { model: "other" }))).toEqual(own);
    expect(keysOf(settingsOf({ ...here, ...own }, there))).toEqual({});
    expect(keysOf(settingsOf({ ...here, ...own }, { api_type: "vllm", model: "m" }))).toEqual({});
  });

  test("an entry does not take them to the endpoint of a higher layer", () => {
    const models = { plain: own, keyed: { headers: { authorization: token } }, apart: { ...here, ...own } };
    const lower = { llm: here, models, roles: [{ role: "Ann", llm: own }] };
    const precedence = layered(lower, { llm: there });
    const entry = (name) => resolved(precedence.forNamedModel(name));
    expect([entry("plain").base_url, keysOf(entry("plain"))]).toEqual([there.base_url, {}]);
    expect(keysOf(resolved(precedence.forRole({ role: { name: "Ann", profile: "" } })))).toEqual({});
    expect(entry("keyed")).toMatchObject({ base_url: here.base_url, ...models.keyed });
    expect(entry("apart")).toMatchObject(models.apart);
    expect(keysOf(resolved(layered(lower, { llm: { seed: 1 } }).forNamedModel("plain")))).toEqual(own);
  });

  test("embedding gets the headers only with the global server", () => {
    const embedding = (block) => {
      const precedence = layered({ llm: { ...here, ...own }, embedding: block });
      return keysOf(resolved(precedence.embedding(precedence.global.embedding)));
    };
    expect(embedding({ model: "e" })).toEqual({ headers: own.headers });
    expect([embedding(there), embedding({ api_type: "vllm", model: "e" })]).toEqual([{}, {}]);
  });

  test("a run resumes with other values, and repeats no call", async () => {
    const seen = recorder();
    const work = async (ctx, llm) => `${await ctx.ask("Research-Desk-2")} ${await ctx.ask("b", { config: { llm } })}`;
    const start = (llm, options) =>
      team(
        role("Ann", async (ctx) => `${await work(ctx, llm)} ${await ctx.ask("c")}`),
        { config: { llm: { api_type: "own", ...llm } }, storage: "run" },
      ).run(options);
    expect((await start({ api: "chat" }, { idea: "go", budget: { calls: 2 } })).reason).toBe("budget");
    const changed = { ...own, headers: { "x-team": "Research-Desk-2" } };
    expect((await start(changed, { recoverPath: "run", budget: { calls: 9 } })).output).toBe("ok ok ok");
    expect(seen.map(({ api }) => api)).toEqual(["chat", "chat", "messages"]);
  });
});

describe("api", () => {
  const azure = { api_type: "azure", base_url: "https://a.openai.azure.com" };
  const hosted = (llm) => settingsOf({ model: "m", api_key: "k", ...llm });

  test.each([
    [{}, "responses"],
    [{ api_type: "open_llm", base_url: "api.openai.com" }, "responses"],
    [{ api_type: "anthropic" }, "messages"],
    [{ base_url: "https://api.anthropic.com" }, "messages"],
    [{ ...here, api_type: "anthropic" }, "chat"],
    [{ api_type: "groq" }, "chat"],
    [{ api_type: "ollama" }, "chat"],
    [{ api_type: "embedded" }, "chat"],
    [azure, "responses"],
    [{ ...azure, api_version: "2025-03-01-preview" }, "responses"],
    [{ ...azure, api_version: "preview" }, "responses"],
    [{ ...azure, api_version: "2025-01-01-preview" }, "chat"],
    [{ ...azure, base_url: `${azure.base_url}?api-version=2024-10-21` }, "chat"],
    [{ ...azure, base_url: `${azure.base_url}/openai/deployments/d` }, "chat"],
    [{ ...azure, base_url: "https://a.westus.cloudapp.azure.com" }, "chat"],
    [{ base_url: "https://a.cognitiveservices.azure.com/openai/v1/" }, "responses"],
    [{ base_url: "https://a.services.ai.azure.com/models" }, "chat"],
  ])("%j speaks %s, which is not written into the settings", (llm, api) => {
    expect([apiOf(hosted(llm)), "api" in hosted(llm)]).toEqual([api, false]);
  });

  test.each([
    [{ api: "Chat" }, "chat", "https://api.openai.com/v1"],
    [{ ...here, api_type: "llama_cpp", api: "messages" }, "messages", here.base_url],
    [{ base_url: `${here.base_url}/messages/` }, "messages", here.base_url],
    [{ base_url: `${here.base_url}/responses`, api: "chat" }, "chat", here.base_url],
    [{ base_url: "http://messages" }, "chat", "http://messages"],
    [{ api_type: "ollama", base_url: `${here.base_url}/responses` }, "chat", "http://127.0.0.1:1"],
    [{ ...azure, base_url: `${azure.base_url}/openai/responses?a=1` }, "responses", `${azure.base_url}/openai?a=1`],
  ])("%j speaks %s at %s", (llm, api, url) => {
    expect([apiOf(hosted(llm)), hosted(llm).base_url]).toEqual([api, url]);
  });

  test("a pasted address goes over an inherited api, and is the same endpoint", () => {
    const llm = settingsOf({ ...here, api: "chat", api_key: "k" }, { base_url: `${here.base_url}/responses` });
    expect(llm).toMatchObject({ api: "responses", api_key: "k" });
  });

  test.each([
    [{ api_type: "ollama", api: "chat" }, "Take out api, or use"],
    [{ api_type: "embedded", api: "chat" }, "Take out api."],
    [{ api_type: "anthropic", api: "responses" }, "no Responses API"],
    [{ api: "messages" }, "no Messages API"],
    [{ ...azure, api: "messages" }, "no Messages API"],
    [{ api: "completions" }, "responses"],
  ])("%j is refused", (llm, remedy) => {
    expect(() => hosted(llm)).toThrow(remedy);
  });
});
