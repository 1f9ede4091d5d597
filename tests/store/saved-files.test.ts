import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Action, LongTermMemory, Role, Team, UserRequirement } from "troupe";
import { softwareCompany } from "troupe/roles";
import { scriptedModel } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { answering, calculator, git } from "../support/company.js";
import { newsroom } from "../support/newsroom.js";
import { startServer } from "../support/server.js";
import { action, contents, role, write } from "../support/teams.js";
import { runWorkflow, survey } from "../support/workflows.js";
import { press, workshop } from "../support/workshop.js";

const read = (path) => readFileSync(path, "utf8");
const edit = (path, change) => writeFileSync(path, change(read(path)));
const filesIn = (folder) => readdirSync(folder).map((name) => [name, read(join(folder, name))]);
const fixture = (name) => cpSync(join(checkout, "tests/fixtures/format-1", name), "run", { recursive: true });

async function expectWhole() {
  const model = scriptedModel(["second thoughts"]);
  const { history, usage, reason } = await newsroom({ config: model.config, human: () => "print it" }).run({
    recoverPath: "run",
  });
  expect(contents(history)).toEqual([
    "tides",
    '{"title":"Tides 潮"}',
    "first thoughts, second thoughts, 1 checked, stamp 7",
    "print it",
  ]);
  expect([reason, usage.calls, history[1].data]).toEqual(["done", 3, { title: "Tides 潮" }]);
  model.assertDone();
}

describe("format 1", () => {
  test.each(["killed", "stopped"])("a run that was %s opens whole, and repeats no call", async (name) => {
    fixture(name);
    await expectWhole();
  });

  test("a run that was waiting for an approval, in the middle of a plan, repeats no call and no tool", async () => {
    fixture("planned");
    const model = scriptedModel(["both ordered", "built"]);
    const ordered = [];
    const team = await workshop({ config: model.config }, ({ part }) => void ordered.push(part)).deserialize("run");
    expect(await team.answer(true).run()).toMatchObject({ output: "built", warnings: [], usage: { calls: 6 } });
    expect([ordered, team.roles[0].plan.tasks.map(({ result }) => result)]).toEqual([
      ["nut"],
      ["drawn", "both ordered"],
    ]);
  });

  test("a graph that was stopped inside a team, inside a loop, repeats no call", async () => {
    fixture("graph");
    const model = scriptedModel(["edit 2"]);
    const { output, attributes, warnings } = await press().run(undefined, {
      config: model.config,
      recoverPath: "run",
      budget: { calls: 9 },
    });
    expect([output, attributes, warnings]).toEqual([{ message: "edit 2" }, { log: ["start", "edit 1", "edit 2"] }, []]);
  });

  test("a workflow that was stopped in a fan-out over a subgraph repeats nothing", async () => {
    fixture("workflow");
    write("workspace/attachments/note.txt", "noted");
    const load = { conditions: { mine: () => expect.unreachable() } };
    const { output, requests, warned } = await runWorkflow(survey, { load, recoverPath: "run", budget: { calls: 9 } });
    expect([requests.length, warned]).toEqual([2, ""]);
    expect(output).toBe("[u:task\n\n[file attachment: attachments/note.txt]\nnoted u:[u:a] u:[u:b] u:[u:c]]");
  });

  test("a software company that was stopped while coding keeps its documents, folder and settings", async () => {
    fixture("company");
    write("workspace/my_calc/calc.py", calculator["calc.py"]);
    git("workspace/my_calc", "init", "-q");
    const model = scriptedModel(answering(calculator));
    const { history } = await softwareCompany({ config: model.config }).run({
      recoverPath: "run",
      budget: { calls: 9 },
    });
    expect([new Set(model.calls.map(({ action }) => action)), history.at(-1).data]).toMatchObject([
      new Set(["WriteCode"]),
      { status: "unverified", directory: "my_calc" },
    ]);
  });

  test("a memory store opens, with its keywords", async () => {
    fixture("memory");
    const memory = new LongTermMemory({ namespace: "Ada", path: "run/memory.db" });
    expect([contents(await memory.search("dogs")), contents(await memory.search("猫"))]).toEqual([
      ["My dog is Biscuit."],
      ["我的猫叫咪咪。"],
    ]);
  });

  test("a run that was waiting has its question", async () => {
    fixture("waiting");
    const team = await newsroom({ config: scriptedModel([]).config }).deserialize("run");
    expect(team.questions).toMatchObject([{ role: "Pub", prompt: "Shall we print it?" }]);
    expect((await team.answer("yes").run()).output).toBe("yes");
  });

  test.each([
    ["a torn last record", () => appendFileSync("run/journal.jsonl", '{"n":99,"time":1,"ki')],
    ["zeros left by a power cut", () => appendFileSync("run/journal.jsonl", Buffer.alloc(64))],
    ["no last line break", () => edit("run/journal.jsonl", (text) => text.trimEnd())],
    [
      "a BOM and CRLF",
      () =>
        ["journal.jsonl", "team.json"].map((name) =>
          edit(`run/${name}`, (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`),
        ),
    ],
  ])("%s does no harm, then or at the next load", async (_, change) => {
    fixture("killed");
    change();
    await expectWhole();
    expect((await newsroom().deserialize("run")).history).toHaveLength(4);
  });

  test.each([
    [
      "killed",
      "journal.jsonl",
      (text) => text.replace("Tides", "Tydes"),
      /journal.jsonl:5 is damaged.*delete this line/,
    ],
    ["stopped", "journal.jsonl", (text) => text.replace('"kind":"turn"', '"kind'), /journal.jsonl:4 is damaged/],
    ["killed", "journal.jsonl", (text) => text.split("\n").toSpliced(3, 1).join("\n"), /journal.jsonl:4 is damaged/],
    [
      "killed",
      "journal.jsonl",
      (text) => text.replace('"version":1', '"version":3'),
      /journal.jsonl:1 has the newer format 3.*Upgrade/,
    ],
    ["killed", "team.json", (text) => text.replace(/"id": "\w+"/, '"id": "other"'), /different runs/],
    [
      "stopped",
      "team.json",
      (text) => text.replace('"version": 1', '"version": 99'),
      /team.json has the newer format 99.*Upgrade/,
    ],
    ["stopped", "team.json", (text) => text.slice(0, 200), /team.json:\d+ is not valid JSON/],
    ["stopped", "team.json", (text) => text.replace('"turns": 1', '"turns": "x"'), /roles.0.turns/],
    [
      "stopped",
      "team.json",
      (text) => text.replace(/"memory": "[^"]+"/, '"memory": "1-999999999"'),
      /Wen refers to messages 1-999999999/,
    ],
    [
      "stopped",
      "team.json",
      (text) => text.replace('"name": "Wen",', '"name": "Wen", "config": {"llm": {"base_url": "http://127.0.0.1:1"}},'),
      /roles.0.config/,
    ],
    ["stopped", "team.json", () => "[]", /not a saved team/],
  ])("damage is refused with its place, and nothing is touched (%#)", async (name, file, change, message) => {
    fixture(name);
    edit(join("run", file), change);
    const before = filesIn("run");
    const team = newsroom();
    await expect(team.deserialize("run")).rejects.toMatchObject({
      code: "INVALID_SAVE",
      message: expect.stringMatching(message),
    });
    expect([filesIn("run"), team.history]).toEqual([before, []]);
  });

  test("a missing class or folder is named", async () => {
    fixture("stopped");
    await expect(new Team().deserialize("run")).rejects.toMatchObject({
      code: "MISSING_ROLE",
      message: expect.stringMatching(/Ed, which needs the class Editor.*Hire/),
    });
    await expect(new Team().deserialize("nowhere")).rejects.toThrow(/no saved run at .*nowhere/);
  });
});

describe("team.json", () => {
  test("rebuilds roles that are plain data", async () => {
    const speak = new Action({
      name: "Speak",
      instruction: "Speak up.",
      send_to: "ops",
      config: { llm: { model: "small" } },
    });
    const roles = [
      new Role({ name: "A", goal: "Win", actions: [speak] }),
      new Role({ name: "B", addresses: ["ops"], watch: [], is_human: true, actions: [speak] }),
    ];
    await new Team({ config: scriptedModel([]).config, schedule: "eager" }).hire(roles).run({ idea: "go", n_round: 0 });
    const model = scriptedModel(["hello"]);
    const { history } = await new Team({ config: model.config, human: () => "hi" }).run({
      recoverPath: "storage/team",
    });
    expect([contents(history), model.calls[0].model, model.calls[0].prompt]).toEqual([
      ["go", "hello", "hi"],
      "small",
      expect.stringMatching(/Win[\s\S]*Speak up/),
    ]);
    expect(JSON.parse(read("storage/team/team.json")).schedule).toBe("eager");
  });

  test("holds each message once, and neither file a key or a path of the machine", async () => {
    const server = await startServer(() => "a unique reply");
    const key = "sk-never-to-be-saved";
    const leaky = role(
      "B",
      async (ctx) => {
        ctx.role.state.key = key;
        await ctx.ask(`Use ${key}`);
        throw new Error(`${key} failed in ${ctx.workspace}`);
      },
      { watch: ["Say"] },
    );
    const config = server.config({ api_key: key });
    const team = new Team({ config }).hire([
      new Role({ name: "A", config, actions: [new Action({ name: "Say", instruction: "?" })] }),
      leaky,
      role("C", () => {}),
    ]);
    const error = await team.run({ idea: `My key is ${key}` }).catch((thrown) => thrown);
    const everything = [...filesIn("storage/team"), error.message, error.cause.stack].join();
    expect([everything.includes(key), filesIn("storage/team").join().includes(join(homedir(), ".."))]).toEqual([
      false,
      false,
    ]);
    expect(JSON.parse(read("storage/team/team.json")).messages.map(({ content }) => content)).toEqual([
      expect.stringMatching(/^My key is \[redacted\]\{\w{16}\}$/),
      "a unique reply",
    ]);
  });
});

describe("the journal's prompts", () => {
  async function talk(n_round, run, storage) {
    const model = scriptedModel(() => `${model.calls.length} ${"word ".repeat(40)}`);
    const speaker = (name, watch) =>
      new Role({
        name,
        watch,
        actions: [run ? action(`${name}Says`, run) : new Action({ name: `${name}Says`, instruction: "Go on." })],
      });
    const team = new Team({ config: model.config, storage }).hire([
      speaker("A", [UserRequirement, "BSays"]),
      speaker("B", ["ASays"]),
    ]);
    await team.run({ idea: "go", n_round });
    return { team, model, bytes: statSync(join(storage, "journal.jsonl")).size };
  }
  const pasting = async (ctx) => {
    const all = contents(ctx.history).join("\n");
    ctx.role.state.log = [...(ctx.role.state.log ?? []), "entry ".repeat(20)];
    await ctx.ask(`Summarise:\n${all}\nBe brief.`);
    return ctx.ask(`Continue this:\n${all}\nIn verse.`);
  };

  test.each([
    ["the default prompt", undefined],
    ["prompts that paste the history, and a state that grows", pasting],
  ])("grow linearly with %s, and read back as storage/README.md says", async (_, run) => {
    const [short, long] = [await talk(40, run, "short"), await talk(160, run, "long")];
    expect(long.bytes / short.bytes).toBeLessThan(4.2);

    const texts = new Map();
    const calls = read("short/journal.jsonl")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter(({ kind }) => kind === "call");
    for (const [index, { path, prompt }] of calls.entries()) {
      const memory = short.team.roles.find(({ name }) => path.startsWith(`${name}#`)).memory.get();
      const parts = prompt.flatMap(({ memory: range, id, text, base, pieces }) => {
        if (range) return contents(memory.slice(range[0] - 1, range[1]));
        const joined = pieces
          ?.map((piece) => (Array.isArray(piece) ? texts.get(base).slice(...piece) : piece))
          .join("");
        return texts.set(id, text ?? texts.get(id) ?? joined).get(id);
      });
      const squeezed = (text) => text.replace(/^(User|A|B):\n|Go on\.|\n/gm, "");
      expect(squeezed(parts.join(""))).toBe(squeezed(short.model.calls[index].prompt));
    }
    expect(calls).toHaveLength(short.model.calls.length);
  });
});

describe("a team.json of MetaGPT 0.8", () => {
  const message = (id, content, by, cause_by, sent_from = "") => ({
    id,
    content,
    instruct_content: null,
    role: by,
    cause_by,
    sent_from,
    send_to: ["<all>"],
  });
  const idea = message("1", "a menu", "Human", "metagpt.actions.add_requirement.UserRequirement");
  const order = {
    ...message("2", "soup", "Waiter", "cafe.Order", "cafe.Waiter"),
    instruct_content: { class: "Dish", mapping: "never evaluated", value: { dish: "soup" } },
  };
  const savedRole = (name, profile, actions, rc, latest_observed_msg = null) => ({
    name,
    profile,
    latest_observed_msg,
    addresses: [name, `cafe.${profile}`],
    actions: actions.map((label) => ({ name: label, __module_class_name: `cafe.${label}` })),
    rc: { state: -1, react_mode: "by_order", ...rc, memory: { storage: rc.memory } },
    __module_class_name: `cafe.${profile}`,
  });
  const save = (cook) =>
    JSON.stringify({
      env: {
        history: "\nHuman: a menu\nWaiter: {'dish': 'soup'}",
        roles: {
          Waiter: savedRole("Wim", "Waiter", ["Order"], { memory: [idea, order], watch: [idea.cause_by] }),
          Cook: cook,
        },
      },
      idea: "a menu",
      investment: 2,
      context: { cost_manager: '{"total_prompt_tokens":5,"total_completion_tokens":6,"total_cost":0.25}' },
    });
  const cook = (rc, latest) => savedRole("Cas", "Cook", ["Chop", "Boil"], { watch: ["cafe.Order"], ...rc }, latest);

  test.each([
    [
      "failed in an action",
      cook({ state: 1, memory: [idea, message("3", "chopped", "Cook", "cafe.Chop", "cafe.Cook")] }, order),
      0,
    ],
    ["ran out of rounds", cook({ memory: [idea] }), 1],
  ])("that %s resumes from there, and the original is kept", async (_, saved, chops) => {
    write("run/team.json", save(saved));
    const [take, chop] = [vi.fn(), vi.fn(() => "chopped")];
    const boil = (ctx) => `${ctx.latest("Order").data.dish} from ${contents(ctx.history)}`;
    const team = new Team().hire([
      new Role({ name: "Wim", actions: [action("Order", take)] }),
      new Role({
        name: "Cas",
        watch: ["Order"],
        mode: "by_order",
        actions: [action("Chop", chop), action("Boil", boil)],
      }),
    ]);
    const { history, usage, warnings } = await team.run({ recoverPath: "run" });
    expect(history).toMatchObject([
      { cause_by: "UserRequirement" },
      { sent_from: "Wim" },
      { content: "soup from a menu,soup,chopped" },
    ]);
    expect([take.mock.calls.length, chop.mock.calls.length, usage.cost]).toEqual([0, chops, 0.25]);
    expect([warnings[0].message, read("run/team.imported.json")]).toEqual([
      expect.stringContaining("leaves out the inboxes"),
      save(saved),
    ]);
    expect(existsSync("run/journal.jsonl")).toBe(true);
  });
});
