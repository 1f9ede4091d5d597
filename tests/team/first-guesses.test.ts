import { deepStrictEqual } from "node:assert";
import { Action, isCausedBy, Role, Team, UserRequirement } from "troupe";
import { describe, expect, test } from "vitest";
import { messageOf, role, team } from "../support/teams.js";

class Write extends Action {
  run(ctx) {
    return ctx.ask(ctx.history);
  }
}
const say = new Action({ name: "Say", run: (ctx) => `Said ${ctx.news[0].content}` });

describe("a guess from MetaGPT gets an error that says what to write", () => {
  test.each([
    ["_act", "act(ctx, action)"],
    ["_think", "think(ctx, taken)"],
    ["_observe", "ctx.news"],
    ["_react", "by_order"],
  ])("a role with %s", async (method, remedy) => {
    class Ported extends Role {
      [method]() {}
    }
    await expect(new Ported({ actions: [say] }).run("hi")).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      role: "Ported",
      message: expect.stringContaining(remedy),
    });
  });

  test("but not a role whose own act() calls its _act()", async () => {
    class Own extends Role {
      act = () => this._act();
      _act = () => "mine";
    }
    expect((await new Own({ actions: [say] }).run("hi")).content).toBe("mine");
  });

  test.each([
    [() => new Role()._watch([Write]), "super({ watch: [SomeAction] })"],
    [() => new Role().set_actions([Write]), "super({ actions: [SomeAction] })"],
    [() => new Role()._set_react_mode("by_order"), 'super({ mode: "by_order" })'],
    [() => new Role().get_memories(), "ctx.history"],
    [() => new Write()._aask("hi"), "ctx.ask(prompt)"],
    [() => Team.deserialize("storage/team"), "run({ recoverPath })"],
    [() => new Team().run_project("hi"), "team.run({ idea })"],
    [() => new Write().run([messageOf("hi")]), "Write.run() takes a ctx"],
    [() => new Action({ instruction: "Write." }).run("hi"), "ctx.run(action)"],
    [() => say.run(messageOf("hi")), "new Role({ actions: [action] }).run(text)"],
    [() => Write.run("hi"), "ctx.run(SomeAction)"],
  ])("%s", (guess, remedy) => {
    expect(guess).toThrow(remedy);
  });

  test("run(history) that puts its argument into a text", async () => {
    await expect(role("Ann", (history) => `About ${history}`).run("hi")).rejects.toThrow("put ctx.history");
  });
});

describe("in a template string", () => {
  test("a message and a history give a transcript", async () => {
    const echo = role("Ann", (ctx) => `${ctx.news[0]} | ${ctx.news} | ${ctx.history}`);
    const crew = team(echo);
    const { history } = await crew.run({ idea: "hi" });
    for (const list of [history, crew.history, echo.memory.get()])
      expect(`${list}`).toBe("User: hi\n\nAnn: User: hi | User: hi | User: hi");
    const files = [{ name: "a.txt", data: Buffer.from("secret") }];
    expect(`${messageOf({ content: "See", files })}`).toBe("User: See [file a.txt]");
  });

  test("and both still equal their JSON", async () => {
    const { history } = await team(role("Ann", () => "hello")).run({ idea: "hi" });
    const json = JSON.parse(JSON.stringify(history));
    expect(history).toStrictEqual(json);
    deepStrictEqual(history, json);
  });
});

test("an action takes its code as an option", async () => {
  const reply = await new Role({ actions: [say] }).run("hi");
  expect([reply.content, isCausedBy(reply, say), isCausedBy(reply, Write)]).toEqual(["Said hi", true, false]);
  expect(() => new Action({ run: "hi" })).toThrow("run: expected a function");
});

test("a subclass's run method stays, whatever its options are", () => {
  expect(new Write({ run: "its own" }).run).toBe(Write.prototype.run);
});

test("actions and watch work as class fields, also inside another run", async () => {
  class Shout extends Action {
    run = (ctx) => ctx.news[0].content.toUpperCase();
  }
  class Crier extends Role {
    actions = [Shout];
    watch = [UserRequirement];
  }
  const outer = role("Ann", async (ctx) => (await ctx.run(new Crier(), "hi")).content);
  expect((await outer.run("go")).content).toBe("HI");
});
