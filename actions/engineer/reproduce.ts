import { languageNamed } from "../checks/examples/example.js";
import { describeResult, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import { unlessUnusable } from "../job.js";
import { inCopy } from "../project/copy.js";
import { sections } from "../text.js";
import { casesIn } from "./cases.js";
import { argumentsIn, callsIn, guessesFrom } from "./guesses.js";
import { interfaceFor, isNamedIn } from "./interface.js";
import { closestTo, guessedCase, hangWords, narrowed, reportedCase, valuesIn } from "./reported.js";
import { extractReplyCode, optionsFor } from "./samples.js";
import { buildBrief, type Work } from "./work.js";

const samples = 5;
const maxCases = 3;
const maxTokens = 100;
const maxGuesses = 400;
const secondsToGuess = 15;
const task =
  "Do not fix anything. Write the request's case in the form `call == result`, with the request's own values and the result that it should give. Reply with only that one case, in a fenced code block.";

/** The examples of a bug report. `reproduced` is set if the failing one had to be derived from its prose. */
export async function examplesOfBug(
  work: Work,
  language: string | undefined,
): Promise<{ examples: readonly Example[]; reproduced?: Example }> {
  const results = await runExamples(work.folder, work.examples, []);
  const examples = results.map((result) => narrowed(result, work.project.request) ?? result.example);
  const reproduced = results.some(({ status }) => status === "failed") ? undefined : await reproduce(work, language);
  return { examples: reproduced ? [...examples, reproduced] : examples, reproduced };
}

/** Derives an example from a report in prose. Calls are guessed or written by the model, and must match the report. */
async function reproduce(work: Work, languageName: string | undefined): Promise<Example | undefined> {
  const { ctx, folder, project } = work;
  const language = languageNamed(languageName);
  if (!language || valuesIn(project.request).length === 0) return undefined;
  const { text, names, templates, strings } = await interfaceFor(work, language);
  const values = argumentsIn(project.request, language, strings);
  const guessed = await guess(
    work,
    guessesFrom([...callsIn(project.request, language), ...templates], values, language),
  );
  if (guessed) return guessed;

  // The model may use an object from the tests without creating it.
  const objects = templates.flatMap(({ setup = [] }) => setup.slice(0, 1));
  let last: ExampleResult | undefined;
  const tried: string[] = [];
  for (let index = 0; index < samples; index++) {
    // Otherwise a small model writes the same call again.
    const name = index > 1 && names.find((each) => !tried.some((code) => code.startsWith(`${each}(`) || code === each));
    if (name) tried.push(name);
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
    const found = results.flatMap((result) => reportedCase(result, project.request) ?? []);
    const calls = results.map(({ example }) => example);
    // A call that does not reproduce the bug often has the right form or a right value.
    const more = [...new Set([...values, ...calls.flatMap(({ code }) => code.match(/"[^"]*"|'[^']*'/g) ?? [])])];
    const example =
      (await firstFailing(work, found)) ??
      (await guess(work, guessesFrom([...calls, ...(more.length > values.length ? templates : [])], more, language)));
    if (example) return example;
    last = results[0];
    if (last?.actual.startsWith("gives")) tried.push(last.example.code);
  }
  return undefined;
}

async function firstFailing({ folder }: Work, examples: readonly Example[]): Promise<Example | undefined> {
  return (await runExamples(folder, examples, [])).find(({ status }) => status === "failed")?.example;
}

/** Finds the call that reproduces the report. The calls run in a copy, since any of them may write files. */
async function guess(work: Work, calls: readonly Example[]): Promise<Example | undefined> {
  const { request } = work.project;
  if (calls.length === 0 || hangWords.test(request)) return undefined;
  const results = await inCopy(work.folder, [], (copy) =>
    runExamples(copy, calls.slice(0, maxGuesses), [], secondsToGuess),
  );
  const found = results.flatMap((run) => guessedCase(run, request, isNamedIn(request, run.example.code)) ?? []);
  const best = closestTo(request, found);
  return best && firstFailing(work, [best]);
}
