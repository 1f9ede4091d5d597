import { Role, Team, UserRequirement } from "troupe";
import { benchChains, range } from "../work.mjs";
import { Do } from "./shared.mjs";

await benchChains((stage) => {
  const team = new Team({ storage: false, schedule: "eager" });
  for (const chain of ["a", "b"]) {
    for (const index of range(5)) {
      const action = new Do(`Do${chain}${index}`, () => stage(chain, index).then(() => "done"));
      const watch = [index === 0 ? UserRequirement : `Do${chain}${index - 1}`];
      team.hire(new Role({ name: `${chain}${index}`, actions: [action], watch }));
    }
  }
  return () => team.run({ idea: "go" });
});
