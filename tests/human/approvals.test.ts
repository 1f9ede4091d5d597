import { Action, Role, Team, tool } from "troupe";
import { Graph } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { action, eventsOf, role } from "../support/teams.js";

const nobody = () => undefined;
const saved = { storage: "run", human: nobody };

describe("an approval", () => {
  function bank(replies, human = nobody) {
    const run = vi.fn(() => "Paid.");
    const pay = tool({ name: "pay", description: "Pays.", input: z.object({ to: z.string() }), approval: true, run });
    const model = scriptedModel(replies);
    const actions = [new Action({ name: "Pay", instruction: "Pay.", tools: [pay] })];
    return { run, model, team: new Team({ config: model.config, storage: "run", human }).hire(new Role({ actions })) };
  }
  const call = toolCall("pay", { to: "Bob" });

  test.each(["Confirm, please", "OK thanks", "yes", "true", '{"approved":true}'])(
    "refused with the reason %j stays refused after a restart",
    async (reason) => {
      const first = bank([call]);
      await first.team.run({ idea: "go" });
      await first.team.answer({ approved: false, reason }).serialize();
      const { team, run, model } = bank(["Sorry."]);
      expect(await team.run({ recoverPath: "run" })).toMatchObject({ reason: "done", warnings: [] });
      expect(run).not.toHaveBeenCalled();
      expect(model.calls[0].prompt).toContain(`They said: ${reason}`);
    },
  );

  test.each([
    [{ approved: true, reason: "No problem" }, 1],
    [true, 1],
    ["yes", 1],
    [{ approved: false }, 0],
    [{ reason: "yes" }, 0],
    [["yes"], 0],
  ])("answered with %j makes %i calls", async (answer, calls) => {
    const { team, run } = bank([call, "Done."], () => answer);
    await team.run({ idea: "go" });
    expect(run).toHaveBeenCalledTimes(calls);
  });

  test("shows the characters that cannot be seen, and passes them on as they are", async () => {
    const to = "潮 a\u202eb\u200bc\u{e0041}\u00ad\u007f\u3164\ufe0f\u2028\u00a0";
    const { team, run } = bank([toolCall("pay", { to }), "Done."]);
    const [question] = (await team.run({ idea: "go" })).questions;
    expect(question.prompt).toContain(String.raw`a\u202eb\u200bc\u{e0041}\u00ad\u007f\u3164\ufe0f\u2028\u00a0"`);
    expect([question.prompt.includes("潮 a"), question.approval.arguments]).toEqual([true, { to }]);
    await team.answer(true).run();
    expect(run.mock.calls[0][0]).toEqual({ to });
  });

  test.each(["waiting", "aborted"])("that ends in %s is no failed tool", async (reason) => {
    const stop = new AbortController();
    const { team } = bank([call], () => (reason === "waiting" ? undefined : new Promise(() => stop.abort())));
    const ends = eventsOf(team, "toolEnd");
    expect((await team.run({ idea: "go", signal: stop.signal })).reason).toBe(reason);
    expect(ends).toMatchObject([{ tool: "pay", failed: false, paused: true }]);
  });
});

describe("a review", () => {
  const planOf = (instruction) => ({ tasks: [{ id: 1, instruction, needs: [] }] });
  async function reviewed(replies, answers) {
    const model = scriptedModel(replies);
    const actions = [new Action({ name: "Work", instruction: "Work." })];
    const asked = [];
    const team = new Team({ config: model.config, human: (question) => answers[asked.push(question) - 1] });
    const result = await team.hire(new Role({ mode: "plan_and_act", review: true, actions })).run({ idea: "go" });
    return { ...result, model, asked };
  }

  test.each(["OK thanks", "yes, but later"])("of a plan that is refused with %j has it revised", async (reason) => {
    const { model, asked } = await reviewed([planOf("Rush"), planOf("Wait")], [{ approved: false, reason }]);
    expect(model.calls[1].prompt).toContain(`A person asks for this change: ${reason}\n`);
    expect(asked[1]).toMatchObject({ review: true, prompt: expect.stringMatching(/^The plan:\n1\. Wait/) });
  });

  test("of a result that is refused does not accept it", async () => {
    const answers = [{ approved: true, reason: "Fine" }, { approved: false }, { approved: false, reason: "OK, no" }];
    const { model } = await reviewed([planOf("Rush"), "first", "second", planOf("Wait")], answers);
    expect(model.calls[2].prompt).toMatch(/done again.*first/s);
    expect(model.calls[3].prompt).toMatch(/1\. Rush\n.*About the result of task 1: OK, no/s);
  });
});

describe("a question that has gone", () => {
  const asking = (body) => new Team(saved).hire(role("Ann", body, { is_human: true }));
  const messages = ({ warnings }) => warnings.map(({ message }) => message);
  const prompts = ({ questions }) => questions.map(({ prompt }) => prompt);
  const ask = async () => (await asking((ctx) => ctx.ask("Ship v1?")).run({ idea: "go" })).questions[0].id;

  test.each([
    ["something else", (ctx) => ctx.ask("Ship v2?"), ["Ship v2?"]],
    ["nothing", () => "Shipped.", []],
  ])("is reported with its answer when the code asks %s", async (_, body, open) => {
    const id = await ask();
    const result = await asking(body).run({ recoverPath: "run", answers: { [id]: "Never" } });
    expect(prompts(result)).toEqual(open);
    expect(messages(result)).toEqual([expect.stringMatching(`answer "Never" to the question ${id} .*was not used`)]);
  });

  test("is no longer listed, and can no longer be answered", async () => {
    const id = await ask();
    const changed = () => asking((ctx) => ctx.ask("Ship v2?"));
    const result = await changed().run({ recoverPath: "run" });
    expect([prompts(result), messages(result)]).toEqual([["Ship v2?"], [expect.stringContaining(id)]]);
    await expect(changed().run({ recoverPath: "run", answers: { [id]: "yes" } })).rejects.toThrow(/gone on without/);
    expect((await (await changed().deserialize("run")).answer("Yes").run()).output).toBe("Yes");
  });

  test("is not listed beside the new one while the run goes on", async () => {
    await ask();
    const team = asking((ctx) => ctx.ask("Ship v2?"));
    expect((await team.run({ recoverPath: "run", human: () => prompts(team).join() })).output).toBe("Ship v2?");
  });

  test("is reported when its node has gone from a graph", async () => {
    const graph = (node) =>
      new Graph({
        name: "g",
        nodes: { [node]: role("Ann", (ctx) => ctx.ask("Well?"), { is_human: true }) },
        edges: [
          ["entry", node],
          [node, "exit"],
        ],
      });
    const [{ id }] = (await graph("old").run("go", saved)).questions;
    const result = await graph("new").run(undefined, { recoverPath: "run", human: nobody, answers: { [id]: "No" } });
    expect([result.questions.length, messages(result)]).toEqual([1, [expect.stringMatching(/"No".*not used/)]]);
  });

  test("stays open if the run stops before it gets there", async () => {
    await ask();
    const broken = asking(() => Promise.reject(new Error("boom")));
    await expect(broken.run({ recoverPath: "run" })).rejects.toThrow("boom");
    expect(prompts(broken)).toEqual(["Ship v1?"]);
  });

  test("is not one that a parallel branch is still on its way to", async () => {
    const both = action("Both", (ctx) =>
      Promise.all([1, 2].map((n) => ctx.step(`load ${n}`, () => n).then(() => ctx.ask(`Part ${n}?`)))).then(String),
    );
    const fresh = () => new Team(saved).hire(new Role({ name: "Ann", is_human: true, actions: [both] }));
    const { questions } = await fresh().run({ idea: "go" });
    expect(await fresh().run({ recoverPath: "run" })).toMatchObject({ questions, warnings: [] });
    const result = await fresh().run({ recoverPath: "run", answers: { [questions[1].id]: "b" } });
    expect([prompts(result), result.warnings]).toEqual([["Part 1?"], []]);
  });
});

test("an answer that is given as the run is cancelled is kept", async () => {
  const stop = new AbortController();
  const human = vi.fn(() => new Promise(() => setImmediate(() => team.answer("Yes") && stop.abort())));
  const team = new Team({ human }).hire(role("Ann", (ctx) => ctx.ask("Well?"), { is_human: true }));
  await team.run({ idea: "go", signal: stop.signal });
  expect([(await team.run()).output, human.mock.calls.length]).toEqual(["Yes", 1]);
});
