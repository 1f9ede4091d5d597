import { clusterKey } from "../src/cluster/cluster.js";
import { Cluster } from "../src/cluster/index.js";
import type { RunStatus } from "../src/cluster/status.js";
import { type Fields, fieldsToText } from "../src/graph/keys.js";
import { chooseQuestion } from "../src/human/pending-questions.js";
import type { OpenQuestion, Warning } from "../src/index.js";
import { TroupeError } from "../src/util/errors.js";
import { tryJson } from "../src/util/json.js";
import { publicUrl } from "../src/util/secrets.js";
import { listOf } from "../src/util/validate.js";
import { type BudgetFlags, toCaps } from "./budget.js";
import { printStopReason, toExitCode } from "./outcome.js";
import { commandLine, printResult, reportFailure, say, shortPath } from "./print.js";
import { showProgress } from "./progress.js";

export interface ClusterFlags {
  readonly redis?: string;
  readonly queue?: string;
}

interface WaitFlags extends ClusterFlags {
  readonly wait?: boolean;
  readonly json?: boolean;
}

interface LimitFlags extends WaitFlags, BudgetFlags {
  readonly nRound?: number;
  readonly maxSteps?: number;
}

export function clusterOptions({ redis, queue }: ClusterFlags): { redis: string; queue?: string } {
  if (redis) return { redis, queue };
  throw new TroupeError(
    "INVALID_ARGUMENT",
    "Say where Valkey is, with --redis redis://127.0.0.1:6379 or in TROUPE_REDIS.",
  );
}

/** The flags that name this queue in another command. A URL with a password is replaced by a placeholder. */
export function clusterArguments({ redis = "", queue }: ClusterFlags): string[] {
  const url = publicUrl(redis) === redis ? redis : "URL";
  return [...(process.env.TROUPE_REDIS === redis ? [] : ["--redis", url]), ...(queue ? ["--queue", queue] : [])];
}

/** `troupe submit`. Like the three after it, it returns the exit code. */
export function submit(
  idea: string,
  flags: LimitFlags & { readonly id?: string; readonly sendTo?: string[] },
): Promise<number> {
  const options = { idea, isTyped: true, id: flags.id, send_to: flags.sendTo, ...toLimits(flags) };
  return withCluster(flags, (cluster) => cluster.submit(options));
}

export function resume(id: string, flags: LimitFlags): Promise<number> {
  return withCluster(flags, (cluster) => cluster.resume(id, toLimits(flags)));
}

export function answer(
  id: string,
  text: string,
  flags: WaitFlags & { readonly question?: string; readonly refuse?: boolean; readonly edit?: boolean },
): Promise<number> {
  return withCluster(flags, async (cluster) => {
    const question = chooseQuestion((await cluster.status(id)).questions, flags.question);
    if (flags.refuse && !takesApproval(question))
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "--refuse is for an approval or a review, and this is another question.",
      );
    if (flags.edit && (flags.refuse || !question.approval))
      throw new TroupeError("INVALID_ARGUMENT", "--edit is for the approval of a tool call, and not with --refuse.");
    const edited = flags.edit && { approved: true, arguments: tryJson(text) ?? text };
    await cluster.answer(id, edited || (flags.refuse ? { approved: false, reason: text } : text), question.id);
    return cluster.status(id);
  });
}

export function cancel(id: string, flags: WaitFlags): Promise<number> {
  return withCluster(flags, (cluster) => cluster.cancel(id));
}

export async function exportTo(id: string, folder: string, flags: WaitFlags): Promise<void> {
  const storage = await new Cluster(clusterOptions(flags)).export(id, folder);
  printResult(flags.json ? JSON.stringify({ storage }) : shortPath(storage));
}

function takesApproval(question: OpenQuestion): boolean {
  return "approval" in question || "review" in question;
}

function toLimits(flags: LimitFlags): object {
  return { n_round: flags.nRound, maxSteps: flags.maxSteps, budget: toCaps(flags) };
}

async function withCluster(
  flags: WaitFlags & Partial<LimitFlags>,
  action: (cluster: Cluster) => Promise<RunStatus>,
): Promise<number> {
  let status: RunStatus | undefined;
  try {
    const cluster = new Cluster(clusterOptions(flags));
    const since = await cluster[clusterKey].now();
    status = await action(cluster);
    if (status.state === "queued" && !(await cluster[clusterKey].hasWorkers()))
      say(
        `warning: no worker serves this queue yet. Start one: ${commandLine(["worker", "FILE", ...clusterArguments(flags)])}`,
        "yellow",
      );
    if (flags.wait) return await follow(cluster, status, since, flags);
    printWarnings(status.warnings);
    printResult(flags.json ? JSON.stringify(status) : status.id);
    if (status.reason === "failed") {
      say(`error: The run has failed: ${status.error?.message}`, "red");
      say(`To resume: ${commandLine(["resume", status.id, ...clusterArguments(flags)])}`);
      return 1;
    }
    say(`The run ${status.state === "stopped" ? `has stopped (${status.reason})` : `is ${status.state}`}.`, "dim");
    return 0;
  } catch (error) {
    return reportFailure(error, flags.json && { id: status?.id, reason: "failed" });
  }
}

/** Skips those in `printed`, and adds the others to it. */
function printWarnings(warnings: readonly Warning[], printed = new Set<string>()): void {
  for (const { message } of warnings) {
    if (!printed.has(message)) say(`warning: ${message}`, "yellow");
    printed.add(message);
  }
}

async function follow(
  cluster: Cluster,
  { id, warnings }: RunStatus,
  since: string,
  flags: WaitFlags & Partial<LimitFlags>,
): Promise<number> {
  const command = (...words: string[]): string => commandLine([...words, ...clusterArguments(flags)]);
  const printed = new Set<string>();
  printWarnings(warnings, printed);
  say(`Waiting for the run ${id}.`, "dim");
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => {
      say(`\nThe run goes on. To stop it: ${command("cancel", id)}`);
      process.exit(130);
    });
  }
  const progress = showProgress();
  await cluster[clusterKey].eventsSince(id, since).forEach((event) => {
    if (event.type === "warning") printed.add(event.message);
    if (event.type === "message") progress.onMessage(event.message);
    else progress.onEvent(event);
  });
  const result = await cluster.result(id).catch((error) => {
    if (!["UNKNOWN_RUN", "INVALID_ARGUMENT"].includes(error.code))
      error.message += `\nTo resume: ${command("resume", id)}`;
    throw error;
  });
  printWarnings(result.warnings, printed);
  const { reason, output = "", questions } = result;
  const text = typeof output === "string" ? output : reason === "done" ? fieldsToText(output as Fields) : "";
  if (flags.json || text !== "") printResult(flags.json ? JSON.stringify(result) : text);
  printStopReason({ result: { ...result, storage: false } });
  for (const question of reason === "waiting" ? questions : []) {
    const fields = question.schema ? ` (JSON, with ${listOf(Object.keys(Object(question.schema.properties)))})` : "";
    say(`\n${question.role} is asked${fields}: ${question.problem ?? question.prompt}`);
    const which = questions.length > 1 ? ["--question", question.id] : [];
    say(`To answer: ${command("answer", id, "TEXT", ...which)}`);
    if (takesApproval(question)) say(`To refuse: ${command("answer", id, "REASON", "--refuse", ...which)}`);
  }
  const resumeFlags = { limit: ["--n-round", "10"], budget: ["--investment", "DOLLARS"], aborted: [] as string[] };
  if (reason !== "done" && reason !== "waiting") say(`To resume: ${command("resume", id, ...resumeFlags[reason])}`);
  return toExitCode(result, flags.nRound !== undefined);
}
