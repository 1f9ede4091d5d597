import { cpSync, readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { Action, Role, Team, Threads, tool } from "troupe";
import { TeamLeader } from "troupe/roles";
import { sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { RunHistory } from "../../src/history/run-history.js";
import { runStore } from "../../src/store/select-store.js";
import { migrate, newNames, oldNames, shop } from "../support/deploy.js";
import { bytesOf, forked, journalOf, savedIn } from "../support/fork.js";
import { replayed } from "../support/replay.js";

const idea = "Write to the Assistant: I want a refund.\nAssistant:\nthanks";
const stop = { human: () => undefined };
const causes = ({ history }) => history.map(({ sent_from, cause_by }) => `${sent_from} ${cause_by}`.trim());
const migrations = (folder = "run") => journalOf(folder).filter(({ kind }) => kind === "migrate");
const changed = ({ warnings }) => warnings.filter(({ code }) => code === "REQUEST_CHANGED");

async function waiting(options) {
  const before = shop(oldNames, options);
  const result = await before.team.run({ idea, storage: "run" });
  expect(result.reason).toBe("waiting");
  return { ...before, question: result.questions[0] };
}

describe("a rename", () => {
  test("keeps the open question, repeats no call or tool, and renames all that the run holds", async () => {
    const { question } = await waiting();
    const { team, model, done } = shop(newNames);
    const again = await team.run({ recoverPath: "run", migrate });
    const prompt = question.prompt.replace("Bot", "Assistant");
    expect(again.questions).toEqual([{ ...question, role: "Assistant", action: "Write", prompt }]);
    expect([model.calls, done]).toEqual([[], []]);

    const result = await team.run({ answers: { [question.id]: "yes" } });
    expect([result.reason, done, changed(result)]).toEqual(["done", ["refund"], []]);
    expect(model.calls.map(({ role }) => role)).toEqual(["Assistant", "Clerk"]);
    expect(model.calls[0].prompt).toContain("You are Assistant.");
    expect(causes(result)).toEqual(["UserRequirement", "Triage Sort", "Upsell Offer", "Assistant Write", "Clerk File"]);
    expect(result.history[1].send_to).toEqual(["Assistant"]);
    expect(team.roles[1].memory.get()[1]).toBe(result.history[1]);
    expect(savedIn("run").roles.map(({ name }) => name)).toEqual(["Triage", "Assistant", "Clerk"]);
  });

  test("is saved once, and a later resume needs no migrate", async () => {
    const { question } = await waiting();
    for (const options of [{ migrate }, { migrate }, {}]) {
      const { team, model } = shop(newNames);
      expect((await team.run({ recoverPath: "run", ...options })).questions).toMatchObject([{ id: question.id }]);
      expect([model.calls, migrations().length]).toEqual([[], 1]);
    }
  });

  test("does nothing to a run that has none of the names", async () => {
    await shop(newNames, { migrate }).team.run({ idea, storage: "run" });
    await shop(newNames, { migrate }).team.run({ recoverPath: "run" });
    expect(migrations()).toEqual([]);
  });

  test("can be followed by another while the action still waits", async () => {
    const { question } = await waiting();
    await shop(newNames, { migrate }).team.run({ recoverPath: "run" });
    const names = { bot: "Agent", draft: "Reply" };
    const { team, model } = shop(names, { migrate: { roles: { Assistant: "Agent" }, actions: { Write: "Reply" } } });
    await team.run({ recoverPath: "run", answers: { [question.id]: "yes" } });
    expect(model.calls.map(({ role }) => role)).toEqual(["Agent", "Clerk"]);
    expect((await replayed(shop(names).team, "run")).reason).toBe("done");
  });

  test.each([
    ["equals the new name", "Assistant"],
    ["equals the old name", "Bot"],
  ])("repeats nothing if the profile %s", async (_, profile) => {
    await waiting({ profile });
    const { team, model } = shop(newNames, { profile, migrate });
    expect([(await team.run({ recoverPath: "run" })).reason, model.calls]).toEqual(["waiting", []]);
  });

  test("still asks again for a request that has changed in another way", async () => {
    await waiting();
    const { team, model } = shop(newNames, { instruction: "Write a short reply.", migrate });
    await team.run({ recoverPath: "run" });
    expect(model.calls).not.toEqual([]);
  });

  test("survives a kill after any entry, before or after the migration", async () => {
    // A kill leaves the snapshot of the latest start, and a part of the journal.
    const copyAtStart = (to) => (event) => event.type === "runStart" && cpSync("run", to, { recursive: true, filter });
    const filter = (path) => !/\.(lock|reserve)$/.test(path);
    const lines = () => readFileSync("run/journal.jsonl", "utf8").trimEnd().split("\n");
    await shop(oldNames).team.run({ idea, storage: "run", onEvent: copyAtStart("old") });
    const beforeDeploy = lines().length;
    const yes = { human: () => "yes", migrate };
    await shop(newNames).team.run({ recoverPath: "run", ...yes, onEvent: copyAtStart("new") });
    const all = lines();
    const count = (records, kind) => records.filter((record) => JSON.parse(record).kind === kind).length;

    for (let length = 3; length < all.length; length++) {
      const [folder, kept] = [`killed-${length}`, all.slice(0, length)];
      cpSync(length < beforeDeploy ? "old" : "new", folder, { recursive: true });
      writeFileSync(`${folder}/journal.jsonl`, `${kept.join("\n")}\n`);
      const { team, model, done } = shop(newNames);
      const result = await team.run({ recoverPath: folder, ...yes });
      expect(causes(result).slice(-2), folder).toEqual(["Assistant Write", "Clerk File"]);
      expect([model.calls.length, done.length, migrations(folder).length, changed(result)], folder).toEqual([
        count(all, "call") - count(kept, "call"),
        count(all, "tool") - count(kept, "tool"),
        1,
        [],
      ]);
      expect(journalOf(folder).every(({ n }, index) => n === index + 1)).toBe(true);
    }
  });

  test("keeps the key of a step that was in flight, and a new role of the old name gets other keys", async () => {
    const keys = [];
    const send = (ctx) => ctx.step("send", ({ key }) => void (keys.push(key) === 1 && expect.unreachable()));
    const roleOf = (name) => new Role({ name, actions: [new Action({ name: "Send", run: send })] });
    await expect(new Team().hire(roleOf("Bot")).run({ idea, storage: "run" })).rejects.toThrow();
    await new Team().hire(roleOf("Aide")).run({ recoverPath: "run", migrate: { roles: { Bot: "Aide" } } });
    await new Team().hire([roleOf("Aide"), roleOf("Bot")]).run({ recoverPath: "run", idea: "more", send_to: "Bot" });
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 2]);
  });

  test("finds any request whose text mixes names with the same words", async () => {
    const piece = fc.constantFrom("ROLE", "ACTION", "Assistant", "Write", "Bot", "Draft", "\n", "a");
    let runs = 0;
    const property = fc.asyncProperty(fc.array(piece, { minLength: 1, maxLength: 8 }), async (pieces) => {
      const storage = `run-${runs++}`;
      const start = ({ bot, draft }, replies, options) => {
        const text = `Say ${pieces.join(" ").replaceAll("ROLE", bot).replaceAll("ACTION", draft)}`;
        const run = async (ctx) => {
          const answer = await ctx.ask(text);
          return bot === "Bot" ? expect.unreachable() : answer;
        };
        const role = new Role({ name: bot, actions: [new Action({ name: draft, run })] });
        return new Team({ config: scriptedModel(replies).config }).hire(role).run(options);
      };
      await expect(start(oldNames, ["paid"], { idea, storage })).rejects.toThrow();
      expect((await start(newNames, [], { recoverPath: storage, migrate })).output).toBe("paid");
    });
    await fc.assert(property, { seed: 21, numRuns: 15 });
  });
});

describe("a rename reaches", () => {
  const pay = () => tool({ name: "pay", description: "Pays.", approval: true, run: () => "paid" });
  const look = tool({ name: "look", description: "Looks.", run: () => "found" });
  const work = (name) => new Action({ name, instruction: "Work.", tools: [look, pay()] });
  const other = new Action({ name: "Other", instruction: "Rest." });
  const toApproval = [toolCall("look"), toolCall("look", { again: true }), toolCall("pay")];
  const renames = { roles: { Bot: "Assistant" }, actions: { Draft: "Write" } };

  test.each([
    [
      "an action that the model chose",
      ({ bot, draft }) => [new Role({ name: bot, actions: [other, work(draft)] })],
      [{ action: "Draft" }, ...toApproval],
    ],
    [
      "a plan",
      ({ bot, draft }) => [new Role({ name: bot, mode: "plan_and_act", actions: [other, work(draft)] })],
      [{ tasks: [{ id: 1, instruction: "Pay", needs: [], action: "Draft" }] }, ...toApproval],
    ],
    [
      "an action inside act(), and names in the program's own texts",
      ({ bot, draft }) => {
        class Wrapper extends Role {
          async act(ctx, action) {
            const schema = z.object({ who: z.enum([bot, "Nobody"]) });
            const { who } = await ctx.ask(`You are ${this.name}. Who is next?\n${ctx.history}`, { schema });
            expect(who).toBe(bot);
            return ctx.run(action);
          }
        }
        return [new Wrapper({ name: bot, actions: [work(draft)] })];
      },
      [{ who: "Bot" }, ...toApproval],
    ],
    [
      "handoffs",
      ({ bot, draft }) => [
        new Role({ name: "Triage", actions: [other], handoffs: [bot] }),
        new Role({ name: bot, actions: [other], handoffs: ["Billing"] }),
        new Role({ name: "Billing", actions: [work(draft)], handoffs: [bot, "Audit"] }),
        new Role({ name: "Audit", actions: [other] }),
      ],
      [toolCall("transfer_to_Bot"), toolCall("transfer_to_Billing"), ...toApproval],
    ],
    [
      "a member that works for a leader",
      ({ bot, draft }) => [new TeamLeader(), new Role({ name: bot, actions: [work(draft)], watch: [] })],
      [{ tasks: [{ member: "Bot", task: "Pay it" }] }, ...toApproval],
    ],
  ])("%s", async (_, rolesOf, replies) => {
    const teamOf = (names, model) => new Team({ config: model.config, ...stop }).hire(rolesOf(names));
    const { questions } = await teamOf(oldNames, scriptedModel(replies)).run({ idea, storage: "run" });
    const model = scriptedModel(({ schema }) => (schema ? { tasks: [] } : "Paid."));
    const team = teamOf(newNames, model);
    const again = await team.run({ recoverPath: "run", migrate: renames });
    expect([again.questions.map(({ id }) => id), model.calls]).toEqual([[questions[0].id], []]);
    const result = await team.answer("yes").run();
    expect([result.reason, result.output, changed(result)]).toEqual(["done", "Paid.", []]);
    expect((await replayed(teamOf(newNames, model), "run")).output).toBe("Paid.");
  });

  test("the role that has the conversation", async () => {
    const teamOf = (bot, replies) =>
      new Team({ config: scriptedModel(replies).config }).hire([
        new Role({ name: "Triage", actions: [other], handoffs: [bot] }),
        new Role({ name: bot, actions: [other] }),
      ]);
    await teamOf("Bot", [toolCall("transfer_to_Bot"), "Hi."]).run({ idea, storage: "run" });
    const options = { recoverPath: "run", idea: "more", migrate: { roles: renames.roles } };
    expect(causes(await teamOf("Assistant", ["Yes."]).run(options)).slice(-2)).toEqual([
      "UserRequirement",
      "Assistant Other",
    ]);
  });
});

test("a retired role loses its work and its question, and the run can still be replayed", async () => {
  const { question } = await waiting();
  const without = () => shop({ ...oldNames, bot: undefined }, { migrate: { roles: { Bot: null } } });
  const { team, done } = without();
  const result = await team.run({ recoverPath: "run" });
  expect(result).toMatchObject({ reason: "done", questions: [], pending: [] });
  expect(result.warnings[0].message).toContain("Bot is retired. It had work left");
  expect(() => team.answer("yes", question.id)).toThrow("No question");
  expect([done, (await replayed(without().team, "run")).reason]).toEqual([[], "done"]);
});

test("a new role is given the history only if migrate names it, and is not woken by it", async () => {
  await shop(oldNames, { human: () => "yes" }).team.run({ idea, storage: "run" });
  const join = () => {
    const roles = ["Auditor", "Guest"].map(
      (name) => new Role({ name, watch: ["Sort"], actions: [new Action({ name: "Count", run: () => "counted" })] }),
    );
    return shop(oldNames, { migrate: { history: ["Auditor"] } }).team.hire(roles);
  };
  for (const team of [join(), join()]) {
    const { history } = await team.run({ recoverPath: "run" });
    expect(history).toHaveLength(5);
    expect(team.roles.slice(-2).map(({ memory }) => memory.get())).toEqual([history, []]);
  }
  expect((await replayed(join(), "run")).reason).toBe("done");
});

test("a thread keeps its approval and its tool calls, and is migrated once", async () => {
  const store = sqliteStore("threads.db");
  const before = new Threads(() => shop(oldNames).team, { store });
  const [open, finished] = [await before.send("open", idea), await before.send("finished", idea)];
  await before.answer("finished", finished.questions[0].id, "yes");
  const made = [];
  const threads = new Threads(() => made[made.push(shop(newNames)) - 1].team, { store, migrate });

  await threads.answer("open", open.questions[0].id, "yes");
  expect(made.at(-1).model.calls.map(({ role }) => role)).toEqual(["Assistant", "Clerk"]);
  for (const id of ["open", "finished"]) {
    // The model calls no tool whose result it remembers.
    const result = await threads.send(id, "Thanks.");
    expect([result.reason, result.warnings, made.at(-1).done]).toEqual(["done", [], []]);
    expect(new RunHistory(await store.run(result.storage).peek()).migrations.all).toEqual([]);
  }
  await store.close();
});

test("a renamed role keeps the summary of its history", async () => {
  const teamOf = (name) => {
    const model = scriptedModel(() => "Noted.", { context_length: 2000, max_token: 100 });
    const role = new Role({ name, actions: [new Action({ name: "Chat", instruction: "Chat." })] });
    const summaries = () => model.calls.filter(({ prompt }) => prompt.includes("Summarise")).length;
    return { team: new Team({ config: model.config, storage: "run" }).hire(role), summaries };
  };
  const before = teamOf("Bot");
  for (let turn = 0; turn < 20 && before.summaries() === 0; turn++)
    await before.team.run({ idea: `${turn} ${"many words ".repeat(100)}` });
  const after = teamOf("Assistant");
  await after.team.run({ recoverPath: "run", idea: "Hi", migrate: { roles: { Bot: "Assistant" } } });
  expect([before.summaries(), after.summaries()]).toEqual([1, 0]);
});

describe("a migration is refused, and nothing changes,", () => {
  test.each([
    [{ roles: { Bot: "Asistant" } }, 'the team has no role "Asistant". Did you mean "Assistant"?'],
    [{ roles: { Gone: "Nobody" } }, 'the team has no role "Nobody"'],
    [{ actions: { Draft: "Compose" } }, 'the team has no action "Compose"'],
    [{ history: ["Nobody"] }, 'the team has no role "Nobody"'],
    [{ roles: { Clerk: "Assistant" } }, "the team still has the role Clerk"],
    [{ actions: { File: "Write" } }, "the team still has the action File"],
    [{ roles: { Bot: "Clerk" } }, "has both Bot and Clerk"],
    [{ role: { Bot: "Assistant" } }, "migrate"],
  ])("for %j", async (wrong, message) => {
    await waiting();
    const before = bytesOf("run");
    const { team } = shop(newNames);
    await expect(team.run({ recoverPath: "run", migrate: wrong })).rejects.toThrow(message);
    expect([bytesOf("run"), team.history]).toEqual([before, []]);
  });

  test("if the run is already loaded without it", async () => {
    await waiting();
    const team = await shop(newNames).team.deserialize("run");
    await expect(team.run({ migrate })).rejects.toThrow("Give it along with recoverPath, or to new Team()");
  });
});

describe("a migrated run", () => {
  async function migrated() {
    await waiting();
    await shop(newNames, { migrate, human: () => "yes" }).team.run({ recoverPath: "run" });
  }

  test("is replayed with today's code, and a real change still shows", async () => {
    await migrated();
    expect(causes(await replayed(shop(newNames).team, "run")).slice(2, 4)).toEqual(["Upsell Offer", "Assistant Write"]);
    await expect(replayed(shop(newNames, { instruction: "Be brief." }).team, "run")).rejects.toMatchObject({
      code: "REPLAY_MISMATCH",
    });
  });

  test.each([
    [{ round: 1 }, ["Triage", "Assistant", "Assistant", "Assistant", "Clerk"]],
    [{ round: 2 }, ["Assistant", "Assistant", "Assistant", "Clerk"]],
    [{ round: 3 }, ["Clerk"]],
    [{ edit: { 2: "Hurry." } }, ["Assistant", "Assistant", "Assistant", "Clerk"]],
    [{}, []],
  ])("is forked at %j, with the new names", async (point, callers) => {
    await migrated();
    const { storage } = await forked("run", point);
    const { team, model } = shop(newNames, { human: () => "yes" });
    const result = await team.run({ recoverPath: storage });
    expect(model.calls.map(({ role }) => role)).toEqual(callers);
    expect(causes(result).slice(-2)).toEqual(["Assistant Write", "Clerk File"]);
  });

  test("shows each prompt with the names that it was sent with", async () => {
    await migrated();
    const history = new RunHistory(await runStore("run").peek());
    for (const entry of history.entries) history.apply(entry);
    const calls = history.entries.filter(({ kind, path }) => kind === "call" && path.startsWith("Bot#"));
    const labels = calls.map((call) => /Triage to (\w+)/.exec(JSON.stringify(history.prompts.request(call)))[1]);
    expect(labels).toEqual(["Bot", "Bot", "Assistant"]);
  });
});
