// What a saved run costs on disk, and how long it takes to open. docs/recovery.md holds the figures.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Action, type ActionContext, Role, Team, UserRequirement } from "troupe";
import { scriptedModel } from "troupe/testing";
import { report } from "./report.js";

const payload = 1024;
const textFor = (turn: number): string => `${turn} `.padEnd(payload, "lorem ipsum ");

class Say extends Action {
  static onTurn = (_round: number): void => {};

  override run(ctx: ActionContext): string {
    Say.onTurn(ctx.round);
    return textFor(ctx.round);
  }
}

function pair(storage: string, withPrompts: boolean): Team {
  let calls = 0;
  const model = scriptedModel(() => {
    // The script keeps each request for a test to look at, which here would be gigabytes.
    (model.calls as unknown[]).length = 0;
    return textFor(++calls);
  });
  const speak = (name: string): Action =>
    withPrompts ? new Action({ name, instruction: "Reply." }) : new Say({ name });
  return new Team({ storage, config: model.config }).hire([
    new Role({ name: "Ann", actions: [speak("Ping")], watch: [UserRequirement, "Pong"] }),
    new Role({ name: "Bob", actions: [speak("Pong")], watch: ["Ping"] }),
  ]);
}

async function sizeOnDisk(folder: string, withPrompts: boolean): Promise<number> {
  const { history } = await pair(folder, withPrompts).run({ idea: "go", n_round: 2000 });
  if (history.length !== 2001) throw new Error("The run is incomplete.");
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0) / (2000 * payload);
}

/** In a fresh process: from the call of `run` to the start of the next action. */
async function resumeOnce(folder: string): Promise<void> {
  const start = performance.now();
  Say.onTurn = (round) => {
    if (round < 20_000) throw new Error("Turns were lost.");
    console.log((performance.now() - start) / 1000);
    process.exit(0);
  };
  await pair(folder, false).run({ recoverPath: folder });
}

function resumeTime(folder: string): number {
  const times = Array.from({ length: 5 }, (_, index) => {
    cpSync(folder, `${folder}-${index}`, { recursive: true });
    return Number(
      execFileSync(process.execPath, [...process.execArgv, process.argv[1] as string, `${folder}-${index}`]),
    );
  });
  return times.sort((a, b) => a - b)[2] as number;
}

if (process.argv[2]) await resumeOnce(process.argv[2]);
const root = mkdtempSync(join(tmpdir(), "troupe-bench-"));
try {
  report("2,000 turns of 1 KB on disk", await sizeOnDisk(join(root, "plain"), false), "×", 3);
  report("The same with a default action's prompts", await sizeOnDisk(join(root, "prompts"), true), "×", 6);

  const [stopped, killed] = [join(root, "stopped"), join(root, "killed")];
  // The files in the middle of a turn are what a kill would leave.
  Say.onTurn = (round) =>
    round === 20_000 && cpSync(stopped, killed, { recursive: true, filter: (file) => !file.endsWith(".lock") });
  await pair(stopped, false).run({ idea: "go", n_round: 20_000 });
  report("Resuming 20,000 turns after a stop", resumeTime(stopped), " s", 1);
  report("Resuming 20,000 turns after a kill", resumeTime(killed), " s", 1);
} finally {
  rmSync(root, { recursive: true, force: true });
}
