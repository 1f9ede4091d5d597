// Real workers on a real Valkey: under kills, side by side, and what a run costs. docs/cluster.md holds the figures.
import { availableParallelism, cpus, loadavg } from "node:os";
import { replyBytes, stepsInRun, turns } from "./job.js";
import { type Cost, measureCost, throughput, underKills } from "./trials.js";
import { valkeyVersion } from "./valkey.js";

const figure = (value: number, decimals = 0): string =>
  value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
const rough = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 2 });
const row = (...cells: string[]): void => console.log(`| ${cells.join(" | ")} |`);

function heading(...cells: string[]): void {
  console.log();
  row(...cells);
  row(...cells.map(() => "---"));
}

function target(text: string, isMet: boolean): string {
  if (!isMet) process.exitCode = 1;
  return `(target ${text})${isMet ? "" : " MISSED"}`;
}

// So that the exit handlers run, and stop Valkey.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
console.log(
  `Valkey ${valkeyVersion()}, Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`,
);
const loadBefore = loadavg()[0] as number;

const runs = 1000;
const { kills, takeovers, repeats, seconds } = await underKills(runs);
const longest = Math.max(...takeovers);
heading("Trial", "Result");
row(`${figure(runs)} runs on three workers, with ${kills} kills`, `All done and right, in ${figure(seconds)} s`);
row(
  `Longest of ${takeovers.length} takeovers`,
  `${figure(longest, 1)} s ${target("15 s", longest > 0 && longest <= 15)}`,
);
row(`Calls made again, of ${figure(runs * turns)}`, `None that was recorded, and ${repeats} that were in flight`);

const [one, three] = [await throughput(1), await throughput(3)];
row(
  "Runs a second on one worker, and on three",
  `${figure(one, 2)} and ${figure(three, 2)}: ${figure(three / one, 2)}× ${target("2.7×", three / one >= 2.7)}`,
);

const instant = { concurrency: 20, pace: { pieces: 1, delay: 0 } };
const costs = [
  await measureCost(instant, 150, 400),
  await measureCost({ ...instant, fsync: "always" }, 150, 400),
  await measureCost({ concurrency: 50, pace: { pieces: 64, delay: 30 } }, 20, 50),
];
const costRow = (what: string, cellOf: (cost: Cost) => string): void => row(what, ...costs.map(cellOf));
const perRunAndStep = (time: number): string => `${figure(time, 1)} ms, ${figure(time / stepsInRun, 2)} ms`;
heading("", "Instant model", "With `appendfsync always`", "Replies streamed for 2 s");
costRow("Worker's CPU for a run, and a step", ({ worker }) => perRunAndStep(worker));
costRow("Valkey's CPU for a run, and a step", ({ valkey }) => perRunAndStep(valkey));
costRow("One run alone, from submit to result", ({ alone }) => (alone ? `${figure(alone)} ms` : ""));
costRow("Steps a second, as measured on one worker", ({ runsASecond }) => rough(runsASecond * stepsInRun));
costRow("Steps a second that would fill Valkey's core", ({ valkey }) => rough((1000 / valkey) * stepsInRun));
costRow(
  "Valkey's memory for a run, against its replies",
  ({ bytes }) => `${figure(bytes / 1024)} KB, ${figure(bytes / (turns * replyBytes), 1)}×`,
);
costRow("Runs in a gigabyte", ({ bytes }) => rough(2 ** 30 / bytes));
console.log(`\nLoad average: ${figure(loadBefore, 1)} before, ${figure(loadavg()[0] as number, 1)} at the end.`);
