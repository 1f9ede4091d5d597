import { filter, firstValueFrom, map, take } from "rxjs";
import { StateGraph } from "troupe/graph";
import { expect, test } from "vitest";
import { role, team } from "../support/teams.js";

// Vitest fails a run that has an uncaught error or an unhandled rejection, as a process would.

let count = 0;
const fail = () => {
  throw new Error(`socket ${++count} closed`);
};
const failed = { code: "LISTENER_FAILED", message: expect.stringMatching(/socket \d+ closed/) };

test.each([
  ["onEvent", () => ({ onEvent: fail })],
  ["an async onEvent", () => ({ onEvent: async () => fail() })],
  ["a logger", () => ({ logger: { trace: fail, debug: fail, info: fail, warn: fail } })],
  ["a subscriber of events$", ({ events$ }) => void events$.subscribe({ next: fail })],
  ["a subscriber of messages$", ({ messages$ }) => void messages$.subscribe(fail)],
  ["a subscriber after pipe", ({ events$ }) => void events$.pipe(filter(Boolean), take(2)).subscribe(fail)],
  ["an operator", ({ messages$ }) => void messages$.pipe(map(fail)).subscribe()],
])("%s that throws is one warning, and others still hear all", async (_, listen) => {
  const one = team(role("Ann", () => "hi"));
  const options = listen(one);
  const end = firstValueFrom(one.events$.pipe(filter(({ type }) => type === "runEnd")));
  expect(await one.run({ idea: "go", ...options })).toMatchObject({ output: "hi", warnings: [failed] });
  expect(await end).toMatchObject({ reason: "done" });
});

test.each(["onEvent", "onNode"])("so is a graph's %s", async (option) => {
  const graph = new StateGraph().addNode("a", () => ({ n: 1 })).setEntry("a");
  expect(await graph.run({}, { storage: false, [option]: fail })).toMatchObject({ reason: "done", warnings: [failed] });
});
