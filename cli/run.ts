import type { Team, TeamResult } from "../src/index.js";
import { listOf } from "../src/run/check.js";
import { isUsageError, pauseOf, TroupeError } from "../src/run/errors.js";
import { loadTeam } from "./load.js";
import {
  commandLine,
  describeError,
  describeUsage,
  printError,
  printResult,
  reserveStandardOutput,
  say,
  shortPath,
} from "./print.js";
import { showProgress } from "./progress.js";

interface RunFlags {
  readonly nRound?: number;
  readonly investment?: number;
  readonly sendTo?: string[];
  readonly recoverPath?: string;
  readonly storage?: string | false;
  readonly workspace?: string;
  readonly allowNetwork?: boolean;
  readonly allowUnsandboxed?: boolean;
  readonly json?: boolean;
}

/** Runs a team module, and gives the exit code. */
export async function runFile(file: string, givenIdea: string | undefined, flags: RunFlags): Promise<number> {
  if (flags.json) reserveStandardOutput();
  let team: Team | undefined;
  let storage: string | false = false;
  try {
    const loaded = await loadTeam(file);
    team = loaded.team;
    team.events$.subscribe((event) => {
      if (event.type === "runStart") storage = event.storage;
    });
    const result = await play(team, flags.recoverPath ? givenIdea : (givenIdea ?? loaded.idea), flags);
    const limitWasChosen = team.env.director.limit?.chosen ?? false;
    if (flags.json) printResult(JSON.stringify(result));
    // On one terminal it has just been shown.
    else if (!(process.stdout.isTTY && process.stderr.isTTY) && result.output !== "") printResult(result.output);
    sayWhy(result, team);
    if (result.reason !== "done") sayHowToResume(file, result.storage, flags, result);
    return { done: 0, limit: limitWasChosen ? 0 : 3, budget: 3, waiting: 3, aborted: 130 }[result.reason];
  } catch (error) {
    if (flags.json)
      printResult(JSON.stringify({ reason: "failed", error: describeError(error), usage: team?.usage, storage }));
    printError(error);
    if (storage) sayHowToResume(file, storage, flags);
    return isUsageError(error) ? 2 : 1;
  }
}

async function play(
  team: Team,
  idea: string | undefined,
  { nRound, investment, sendTo, recoverPath, storage, workspace, allowNetwork, allowUnsandboxed }: RunFlags,
): Promise<TeamResult> {
  showProgress(team);
  if (investment !== undefined) team.invest(investment);
  if (recoverPath === undefined) {
    if (idea === undefined && team.env.isIdle)
      throw new TroupeError("INVALID_ARGUMENT", 'Give the team an idea: troupe run FILE "what to do"');
    const mistakes = team
      .validate({ send_to: sendTo })
      .filter(({ severity, code }) => severity === "error" && code !== "UNKNOWN_TOOL");
    for (const { message } of mistakes) say(`warning: ${message}`, "yellow");
  } else {
    await team.deserialize(recoverPath);
    say(`Carrying on ${recoverPath}. So far: ${describeUsage(team.usage)}`);
    if (idea !== undefined && !team.env.director.ideas.some(({ content }) => content === idea))
      say("warning: a saved run keeps its own idea, so the one given now is not used.", "yellow");
  }

  const working = new Set<string>();
  team.events$.subscribe(({ type, role = "" }) => {
    if (type === "turnStart") working.add(role);
    if (type === "turnEnd") working.delete(role);
  });
  const controller = new AbortController();
  const interrupt = (): void => {
    if (controller.signal.aborted) process.exit(130);
    controller.abort();
    say("\nStopping and saving. Press Ctrl-C again to exit at once.");
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  // With nothing left to wait for, Node would exit without a word.
  process.once("beforeExit", () => {
    say(`error: ${listOf(working)} can never finish: an action awaits a promise that nothing will settle.`, "red");
    controller.abort();
  });
  // A stop rejects every call at once, and the module may not be awaiting them all yet.
  process.on("unhandledRejection", (error) => {
    if (!pauseOf(error)) throw error;
  });
  const start = recoverPath === undefined ? { idea, send_to: sendTo } : {};
  const sandbox = { allow_network: allowNetwork, allow_unsandboxed: allowUnsandboxed };
  const config = allowNetwork || allowUnsandboxed ? { sandbox } : undefined;
  return team.run({ ...start, n_round: nRound, storage, workspace, config, signal: controller.signal });
}

function sayWhy({ reason, usage, pending, questions, storage }: TeamResult, team: Team): void {
  const { round, runtime } = team.env.director.stage;
  const why = {
    done: "nothing is left to do",
    limit: `the rounds ran out after round ${round}`,
    budget: `the budget of ${runtime.ledger.exhausted()} is spent`,
    waiting: `no answer came for ${listOf(new Set(questions.map(({ role }) => role)))}`,
    aborted: "it was interrupted",
  }[reason];
  say(`\nStopped (${reason}): ${why}. ${describeUsage(usage)}.`, reason === "done" ? "green" : "yellow");
  const work = pending.map(
    ({ role, news }) => `${role} (woken by ${listOf(new Set(news.map(({ cause_by }) => cause_by)))})`,
  );
  if (work.length > 0) say(`Still to act: ${listOf(work)}.`);
  if (storage && reason === "done") say(`Saved in ${shortPath(storage)}.`, "dim");
}

function sayHowToResume(file: string, storage: string | false, flags: RunFlags, result?: TeamResult): void {
  if (!storage) {
    say("This run was not saved, so it cannot be resumed.");
    return;
  }
  const doubled = Math.max(Math.ceil((result?.usage.cost ?? 0) * 200) / 100, (flags.investment ?? 0) * 2) || 1;
  const investment = result?.reason === "budget" ? doubled : flags.investment;
  const words = [
    ...["run", file, "--recover-path", shortPath(storage)],
    ...(result?.reason === "limit" ? ["--n-round", String(flags.nRound || 10)] : []),
    ...(investment === undefined ? [] : ["--investment", String(investment)]),
    ...(flags.workspace ? ["--workspace", flags.workspace] : []),
    ...(flags.allowNetwork ? ["--allow-network"] : []),
    ...(flags.allowUnsandboxed ? ["--allow-unsandboxed"] : []),
    ...(process.env.TROUPE_CONFIG ? ["--config", process.env.TROUPE_CONFIG] : []),
  ];
  say(`To carry on: ${commandLine(words)}`);
}
