import { benchTexts, textFor } from "../../work.mjs";
import { runnerFor, step } from "./flow.mjs";

// One step in a loop. Two in turn would need a nested workflow, which costs more.
const say = step("say", (texts) => [...texts, textFor(texts.length)]);

await benchTexts(2000, (steps, folder) =>
  runnerFor((flow) => flow.dountil(say, async ({ inputData }) => inputData.length >= steps), folder, []),
);
