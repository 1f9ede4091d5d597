import { codeBlocks } from "../../src/index.js";
import { languageNamed } from "../checks/examples/example.js";
import { describeResult, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import { unlessUnusable } from "../job.js";
import { sections } from "../text.js";
import { casesIn } from "./cases.js";
import { interfaceFor } from "./interface.js";
import { narrowed, reportedCase, valuesIn } from "./reported.js";
import { optionsFor } from "./samples.js";
import { briefOf, type Work } from "./work.js";

const samples = 5;
const maxCases = 3;
const maxTokens = 140;
const task =
  "Do not fix anything. Write the request's case in the form `call == result`, with the request's own values and the result that it should give. Reply with only that one case, in a fenced code block.";

/** The examples of a bug report. `reproduced` is set if the model had to write the one that fails. */
export async function examplesOfBug(
  work: Work,
  language: string | undefined,
): Promise<{ examples: readonly Example[]; reproduced?: Example }> {
  const results = await runExamples(work.folder, work.examples, []);
  const examples = results.map((result) => narrowed(result, work.project.request) ?? result.example);
  const reproduced = results.some(({ status }) => status === "failed") ? undefined : await reproduce(work, language);
  return { examples: reproduced ? [...examples, reproduced] : examples, reproduced };
}

/** An example for a report that tells of one only in words. The model writes a call, and the report must bear it out. */
async function reproduce(work: Work, languageName: string | undefined): Promise<Example | undefined> {
  const { ctx, folder, project } = work;
  const language = languageNamed(languageName);
  if (!language || valuesIn(project.request).length === 0) return undefined;
  const { text, names } = await interfaceFor(work, language);
  let last: ExampleResult | undefined;
  const tried: string[] = [];
  for (let index = 0; index < samples; index++) {
    // Left to itself, a small model writes the same call again.
    const name = index > 1 && names.find((each) => !tried.some((code) => code.startsWith(`${each}(`) || code === each));
    if (name) tried.push(name);
    const hint = name
      ? `Call ${name}.`
      : last && `This is not that case: ${describeResult({ ...last, status: "passed" })}`;
    const config = { llm: { max_token: maxTokens, ...(index > 0 && { temperature: 0.8 }) } };
    const options = { ...optionsFor(work, { index: 0, config, result: undefined }), partial: true };
    const reply = (await unlessUnusable(ctx.ask(sections(text, briefOf(work), task, hint), options))) ?? "";
    const code = codeBlocks(reply)[0]?.code ?? reply.replace(/^[\s\S]*?```\w*\n|`/g, "");
    // A call is of use even if its result is missing or cut off, since the report has that.
    const cases = [code, `${code.trim().split(" ==")[0]} == "(unknown)"`].map((each) => casesIn(each, language));
    const results = await runExamples(folder, cases.find(({ length }) => length > 0)?.slice(0, maxCases) ?? [], []);
    const found = results.flatMap((result) => reportedCase(result, project.request) ?? []);
    const failing = (await runExamples(folder, found, [])).find(({ status }) => status === "failed");
    if (failing) return failing.example;
    last = results[0];
    if (last?.actual.startsWith("gives")) tried.push(last.example.code);
  }
  return undefined;
}
