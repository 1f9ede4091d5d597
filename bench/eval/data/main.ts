// The DataInterpreter on ten questions about CSV files, with the configured model.
//   npx tsx bench/eval/data/main.ts [--practice | --only a,b] [--keep DIR] [--config FILE]
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Team, TroupeError } from "troupe";
import { type EvalRow, evaluate } from "troupe/evals";
import { DataInterpreter } from "troupe/roles";
import { assertGraded, benchOptions, runCommand, Scratch } from "../shared.js";
import { isRight } from "./grade.js";
import { practice } from "./practice.js";
import type { Question } from "./questions.js";
import { scored } from "./scored.js";

function questionNamed(name: string): Question {
  const all = [...scored, ...practice];
  const question = all.find((each) => each.name === name);
  if (question) return question;
  const names = all.map((each) => each.name).join(", ");
  throw new TroupeError("INVALID_ARGUMENT", `There is no question "${name}". The questions are ${names}.`);
}

function printRow({ id, status, scores, usage, seconds, output, error }: EvalRow): void {
  const verdict = status === "failed" ? "failed" : scores.right ? "right" : "wrong";
  const tokens = usage.inputTokens + usage.outputTokens;
  console.log(`${id}: ${verdict}, ${usage.calls} calls, ${tokens} tokens, ${Math.round(seconds)} s`);
  console.log(`  expected: ${JSON.stringify(questionNamed(id).expected)}`);
  console.log(`  answered: ${JSON.stringify(output ?? error?.message)}`);
}

const text = { type: "string" } as const;
const options = { practice: { type: "boolean" }, only: text, keep: text, config: text } as const;
const { only, keep, config, ...flags } = parseArgs({ options }).values;
if (config !== undefined) process.env.TROUPE_CONFIG = resolve(config);

await runCommand(async () => {
  const questions = only?.split(",").map((name) => questionNamed(name.trim())) ?? (flags.practice ? practice : scored);
  const scratch = new Scratch(keep);
  const { scores, cases } = await evaluate(() => new Team().hire(new DataInterpreter()), {
    ...benchOptions,
    cases: questions.map(({ name, text }) => ({ id: name, input: text })),
    scorers: { right: ({ id, output }) => isRight(output, questionNamed(id)) },
    storage: scratch.storage,
    setup({ id, workspace }) {
      for (const [name, content] of Object.entries(questionNamed(id).files))
        writeFileSync(join(workspace, name), content);
    },
    onRow(row) {
      assertGraded(row);
      printRow(row);
      scratch.keep(row);
    },
  }).finally(() => scratch.remove());
  console.log(`${Math.round(scores.right * cases)} of ${cases} right`);
});
