import { benchTexts, range, textFor } from "../../work.mjs";
import { runnerFor, step } from "./flow.mjs";

const [branch, join] = [step("branch", textFor), step("join", (texts) => texts)];

await benchTexts(1000, (width, folder) =>
  runnerFor((flow) => flow.foreach(branch, { concurrency: width }).then(join), folder, range(width)),
);
