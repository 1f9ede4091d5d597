import { on, once } from "node:events";
import { Worker } from "node:worker_threads";
import { toMessage } from "../src/agent/message.js";
import { configure } from "../src/agent/run-options.js";
import type { AgentRun } from "../src/agent/services.js";
import type { Human, HumanAnswer } from "../src/index.js";
import { defaultName, defaultStore } from "../src/store/select-store.js";
import type { Store } from "../src/store/store.js";
import { privateWorkspace } from "../src/store/workspace-folders.js";
import { isYamlName, Project } from "../src/studio/project.js";
import { type FromJob, type JobFlags, stopTimeout, type Task, type ToJob } from "../src/studio/runs/job.js";
import { checkWorkflow } from "../src/studio/workflow-checks.js";
import type { ThreadRequest } from "../src/threads/request.js";
import { ThreadRunner } from "../src/threads/thread-runner.js";
import { messageOf } from "../src/util/errors.js";
import { toCaps } from "./budget.js";
import { type Loaded, loadExports, loadFile, workflowOptions } from "./load.js";
import { usageError } from "./print.js";
import { abortOnInterrupt, launchTarget } from "./run.js";
import { type RunFlags, sandboxConfig } from "./run-flags.js";
import { toRunTarget, withAttachments } from "./run-target.js";
import { openStoreFlag } from "./store.js";
import { describeFile, describeLoadError, threadSettings } from "./studio-describe.js";
import { openWorkflow } from "./studio-workflow.js";

/** A thread of its own still runs while the user's code is in an endless loop. */
const watchdog = `
  const { parent, stopTimeout } = require("node:worker_threads").workerData;
  const timer = setInterval(() => {
    try {
      process.kill(parent, 0);
    } catch {
      clearInterval(timer);
      setTimeout(() => process.kill(process.platform === "win32" ? process.pid : -process.pid, "SIGKILL"), stopTimeout);
    }
  }, 250);`;

/** The questions that wait for the page, by their ids. */
const asked = new Map<string, (answer: HumanAnswer) => void>();
let isStopping = false;

function send(message: FromJob): Promise<unknown> {
  // It fails only once the studio has gone, and the run is then being stopped.
  return new Promise((sent) => process.send?.(message, sent));
}

/** The first answer counts: the page's, or that of the run's own `human`. */
function withPageAnswers(own: Human | undefined): Human {
  return async (question) => {
    const { signal, ...shown } = question;
    const withdraw = (): void => void send({ type: "withdrawn", question: shown.id });
    const onPage = new Promise<HumanAnswer>((resolve) => asked.set(shown.id, resolve));
    signal.addEventListener("abort", withdraw, { once: true });
    void send({ type: "question", question: shown });
    return Promise.race([onPage, Promise.resolve(own?.(question)).then((answer) => answer ?? onPage)]);
  };
}

function forwardEvents(run: AgentRun): void {
  run.reporter.events$.subscribe((event) => void send({ type: "event", event }));
}

/** A module that starts a run as it is imported would spend outside the budget. */
async function withoutRuns<T>(load: () => Promise<T>): Promise<T> {
  process.env.TROUPE_VALIDATING = "1";
  const loaded = await load().finally(() => delete process.env.TROUPE_VALIDATING);
  // The module has a handler of its own for SIGTERM.
  if (isStopping) process.exit(130);
  return loaded;
}

async function describeFiles(files: readonly string[], flags: RunFlags): Promise<void> {
  for (const path of files) {
    const view = await withoutRuns(() => describeFile(path, flags)).then(
      (target) => ({ path, target }),
      (error) => ({ path, error: describeLoadError(error) }),
    );
    await send({ type: "described", view });
  }
}

async function checkTexts(flags: JobFlags): Promise<void> {
  const [project, options] = [new Project("."), await withoutRuns(() => workflowOptions(flags))];
  const messages = on(process, "message") as AsyncIterable<[ToJob]>;
  void send({ type: "loaded" });
  for await (const [message] of messages)
    if (message.type === "check")
      await send({ type: "checked", findings: checkWorkflow(project, message.request, options) });
}

async function loadToRun(file: string, flags: JobFlags): Promise<Loaded> {
  if (isYamlName(file)) return { workflow: (await openWorkflow(file, flags)).load() };
  return loadFile(file, { ...flags, attach: undefined });
}

async function runFile(file: string, text: string | undefined, flags: JobFlags): Promise<void> {
  const loaded = await withoutRuns(() => loadToRun(file, flags));
  if ("graph" in loaded && flags.attach) throw usageError("A graph takes no attachments.");
  const target = toRunTarget(loaded, text, flags);
  const { run } = target.execution;
  // Wherever the module would save it, it goes where the studio lists runs.
  const store = (await openStoreFlag(flags, { create: true })) ?? defaultStore;
  const storage = flags.recoverPath === undefined ? defaultName(run, store) : undefined;
  const isOwn = flags.ownWorkspace && storage !== undefined;
  const workspace = isOwn ? privateWorkspace(run.services.workspace.path, run.identity.id) : flags.workspace;
  forwardEvents(run);
  await launchTarget(target, ["run", file], { ...flags, storage, workspace }, store, { withPageAnswers });
}

async function runExchange(file: string, id: string, text: string | undefined, flags: RunFlags): Promise<void> {
  const settings = threadSettings(await withoutRuns(() => loadExports(file)));
  const store = (await openStoreFlag(flags, { create: true })) as Store;
  const message =
    text === undefined ? undefined : toMessage(withAttachments(text, flags.attach ?? []), undefined, true);
  const base = { id, budget: toCaps(flags), n_round: flags.nRound };
  const request: ThreadRequest = message ? { ...base, kind: "send", message } : { ...base, kind: "resume" };
  const stopped = new AbortController();
  const onRun = (run: AgentRun): void => {
    configure(run, { config: sandboxConfig(flags), human: withPageAnswers(run.services.questions.human) });
    abortOnInterrupt(run).signal.addEventListener("abort", () => stopped.abort());
    forwardEvents(run);
  };
  const worker = { setup: {}, isRetry: false, onRun };
  await new ThreadRunner({ ...settings, store }).run(request, { signal: stopped.signal, worker });
}

function perform(task: Task): Promise<void> {
  if (task.kind === "describe") return describeFiles(task.files, task.flags);
  if (task.kind === "check") return checkTexts(task.flags);
  if (task.kind === "run") return runFile(task.file, task.text, task.flags);
  return runExchange(task.file, task.thread, task.text, task.flags);
}

/** `troupe studio-job`: the process in which the studio runs the user's code. It does one task. */
export async function studioJob(): Promise<void> {
  if (!process.send) throw usageError("studio-job is a part of the studio. Start that with: troupe studio");
  if (!process.connected) return;
  new Worker(watchdog, { eval: true, workerData: { parent: process.ppid, stopTimeout } }).unref();
  // With no studio left to do it, this ends what the user's code has started.
  if (process.platform !== "win32")
    process.on("exit", () => process.connected || process.kill(-process.pid, "SIGKILL"));
  const stop = (): void => {
    if (isStopping) return;
    isStopping = true;
    // A run takes this as Ctrl-C. Before there is one, nothing needs saving.
    if (!process.emit("SIGTERM")) process.exit(130);
  };
  process.on("disconnect", stop).on("message", (message: ToJob) => {
    if (message.type === "stop") stop();
    if (message.type === "answer") asked.get(message.question)?.(message.answer);
  });
  void send({ type: "ready" });
  const [{ task }] = await once(process, "message");
  await send({ type: "ended", error: await perform(task).then(() => undefined, messageOf) });
}
