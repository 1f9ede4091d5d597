import { readFileSync, rmSync } from "node:fs";
import fc from "fast-check";
import { Action, Role, registerProvider, Team } from "troupe";
import { describe, expect, test } from "vitest";
import { StreamedCalls } from "../../src/llm/providers/http/chat/streamed-calls.js";
import { node } from "../support/cli.js";
import { event, sendJson, sendOllama, startServer, startStream } from "../support/server.js";
import { askOnce, write } from "../support/teams.js";
import { adder, toolOf } from "../support/tools.js";

const piece = (fields, name, args) => ({ ...fields, function: { name, arguments: args } });
function sendDeltas(response, deltas, finish = "tool_calls") {
  const chunks = [...deltas.map((delta) => ({ delta })), { delta: {}, finish_reason: finish }];
  startStream(response).end(chunks.map((choice) => event({ choices: [choice] })).join("") + event("[DONE]"));
}
const [one, two] = ['{"a":1,"b":2}', '{"a":3,"b":4}'];

describe("streamed calls", () => {
  test.each([
    [
      "in pieces, by index",
      [
        piece({ index: 0, id: "x" }, "add", ""),
        piece({ index: 1, id: "y" }, "add", '{"a":3'),
        piece({ index: 0 }, undefined, one),
        piece({ index: 1 }, null, ',"b":4}'),
      ],
      ["3", "7"],
    ],
    [
      "all with index 0",
      [piece({ index: 0, id: "x" }, "add", one), piece({ index: 0, id: "y" }, "add", two)],
      ["3", "7"],
    ],
    ["with no index", [piece({ id: "x" }, "add", one), piece({ id: "y" }, "add", two)], ["3", "7"]],
    ["with no id", [piece({ index: 0 }, "add", one), piece({ index: 0 }, "add", two)], ["3", "7"]],
    ["with one id", [piece({ index: 0, id: "x" }, "add", one), piece({ index: 1, id: "x" }, "add", two)], ["3", "7"]],
    ["with only a name", [piece({}, "ping", ""), piece({}, "add", one)], ["done", "3"]],
    [
      "with the name in every piece",
      [piece({ index: 0 }, "add", '{"a":1,'), piece({ index: 0 }, "add", '"b":2}')],
      ["3"],
    ],
    [
      "with no id, and the name ahead of the arguments",
      [one, two].flatMap((args) => [piece({ index: 0 }, "add", ""), piece({ index: 0 }, undefined, args)]),
      ["3", "7"],
    ],
    ["with an object for arguments", [piece({ id: "x" }, "add", { a: 1, b: 2 })], ["3"]],
  ])("%s", async (_, pieces, results) => {
    const server = await startServer(({ number }, response) =>
      number === 1
        ? sendDeltas(
            response,
            pieces.map((call) => ({ tool_calls: [call] })),
            "stop",
          )
        : "ok",
    );
    expect((await askOnce(server.config(), { tools: [adder, toolOf("ping")] })).value).toBe("ok");
    expect(server.requests[0].body.tools[0]).toMatchObject({
      type: "function",
      function: { name: "add", parameters: { required: ["a", "b"] } },
    });
    const [, , assistant, ...answers] = server.requests[1].body.messages;
    const ids = assistant.tool_calls.map(({ id }) => id);
    expect(answers).toEqual(results.map((content, index) => ({ role: "tool", tool_call_id: ids[index], content })));
    expect(new Set(["", ...ids]).size).toBe(results.length + 1);
  });

  test("come out whole wherever their arguments are split", () => {
    const call = fc.record({
      name: fc.constantFrom("a", "b"),
      args: fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })),
      size: fc.integer({ min: 1, max: 9 }),
    });
    fc.assert(
      fc.property(fc.array(call, { maxLength: 4 }), fc.boolean(), fc.boolean(), (calls, hasIds, hasIndexes) => {
        const streamed = new StreamedCalls();
        for (const [n, { name, args, size }] of calls.entries()) {
          for (const [at, text] of JSON.stringify(args)
            .match(new RegExp(`.{1,${size}}`, "gs"))
            .entries()) {
            const fields = { index: hasIndexes ? n : 0, id: hasIds && at === 0 ? `id${n}` : undefined };
            streamed.take({ tool_calls: [piece(fields, at === 0 ? name : undefined, text)] });
          }
        }
        expect(streamed.finish().toolCalls).toMatchObject(
          calls.map(({ name, args }) => ({ name, arguments: JSON.stringify(args) })),
        );
      }),
      { seed: 12 },
    );
  });
});

describe("reasoning", () => {
  const signature = { google: { thought_signature: "abc" } };
  const sendCall = (response) =>
    sendDeltas(response, [
      { reasoning_content: "let me " },
      { reasoning_content: "add" },
      { tool_calls: [piece({ id: "x", extra_content: signature }, "add", one)] },
    ]);
  const teamFor = (config, options) =>
    new Team({ config, storage: "run", ...options }).hire(
      new Role({ actions: [new Action({ name: "Add", instruction: "Add.", tools: [adder] })] }),
    );

  test("goes back with its call, across team.json", async () => {
    const server = await startServer(({ number }, response) => (number === 1 ? sendCall(response) : "ok"));
    expect((await teamFor(server.config(), { budget: { calls: 1 } }).run({ idea: "go" })).reason).toBe("budget");
    rmSync("run/journal.jsonl");
    expect((await teamFor(server.config(), { budget: { calls: 9 } }).run({ recoverPath: "run" })).output).toBe("ok");
    expect(server.requests).toHaveLength(2);
    expect(server.requests[1].body.messages[2]).toMatchObject({
      reasoning_content: "let me add",
      tool_calls: [{ id: "x", extra_content: signature }],
    });
  });

  test("is held back on request, and from another model", async () => {
    const server = await startServer(({ number, body }, response) => {
      if (number % 2 === 1 && number < 4) return sendCall(response);
      return number === 4 && body.model === "stand-in" ? sendJson(response, 503, {}) : "ok";
    });
    await teamFor(server.config({ send_reasoning: false })).run({ idea: "go" });
    await teamFor({ ...server.config({ fallback: "other", max_retries: 0 }), models: { other: {} } }).run({
      idea: "go",
    });
    expect(server.requests.map(({ body }) => /let me|signature/.test(JSON.stringify(body)))).toEqual([
      false,
      false,
      false,
      true,
      false,
    ]);
  });
});

test("Ollama's own form", async () => {
  const message = {
    content: "",
    thinking: "hm",
    tool_calls: [{ function: { name: "add", arguments: { a: 1, b: 2 } } }],
  };
  const server = await startServer(({ number }, response) =>
    number === 1 ? sendOllama(response, "", { message }) : "ok",
  );
  expect((await askOnce(server.config({ api_type: "ollama" }), { tools: [adder] })).value).toBe("ok");
  expect(server.requests[1].body.messages.slice(2)).toMatchObject([
    message,
    { role: "tool", tool_name: "add", content: "3" },
  ]);
});

test.each([
  ["ollama", 400, "registry.ollama.ai/library/m does not support tools"],
  ["openai", 400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
  ["openai", 404, "No endpoints found that support tool use."],
  ["openai", 400, "Unsupported parameter: 'tools' is not supported with this model."],
])("a server that refuses tools gets the prompt form: %s %i %s", async (api_type, status, error) => {
  const server = await startServer(({ body, prompt }, response) => {
    if (body.tools) return sendJson(response, status, { error });
    return prompt.includes("Result of add:\n3") ? "ok" : `<tool_call>{"name": "add", "arguments": ${one}}</tool_call>`;
  });
  const { value, warnings } = await askOnce(server.config({ api_type }), { tools: [adder] });
  expect([value, server.requests.length, warnings]).toMatchObject([
    "ok",
    3,
    [{ message: expect.stringContaining("described in the prompt") }],
  ]);
});

test("a provider that knows nothing of tools gets the prompt form", async () => {
  const requests = [];
  registerProvider("plain", {
    async complete(request, call) {
      call.text(requests.push(request) === 1 ? `{"name": "add", "arguments": ${one}}` : "ok");
      return {};
    },
  });
  expect((await askOnce({ llm: { api_type: "plain" } }, { tools: [adder] })).value).toBe("ok");
  expect(JSON.stringify(requests[1])).not.toMatch(/"tools"|toolCalls/);
});

test("a kill between two calls repeats neither the first nor an approval", async () => {
  const server = await startServer(({ body }, response) => {
    const done = body.messages.filter(({ role }) => role === "tool").length;
    return done === 2
      ? "paid"
      : sendDeltas(response, [{ tool_calls: [piece({ id: `c${done}` }, "pay", `{"to":"${"AB"[done]}"}`)] }]);
  });
  write("config2.yaml", JSON.stringify(server.config()));
  write(
    "pay.mjs",
    `import { appendFileSync } from "node:fs";
    import { Action, Role, Team, tool } from "troupe";
    import { z } from "zod";
    const [recoverPath] = process.argv.slice(2);
    const log = (line) => appendFileSync("log", line + "\\n");
    const pay = tool({ name: "pay", description: "Pays.", input: z.object({ to: z.string() }), approval: true, run({ to }, { key }) {
      log("pay " + to + " " + key);
      if (to === "B" && !recoverPath) process.kill(process.pid, "SIGKILL");
    } });
    const human = ({ approval }) => (log("approve " + approval.arguments.to), "yes");
    const team = new Team({ human }).hire(new Role({ actions: [new Action({ name: "Pay", instruction: "Pay.", tools: [pay] })] }));
    const { output, warnings } = await team.run({ idea: "go", recoverPath });
    console.log(output, warnings);`,
  );
  expect((await node(["pay.mjs"])).signal).toBe("SIGKILL");
  expect((await node(["pay.mjs", "storage/team"])).stdout).toBe("paid []\n");
  // The call that was in flight is made again, with the key that it had.
  expect(readFileSync("log", "utf8")).toMatch(
    /^approve A\npay A (\w{32})\napprove B\npay B (?!\1)(\w{32})\npay B \2\n$/,
  );
  expect(server.requests).toHaveLength(3);
});
