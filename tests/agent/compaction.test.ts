import { readFileSync } from "node:fs";
import fc from "fast-check";
import { Action, guard, Role, Team, tool, UserRequirement } from "troupe";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, role, team, write } from "../support/teams.js";

const isSummary = ({ messages }) => messages[0].content === "You summarise conversations.";
const factsIn = (text) => [...new Set(text.match(/F\d+/g))];

/** Each reply has a new fact, and a summary lists the facts that it was given. */
function factModel({ length = 400, context_length = 2000, before = (_request) => {} } = {}) {
  const model = scriptedModel(
    (request) => {
      before(request);
      const facts = factsIn(request.prompt);
      if (isSummary(request)) return `Notes: ${facts.join(" ")}`;
      return `F${Math.max(0, ...facts.map((fact) => Number(fact.slice(1)))) + 1} `.padEnd(length, "x");
    },
    { context_length },
  );
  const calls = (kind) => model.calls.filter((call) => isSummary(call) === (kind === "summary"));
  return { config: model.config, summaries: () => calls("summary"), replies: () => calls("reply") };
}

function pair(options, roleOptions = {}) {
  const speaker = (name, watch) =>
    new Role({ name, watch, actions: [new Action({ name: `${name}Says`, instruction: "Go on." })], ...roleOptions });
  return new Team({ storage: false, ...options }).hire([
    speaker("A", [UserRequirement, "BSays"]),
    speaker("B", ["ASays"]),
  ]);
}

describe("history that outgrows the window", () => {
  test("gives a warning if its summary is cut off", async () => {
    const call = (request, next, { label }) => (label === "summary" ? { text: "Notes:", cutOff: true } : next(request));
    const { warnings } = await pair({ config: factModel().config, use: [{ call }] }).run({ idea: "go", n_round: 20 });
    expect(warnings[0]).toMatchObject({ code: "OUTPUT_CUT_OFF", message: expect.stringContaining("The summary of") });
  });

  test("is summarised in large steps, and the task stays", async () => {
    const model = factModel();
    const talk = pair({ config: model.config });
    const tokens = eventsOf(talk, "token");
    const { usage, warnings, history } = await talk.run({ idea: "THE TASK", n_round: 60 });
    const prompts = model.replies().flatMap(({ role, prompt }) => (role === "A" ? prompt : []));
    expect([factsIn(prompts.at(-1)).length, prompts.at(-1).includes("THE TASK"), warnings]).toEqual([58, true, []]);
    const restarts = prompts.slice(1).filter((prompt, index) => !prompt.startsWith(prompts[index]));
    expect(restarts.length).toBe(model.summaries().filter(({ role }) => role === "A").length);
    expect(restarts.length).toBeLessThan(prompts.length / 4);
    expect([usage.calls, history.length, talk.roles[0].memory.size]).toEqual([60 + model.summaries().length, 61, 61]);
    expect(tokens.filter(({ text }) => text.includes("Notes"))).toEqual([]);
  });

  test("loses no fact, whatever the sizes", async () => {
    const sizes = fc.record({
      length: fc.integer({ min: 10, max: 700 }),
      context_length: fc.integer({ min: 900, max: 3000 }),
    });
    const property = fc.asyncProperty(sizes, async (options) => {
      const model = factModel(options);
      const { warnings } = await pair({ config: model.config }).run({ idea: "go", n_round: 25 });
      expect([model.replies().map(({ prompt }) => factsIn(prompt).length), warnings]).toEqual([
        [...Array(25).keys()],
        [],
      ]);
    });
    await fc.assert(property, { seed: 3, numRuns: 15 });
  });

  test("is dropped with compact: false", async () => {
    const model = factModel();
    const { warnings } = await pair({ config: model.config }, { compact: false }).run({ idea: "go", n_round: 30 });
    expect([model.summaries(), warnings[0].code]).toEqual([[], "HISTORY_TRIMMED"]);
  });

  test("goes through middleware and the budget", async () => {
    const [model, labels] = [factModel(), []];
    const use = [{ call: (request, next, { label }) => labels.push(label) && next(request) }];
    const talk = pair({ config: model.config, use });
    expect((await talk.run({ idea: "go", n_round: 40, budget: { calls: 20 } })).reason).toBe("budget");
    expect([
      labels.filter((label) => label === "summary").length,
      model.summaries().length + model.replies().length,
    ]).toEqual([2, 20]);
  });

  test("is dropped once, with a warning, if a guard blocks its summary", async () => {
    const model = factModel();
    const use = [guard({ output: (text) => !text.startsWith("Notes") })];
    const { reason, warnings } = await pair({ config: model.config, use }).run({ idea: "go", n_round: 20 });
    expect([reason, warnings[0].code, model.summaries().length]).toEqual(["limit", "HISTORY_TRIMMED", 2]);
    expect(model.replies().at(-1).prompt).toContain("left out");
  });

  test("is summarised once for calls that run at the same time", async () => {
    const model = factModel();
    const ann = role("Ann", (ctx) =>
      Promise.all(["a", "b", "c"].map((text) => ctx.ask([...ctx.history, text]))).then(String),
    );
    for (let n = 1; n <= 15; n++) ann.memory.add(`F${n} `.padEnd(400, "x"));
    await team(ann, { config: model.config }).run({ idea: "go" });
    expect([model.summaries().length, model.replies().map(({ prompt }) => factsIn(prompt).length)]).toEqual([
      1,
      [15, 15, 15],
    ]);
  });

  test("keeps each tool call with its result in a long loop", async () => {
    const page = tool({
      name: "page",
      description: "A page.",
      input: z.object({ n: z.int() }),
      run: ({ n }) => `F${n} `.padEnd(900, "x"),
    });
    const model = scriptedModel(
      (request) => {
        const facts = factsIn(request.prompt);
        if (isSummary(request)) return facts.join(" ");
        return facts.length < 20 ? toolCall("page", { n: facts.length + 1 }) : "Read all.";
      },
      { context_length: 2500 },
    );
    const { output, warnings } = await team(role("Ann", (ctx) => ctx.ask("Read.", { tools: [page] }))).run({
      idea: "go",
      config: model.config,
    });
    expect([output, warnings, model.calls.some(isSummary)]).toEqual(["Read all.", [], true]);
    const calls = model.calls.flatMap(({ messages }) => messages.flatMap(({ toolCalls = [] }) => toolCalls));
    expect(calls.filter((call) => !call.result.startsWith(`F${JSON.parse(call.arguments).n} `))).toEqual([]);
  });
});

describe("a saved run", () => {
  test.each(["snapshot", "journal"])("does not pay for a summary twice, from its %s", async (source) => {
    const whole = factModel();
    await pair({ config: whole.config }).run({ idea: "go", n_round: 30 });
    let [isDown, killed] = [false, undefined];
    const first = factModel({
      before(request) {
        if (!isDown) isDown = isSummary(request);
        else {
          killed = ["team.json", "journal.jsonl"].map((name) => [name, readFileSync(`run/${name}`)]);
          throw new Error("down");
        }
      },
    });
    await expect(pair({ config: first.config, storage: "run" }).run({ idea: "go", n_round: 30 })).rejects.toThrow(
      "down",
    );
    for (const [name, content] of killed) write(`killed/${name}`, content);
    const second = factModel();
    const { warnings } = await pair({ config: second.config }).run({
      recoverPath: source === "snapshot" ? "run" : "killed",
    });
    expect([1 + second.summaries().length, warnings]).toEqual([whole.summaries().length, []]);
    expect(second.replies().at(-1).prompt).toBe(whole.replies().at(-1).prompt);
  });

  test("that dropped its history repeats no recorded call", async () => {
    const asker = (compact) => {
      const ann = role("Ann", async (ctx) => [await ctx.ask([...ctx.history, "one"]), await ctx.ask("two")].join(), {
        compact,
      });
      for (let n = 1; n <= 30; n++) ann.memory.add(`F${n} `.padEnd(400, "x"));
      return ann;
    };
    await team(asker(false), { config: factModel().config, storage: "run" }).run({ idea: "go", budget: { calls: 1 } });
    const model = factModel();
    const { reason } = await team(asker(true), { config: model.config }).run({
      recoverPath: "run",
      budget: { calls: 9 },
    });
    expect([reason, model.summaries(), model.replies().map(({ messages }) => messages.at(-1).content)]).toEqual([
      "done",
      [],
      ["two"],
    ]);
  });

  test("with summaries can be replayed", async () => {
    const model = factModel();
    const { output } = await pair({ config: model.config, storage: "run" }).run({ idea: "go", n_round: 20 });
    expect(model.summaries()).not.toEqual([]);
    expect((await replay(pair({}), "run")).output).toBe(output);
  });
});
