import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { LaunchOptions } from "../../agent/launch.js";
import type { RunEvent } from "../../run/reporting/events.js";
import { defaultStore, runStore } from "../../store/select-store.js";
import { describeError, TroupeError } from "../../util/errors.js";
import { privateFolder } from "../../util/file-modes.js";
import { shortHash } from "../../util/ids.js";
import type { Secrets } from "../../util/secrets.js";
import { takeStart } from "../../util/text.js";
import type { CheckedCase } from "../cases/case.js";
import { type EvalFolder, folderName, samplePath, workspaceOf } from "../folder.js";
import { writing } from "../json-lines.js";
import type { CheckedOptions } from "../options.js";
import type { EvalRow } from "../report/schema.js";
import { findInterruption } from "../stops.js";
import { type CaseRun, isFinished, type Outcome, type Target } from "../target.js";
import { type CallSources, SavedCalls } from "./calls.js";
import { checkSavedRun } from "./check-saved.js";
import { SampleLog } from "./log.js";
import { emptyRow, usageOfRow } from "./row.js";
import { type Scores, score } from "./scoring.js";
import { toolRecorder } from "./tool-recorder.js";

/** What the samples of an eval share. */
export interface EvalState {
  readonly options: CheckedOptions;
  readonly target: Target;
  readonly folder: EvalFolder;
  readonly baselineFolder: string | undefined;
  readonly signal: AbortSignal;
  /** The keys that any run has known. */
  readonly secrets: Secrets;
  onEvent(event: RunEvent): void;
}

export interface SampleResult {
  readonly row: EvalRow;
  /** Of a run from before a resume: whether it still holds, or today's code does something else. */
  readonly savedRun?: "kept" | "outdated";
  /** The models that each scorer asked. */
  readonly labelledBy: ReadonlyMap<string, readonly string[]>;
}

type Ending = Pick<EvalRow, "status" | "error"> & { readonly outcome: Outcome; readonly hasStarted?: boolean };

const scorerPrefix = "scorer-";
const noOutcome: Outcome = { reason: "aborted", output: "", text: "", history: [], questions: [] };

/** One repetition of one case: it is run, resumed or kept, and then scored. */
export class Sample {
  readonly #state: EvalState;
  readonly #case: CheckedCase;
  readonly #repetition: number;
  readonly #path: string;
  readonly #folder: string;
  readonly #runFolder: string;
  readonly #sources: CallSources;
  /** Of all that its run is given. */
  readonly #hash: string;
  readonly #scorerCalls = new Map<string, SavedCalls>();
  #savedRun: SampleResult["savedRun"];
  #isBudgetSpent = false;

  constructor(state: EvalState, each: CheckedCase, repetition: number) {
    const { folder, baselineFolder, options } = state;
    this.#state = state;
    this.#case = each;
    this.#repetition = repetition;
    this.#path = samplePath(each.id, repetition);
    this.#folder = join(folder.path, this.#path);
    this.#runFolder = join(this.#folder, "run");
    this.#sources = {
      evalId: folder.identity.id,
      workspace: workspaceOf(folder.path, each.id, repetition),
      log: new SampleLog(this.#folder),
      baseline: baselineFolder === undefined ? undefined : new SampleLog(join(baselineFolder, this.#path)),
    };
    this.#hash = shortHash(JSON.stringify([each.input, this.#runOptions.context, each.metadata, options.n_round]));
  }

  async run(): Promise<SampleResult> {
    const { log, evalId } = this.#sources;
    let { outcome, status, error } = (await this.#continueSaved()) ?? (await this.#startAfresh());
    let scores: Scores | undefined;
    try {
      if (status === "done" || status === "failed") scores = await this.#score({ outcome, status, error });
    } catch (interruption) {
      if (!(interruption instanceof TroupeError)) throw interruption;
      [status, error] = ["unfinished", errorOf(interruption)];
    }
    const scorerCalls = [...this.#scorerCalls];
    const row: EvalRow = {
      ...emptyRow(this.#case, this.#repetition),
      status,
      ...(isFinished(outcome) && { output: outcome.text, data: outcome.data, failure: outcome.failure }),
      error,
      ...scores,
      ...usageOfRow(
        log.used,
        scorerCalls.flatMap(([, { used }]) => used),
        evalId,
      ),
      seconds: Math.round(log.all("stop").reduce((sum, { seconds }) => sum + seconds, 0) * 1000) / 1000,
      run: existsSync(this.#runFolder) ? `${this.#path}/run` : undefined,
    };
    const labelledBy = new Map(scorerCalls.map(([name, { used }]) => [name, used.map(({ model }) => model)]));
    return { row, savedRun: this.#savedRun, labelledBy };
  }

  get #runOptions(): LaunchOptions {
    const { config, use, services, registry, logger, human, context: shared } = this.#state.options;
    const own = this.#case.context;
    const context = shared || own ? { ...shared, ...own } : undefined;
    return { config, use, services, registry, logger, human, context, signal: this.#state.signal };
  }

  /** Keeps or resumes the run that this eval has saved, but only if today's code would have done the same. */
  async #continueSaved(): Promise<Ending | undefined> {
    const { log, evalId } = this.#sources;
    const [start] = log.all("start");
    if (start?.eval !== evalId || !(await runStore(this.#runFolder).exists())) return undefined;
    this.#savedRun = "outdated";
    if (start.hash !== this.#hash) return undefined;
    const { target, secrets, signal } = this.#state;
    const checked = await target.runFor(this.#case, this.#sources.workspace);
    const options = { ...this.#runOptions, logger: undefined };
    const { hasSameCalls, hasSameResults, outcome } = await checkSavedRun(
      checked,
      this.#runFolder,
      this.#sources,
      options,
    );
    secrets.addAll(checked.run.secrets);
    const result = log.all("stop").at(-1)?.result;
    if (hasSameCalls && outcome && result === hashOf(outcome)) {
      this.#savedRun = "kept";
      return this.#endingOf(outcome);
    }
    const canResume = hasSameCalls && hasSameResults && result === undefined;
    if (!canResume && !signal.aborted) return undefined;
    const ending = signal.aborted ? this.#endingOf(noOutcome) : await this.#launch({ recoverPath: this.#runFolder });
    // A team may refuse a saved run, as when it has lost a role.
    if (ending.status === "failed" && !ending.hasStarted) return undefined;
    this.#savedRun = undefined;
    return ending;
  }

  async #startAfresh(): Promise<Ending> {
    const { log, evalId, workspace } = this.#sources;
    const { setup } = this.#state.options;
    writing(this.#folder, () => mkdirSync(this.#folder, { recursive: true, mode: privateFolder }));
    this.#remove((name) => name === "run" || name === "workspace");
    log.add({ type: "start", eval: evalId, hash: this.#hash });
    if (setup) {
      mkdirSync(workspace);
      await setup({ ...this.#case, workspace });
    }
    return this.#launch({ storage: this.#runFolder });
  }

  async #launch(where: Pick<LaunchOptions, "storage" | "recoverPath">): Promise<Ending> {
    const { log } = this.#sources;
    const caseRun = await this.#state.target.runFor(this.#case, this.#sources.workspace);
    // Its journal has no charge for a reused call, and its own budget must count that too.
    for (const { charge } of log.used.filter(({ paidBy }) => paidBy !== this.#sources.evalId))
      caseRun.run.ledger.expect({ ...charge });
    const began = performance.now();
    const calls = new SavedCalls(this.#sources, this.#state.folder.ledger);
    const recordTools = toolRecorder(log);
    let hasStarted = false;
    const ending = await this.#launchRun(caseRun, calls, where, (event) => {
      hasStarted ||= event.type === "runStart";
      recordTools(event);
    }).then(
      (outcome) => this.#endingOf(outcome),
      (error): Ending => {
        const interruption = findInterruption(error);
        const outcome = { ...noOutcome, history: caseRun.history() };
        return {
          outcome,
          hasStarted,
          status: interruption ? "unfinished" : "failed",
          error: errorOf(interruption ?? error),
        };
      },
    );
    const result = ending.status === "done" ? hashOf(ending.outcome) : undefined;
    log.add({ type: "stop", seconds: (performance.now() - began) / 1000, result });
    return ending;
  }

  /** Launches the case's run or a scorer's, under the eval's budget and with nobody at the console. */
  async #launchRun(
    { run, launch }: CaseRun,
    calls: SavedCalls,
    where: Pick<LaunchOptions, "storage" | "recoverPath">,
    listener?: (event: RunEvent) => void,
  ): Promise<Outcome> {
    const { folder, secrets, onEvent } = this.#state;
    run.isUnattended = true;
    run.services.questions.human ??= () => undefined;
    run.callLayer = calls.layer;
    run.sharedBudget = {
      owner: "the eval",
      ledger: folder.ledger,
      reservations: folder.reservations,
      charge: (charge) => folder.charge(charge),
      onSpent: () => {
        this.#isBudgetSpent = true;
      },
    };
    const options: LaunchOptions = {
      ...this.#runOptions,
      ...where,
      // Not the team's own store, which may be that of a live product.
      store: defaultStore,
      workspace: this.#sources.workspace,
      onEvent(event) {
        listener?.(event);
        onEvent(event);
      },
    };
    return launch(options).finally(() => secrets.addAll(run.secrets));
  }

  #endingOf(outcome: Outcome): Ending {
    const end = (status: Ending["status"], code: string, message: string): Ending => ({
      outcome,
      status,
      error: { code, message },
    });
    const [question] = outcome.questions;
    switch (outcome.reason) {
      case "done":
        return { outcome, status: "done" };
      case "limit":
        return end("done", "LIMIT", "Its rounds ran out.");
      case "waiting":
        return end(
          "waiting",
          "WAITING",
          `${question?.role} waits for a person: ${takeStart(question?.prompt ?? "", 200)}`,
        );
      case "aborted":
        return end("unfinished", "ABORTED", "The eval was cancelled.");
      case "budget":
        return this.#isBudgetSpent
          ? end("unfinished", "BUDGET", "The eval's budget is spent.")
          : end("failed", "BUDGET", "The run's own budget is spent.");
    }
  }

  async #score({ outcome, status, error }: Ending): Promise<Scores> {
    const { options, folder, signal } = this.#state;
    const { log, workspace } = this.#sources;
    this.#remove((name) => name.startsWith(scorerPrefix));
    if (status === "failed" && !options.scoreFailed) {
      const scores = Object.fromEntries(Object.keys(options.scorers).map((name) => [name, 0]));
      return { scores, reasons: {}, scorerErrors: {} };
    }
    const { output, text, data, history, failure } = outcome;
    const seen = {
      ...this.#case,
      ...{ repetition: this.#repetition, output, text, data, history, failure, error, signal },
      toolCalls: log.toolCalls,
      get workspace() {
        mkdirSync(workspace, { recursive: true });
        return workspace;
      },
    };
    return score(options.scorers, seen, (run, scorer, number) => {
      const calls = this.#scorerCalls.get(scorer) ?? new SavedCalls(this.#sources, folder.ledger, scorer);
      this.#scorerCalls.set(scorer, calls);
      return this.#launchRun(run, calls, {
        storage: join(this.#folder, `${scorerPrefix}${folderName(scorer)}-${number}`),
      });
    });
  }

  #remove(isOutdated: (name: string) => boolean): void {
    writing(this.#folder, () => {
      for (const name of readdirSync(this.#folder).filter(isOutdated))
        rmSync(join(this.#folder, name), { recursive: true, force: true });
    });
  }
}

function hashOf({ reason, failure, text, data, history }: Outcome): string {
  return shortHash(JSON.stringify([reason, failure, text, data, history.map(({ content }) => content)]));
}

function errorOf(error: unknown): EvalRow["error"] {
  const { code, message } = describeError(error);
  return { code, message };
}
