import type { Example, ExampleResult, Language } from "../checks/examples/example.js";
import { programsIn } from "../checks/examples/in-process.js";
import { runExamples } from "../checks/examples/index.js";
import { inCopy } from "../project/copy.js";
import { ReportedResult } from "./fit.js";
import type { Symptom } from "./loose-fix.js";
import { scriptIn } from "./report-script.js";
import { actualResult, crashWords, hangWords } from "./reported.js";
import type { Work } from "./work.js";
import { commandsIn, proseAround } from "./written.js";

const maxCalls = 1200;
const maxSeconds = 15;

/** What shows a bug: a failing example that had to be derived from the report, or else only a symptom. */
export interface Reproduction {
  readonly reproduced?: Example;
  readonly symptom?: Symptom;
  /** Set if `reproduced` has a call or a set-up that the report does not. */
  readonly isGuess?: boolean;
}

/** Runs the report's script and its commands, and takes the run of whose result or error the report quotes most. */
export async function runOwnCode(
  work: Work,
  language: Language,
): Promise<(Reproduction & { run: ExampleResult }) | undefined> {
  const { request } = work.project;
  const commands = commandsIn(request, await programsIn(work.folder));
  const runs = await runInCopy(work, [...scriptIn(request, language), ...commands]);
  const candidates = runs.flatMap((run) => {
    const error = errorIn(run);
    const shown = symptomIn(request, run, language);
    if (run.status !== "failed" || (error === undefined && !shown)) return [];
    const prose = proseAround(request, run.example);
    const reported = new ReportedResult(prose, language);
    const result = error ?? actualResult(run) ?? "";
    const isTold = error !== undefined && (crashWords.test(request) || hangWords.test(request));
    const quoted = reported.quotedLength(result) + Number(isTold);
    const isAsserted = !run.example.expected?.includes("(unknown)");
    const isOnlyCommand = !error && run.example.language === "shell" && !reported.contradicts(result);
    // The words and numbers of an error are not the wanted result.
    const wanted = error ? new ReportedResult(prose.replaceAll(error.replace(/^\w+: /, ""), ""), language) : reported;
    return isAsserted || quoted > 0 || isOnlyCommand ? { run, wanted, quoted, isAsserted } : [];
  });
  const [best] = candidates.sort((a, b) => Number(b.isAsserted) - Number(a.isAsserted) || b.quoted - a.quoted);
  if (!best) return undefined;
  const { run, wanted: reported, isAsserted } = best;
  return isAsserted
    ? { run, reproduced: run.example }
    : { run, symptom: { call: run.example, actual: run.actual, reported, isOwn: true } };
}

/** The error, if the project's own code raised one or did not end. */
function errorIn({ actual }: ExampleResult): string | undefined {
  const ofCommand = /^shows .*(?:Traceback|file:\/\/|\.c?js:\d).*?\\n(\w*Error\b.*?)(?:\\n|.$)/s;
  return (/^raises (.*) \([^()]*, line \d+\)$|^(?=does not end)(.*)/s.exec(actual) ?? ofCommand.exec(actual))?.findLast(
    Boolean,
  );
}

export function symptomIn(report: string, run: ExampleResult, language: Language): Symptom | undefined {
  const result = actualResult(run);
  // A call that returns nothing is a step of the set-up, unless the report complains of that.
  if (!result || (/^(None|undefined)$/.test(result) && !/\b(None|undefined|nothing)\b/.test(report))) return undefined;
  return { call: run.example, reported: new ReportedResult(proseAround(report, run.example), language) };
}

/** Any of the calls may write files. */
export async function runInCopy({ folder }: Work, calls: readonly Example[]): Promise<ExampleResult[]> {
  if (calls.length === 0) return [];
  return inCopy(folder, [], (copy) => runExamples(copy, calls.slice(0, maxCalls), [], maxSeconds));
}
