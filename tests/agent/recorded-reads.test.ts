import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Team, ToolRegistry, tool } from "troupe";
import { replay, scriptedModel } from "troupe/testing";
import { describe, expect, test } from "vitest";
import { role, write } from "../support/teams.js";

describe("an image file", () => {
  const picture = "first picture ".repeat(100);
  const seeing = () =>
    scriptedModel(({ messages }) => atob(messages.at(-1).images[0].split(",")[1]).slice(0, 5)).config;
  const look = async (ctx, path = "a.png") =>
    (await Promise.all(["x", "y"].map((text) => ctx.ask(text, { images: [path] })))).join() +
    `,${await ctx.ask("z", { images: [path] })}`;
  const fresh = (bob = look) =>
    new Team({ config: seeing(), storage: "run" }).hire([
      role("Ann", (ctx) => look(ctx)),
      role("Bob", (ctx) => bob(ctx), { watch: ["AnnWork"] }),
    ]);
  const changes = [
    ["is the same", () => {}],
    ["has changed", () => write("a.png", "other picture")],
    ["has gone", () => rmSync("a.png")],
  ];

  test.each(changes)("is stored once, and sent as it was on a resume and a replay, if it %s", async (_, change) => {
    write("a.png", picture);
    expect((await fresh().run({ idea: "go", budget: { calls: 5 } })).reason).toBe("budget");
    cpSync("run/team.json", "alone/team.json");
    change();
    const expected = { output: "first,first,first", usage: { calls: 6 }, warnings: [] };
    for (const recoverPath of ["alone", "run"])
      expect(await fresh().run({ recoverPath, budget: { calls: 9 } })).toMatchObject(expected);
    expect(readFileSync("run/journal.jsonl", "utf8").split(btoa(picture))).toHaveLength(2);
    expect((await replay(fresh(), "run")).output).toBe(expected.output);
  });

  test.each(changes)("that an earlier action stored is found after a kill, if it %s", async (_, change) => {
    write("a.png", picture);
    const killed = async (ctx) => {
      await look(ctx);
      for (const file of ["team.json", "journal.jsonl"]) cpSync(join("run", file), join("killed", file));
    };
    const team = fresh(killed);
    await team.run({ idea: "go", n_round: 1 });
    await team.run();
    change();
    const result = await fresh().run({ recoverPath: "killed" });
    expect(result).toMatchObject({ output: "first,first,first", usage: { calls: 6 }, warnings: [] });
  });

  test("is read again for each ask, and replayed from a workspace that no longer has it", async () => {
    const body = async (ctx) => {
      const seen = [];
      for (const text of ["draft", "final"]) {
        await ctx.files.write("plot.png", text);
        seen.push(await ctx.ask("Look.", { images: [join(ctx.workspace, "plot.png")] }));
      }
      await ctx.files.delete("plot.png");
      return seen.join();
    };
    const team = () => new Team({ config: seeing(), storage: "run" }).hire(role("Ann", body));
    expect((await team().run({ idea: "go" })).output).toBe("draft,final");
    expect((await replay(team(), "run")).output).toBe("draft,final");
  });
});

test("ctx.usage and ctx.findTools give on a resume what they gave at first", async () => {
  const model = scriptedModel(({ messages }) => messages.at(-1).content);
  const body = async (ctx) => {
    const said = [];
    const [{ description }] = await ctx.findTools(["<all>"], "weather");
    while (ctx.usage.calls < 3) said.push(await ctx.ask(`${description} ${ctx.usage.calls}`));
    return said.join();
  };
  const fresh = (description) => {
    const registry = new ToolRegistry([tool({ name: "weather", description, run: () => "" })]);
    return new Team({ config: model.config, storage: "run", registry }).hire(role("Ann", body));
  };
  await fresh("Old").run({ idea: "go", budget: { calls: 2 } });
  const result = await fresh("New").run({ recoverPath: "run", budget: { calls: 9 } });
  expect(result).toMatchObject({ output: "Old 0,Old 1,Old 2", usage: { calls: 3 }, warnings: [] });
});
