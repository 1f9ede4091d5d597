import assert from "node:assert/strict";
import { Action, Role, Team, UserRequirement } from "troupe";
import { report, startModel } from "../work.mjs";
import { configFor } from "./shared.mjs";

const model = await startModel();
const speak = new Action({ name: "Speak", instruction: "Answer the others." });
const roles = ["Ann", "Bob", "Cy"].map(
  (name) => new Role({ name, profile: "Debater", actions: [speak], watch: [UserRequirement, speak] }),
);
const team = new Team({ storage: false, config: configFor(model) }).hire(roles);
const { history } = await team.run({ idea: "Tabs or spaces?", n_round: 100 });

const { calls, promptBytes, repeatedBytes } = await model.seen();
assert.deepEqual([calls, history.length], [300, 301]);
assert.ok(promptBytes > calls * 100_000, "The prompts do not hold the whole history.");
report({ repeated: repeatedBytes / promptBytes });
