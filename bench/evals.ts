// The memory and time of an eval of 1,000 and of 10,000 cases, each in a process of its own, on a provider that answers at once.
//   npx tsx bench/evals.ts [CASES...]
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Action, Role, registerProvider } from "troupe";
import { contains, evaluate } from "troupe/evals";

const megabytes = (bytes: number): string => `${(bytes / 1024 ** 2).toFixed(1)} MB`;

function liveHeap(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}

async function measure(count: number, folder: string): Promise<void> {
  registerProvider("instant", {
    async complete({ messages }, call) {
      call.text(`${messages.at(-1)?.content} ${"word ".repeat(2000)}`);
      return {};
    },
  });
  const cases = join(folder, "cases.csv");
  const rows = Array.from({ length: count }, (_, at) => `c${at},Say the number ${at},${at}\n`);
  writeFileSync(cases, `id,input,expected\n${rows.splice(0).join("")}`);
  const role = new Role({ name: "Ann", actions: [new Action({ name: "Answer", instruction: "Answer." })] });
  const before = liveHeap();
  let most = before;
  const { scores, seconds } = await evaluate(role, {
    cases,
    scorers: { contains: contains() },
    config: { llm: { api_type: "instant", input_price: 0, output_price: 0 } },
    storage: join(folder, "eval"),
    output: join(folder, "rows.csv"),
    onProgress({ ended }) {
      if (ended % Math.ceil(count / 10) === 0) most = Math.max(most, liveHeap());
    },
  });
  if (scores.contains !== 1) throw new Error(`The score is ${scores.contains}, and should be 1.`);
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  const cpu = ((userCPUTime + systemCPUTime) / 1e6).toFixed(0);
  const memory = `live heap +${megabytes(most - before)}, peak RSS ${megabytes(maxRSS * 1024)}`;
  console.log(`${count} cases with 10 KB of output each: ${memory}, ${seconds.toFixed(0)} s, ${cpu} s of CPU`);
}

const [script = "", ...counts] = process.argv.slice(1);
if (globalThis.gc && counts.length === 1) {
  const folder = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  await measure(Number(counts[0]), folder).finally(() => rmSync(folder, { recursive: true, force: true }));
} else {
  for (const count of counts.length > 0 ? counts : ["1000", "10000"])
    execFileSync(process.execPath, ["--expose-gc", ...process.execArgv, script, count], { stdio: "inherit" });
}
