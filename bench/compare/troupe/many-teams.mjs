import assert from "node:assert/strict";
import { Role, Team, UserRequirement } from "troupe";
import { assertTexts, measure, range, report, textFor } from "../work.mjs";
import { Do } from "./shared.mjs";

const [teams, rounds] = [1000, 10];

// No team ends before all have reached their last turn, so they are truly in memory at once.
let [waiting, release] = [0, undefined];
const allArrived = new Promise((resolve) => {
  release = resolve;
});
async function say(ctx) {
  if (ctx.round === rounds) {
    if (++waiting === teams) release();
    await allArrived;
  }
  return textFor(ctx.round - 1);
}

const [ping, pong] = [new Do("Ping", say), new Do("Pong", say)];
const runPair = () =>
  new Team({ storage: false })
    .hire([
      new Role({ name: "Ann", actions: [ping], watch: [UserRequirement, pong] }),
      new Role({ name: "Bob", actions: [pong], watch: [ping] }),
    ])
    .run({ idea: "go", n_round: rounds });
const [results, figures] = await measure(() => Promise.all(range(teams).map(runPair)));

assert.equal(waiting, teams);
for (const { history } of results)
  assertTexts(
    history.slice(1).map(({ content }) => content),
    rounds,
  );
report(figures);
