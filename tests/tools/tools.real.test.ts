import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { LongTermMemory } from "troupe";
import { DataInterpreter } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { resolveSource } from "../../src/llm/providers/embedded/source.js";
import { checkout } from "../support/cli.js";
import { startOllama } from "../support/ollama-server.js";
import { askOnce, eventsOf, role, team } from "../support/teams.js";
import { adder } from "../support/tools.js";

let ollama: Awaited<ReturnType<typeof startOllama>>;
beforeAll(async () => {
  ollama = await startOllama();
});
afterAll(() => ollama.stop());

/** Through the API, since `ollama create` leaves out the subfolder that says how the model pools. */
async function createEmbeddingModel(model) {
  const folder = join(process.env.TROUPE_CACHE_DIR, "test-models", "all-MiniLM-L6-v2");
  const names =
    "config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json modules.json 1_Pooling/config.json";
  const files = {};
  for (const name of names.split(" ")) {
    const file = join(folder, name);
    if (!existsSync(file)) {
      const hub = process.env.HF_ENDPOINT ?? "https://huggingface.co";
      const response = await fetch(`${hub}/sentence-transformers/all-MiniLM-L6-v2/resolve/main/${name}`);
      expect(response.status).toBe(200);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(`${file}.part`, Buffer.from(await response.arrayBuffer()));
      renameSync(`${file}.part`, file);
    }
    const body = readFileSync(file);
    files[name] = `sha256:${createHash("sha256").update(body).digest("hex")}`;
    await fetch(`${ollama.url}/api/blobs/${files[name]}`, { method: "POST", body });
  }
  const body = JSON.stringify({ model, files, stream: false, parameters: { num_thread: 1 } });
  expect(await (await fetch(`${ollama.url}/api/create`, { method: "POST", body })).json()).toEqual({
    status: "success",
  });
}

test("a real embedding model recalls what shares no word with the question, through both of Ollama's APIs", async () => {
  await createEmbeddingModel("minilm");
  for (const [api_type, base_url] of [
    ["ollama", ollama.url],
    ["openai", `${ollama.url}/v1`],
  ]) {
    const longTermMemory = new LongTermMemory({ namespace: api_type, limit: 1 });
    await longTermMemory.add(["Invoices are due in May.", "Our puppy is called Biscuit.", "The server runs Debian."]);
    expect(await longTermMemory.search("Name of my dog?")).toEqual([]);
    const one = team(
      role("Ada", () => {}, { longTermMemory }),
      { config: { embedding: { api_type, base_url, model: "minilm" } } },
    );
    const recalls = eventsOf(one, "recall");
    const { usage } = await one.run({ idea: "Name of my dog?" });
    expect([recalls[0].memories, usage.inputTokens > 10]).toEqual([["Our puppy is called Biscuit."], true]);
  }
});

test.each(["ollama", "openai"])(
  "Ollama takes tools, and a call with its result, in the form of %s",
  async (api_type) => {
    await askOnce({ llm: { api_type: "embedded", model: "135M", threads: 1, max_token: 1 } });
    // A model this small calls no tool by choice, so its template has it continue a pattern, for one line.
    const example = '<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>\n';
    const template = `{{ if .Tools }}{{ end }}{{ $done := "" }}{{ range .Messages }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}</tool_call>{{ end }}{{ if eq .Role "tool" }}{{ $done = .Content }}{{ end }}{{ end }}{{ if $done }}\n${"{{ $done }} ".repeat(8)}{{ else }}${example.repeat(8)}{{ end }}`;
    await ollama.create("tooled", resolveSource("135M").path, { modelfile: `TEMPLATE """${template}"""` });
    const llm = {
      api_type,
      base_url: `${ollama.url}/v1`,
      model: "tooled",
      temperature: 0,
      max_token: 40,
      stop: ["\n"],
    };
    const { of, value, error, warnings } = await askOnce({ llm }, { tools: [adder], maxToolRounds: 2, partial: true });
    expect([error, of("toolEnd")[0].result, value]).toEqual([undefined, "3", expect.stringContaining("3")]);
    expect(warnings.filter(({ message }) => message.includes("in the prompt"))).toEqual([]);
  },
);

const python = process.env.TROUPE_DATA_PYTHON;
test.skipIf(!python)("pandas and matplotlib of a virtual environment give plots and a valid notebook", async () => {
  cpSync(join(checkout, "examples/sales.csv"), "workspace/sales.csv");
  const model = scriptedModel([
    {
      tasks: [
        { id: 1, instruction: "Sum" },
        { id: 2, instruction: "Draw" },
      ],
    },
    "import pandas as pd\ntotals = pd.read_csv('sales.csv').groupby('region').revenue.sum()\ntotals.plot.bar()\ntotals.idxmax()",
    "totals.draw()",
    "import matplotlib.pyplot as plt\ntotals.plot.pie()\nplt.savefig('pie.png')\nplt.show()\nplt.plot([1, 2])\nplt.show()\nplt.close()",
    "West.",
  ]);
  const david = new DataInterpreter();
  await team(david, { config: model.config }).run({ idea: "go", config: { sandbox: { python } } });
  const [first, , last] = david.state.analysis.cells;
  expect(model.calls[0].prompt).toContain("pandas, numpy, matplotlib");
  expect([first, last]).toMatchObject([
    { output: "'West'\n", images: [expect.stringMatching(/^plot-\w+-1.png$/)] },
    { output: "", images: ["pie.png", expect.stringMatching(/^plot-/)] },
  ]);
  expect(readFileSync(`workspace/${first.images[0]}`).toString("latin1", 1, 4)).toBe("PNG");
  execFileSync(python, [
    "-W",
    "error",
    "-c",
    "import nbformat; nbformat.validate(nbformat.read('workspace/analysis.ipynb', 4))",
  ]);
});
