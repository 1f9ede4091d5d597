import { scriptedModel, toolCall } from "troupe/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { answerSaved } from "../../src/history/answer.js";
import { runStore } from "../../src/store/select-store.js";
import { agent } from "../support/delegation.js";
import { team } from "../support/teams.js";
import { resultsIn, toolOf } from "../support/tools.js";

const plain = z.object({ to: z.string(), sum: z.number().max(100), note: z.string().optional() });
const change = (args) => ({ approved: true, arguments: args });

function bank({ input = plain, answers = [], ...options } = {}) {
  const run = vi.fn(() => "Paid.");
  const model = scriptedModel([toolCall("pay", { to: "Bob", sum: 90, note: "rent" }), "Done."]);
  const asked = [];
  const human = (question) => answers[asked.push(question) - 1];
  const pay = toolOf("pay", run, { input, approval: true });
  const make = () => team(agent("Ann", [pay]), { config: model.config, human, ...options });
  return { make, model, asked, paid: () => run.mock.calls.map(([args]) => args) };
}

test("changed arguments are used after a restart, and the model is told", async () => {
  const { make, model, paid } = bank({ storage: "run" });
  const [{ id }] = (await make().run({ idea: "go" })).questions;
  const result = await make().run({ recoverPath: "run", answers: { [id]: change({ to: "Bob", sum: 20 }) } });
  expect([result.reason, result.warnings, paid()]).toEqual(["done", [], [{ to: "Bob", sum: 20 }]]);
  expect(resultsIn(model)[0]).toMatch(/^A person changed .*sum is now 20, note is left out\..*\nPaid\.$/);
});

test("the same arguments are a plain yes, and a refusal ignores them", async () => {
  const same = bank({ answers: [change({ sum: 90, to: "Bob", note: "rent" })] });
  await same.make().run({ idea: "go" });
  const refused = bank({ answers: [{ approved: false, arguments: { sum: 1 } }] });
  await refused.make().run({ idea: "go" });
  expect([resultsIn(same.model), refused.paid()]).toEqual([["Paid."], []]);
});

test("a mistyped verdict neither allows nor refuses the call", async () => {
  const { make, asked, paid } = bank({ answers: [undefined, { approved: "yes" }, true] });
  const ann = make();
  await ann.run({ idea: "go" });
  expect(() => ann.answer({ approve: true })).toThrow(/write { "approved": true }.* still open/);
  await ann.run();
  expect([asked[2].problem, paid().length]).toEqual([expect.stringContaining('"approved": true'), 1]);
});

test("invalid ones are refused, and the question stays open", async () => {
  const { make, paid } = bank({ storage: "run" });
  const ann = make();
  const { questions } = await ann.run({ idea: "go" });
  for (const [answer, problem] of [
    [change({ to: "Bob", sum: 500 }), /sum: Too big/],
    [change({ sum: 5 }), /to is missing/],
    [change({ to: "Bob", sum: 5, noet: "x" }), /no argument "noet"\. Did you mean "note"/],
    [change("sum 5"), /one JSON object/],
    [{ approved: true, args: { to: "Bob", sum: 5 } }, /write "arguments"/],
  ]) {
    expect(() => ann.answer(answer)).toThrow(problem);
    await expect(answerSaved(runStore("run"), questions[0].id, answer)).rejects.toThrow(/still open/);
  }
  expect([ann.questions, paid()]).toEqual([questions, []]);
});

test("what only the tool's schema can tell is asked again, ten times at most", async () => {
  const input = plain.refine(({ to }) => to !== "Eve", "Eve is blocked");
  const eve = change({ to: "Eve", sum: 1 });
  const { make, asked, paid } = bank({ input, answers: [eve, change({ to: "Zoe", sum: 1 })] });
  await make().run({ idea: "go" });
  expect([asked.map(({ problem }) => problem), paid()]).toEqual([
    [undefined, "Eve is blocked"],
    [{ to: "Zoe", sum: 1 }],
  ]);
  const stubborn = bank({ input, answers: Array(11).fill(eve) });
  await expect(stubborn.make().run({ idea: "go" })).rejects.toMatchObject({ code: "INVALID_ANSWER" });
  expect([stubborn.asked.length, stubborn.paid()]).toEqual([10, []]);
});

test("a transform is not applied twice, and what it makes of a change is shown first", async () => {
  const input = plain.extend({ sum: z.number().transform((dollars) => dollars * 100) });
  const kept = bank({ input, answers: [change({ to: "Zoe", sum: 9000 })] });
  await kept.make().run({ idea: "go" });
  expect(kept.paid()).toEqual([{ to: "Zoe", sum: 9000 }]);
  const changed = bank({ input, answers: [change({ to: "Bob", sum: 2000 }), "no"] });
  await changed.make().run({ idea: "go" });
  expect([changed.asked[1].approval.arguments.sum, changed.paid()]).toEqual([200_000, []]);
});

test.each([
  ["allows", 20, [{ to: "Eve", sum: 20 }], "Paid."],
  ["refuses", 95, [], "Too much."],
])("middleware sees changed arguments, and %s them", async (_, sum, payments, result) => {
  const tool = ({ arguments: args }, next) => (args.sum > 90 ? "Too much." : next().catch(() => "Caught."));
  const { make, model, asked, paid } = bank({ use: [{ tool }], answers: [change({ to: "Eve", sum })] });
  await make().run({ idea: "go" });
  expect([paid(), asked.length, resultsIn(model)[0].split("\n")[1]]).toEqual([payments, 1, result]);
});
