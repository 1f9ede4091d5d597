import { z } from "zod";
import { createExample, type Example } from "../checks/examples/example.js";
import { runExamples } from "../checks/examples/index.js";
import type { Repair } from "../documents.js";
import { unlessUnusable } from "../job.js";
import { cut, sections } from "../text.js";
import { describeBug } from "./bug-context.js";
import { accountOf, describeDoubt } from "./choose-fix.js";
import { fitCosts, type ReportedResult } from "./fit.js";
import { clearLead, type LineFix, searchLines, withVariant } from "./line-search.js";
import { system } from "./samples.js";
import { putFiles, withFiles } from "./search.js";
import { buildBrief, type Work } from "./work.js";

/** A call or command that shows a bug, though the report does not give all of its right result. */
export interface Symptom {
  readonly call: Example;
  readonly reported: ReportedResult;
  /** Set if the call is not in the report. */
  readonly isGuess?: boolean;
}

const letters = ["A", "B", "C", "D"];
const maxShownChars = 240;

/** Searches for the change whose result fits the report best. That result becomes the example. */
export async function fixSymptom(
  work: Work,
  { call, reported, isGuess }: Symptom,
): Promise<{ written: string[]; repair: Repair; example: Example } | undefined> {
  const { folder } = work;
  // No result equals this, so every result is reported.
  const bug = await describeBug(work, [{ ...call, expects: "value", expected: '["?"]' }], [], true);
  if (!bug) return undefined;
  const { fixes } = await searchLines(work, bug, reported);
  const [best, rival] = fixes;
  if (!best) return undefined;
  const isExact = best.result?.cost === fitCosts.exact;
  const fix = isExact ? best : await chooseResult(work, call, fixes);
  const forms = examplesGiving(call, fix.result?.text ?? "");
  const results = await withFiles(folder, withVariant(bug, fix), () => runExamples(folder, forms, []));
  const example = results.find(({ status }) => status === "passed")?.example;
  if (!example) return undefined;
  await putFiles(folder, withVariant(bug, fix));
  const doubt =
    isExact && !isGuess
      ? describeDoubt(bug, best, rival)
      : "The request does not give this whole example, so the test expects what the changed code gives. Check that result.";
  const how = fix === best ? "Its result fits the request best." : "The model chose it by its result.";
  return { written: [fix.path], repair: { account: accountOf(bug, fix, how), doubt }, example };
}

/** A small model judges results better than code. It is asked only if several are about equally likely. */
async function chooseResult(work: Work, call: Example, fixes: readonly LineFix[]): Promise<LineFix> {
  const [best] = fixes as [LineFix];
  const shown = (fix: LineFix): string => cut(textOf(call, fix.result?.text ?? ""), 0, maxShownChars);
  const choices = fixes
    .filter((fix) => fix.cost < best.cost + clearLead && fixes.find((other) => shown(other) === shown(fix)) === fix)
    .slice(0, letters.length);
  if (choices.length === 1) return best;
  const prompt = sections(
    buildBrief(work),
    `Which result should ${call.code} give, once the bug is fixed?`,
    choices.map((fix, at) => `${letters[at]}: ${shown(fix)}`).join("\n"),
  );
  const schema = z.object({ answer: z.enum(letters.slice(0, choices.length)) });
  const reply = await unlessUnusable(work.ctx.ask(prompt, { schema, system }));
  return choices[letters.indexOf(reply?.answer ?? "")] ?? best;
}

/** A result as a person sees it. That of a command comes as string literals. */
function textOf({ language }: Example, result: string): string {
  if (language !== "shell") return result;
  const escapes: Record<string, string> = { n: "\n", t: "\t", r: "\r" };
  return [...result.matchAll(/(["'`])((?:\\.|(?!\1).)*)\1/g)]
    .map(([, , text = ""]) => text.replace(/\\(.)/g, (_, char: string) => escapes[char] ?? char))
    .join("")
    .trimEnd();
}

/** The ways to expect a result. Not every result is printed as code. */
function examplesGiving(call: Example, result: string): Example[] {
  const { language, setup, code } = call;
  const kinds = language === "shell" ? (["output"] as const) : (["value", "output"] as const);
  return kinds.map((expects) => createExample({ language, setup, code, expects, expected: textOf(call, result) }));
}
