import { readFileSync, writeFileSync } from "node:fs";
import { Action, Memory, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { expect, test } from "vitest";

class Count extends Action {
  run(ctx) {
    ctx.role.state.log.push(ctx.news[0].content);
    return ctx.role.state.log.join();
  }
}
const counter = () => Object.assign(new Role({ name: "Ann", actions: [Count] }), { state: { log: ["start"] } });
const newTeam = (storage, { config } = scriptedModel([])) => new Team({ storage, config }).hire(counter());

test("a run that starts while a saved one is being loaded is left alone", async () => {
  await newTeam("old").run({ idea: "old" });
  const team = newTeam("new");
  const [loaded, started] = await Promise.allSettled([team.run({ recoverPath: "old" }), team.run({ idea: "new" })]);
  expect([loaded.reason?.code, started.value?.output]).toEqual(["INVALID_ARGUMENT", "start,new"]);
  expect((await newTeam(false).deserialize("new")).history).toHaveLength(2);
});

test("a team that is saved before its first run keeps its keys out of the file", async () => {
  const [own, teams] = ["sk-of-the-role-123", "sk-of-the-team-456"];
  const llm = (api_key) => ({
    llm: { api_type: "openai", base_url: "http://127.0.0.1:59901/v1", api_key },
  });
  const role = Object.assign(new Role({ name: "Ann", actions: [Count], config: llm(own) }), { state: { own, teams } });
  await new Team({ config: llm(teams) }).hire(role).serialize("saved");
  expect(readFileSync("saved/team.json", "utf8")).not.toMatch(/sk-of-the/);
});

test("a team whose journal does not fit its snapshot neither runs nor saves", async () => {
  const first = newTeam("run");
  await first.run(0);
  const early = readFileSync("run/team.json", "utf8");
  await first.run({ idea: "one" });
  writeFileSync("run/team.json", early.replace(/"log": \[[^\]]*\]/, '"log": 1'));
  const team = newTeam("other");
  for (const use of [() => team.deserialize("run"), () => team.run({ idea: "two" }), () => team.serialize()])
    await expect(use()).rejects.toMatchObject({ code: "INVALID_SAVE" });
});

test("a copy of a role keeps its subclass of Memory", async () => {
  class Recent extends Memory {
    count = 1;
    last() {
      return this.get(this.count)[0].content;
    }
  }
  const echo = Object.assign(new Action({ name: "Echo" }), { run: (ctx) => ctx.role.memory.last() });
  const inner = Object.assign(new Role({ name: "Bob", actions: [echo] }), { memory: new Recent() });
  const call = Object.assign(new Action({ name: "Call" }), { run: (ctx) => ctx.run(inner, "hello") });
  const reply = await new Role({ actions: [call] }).run("go", { config: scriptedModel([]).config });
  expect([reply.content, inner.memory.size]).toEqual(["hello", 0]);
});
