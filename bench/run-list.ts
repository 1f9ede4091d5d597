// How long the inspector takes to list many runs in a folder. docs/inspector.md holds the figures.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Action, Role, Team } from "troupe";
import { scriptedModel } from "troupe/testing";
import { FolderSource } from "../src/inspector/folder-source.js";

const count = Number(process.argv[2] ?? 5000);
const folder = mkdtempSync(join(tmpdir(), "troupe-list-"));
const [sample, runs] = [join(folder, "sample"), join(folder, "runs")];

try {
  const { config } = scriptedModel(() => "lorem ipsum ".repeat(80));
  const speaker = (name: string): Role =>
    new Role({
      name,
      actions: [new Action({ name: "Say", instruction: "Reply." })],
      watch: ["UserRequirement", "Say"],
    });
  await new Team({ config }).hire(["Ann", "Bob"].map(speaker)).run({ idea: "Talk", n_round: 3, storage: sample });
  const files = ["team.json", "journal.jsonl"].map((name) => [name, readFileSync(join(sample, name))] as const);
  for (let number = 0; number < count; number++) {
    mkdirSync(join(runs, `run-${number}`), { recursive: true });
    for (const [name, bytes] of files) writeFileSync(join(runs, `run-${number}`, name), bytes);
  }

  const source = new FolderSource([runs]);
  for (const which of ["first", "second", "third"]) {
    const [start, cpu] = [performance.now(), process.cpuUsage()];
    const listed = (await source.list()).filter(({ state }) => state === "stopped");
    const { user, system } = process.cpuUsage(cpu);
    const times = `${Math.round(performance.now() - start)} ms, ${Math.round((user + system) / 1000)} ms of CPU`;
    console.log(`The ${which} list of ${listed.length} runs: ${times}`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
