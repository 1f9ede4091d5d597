import { Action, Role, Team, Threads } from "troupe";
import { sqliteStore } from "troupe/stores";
import { replay, scriptedModel, toolCall } from "troupe/testing";
import { expect, test } from "vitest";
import { fork } from "../../src/history/fork/fork.js";
import { RunHistory } from "../../src/history/run-history.js";
import { role } from "../support/teams.js";
import { isSummary, support } from "../support/threads.js";

test("every exchange is replayed, with the tool calls and summaries that it began with", async () => {
  const script = (request) => (isSummary(request) ? "Notes." : undefined);
  const { threads, store, makeTeam, model } = support({ script, maxHistory: 8 });
  const results = [];
  for (let n = 0; n < 5; n++) results.push(await threads.send("t", `order ${n} ${`word${n} `.repeat(900)}`));
  expect(model.calls.some(isSummary)).toBe(true);
  for (const { storage, reply } of results)
    expect(await replay(makeTeam, storage, { store })).toMatchObject({ reason: "done", output: reply.content });

  // As the inspector shows it.
  const history = new RunHistory(await store.run(results[1].storage).peek());
  const prompts = history.entries.map((entry) => {
    history.apply(entry);
    return entry.kind === "call" && history.prompts.request(entry);
  });
  expect(JSON.stringify(prompts.find(Boolean))).toMatch(/word0.*parcel P0.*word1/);
});

test("a past exchange is replayed and forked with its roles' states, and with the role that had the conversation", async () => {
  const model = scriptedModel(({ role }) => (role === "Triage" ? toolCall("transfer_to_Billing") : `${role} here`));
  const count = ({ role: { state } }) => {
    state.n = (state.n ?? 0) + 1;
    return `Count ${state.n}`;
  };
  const agent = (name, handoffs?) =>
    new Role({ name, handoffs, actions: [new Action({ name: `${name}Reply`, instruction: "Help." })] });
  const makeTeam = () =>
    new Team({ config: model.config }).hire([
      agent("Triage", ["Billing"]),
      agent("Billing"),
      role("Counter", count, { watch: ["BillingReply"] }),
    ]);
  const store = sqliteStore(":memory:");
  const threads = new Threads(makeTeam, { store });
  await threads.send("t", "first");
  const { storage } = await threads.send("t", "second");
  const { prompt } = model.calls.at(-1);
  await threads.send("t", "third");
  expect(await replay(makeTeam, storage, { store })).toMatchObject({ output: "Count 2" });

  const forked = await fork(storage, { round: 1, edits: [] }, undefined, store);
  const team = makeTeam();
  expect((await team.run({ store, recoverPath: forked.storage })).output).toBe("Count 2");
  expect(model.calls.at(-1).prompt).toBe(prompt);
  await team.run({ idea: "more" });
  expect(model.calls.filter(({ role }) => role === "Triage").length).toBe(1);
});
