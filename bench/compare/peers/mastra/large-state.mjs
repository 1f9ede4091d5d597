import { benchLargeState } from "../../work.mjs";
import { runnerFor, step } from "./flow.mjs";

const tick = step("tick", (items) => {
  const next = items.findIndex(({ done }) => !done);
  return items.with(next, { ...items[next], done: true });
});

await benchLargeState((items, steps, folder) =>
  runnerFor((flow) => flow.dountil(tick, async ({ inputData }) => inputData[steps - 1].done), folder, items),
);
