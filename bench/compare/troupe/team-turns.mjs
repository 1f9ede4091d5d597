import { Role, Team, UserRequirement } from "troupe";
import { benchTexts, textFor } from "../work.mjs";
import { Do } from "./shared.mjs";

const say = (ctx) => textFor(ctx.round - 1);
const pair = (storage) =>
  new Team({ storage }).hire([
    new Role({ name: "Ann", actions: [new Do("Ping", say)], watch: [UserRequirement, "Pong"] }),
    new Role({ name: "Bob", actions: [new Do("Pong", say)], watch: ["Ping"] }),
  ]);
const textsOf = (history) => history.slice(1).map(({ content }) => content);

await benchTexts(2000, (turns, folder = false) => {
  const team = pair(folder);
  return {
    run: async () => textsOf((await team.run({ idea: "go", n_round: turns })).history),
    readBack: async () => textsOf((await pair(folder).deserialize(folder)).env.history),
  };
});
