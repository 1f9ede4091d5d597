import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LongTermMemory, Role, tool } from "troupe";
import { Graph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { checkout } from "../support/cli.js";
import { hasSandbox } from "../support/sandbox.js";
import { sendJson, startServer } from "../support/server.js";
import { team, write } from "../support/teams.js";
import {
  agent,
  any,
  byRegex,
  counter,
  edges,
  graph,
  literal,
  map,
  node,
  none,
  pass,
  runWorkflow,
  save,
  showAndCount,
  tools,
} from "../support/workflows.js";

const png = Buffer.from("89504e470d0a1a0a", "hex");
const resultsOf = ({ messages }) => messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ result }) => result));

describe("an agent's request", () => {
  const sent = async (config, { reply = () => "ok", configured = undefined } = {}) => {
    const server = await startServer(reply);
    const nodes = [
      literal("Rule", "Be brief.", "system"),
      literal("One"),
      literal("Two"),
      literal("Own", "mine", "assistant"),
      node("agent", "A", config(server.url)),
    ];
    const flow = graph(nodes, edges("Rule>A One>A Two>A Own>A"), { start: ["Rule", "One", "Two", "Own"] });
    return {
      ...(await runWorkflow(flow, { model: null, config: configured && server.config(configured) })),
      requests: server.requests,
    };
  };

  test("to openai it is the queue unchanged, with the file's key and params", async () => {
    const params = {
      max_output_tokens: "50",
      tool_loop_limit: 3,
      protocol: "chat",
      user: "me",
      tool_choice: "auto",
      extra_body: { top_a: 0.5 },
      tools: [{}],
    };
    const { requests, warned } = await sent((base_url) => ({
      provider: "openai",
      name: "gpt-x",
      role: "You write.",
      base_url,
      api_key: "k1",
      params,
    }));
    const { stream, stream_options, messages, ...rest } = requests[0].body;
    expect(rest).toEqual({ model: "gpt-x", max_tokens: 50, temperature: 0.7, user: "me", top_a: 0.5 });
    expect(messages.map(({ role, content }) => `${role} ${content}`)).toEqual([
      "system You write.",
      "system Be brief.",
      "user one",
      "user two",
      "assistant mine",
    ]);
    expect([requests[0].headers.authorization, stream]).toEqual(["Bearer k1", true]);
    expect(warned).toContain("params.tools is not sent");
  });

  test("to any other provider the roles take turns", async () => {
    const { requests } = await sent((base_url) => ({
      provider: "Gemini",
      name: "g",
      base_url,
      api_key: "k",
      params: { max_tokens: 9, stop_sequences: ["x"] },
    }));
    expect(requests[0].body).toMatchObject({ model: "g", max_tokens: 9, stop: ["x"] });
    expect(requests[0].body.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user"]);
  });

  test.each([
    [{}, "stand-in"],
    [{ provider: null, name: null }, "stand-in"],
    [{ name: "other" }, "other"],
  ])("with %j it goes to the configured server", async (config, model) => {
    const { requests } = await sent(() => config, { configured: { api_key: "mine", temperature: 0.1 } });
    expect([requests[0].body, requests[0].headers.authorization]).toEqual([
      expect.objectContaining({ model, temperature: 0.1 }),
      "Bearer mine",
    ]);
  });

  test("the configured key does not follow a file to its own address, and a missing key is found before any call", async () => {
    const { requests } = await sent((url) => ({ provider: "openai", name: "m", base_url: `${url}/elsewhere` }), {
      configured: { api_key: "mine" },
    });
    expect(requests[0].headers.authorization).toBeUndefined();
    const { error, order } = await sent(() => ({ provider: "gemini", name: "g" }));
    expect([error.code, error.node, order]).toEqual(["INVALID_CONFIG", "A", ""]);
    expect(error.message).toMatch(/flow.yaml:\d+: .* needs an api_key/);
  });

  const quick = { min_wait_seconds: 0, max_wait_seconds: 0 };
  test.each([
    [500, undefined, 5],
    [500, { enabled: false }, 1],
    [500, { max_attempts: 3, ...quick }, 3],
    [500, { retry_on_exception_types: [], retry_on_status_codes: [], retry_on_error_substrings: [] }, 1],
    [429, { non_retry_exception_types: ["ratelimiterror"] }, 1],
    [400, { retry_on_exception_types: ["APIError"], ...quick }, 1],
    [400, { retry_on_status_codes: [400], max_attempts: 2, ...quick }, 2],
    [400, { retry_on_error_substrings: ["Busy"], max_attempts: 2, ...quick }, 2],
  ])("status %i under retry %j costs %i requests", async (status, retry, count) => {
    const reply = (_, response) =>
      sendJson(response, status, { error: { message: "busy" } }, { "retry-after-ms": "1" });
    const { requests, error } = await sent((base_url) => ({ name: "m", base_url, retry }), { reply });
    expect([requests.length, error.status]).toEqual([count, status]);
  });

  test("in prompt mode it is one labelled text", async () => {
    const flow = graph([literal("L", "hi", "assistant"), agent("A", "show", { input_mode: "prompt" })], edges("L>A"), {
      start: ["L", "A"],
    });
    expect((await runWorkflow(flow)).output).toBe(
      "[u:=== INPUT FROM TASK (user) ===\n\ntask\n\n=== INPUT FROM L (assistant) ===\n\nhi]",
    );
  });

  test("reflection is one more call, which holds the input once and replaces the answer", async () => {
    const model = scriptedModel(["draft", "final"]);
    const thinking = { type: "reflection", config: { reflection_prompt: "Shorten it." } };
    const { output, requests, calls } = await runWorkflow(graph([agent("A", "m", { role: "Poet", thinking })]), {
      model,
      attachments: [write("a.png", png)],
    });
    expect([output, requests[0]]).toEqual(["final", "[u:task\n\n[image attachment: attachments/a.png]]"]);
    expect(calls[1].messages).toEqual([
      {
        role: "user",
        images: calls[0].messages[1].images,
        content: expect.stringMatching(
          /\n\nSYSTEM: Poet\n\nUSER: === INPUT FROM TASK \(user\) ===\n\ntask\n\n.*\n\nASSISTANT: draft\n\nShorten it\.$/,
        ),
      },
    ]);
  });
});

describe("attachments", () => {
  test("text is put into the request, an image is shown, and other files are named", async () => {
    const attachments = [
      write("in/data.csv", "\ufeffa,b"),
      write("other/data.csv", "c,d"),
      write("in/pic.PNG", png),
      write("in/x.zip", Buffer.from([0, 255])),
    ];
    const flow = graph([pass("P"), agent("A")], edges("P>A", any("[image attachment: attachments/pic.PNG]")));
    expect((await runWorkflow(flow, { attachments, storage: "run", budget: { calls: 0 } })).reason).toBe("budget");
    rmSync("in", { recursive: true });
    const { calls } = await runWorkflow(flow, { recoverPath: "run", budget: { calls: 1 } });
    expect(calls[0].messages[0].images).toEqual([`data:image/png;base64,${png.toString("base64")}`]);
    expect(calls[0].prompt).toMatch(
      /^task\n\n.*attachments\/data.csv\]\na,b\n\n.*attachments\/data-2.csv\]\nc,d\n\n.*pic.PNG\]\n\n.*x.zip, 2 bytes that are not text/,
    );
  });

  test("one that is missing is refused before anything is saved", async () => {
    const { error } = await runWorkflow(graph([agent("A")]), { attachments: ["lost.csv"], storage: "run" });
    expect([error.message, existsSync("run")]).toEqual([expect.stringContaining("Cannot attach lost.csv"), false]);
  });
});

describe("an agent's tools", () => {
  test("a reply's calls are made in turn, and an image that one loads is shown", async () => {
    write("workspace/chart.png", png);
    const calls = [
      toolCall("wait", { seconds: 0.02 }),
      toolCall("save_file", { path: "a.txt", content: "one" }),
      toolCall("load_file", { path_or_id: "a.txt" }),
      toolCall("load_file", { path_or_id: "chart.png" }),
    ];
    const model = scriptedModel([calls, "seen"]);
    const ends = [];
    await runWorkflow(graph([agent("A", "m", tools("file:All", "utils:All"))]), {
      model,
      onEvent: ({ type }) => type.startsWith("tool") && ends.push(type),
    });
    expect(ends.join()).toBe(Array(4).fill("toolStart,toolEnd").join());
    expect([model.calls[0].tools.length, resultsOf(model.calls[1])[2]]).toEqual([15, "one"]);
    expect(model.calls[1].messages.at(-1)).toMatchObject({
      role: "user",
      images: [expect.stringContaining("data:image/png")],
    });
  });

  test("a node with a window keeps its calls together with their results, after a stop too", async () => {
    const echo = tool({
      name: "echo",
      description: "Echoes.",
      tags: ["mine"],
      input: z.object({ text: z.string() }),
      run: vi.fn(({ text }) => text),
    });
    const tooling = [{ type: "function", prefix: "my", config: { tools: [{ name: "mine:All" }] } }];
    const flow = graph(
      [agent("A", "m", { tooling }, { context_window: -1 }), literal("R"), pass("Z")],
      edges("A>R R>A A>Z", any("done")),
    );
    const load = { tools: [echo] };
    await runWorkflow(flow, {
      load,
      model: scriptedModel([toolCall("my_echo", { text: "hi" }), "first"]),
      storage: "run",
      budget: { calls: 2 },
    });
    const { calls, output } = await runWorkflow(flow, {
      load,
      model: scriptedModel(["done"]),
      recoverPath: "run",
      budget: { calls: 3 },
    });
    expect(calls[0].messages.map(({ content, toolCalls }) => toolCalls?.[0].result ?? content)).toEqual([
      "task",
      "hi",
      "first",
      "r",
    ]);
    expect([output, echo.run.mock.calls.length]).toEqual(["done", 1]);
  });

  test("at tool_loop_limit the model must answer, and the run says so", async () => {
    const model = scriptedModel(({ tools }) => (tools.length > 0 ? toolCall("get_current_time") : "late"));
    const { output, calls, warnings } = await runWorkflow(
      graph([agent("A", "m", { ...tools("get_current_time"), params: { tool_loop_limit: 2 } })]),
      { model },
    );
    expect([output, calls.length, warnings[0].code]).toEqual(["late", 3, "TOOL_LIMIT"]);
  });

  test("one that Troupe lacks is a warning, and an error once it is called, unless the user has given it", async () => {
    const flow = graph([agent("A", "m", tools("weather:All"))]);
    const calling = () => scriptedModel([toolCall("get_weather"), "warm"]);
    expect(await runWorkflow(flow)).toMatchObject({
      reason: "done",
      warned: expect.stringContaining("does not provide get_city_num, get_weather"),
    });
    expect((await runWorkflow(flow, { model: calling() })).error).toMatchObject({ code: "UNKNOWN_TOOL", node: "A" });
    const own = tool({ name: "get_weather", description: "Weather.", run: () => "15" });
    expect((await runWorkflow(flow, { model: calling(), load: { tools: [own] } })).output).toBe("warm");
  });

  test("call_user waits for a person, who may answer a later run", async () => {
    const flow = graph([agent("A", "m", tools("call_user"))]);
    const first = await runWorkflow(flow, {
      model: scriptedModel([toolCall("call_user", { instruction: "Which colour?" })]),
      human: () => undefined,
      storage: "run",
    });
    expect([first.reason, first.questions[0].prompt]).toEqual(["waiting", "Which colour?"]);
    const model = scriptedModel([(request) => resultsOf(request)[0]]);
    expect(
      (await runWorkflow(flow, { model, recoverPath: "run", answers: { [first.questions[0].id]: "blue" } })).output,
    ).toBe("blue");
  });

  test("a local MCP command starts only with consent, and its tools keep their own names", async () => {
    const args = [join(checkout, "tests/support/mcp-server.mjs"), "S", "look"];
    const local = { type: "mcp_local", config: { command: process.execPath, args } };
    const flow = graph(
      [agent("First"), agent("A", "m", { tooling: [local, { ...local, prefix: "b" }] })],
      edges("First>A"),
    );
    const refused = await runWorkflow(flow);
    expect([refused.error.code, refused.order]).toEqual(["NO_CONSENT", ""]);
    expect(refused.error.message).toMatch(/mcp-server.mjs S look\n.*--allow-mcp-commands/);

    const model = scriptedModel(["go", toolCall("b_look"), (request) => `${request.tools} ${resultsOf(request)}`]);
    Object.assign(model.config, { sandbox: { allow_mcp_commands: true } });
    expect((await runWorkflow(flow, { model })).output).toBe("look,b_look S ran look");
  });

  test("a remote MCP server is sent its headers", async () => {
    const server = await startServer(({ body }, response) => {
      const result = {
        initialize: {
          protocolVersion: "2025-06-18",
          capabilities: { tools: {} },
          serverInfo: { name: "s", version: "1" },
        },
        "tools/list": { tools: [{ name: "roll", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "image", mimeType: "image/png", data: png.toString("base64") }] },
      }[body?.method];
      if (body?.id === undefined) response.writeHead(body ? 202 : 405).end();
      else
        sendJson(response, 200, {
          jsonrpc: "2.0",
          id: body.id,
          ...(result ? { result } : { error: { code: -32601, message: "unknown" } }),
        });
    });
    const tooling = [{ type: "mcp_remote", config: { server: `${server.url}/mcp`, headers: { "X-Team": 7 } } }];
    const model = scriptedModel([toolCall("roll"), ({ messages }) => `${messages.at(-1).images.length} image`]);
    expect((await runWorkflow(graph([agent("A", "m", { tooling })]), { model })).output).toBe("1 image");
    expect(server.requests.at(-1).headers["x-team"]).toBe("7");
  });

  test("a skill's limits hold after a stop in the middle of a round", async () => {
    write(".agents/skills/ask/SKILL.md", "---\nname: ask\ndescription: Asks\nallowed-tools: call_user\n---\n");
    const flow = graph([agent("A", "m", { ...tools("call_user", "wait"), skills: { enabled: true } })]);
    const calls = [
      toolCall("activate_skill", { skill_name: "ask" }),
      toolCall("call_user", { instruction: "?" }),
      toolCall("wait", { seconds: 0 }),
    ];
    await runWorkflow(flow, { model: scriptedModel([calls]), human: () => undefined, storage: "run" });
    const model = scriptedModel([(request) => resultsOf(request)[2]]);
    expect((await runWorkflow(flow, { model, human: () => "yes", recoverPath: "run" })).output).toContain(
      "allows only call_user",
    );
  });

  test("a skill is listed, read once it is activated, and narrows the tools, after a stop too", async () => {
    write(
      ".agents/skills/clock/SKILL.md",
      "---\r\nname: clock\r\ndescription: Tells <time>\r\nallowed-tools: get_current_time\r\n---\r\nSee notes.md",
    );
    write(".agents/skills/clock/notes.md", "Use 24 hours.");
    write(
      ".agents/skills/coder/SKILL.md",
      "---\nname: coder\ndescription: Codes\nallowed-tools: [execute_code]\n---\n",
    );
    const flow = graph([agent("A", "m", { role: "Helper", ...tools("utils:All"), skills: { enabled: true } })]);
    const read = (relative_path) => toolCall("read_skill_file", { skill_name: "clock", relative_path });
    const first = await runWorkflow(flow, {
      model: scriptedModel([[read("notes.md"), toolCall("activate_skill", { skill_name: "clock" })]]),
      storage: "run",
      budget: { calls: 1 },
    });
    expect(first.calls[0].messages[0].content).toMatch(
      /^Helper\n\n.*\n<available_skills>\n<skill><name>clock<\/name><description>Tells &lt;time>.*\n<\/available_skills>$/,
    );
    const model = scriptedModel([
      [read("notes.md"), read("../coder/SKILL.md"), toolCall("wait", { seconds: 0 })],
      "ok",
    ]);
    await runWorkflow(flow, { model, recoverPath: "run", budget: { calls: 9 } });
    const expected = [
      "Call activate_skill",
      "See notes.md",
      "Use 24 hours.",
      "give a path inside",
      "allows only get_current_time",
    ];
    expect(resultsOf(model.calls[1])).toEqual(expected.map((text) => expect.stringContaining(text)));
  });
});

describe("memory", () => {
  const recalling = (store, use = {}) =>
    graph([agent("A", "m", { memories: [{ name: "M", ...use }] })], [], { memory: [{ name: "M", ...store }] });
  const block = (...items) =>
    `===== Related Memories =====\n\n--- M ---\n${items.map((item, at) => `${at + 1}. ${item}`).join("\n")}\n\n===== End of Memory =====`;
  const recalled = async (flow, task, options = {}) => {
    const { calls, error } = await runWorkflow(flow, { task, model: scriptedModel(["noted"]), ...options });
    return error ?? calls[0].messages.at(-2)?.content;
  };
  /** Its embeddings know two topics. */
  const embedder = () =>
    startServer(({ body }, response) => {
      if (!body.input) return "noted";
      sendJson(response, 200, {
        data: body.input.map((text, index) => ({ index, embedding: /tide|sea/i.test(text) ? [1, 0.1] : [0.1, 1] })),
      });
    });

  test("a blackboard gives its newest outputs whole, each once although the run was stopped, and lasts for one run", async () => {
    const long = "word ".repeat(400).trim();
    const flow = {
      ...recalling({ type: "blackboard", config: null }, { top_k: 3 }),
      edges: edges("A>A", none("end")),
      end: "A",
    };
    await runWorkflow(flow, { model: scriptedModel(["old", long, "same"]), storage: "run", budget: { calls: 3 } });
    const { calls } = await runWorkflow(flow, {
      model: scriptedModel(["same", "end"]),
      recoverPath: "run",
      budget: { calls: 9 },
    });
    expect(calls[1].messages.at(-1).content).toBe(block(long, "same", "same"));
    expect((await runWorkflow(flow, { model: scriptedModel(["end"]), storage: "run" })).requests).toEqual(["[u:task]"]);
  });

  test("with a memory_path it lasts from run to run, up to max_items, and writes no file there", async () => {
    const flow = recalling({ type: "blackboard", config: { memory_path: "../board.json", max_items: 2 } });
    for (const reply of ["a", "b", "c"]) await runWorkflow(flow, { model: scriptedModel([reply]) });
    expect([await recalled(flow, "x"), existsSync("../board.json")]).toEqual([block("b", "c"), false]);
    expect(await new LongTermMemory({ namespace: "workflow ../board.json" }).list()).toHaveLength(2);
  });

  test("a lasting memory keeps a finished node's output though the run fails, and orders the subgraphs that name it", async () => {
    const store = { type: "blackboard", config: { memory_path: "b.json" } };
    const one = recalling(store);
    await runWorkflow(
      { ...one, nodes: [...one.nodes, agent("B")], edges: edges("A>B") },
      { model: scriptedModel(["kept", new Error("down")]) },
    );
    expect(await recalled(recalling(store, { write: false }), "x")).toBe(block("kept"));

    const sub = (id) => node("subgraph", id, { type: "config", config: one });
    const model = scriptedModel([() => sleep(50, "slow"), "second"]);
    await runWorkflow(graph([sub("One"), sub("Two")], [], { start: ["One", "Two"], end: "Two" }), { model });
    expect(model.calls[1].prompt).toContain(block("kept", "slow"));
  });

  test("a simple memory recalls earlier exchanges by keywords, in the phases that it names", async () => {
    const store = { type: "simple", config: { memory_path: "m.json" } };
    for (const task of ["The tide is  high", "Bread needs yeast"]) await recalled(recalling(store), task);
    expect(await recalled(recalling(store, { write: false }), "When is the tide?")).toBe(
      block("Input: The tide is high\nOutput: noted"),
    );
    expect(await recalled(recalling(store, { retrieve_stage: "finished" }), "When is the tide?")).toBeUndefined();
  });

  test("a file memory recalls by meaning above its threshold, and embeds a passage once", async () => {
    const server = await embedder();
    write("docs/a.md", "The sea rises twice a day.");
    write("docs/b.md", "Bread needs yeast.");
    write("docs/c.txt", "The sea is not listed.");
    const embedding = { provider: "openai", model: "e", base_url: server.url };
    const flow = recalling(
      { type: "file", config: { file_sources: [{ path: "docs", file_types: ".MD" }], embedding } },
      { similarity_threshold: 0.5 },
    );
    const ask = async () => {
      await runWorkflow(flow, { task: "Tides?", model: null, config: server.config() });
      return server.requests.slice(-2).map(({ body }) => body.input ?? body.messages[0].content);
    };
    expect(await ask()).toEqual([
      ["The sea rises twice a day.", "Bread needs yeast.", "Tides?"],
      block("The sea rises twice a day."),
    ]);
    write("docs/a.md", "The sea falls too.");
    expect(await ask()).toEqual([["The sea falls too.", "Tides?"], block("The sea falls too.")]);
  });

  test("a file memory reads nothing hidden, and nothing outside its folders", async () => {
    write(".env", "TIDE=secret");
    write("config2.yaml", "# tide");
    write("../home/tide.md", "tide");
    const over = (path) => recalled(recalling({ type: "file", config: { file_sources: { path } } }), "tide");
    expect(await over(".")).toBeUndefined();
    for (const path of [".env", "../home"]) expect(await over(path)).toMatchObject({ code: "NO_CONSENT" });
  });

  test("Mem0 is a warning, and an error for a node that uses it", async () => {
    const flow = recalling({ type: "mem0", config: { api_key: "k" } });
    expect(await runWorkflow({ ...flow, nodes: [agent("A")] })).toMatchObject({
      reason: "done",
      warned: expect.stringContaining("Mem0"),
    });
    expect(await recalled(flow, "x")).toMatchObject({ code: "INVALID_CONFIG", node: "A" });
  });
});

test("a person sees the queue and the question, and work beside them goes on while they are away", async () => {
  const nodes = [literal("S"), node("human", "H", { description: "Good?" }), agent("Side"), agent("After"), agent("J")];
  const flow = graph(nodes, edges("S>H S>Side Side>After H>J After>J"));
  const first = await runWorkflow(flow, { human: () => undefined, storage: "run" });
  expect(first).toMatchObject({
    reason: "waiting",
    order: "S H Side After",
    questions: [{ role: "H", prompt: "=== INPUT FROM S (user) ===\n\ns\n\nGood?" }],
  });
  expect(await runWorkflow(flow, { human: () => "yes", recoverPath: "run" })).toMatchObject({
    order: "H J",
    output: "[u:yes u:[u:[u:s]]]",
  });
});

describe.runIf(hasSandbox)("code", () => {
  const python = async (task, config = {}) =>
    (await runWorkflow(graph([node("python", "Run it", config)]), { task })).output;

  test("a python node runs the first fenced block in the sandbox, with its env and none of the user's", async () => {
    vi.stubEnv("MINE", "private");
    const code =
      "Try:\n  ```py\n  import os\n  print(os.environ['N'], os.environ.get('MINE'), os.getcwd())\n  ```\n```\nignored\n```";
    expect(await python(code, { env: { N: 1 }, interpreter: "C:\\venv\\python.exe" })).toBe("1 None /workspace\n");
    expect(readFileSync("workspace/Run_it.py", "utf8")).toMatch(/^import os\n/);
  });

  test.each([
    ["raise SystemExit('bad')", {}, /^==CODE EXECUTION FAILED==\n.*\nexit_code=1\nstderr:\nbad/],
    ["while True: pass", { timeout_seconds: 0.3 }, /^==CODE EXECUTION FAILED==\n.*timed out/],
    [" ", {}, /^==CODE EXECUTION FAILED==\n.*no code/],
    ["1", { interpreter: "no-such-program" }, /^==CODE EXECUTION FAILED==\n.*\nexit_code=127/],
    ["print('x' * 300000)", {}, /^x{300000}\n$/],
    ["echo shell", { interpreter: "sh", args: ["-e"] }, /^shell\n$/],
  ])("%j gives a message", async (code, config, expected) => {
    expect(await python(code, config)).toMatch(expected);
  });

  test("each execution and unit has a script of its own, and a later layer sees the files of an earlier one", async () => {
    const late = "import time; time.sleep(0.2); open('f', 'a').write('1')";
    const nodes = [
      literal("S", `${late}\n${late}`),
      node("python", "P"),
      pass("Hop"),
      literal("Reader", "print(open('f').read())"),
      node("python", "Q"),
    ];
    const { output } = await runWorkflow(
      graph(nodes, edges("S>P", map(byRegex(".+")), "S>Hop Hop>Reader Reader>Q"), { end: "Q" }),
    );
    expect([output, existsSync("workspace/P_unit-2.py")]).toEqual(["11\n", true]);
  });

  test("code_save_and_run writes a message's files, runs main.py, and removes nothing", async () => {
    write("workspace/mine.txt", "kept");
    const flow = graph(
      [pass("S"), pass("Z")],
      edges("S>Z", { process: { type: "function", config: { name: "code_save_and_run" } } }),
    );
    const run = async (task) => (await runWorkflow(flow, { task })).output;
    expect(
      await run("### `lib.py`\n```python\nx = 2\n```\nFile: main.py\n\n```\nfrom lib import x\nprint(x)\n```"),
    ).toMatch(/^lib.py\n```python\nx = 2\n```\n\nmain.py\n```python\n.*```\n\n2\nIt ran successfully/s);
    expect(await run("main.py\n```\n1/0\n```")).toContain("ZeroDivisionError");
    expect(await run("../out.py\n```\n1\n```")).toContain("Nothing was saved or run");
    expect([await run("no files"), existsSync("workspace/mine.txt"), existsSync("out.py")]).toEqual([
      "no files",
      true,
      false,
    ]);
  });
});

test("a workflow runs as a role's action and as a graph's node, and many times at once", async () => {
  const workflow = await loadWorkflow(
    save(
      graph(
        [agent("A", "show", {}, { context_window: -1 }), counter("G", 2), pass("Z")],
        edges("A>A", { carry_data: false }, "A>G G>A G>Z"),
        { end: "A" },
      ),
    ),
  );
  const { config } = showAndCount();
  const answerTo = (task) => `[u:${task} a:[u:${task}]]`;
  expect((await team(new Role({ name: "Ann", actions: [workflow] }), { config }).run({ idea: "x" })).output).toBe(
    answerTo("x"),
  );

  const outer = new Graph({ name: "outer" });
  const inner = outer.addNode(workflow);
  outer.edgeFromEntry(inner);
  outer.edgeToExit(inner);
  expect((await outer.run("y", { config, storage: false })).output).toEqual({ message: answerTo("y") });
  const results = await Promise.all(["1", "2"].map((task) => workflow.run(task, { config, storage: false })));
  expect(results.map(({ output }) => output)).toEqual(["1", "2"].map(answerTo));
});
