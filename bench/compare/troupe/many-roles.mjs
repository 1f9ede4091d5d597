import assert from "node:assert/strict";
import { Role, Team, UserRequirement } from "troupe";
import { measure, range, report, textFor } from "../work.mjs";
import { Do } from "./shared.mjs";

let said = 0;
const say = new Do("Say", () => textFor(said++));
const roles = range(1000).map(
  (index) => new Role({ name: `Role${index}`, actions: [say], watch: [UserRequirement, say] }),
);
const team = new Team({ storage: false }).hire(roles);
const [{ history }, figures] = await measure(() => team.run({ idea: "go", n_round: 10 }));

assert.equal(history.length, 10_001);
for (const role of roles) assert.equal(role.memory.size, 10_001);
report(figures);
