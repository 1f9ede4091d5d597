import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Reporter } from "../run/reporting/reporter.js";
import { outsideRuns } from "../run/run.js";
import { describeError, type ErrorCode, TroupeError } from "../util/errors.js";
import { Secrets } from "../util/secrets.js";
import type { CheckedCase } from "./cases/case.js";
import { type EvalFolder, samplePath, writeWhole } from "./folder.js";
import type { CheckedOptions } from "./options.js";
import type { Baseline } from "./report/baseline.js";
import { exportLines } from "./report/export.js";
import { findFailures } from "./report/failures.js";
import { readRows, toReport } from "./report/read.js";
import { type EvalReport, type EvalRow, reportFormat, type SavedEvalReport } from "./report/schema.js";
import { Tally } from "./report/tally.js";
import { emptyRow } from "./sample/row.js";
import { type EvalState, Sample, type SampleResult } from "./sample/sample.js";
import { CircuitBreaker, isOutage } from "./stops.js";
import type { Target } from "./target.js";

/** Many warnings name their case, so 10,000 cases could give as many. */
const maxWarningsOfACode = 5;

/** One session of an eval: it runs the samples, a few at a time, and saves the report. */
export class Evaluation {
  readonly #state: EvalState;
  readonly #baseline: Baseline | undefined;
  readonly #total: number;
  readonly #began = performance.now();
  readonly #tally = new Tally();
  readonly #breaker = new CircuitBreaker();
  readonly #reporter: Reporter;
  readonly #labelledBy = new Map<string, Set<string>>();
  readonly #savedRuns = { kept: 0, outdated: 0 };
  #next = 0;
  #ended = 0;
  #isBudgetSpent = false;
  #lastOutage: EvalRow["error"];
  /** What keeps further cases from starting. It is thrown once the report is saved. */
  #failure: { readonly error: unknown } | undefined;

  constructor(target: Target, options: CheckedOptions, folder: EvalFolder, baseline: Baseline | undefined) {
    const secrets = new Secrets();
    const reporter = new Reporter(() => folder.identity.id, secrets, outsideRuns);
    if (options.onEvent) reporter.events$.subscribe(options.onEvent);
    // A signal of our own, since every running case listens to it.
    const signal = AbortSignal.any(options.signal ? [options.signal] : []);
    setMaxListeners(0, signal);
    this.#reporter = reporter;
    this.#baseline = baseline;
    this.#total = options.cases.length * options.repeat;
    const onEvent: EvalState["onEvent"] = (event) => {
      if (event.type === "notice") reporter.notice({}, event.message, event.progress);
      else if (event.type !== "warning") reporter.passOn(event);
      else if (reporter.warnings.filter(({ code }) => code === event.code).length < maxWarningsOfACode)
        reporter.warn({}, event.code, event.message);
    };
    this.#state = { options, target, folder, baselineFolder: baseline?.folder, signal, secrets, onEvent };
  }

  async run(): Promise<EvalReport> {
    const { options, folder, secrets } = this.#state;
    await folder.begin(this.#report("running"));
    this.#reportProgress();
    await Promise.all(Array.from({ length: Math.min(options.concurrency, this.#total) }, () => this.#work()));
    await folder.sortRows(this.#total, (index) => this.#scrub(emptyRow(...this.#sampleAt(index))));
    this.#tally.counts.notRun = this.#total - this.#ended;
    if (this.#lastOutage && this.#tally.cases.size === 0)
      this.#failure ??= { error: new TroupeError(this.#lastOutage.code as ErrorCode, this.#lastOutage.message) };
    // Before the report says "done", so that a resume can make up for a file that could not be written.
    await this.#export().catch((error) => {
      this.#failure ??= { error };
    });
    const report = this.#scrub(this.#report(this.#reason()));
    await folder.saveReport(report);
    if (this.#failure) throw secrets.scrubError(this.#failure.error);
    return toReport(report, folder.path, Object.keys(options.scorers));
  }

  async #work(): Promise<void> {
    const { options, folder, signal } = this.#state;
    while (this.#next < this.#total && !this.#failure && !signal.aborted) {
      const index = this.#next++;
      const [each, repetition] = this.#sampleAt(index);
      // A case that an earlier session has run may need no more money.
      if (this.#isBudgetSpent && !existsSync(join(folder.path, samplePath(each.id, repetition)))) continue;
      try {
        const row = this.#add(index, await new Sample(this.#state, each, repetition).run());
        this.#reportProgress();
        await options.onRow?.(row);
      } catch (error) {
        this.#failure ??= { error };
      }
    }
  }

  #reportProgress(): void {
    const { options, folder } = this.#state;
    const counts = { ...this.#tally.counts };
    options.onProgress?.({ ended: this.#ended, total: this.#total, counts, usage: folder.ledger.usage });
  }

  #sampleAt(index: number): [CheckedCase, repetition: number] {
    const { cases, repeat } = this.#state.options;
    return [cases[Math.floor(index / repeat)] as CheckedCase, (index % repeat) + 1];
  }

  #add(index: number, { row: given, savedRun, labelledBy }: SampleResult): EvalRow {
    const { folder } = this.#state;
    const row = this.#scrub(given);
    folder.addRow(index, row);
    this.#tally.add(row);
    this.#ended += 1;
    if (savedRun) this.#savedRuns[savedRun] += 1;
    for (const [scorer, models] of labelledBy)
      this.#labelledBy.set(scorer, new Set([...(this.#labelledBy.get(scorer) ?? []), ...models]));
    if (row.status === "unfinished" && row.error?.code === "BUDGET") this.#isBudgetSpent = true;
    if (isOutage(row.error?.code)) this.#lastOutage = row.error;
    const error = this.#breaker.add(row) ?? folder.failure;
    if (error) this.#failure ??= { error };
    return row;
  }

  #scrub<T>(value: T): T {
    return JSON.parse(this.#state.secrets.scrub(JSON.stringify(value)));
  }

  #reason(): SavedEvalReport["reason"] {
    const { waiting, unfinished, notRun } = this.#tally.counts;
    if (this.#failure) return "failed";
    if (unfinished + notRun === 0) return waiting > 0 ? "waiting" : "done";
    if (this.#state.signal.aborted) return "aborted";
    return this.#isBudgetSpent ? "budget" : "unavailable";
  }

  async #export(): Promise<void> {
    const { options, folder } = this.#state;
    if (options.output === undefined) return;
    const metadata = [...new Set(options.cases.flatMap((each) => Object.keys(each.metadata)))];
    const names = { scorers: Object.keys(options.scorers), metadata };
    await writeWhole(options.output, exportLines(options.output, readRows(folder.path), names));
  }

  #report(reason: SavedEvalReport["reason"]): SavedEvalReport {
    const { options, folder } = this.#state;
    const tally = this.#tally;
    const { counts, runUsage, scorerUsage, reused } = tally;
    const summaries = Object.fromEntries(
      Object.keys(options.scorers).flatMap((name) => {
        const summary = tally.summarize(name);
        return summary ? [[name, { ...summary, labelledBy: [...(this.#labelledBy.get(name) ?? [])].sort() }]] : [];
      }),
    );
    const { comparison, warnings = [] } = this.#baseline?.compare(tally, summaries, folder.path) ?? {};
    const { kept, outdated } = this.#savedRuns;
    const restarted = `Saved runs that were started afresh, since their cases, requests or results have changed: ${outdated}. If you changed nothing, a prompt may hold the time or a random value. Take that from ctx.now() or ctx.random().`;
    const error = this.#failure
      ? describeError(this.#failure.error)
      : reason === "unavailable"
        ? this.#lastOutage
        : undefined;
    return {
      ...reportFormat,
      ...folder.identity,
      reason,
      error: error && { code: error.code, message: error.message },
      cases: options.cases.length,
      repeat: options.repeat,
      counts,
      kept,
      summaries,
      usage: folder.ledger.usage,
      runUsage,
      scorerUsage,
      reused,
      models: [...tally.models].sort(),
      seconds: Math.round(folder.identity.seconds * 1000 + performance.now() - this.#began) / 1000,
      comparison,
      failures: findFailures({ summaries, comparison, counts }, options),
      warnings: [
        ...this.#reporter.warnings,
        ...(outdated > 0 ? [{ code: "REQUEST_CHANGED", message: restarted }] : []),
        ...warnings.map((message) => ({ code: "BASELINE", message })),
      ],
    };
  }
}
