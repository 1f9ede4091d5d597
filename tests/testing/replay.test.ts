import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Team } from "troupe";
import { StateGraph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { saveCopy } from "../../src/history/copy.js";
import { runStore } from "../../src/store/select-store.js";
import { differenceOf, echo, folder, never, replayed, solo } from "../support/replay.js";
import { role, write } from "../support/teams.js";
import { toolOf } from "../support/tools.js";

async function between(before, after, config = echo()) {
  await solo(before, { config }).run({ idea: "go" });
  return differenceOf(solo(after));
}

describe("a difference", () => {
  test("names the role, action and round, and shows the lines that changed", async () => {
    expect(
      await between(
        (ctx) => ctx.ask("One\nTwo\nThree"),
        (ctx) => ctx.ask("One\n2\nThree"),
      ),
    ).toBe(
      "Ann (AnnWork), round 1: the request to the model differs.\n(- saved, + today)\n  [user]\n  One\n- Two\n+ 2\n  Three",
    );
  });

  const ask = (options) => async (ctx) => void (await ctx.ask("Hi", options));
  const look = (description, name = "look") => ({ tools: [toolOf(name, never, { description })] });
  test.each([
    ["a request more", ask(), (ctx) => ask()(ctx).then(() => ctx.ask("More")), /that the saved run lacks.*\+ More/s],
    ["a request less", ask(), () => {}, /never makes.*- Hi/s],
    ["a message", () => "old", () => "new", /publishes something else.*- reply.content: old\n\+ reply.content: new/s],
    ["a schema", ask(), ask({ schema: z.object({ a: z.string() }) }), /only the schema/],
    ["a tool", ask(look("Old.")), ask(look("Old.", "see")), /only the tools differ.*- look.*\+ see/s],
    ["a tool's description", ask(look("Old.")), ask(look("New.")), /only the tools differ.*\+ look.description: New/s],
    [
      "a file",
      (ctx) => ctx.files.write("a", "old"),
      (ctx) => ctx.files.write("a", "new"),
      /something else to a.\n\+ new/,
    ],
    ["a throw", ask(), () => JSON.parse("{"), /Ann \(AnnWork\), round 1: today's code fails.*JSON/],
    ["a caught one", ask(), (ctx) => ctx.ask("Ho").catch(() => ask()(ctx)), /- Hi\n\+ Ho/],
    [
      "the end of a long line",
      (ctx) => ctx.ask(`${"x".repeat(9999)} old`),
      (ctx) => ctx.ask(`${"x".repeat(9999)} new`),
      /^.{0,200}- …x+ old\n\+ …x+ new$/s,
    ],
  ])("is found in %s", async (_, before, after, message) => {
    expect(await between(before, after)).toMatch(message);
  });

  const parsing = (problem) =>
    ask({ parse: (text) => (text.includes("4") ? text : Promise.reject(new Error(problem))) });
  const refining = (problem) => ask({ schema: z.object({ n: z.number().refine((n) => n === 4, problem) }) });
  test.each([
    ["parse", parsing],
    ["a refinement", refining],
  ])("is found in what %s tells the model, and not in our own wording", async (_, work) => {
    const { config } = scriptedModel(["none", { n: 3 }, { n: 4 }]);
    expect(await between(work("Do say four"), work("say four"), config)).toMatch(/unusable.*- .*Do say.*\+ .*say/s);
    const stored = await runStore(folder).peek();
    const reworded = stored.journal.records.map((record) =>
      JSON.stringify({ ...JSON.parse(record), crc: undefined })
        .replace("That answer cannot be used", "That answer will not work!")
        .replace("It holds no JSON", "There is no JSON"),
    );
    expect(reworded.join()).toContain("will not work");
    await saveCopy(resolve("older"), JSON.parse(stored.snapshot.join("")).run, reworded, stored.snapshot);
    expect((await replayed(solo(work("Do say four")), "older")).requests).toBe(3);
  });

  test("is found in the list of roles", async () => {
    const [ann, bob] = ["Ann", "Bob"].map((name) => () => role(name, (ctx) => ctx.ask(name)));
    await new Team({ config: echo() }).hire([ann(), bob()]).run({ idea: "go" });
    const hiring = (...roles) => differenceOf(new Team().hire(roles));
    expect(await hiring(ann())).toMatch(/^Bob \(BobWork\), round 1: .*never makes/);
    expect(
      await hiring(
        ann(),
        bob(),
        role("Cy", (ctx) => ctx.ask("Me too")),
      ),
    ).toMatch(/^Cy .*lacks.*Me too/s);
    expect(
      await hiring(
        ann(),
        bob(),
        role("Cy", () => "Me too"),
      ),
    ).toMatch(/^Cy .*message 4 of the history/);
    expect(await hiring(bob(), ann())).toMatch(/message 2 of the history/);
  });

  test("is the first of the saved run, whichever role is faster today", async () => {
    const pair = (word, delays, options) =>
      new Team(options).hire(
        ["Ann", "Bob"].map((name, at) => role(name, (ctx) => sleep(delays[at]).then(() => ctx.ask(word)))),
      );
    await pair("old", [60, 0], { config: echo() }).run({ idea: "go" });
    for (const delays of [
      [0, 300],
      [60, 0],
    ])
      expect(await differenceOf(pair("new", delays))).toMatch(/^Bob .*- old\n\+ new/s);
  });

  test("names the node of a graph", async () => {
    const machine = (word, mark = "") =>
      new StateGraph({ name: "m" })
        .addNode("first", async ({ topic }, ctx) => ({ a: (await ctx.ask(topic)) + mark }))
        .addNode("second", async ({ a }, ctx) => ({ b: await ctx.ask(`${word} ${a}`) }))
        .addEdge("first", "second")
        .setEntry("first");
    const { output } = await machine("Say").run({ topic: "tides" }, { config: echo() });
    expect((await replayed(machine("Say"), "storage/m")).output).toEqual(output);
    expect(await differenceOf(machine("Sing"), "storage/m")).toMatch(
      /^Node second.*- Say re: tides\n\+ Sing re: tides/s,
    );
    expect(await differenceOf(machine("Say", "!"), "storage/m")).toMatch(/^Node first.*its output differs/);
  });
});

describe("the order of steps", () => {
  test.each([
    ["sleeps", () => sleep(250)],
    ["reads a file", () => readFile(write("data.txt", "data"))],
  ])("holds while one branch of an action %s and another has a request held", async (_, pause) => {
    const work = async (ctx) => {
      const replies = [];
      const ask = async (prompt) => replies.push(await ctx.ask(prompt));
      await Promise.all([ask("Slow"), pause().then(() => ask("Quick"))]);
      return replies.join();
    };
    const quick = { done: () => {} };
    const quickDone = new Promise((done) => Object.assign(quick, { done }));
    const { config } = scriptedModel(({ prompt }) =>
      prompt.includes("Slow") ? quickDone.then(() => "slow") : "quick",
    );
    const onEvent = ({ type }) => type === "callEnd" && setImmediate(quick.done);
    await solo(work, { config }).run({ idea: "go", onEvent });
    expect((await replayed(solo(work))).output).toBe("quick,slow");
  });

  test("needs no timer to find that a request will not come", async () => {
    await solo((ctx) => ctx.ask("Old"), { config: echo() }).run({ idea: "go" });
    vi.useFakeTimers({ toFake: ["setTimeout"] });
    onTestFinished(() => vi.useRealTimers());
    expect(await differenceOf(solo((ctx) => ctx.ask("New")))).toMatch(/- Old\n\+ New/);
  });
});
