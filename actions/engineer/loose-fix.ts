import { z } from "zod";
import { createExample, type Example } from "../checks/examples/example.js";
import { runExamples } from "../checks/examples/index.js";
import type { Repair } from "../documents.js";
import { unlessUnusable } from "../job.js";
import { cut, sections } from "../text.js";
import { describeBug, withVariant } from "./bug-context.js";
import { accountOf, describeDoubt, findFixes, isQuoted } from "./find-fix.js";
import { fitCosts, type ReportedResult } from "./fit.js";
import { clearLead, type Fix } from "./ranking.js";
import { system } from "./samples.js";
import { putFiles, withFiles } from "./search.js";
import { buildBrief, type Work } from "./work.js";

/** A call or command that shows a bug, though the report does not give all of its right result. */
export interface Symptom {
  readonly call: Example;
  readonly reported: ReportedResult;
  /** What the call does today, which may name the line of an error. */
  readonly actual?: string;
  /** Set if the call is not in the report. */
  readonly isGuess?: boolean;
  /** Set if it is the report's own code, and the report quotes what it gives. */
  readonly isOwn?: boolean;
}

const letters = ["A", "B", "C", "D"];
const maxShownChars = 240;

type Fixed = { written: string[]; repair: Repair; example: Example };

const doubtOfResult =
  "The request does not give this whole example, so the test expects what the changed code gives. Check that result.";

/** Looks for the change whose result fits the report best. That result becomes the example. */
export async function fixSymptom(work: Work, symptom: Symptom): Promise<Fixed | undefined> {
  const { call, reported, isGuess, actual = "" } = symptom;
  // No result equals this, so every result is reported.
  const bug = await describeBug(work, [{ ...call, expects: "value", expected: '["?"]' }], [], true);
  if (!bug) return undefined;
  const fixes = await findFixes(work, bug, actual, reported);
  const [best] = fixes;
  // Some unusual change fits almost any report loosely.
  if (!best || (symptom.isOwn && !isQuoted(best) && !best.isUsual)) return undefined;

  const isExact = best.change.result?.cost === fitCosts.exact;
  const fix = isExact ? best : await chooseResult(work, call, fixes);
  const doubt = isExact && !isGuess ? describeDoubt(bug, fixes) : doubtOfResult;
  const how = fix === best ? "Its result fits the request best." : "The model chose it by its result.";
  const files = withVariant(bug, fix.change);
  const example = await withFiles(work.folder, files, () => exampleGiving(work, call, fix.change.result?.text));
  if (!example) return undefined;
  await putFiles(work.folder, files);
  return { written: Object.keys(files), repair: { account: `${accountOf(bug, fix)} ${how}`, doubt }, example };
}

/** The call as an example that passes. Not every result is printed as code. */
async function exampleGiving({ folder }: Work, call: Example, result = ""): Promise<Example | undefined> {
  const { language, setup, code } = call;
  const kinds = language === "shell" ? (["output"] as const) : (["value", "output"] as const);
  const forms = kinds.map((expects) =>
    createExample({ language, setup, code, expects, expected: textOf(call, result) }),
  );
  return (await runExamples(folder, forms, [])).find(({ status }) => status === "passed")?.example;
}

/** A small model judges results better than code. It is asked only if several are about equally likely. */
async function chooseResult(work: Work, call: Example, fixes: readonly Fix[]): Promise<Fix> {
  const [best] = fixes as [Fix];
  const shown = (fix: Fix): string => cut(textOf(call, fix.change.result?.text ?? ""), 0, maxShownChars);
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
