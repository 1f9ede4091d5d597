import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem, type } from "node:os";
import { join } from "node:path";
import { drawChart } from "./chart.js";
import { versions } from "./install.js";
import { type Result, resultsTable } from "./table.js";

const docs = join(import.meta.dirname, "../../docs");
const [start, end] = ["<!-- results -->", "<!-- end of results -->"];

function conditions(samples: number): string {
  const { node, ...packages } = versions;
  const cpu = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  const named = Object.entries(packages).map(([name, version]) => `\`${name}\` ${version}`);
  return [
    `Each figure is the median of ${samples}. The ratio is Troupe's figure to the peer's.`,
    `Measured on ${new Date().toISOString().slice(0, 10)} with Node ${node}, on ${type()} with ${cpu} and ` +
      `${Math.round(totalmem() / 2 ** 30)} GiB. Versions: ${named.join(", ")}.`,
  ].join("\n\n");
}

/** Replaces the table of docs/benchmarks.md, and draws its chart. */
export function writePage(results: readonly Result[], samples: number): void {
  const file = join(docs, "benchmarks.md");
  const page = readFileSync(file, "utf8");
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`${file} needs the line ${start}, and after it ${end}.`);
  const block = [start, resultsTable(results), conditions(samples), ""].join("\n\n");
  writeFileSync(file, page.slice(0, from) + block + page.slice(to));
  writeFileSync(join(docs, "benchmarks.svg"), drawChart(results));
}
