// Troupe beside its peers. docs/benchmarks.md holds the figures and the method.
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { installedSize, installPeers } from "./install.js";
import { writePage } from "./page.js";
import { type Figures, median, sample } from "./sample.js";
import { type Result, resultsTable } from "./table.js";
import { type Contender, contenders, type Row, workloads } from "./workloads.js";

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

const command = new Command("tsx bench/compare/main.ts")
  .addArgument(new Argument("[workload...]", "by default all").choices(Object.keys(workloads)))
  .addOption(new Option("--only <contender>", "run no other").choices(Object.keys(contenders)).conflicts("write"))
  .option("--samples <count>", "fresh processes for each figure", parseCount, 5)
  .option("--write", "put the results in docs/benchmarks.md and docs/benchmarks.svg")
  .parse();
const { only, samples, write } = command.opts<{ only?: Contender; samples: number; write?: boolean }>();
if (write && command.args.length > 0) command.error("error: --write replaces the whole table, so name no workload.");

const node = installPeers();
const selectedJobs = ({ jobs }: Row): [string, string][] =>
  Object.entries(jobs).filter(([name]) => !only || name === only);

/** The jobs alternate, so that other load on the machine affects all alike. */
function sampleInTurn(jobs: readonly string[]): Map<string, Figures[]> {
  const taken = new Map(jobs.map((job): [string, Figures[]] => [job, []]));
  for (let round = 0; round < samples; round++) {
    for (const [job, figures] of taken) {
      const [file, ...names] = job.split(" ");
      if (round > 0 && file === "install") continue;
      figures.push(file === "install" ? { bytes: installedSize(names) } : sample(node, job));
    }
  }
  return taken;
}

function measureWorkload(workload: string): Result[] {
  console.error(`Measuring ${workload}`);
  const rows = (workloads[workload] ?? []).filter((row) => selectedJobs(row).length > 0);
  const taken = sampleInTurn(
    rows.flatMap((row) =>
      selectedJobs(row)
        .map(([, job]) => job)
        .concat(row.over ?? []),
    ),
  );
  return rows.map((row) => {
    const medianFigure = (job: string): number => {
      const value = median((taken.get(job) ?? []).map((figures) => figures[row.figure] ?? Number.NaN));
      if (Number.isNaN(value)) throw new Error(`The workload ${job} did not report its ${row.figure}.`);
      return value;
    };
    const divisor = row.over ? medianFigure(row.over) : 1;
    return {
      row,
      values: Object.fromEntries(selectedJobs(row).map(([name, job]) => [name, medianFigure(job) / divisor])),
    };
  });
}

const results = (command.args.length > 0 ? command.args : Object.keys(workloads)).flatMap(measureWorkload);
if (results.length === 0) command.error(`error: ${only} takes no part in ${command.args.join(", ")}.`);
console.log(resultsTable(results));
if (write) writePage(results, samples);
