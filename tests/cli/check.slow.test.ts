import { expect, test } from "vitest";
import { troupe } from "../support/cli.js";
import { write } from "../support/teams.js";

const teamWith = (name, question) => `
import { Action, Role, Team } from "troupe";
const ask = new Action({ name: "Ask", run: (ctx) => ctx.ask("${question}") });
export default new Team().hire(new Role({ name: "${name}", is_human: true, actions: [ask] }));`;

test("troupe check gives each verdict its exit code, and a migrate that helps", async () => {
  write("old.mjs", teamWith("Bot", "Go on?"));
  write("renamed.mjs", teamWith("Assistant", "Go on?"));
  write("reworded.mjs", teamWith("Bot", "Stop?"));
  expect(await troupe(["check", "old.mjs"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no such folder"),
  });
  expect((await troupe(["run", "old.mjs", "hi", "--storage", "storage/a"])).code).toBe(3);

  const refused = await troupe(["check", "renamed.mjs", "--json"]);
  const { ok, runs } = JSON.parse(refused.stdout);
  expect([refused.code, ok]).toEqual([1, false]);
  expect(runs).toMatchObject([{ status: "waiting", verdict: "refuse", migrate: { roles: { Bot: "Assistant" } } }]);
  expect(await troupe(["check", "renamed.mjs", "--migrate", JSON.stringify(runs[0].migrate)])).toMatchObject({
    code: 0,
    stdout: "storage/a (waiting): carry on\n1 unfinished run: 1 carry on.\n",
  });
  expect(await troupe(["check", "reworded.mjs", "storage/a"])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("- Go on?\n  + Stop?"),
  });
});
