import { createExample, type Language } from "../checks/examples/example.js";
import { describeResult, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import { unlessUnusable } from "../job.js";
import { sections } from "../text.js";
import { casesIn } from "./cases.js";
import { ReportedResult } from "./fit.js";
import { argumentsIn, conversionsIn, guessesFrom, openCall, withTestSetups } from "./guesses.js";
import { type Interface, interfaceFor, isNamedIn } from "./interface.js";
import type { Symptom } from "./loose-fix.js";
import { type Reproduction, runInCopy, runOwnCode, symptomIn } from "./own-code.js";
import {
  actualResult,
  closestTo,
  guessedCase,
  hangWords,
  isRare,
  narrowed,
  reportedCase,
  valueShape,
} from "./reported.js";
import { extractReplyCode, optionsFor } from "./samples.js";
import { buildBrief, type Work } from "./work.js";
import { callsIn } from "./written.js";

const samples = 3;
const maxCases = 3;
const maxTokens = 100;
const task =
  "Do not fix anything. Write the request's case in the form `call == result`, with the request's own values and the result that it should give. Reply with only that one case, in a fenced code block.";

export async function examplesOfBug(
  work: Work,
  language: Language,
): Promise<Reproduction & { examples: readonly Example[]; hasFailing: boolean }> {
  const { request } = work.project;
  let project: Interface | undefined;
  const readProject = async (): Promise<Interface> => (project ??= await interfaceFor(work, language));
  const own = work.isSmall ? await runOwnCode(work, language) : undefined;
  const results: ExampleResult[] = [];
  let symptom: Symptom | undefined;
  for (const stated of await runExamples(work.folder, work.examples, [])) {
    const result = await withSetup(work, stated, language, readProject);
    // An error outside the project's code means that the example was misread.
    if (work.isSmall && /^raises (?!.*, line \d+\)$)/s.test(result.actual)) continue;
    const example = narrowed(result, request);
    const partial = !example && work.isSmall && symptomIn(request, result, language);
    if (partial && isAboutPart(result, partial)) symptom ??= partial;
    else results.push({ ...result, example: example ?? result.example });
  }
  // An example that was read from prose may lack steps of the report's code, or have the wrong call.
  const isSameFailure = ({ status, actual }: ExampleResult): boolean =>
    status === "failed" && withoutVerb(actual) === withoutVerb(own?.run.actual ?? "");
  if (own && !results.some(isSameFailure)) {
    const { reproduced } = own;
    return { ...own, examples: reproduced ? [reproduced] : [], hasFailing: Boolean(reproduced) };
  }
  const examples = results.map(({ example }) => example);
  const hasFailing = results.some(({ status }) => status === "failed");
  if (hasFailing || symptom) return { examples, hasFailing, symptom };
  const found = await reproduce(work, language, await readProject());
  const { reproduced } = found;
  return { ...found, examples: reproduced ? [...examples, reproduced] : examples, hasFailing: Boolean(reproduced) };
}

function withoutVerb(actual: string): string {
  return actual.replace(/^(gives|shows) |["']/g, "");
}

/** Gives an example the steps that the report lists before it in prose. */
async function withSetup(
  work: Work,
  stated: ExampleResult,
  language: Language,
  readProject: () => Promise<Interface>,
): Promise<ExampleResult> {
  const { example, actual } = stated;
  const lacksObject = stated.status === "unverified" || actual.includes("does not define");
  if (example.language === "shell" || !(lacksObject || /^\w+\./.test(example.code))) return stated;
  const call = writtenCalls(work, language, await readProject()).findLast(
    ({ code, setup = [] }) =>
      code.endsWith(example.code.replace(/^\w+\./, "")) && setup.length > (example.setup?.length ?? 0),
  );
  const { text: _, ...outcome } = example;
  const whole = call && createExample({ ...outcome, setup: call.setup, code: call.code });
  const [result] = whole ? await runExamples(work.folder, [whole], []) : [];
  return result && /^gives|, line \d+\)$/.test(result.actual) ? result : stated;
}

function writtenCalls({ project }: Work, language: Language, { methods, templates }: Interface): Example[] {
  const made = templates.flatMap(({ setup = [] }) => setup).find((statement) => /= (new )?[A-Z]\w*\(/.test(statement));
  return callsIn(project.request, language, methods, made).map((call) => openCall(call, language));
}

/** Whether an example expects a part of a text or a collection as if it were the whole result. */
function isAboutPart(run: ExampleResult, { reported }: Symptom): boolean {
  const [result = "", { expects, expected = "" }] = [actualResult(run), run.example];
  const isScalar = /^(number|text)$/.test(valueShape(expected));
  const mayBePart = valueShape(result) !== valueShape(expected) || result.length > 2 * expected.length;
  return run.status === "failed" && expects === "value" && isScalar && mayBePart && reported.isAboutPartOf(result);
}

/** Tries the calls in the report's prose, then guessed calls, and last the model's. */
async function reproduce(work: Work, language: Language, project: Interface): Promise<Reproduction> {
  const { request } = work.project;
  const calls = writtenCalls(work, language, project);
  const runs = await runInCopy(work, calls.toReversed());
  const stated = runs.flatMap((run) => guessedCase(run, request, true) ?? []);
  const reproduced = await firstFailing(work, stated);
  if (reproduced) return { reproduced };
  const written = runs.flatMap((run) => {
    const symptom = work.isSmall && symptomIn(request, run, language);
    const result = actualResult(run) ?? "";
    return symptom && !symptom.reported.contradicts(result)
      ? { symptom, isSeen: symptom.reported.quotedLength(result) > 0 }
      : [];
  });
  const sure = written.find(({ isSeen }) => isSeen);
  if (sure) return { symptom: sure.symptom };

  const values = argumentsIn(request, language, project.strings);
  if (values.length === 0) return { symptom: written[0]?.symptom };
  const borrowed = withTestSetups(calls, project.tested, values, language);
  const withOwnCall = await guess(work, borrowed, language);
  if (withOwnCall.reproduced || withOwnCall.symptom) return withOwnCall;
  const guessed = await guess(work, guessesFrom([...calls, ...project.templates], values, language), language);
  if (guessed.reproduced) return guessed;
  const symptom = written[0]?.symptom ?? guessed.symptom;
  return symptom ? { symptom } : askForCall(work, language, project, values);
}

async function askForCall(
  work: Work,
  language: Language,
  { text, names, templates }: Interface,
  values: readonly string[],
): Promise<Reproduction> {
  const { ctx, folder, project } = work;
  // The model may use an object from the tests without creating it.
  const objects = templates.flatMap(({ setup = [] }) => setup.slice(0, 1));
  let last: ExampleResult | undefined;
  const tried: string[] = [];
  for (let index = 0; index < samples; index++) {
    // Otherwise a small model writes the same call again.
    const name = index > 1 && names.find((each) => !tried.some((code) => code.startsWith(`${each}(`)));
    const hint = name
      ? `Call ${name}.`
      : last && `This is not that case: ${describeResult({ ...last, status: "passed" })}`;
    const config = { llm: { max_token: maxTokens, ...(index > 0 && { temperature: 0.8 }) } };
    const options = { ...optionsFor(work, { index: 0, config, result: undefined }), partial: true };
    const reply = (await unlessUnusable(ctx.ask(sections(text, buildBrief(work), task, hint), options))) ?? "";
    const code = extractReplyCode(reply);
    // A call is useful even if its result is missing or cut off, since the report has the result.
    const cases = [code, `${code.trim().split(" ==")[0]} == "(unknown)"`].map((each) =>
      casesIn([...objects, each].join("\n"), language),
    );
    const results = await runExamples(folder, cases.find(({ length }) => length > 0)?.slice(0, maxCases) ?? [], []);
    const reproduced = await firstFailing(
      work,
      results.flatMap((result) => reportedCase(result, project.request) ?? []),
    );
    if (reproduced) return { reproduced, isGuess: true };
    const calls = results.map(({ example }) => openCall(example, language));
    // A call that does not reproduce the bug often has the right form or a right value.
    const more = [...new Set([...values, ...calls.flatMap(({ code }) => code.match(/"[^"]*"|'[^']*'/g) ?? [])])];
    const varied = guessesFrom([...calls, ...(more.length > values.length ? templates : [])], more, language);
    const guessed = await guess(work, [...calls, ...varied], language);
    if (guessed.reproduced || guessed.symptom) return guessed;
    last = results[0];
    if (last?.actual.startsWith("gives")) tried.push(last.example.code);
  }
  return {};
}

async function firstFailing({ folder }: Work, examples: readonly Example[]): Promise<Example | undefined> {
  return (await runExamples(folder, examples, [])).find(({ status }) => status === "failed")?.example;
}

/** Finds the call that gives the reported wrong value, or else one whose result contains it. */
async function guess(work: Work, calls: readonly Example[], language: Language): Promise<Reproduction> {
  const { request } = work.project;
  // Each call that hangs would take seconds.
  const results = hangWords.test(request) ? [] : await runInCopy(work, calls);
  const withConversions = [request, ...conversionsIn(request, language)].join(" ");
  const found = results.flatMap((run) => guessedCase(run, request, isNamedIn(request, run.example.code)) ?? []);
  const { best, isTie } = closestTo(withConversions, found);
  const reproduced = best && !isTie ? await firstFailing(work, [best]) : undefined;
  if (reproduced || !work.isSmall) return { reproduced, isGuess: true };
  const reported = new ReportedResult(request, language);
  if (best) return { symptom: { call: best, reported, isGuess: true } };
  const showing = results.filter((run) => {
    const { setup = [], code } = run.example;
    const wrong = reported.wrongValueIn(actualResult(run) ?? "", [...setup, code].join("\n"));
    if (wrong === undefined) return false;
    const signs = [isNamedIn(request, code), isRare(`"${wrong}"`, [])];
    return reported.hasWanted ? signs.some(Boolean) : signs.every(Boolean);
  });
  const examples = showing.map(({ example }) => example);
  const call = closestTo(withConversions, examples).best;
  return { symptom: call && { call, reported, isGuess: true } };
}
