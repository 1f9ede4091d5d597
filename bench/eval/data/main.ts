// The DataInterpreter on ten questions about CSV files, with the configured model.
//   npx tsx bench/eval/data/main.ts [--practice | --only a,b] [--keep DIR] [--config FILE]
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Team, TroupeError } from "troupe";
import { DataInterpreter } from "troupe/roles";
import { isUsageError } from "../../../src/util/errors.js";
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

/** Prints how it went, and says whether the answer was right. */
async function ask(question: Question, folder: string): Promise<boolean> {
  const workspace = join(folder, "workspace");
  await mkdir(workspace, { recursive: true });
  for (const [name, content] of Object.entries(question.files)) await writeFile(join(workspace, name), content);
  const team = new Team({ workspace, storage: join(folder, "storage") }).hire(new DataInterpreter());
  const start = performance.now();
  let verdict = "failed";
  let answer: string;
  try {
    answer = (await team.run({ idea: question.text })).output ?? "";
    verdict = isRight(answer, question) ? "right" : "wrong";
  } catch (error) {
    if (isUsageError(error) || !(error instanceof TroupeError)) throw error;
    answer = error.message;
  }
  const { calls, inputTokens, outputTokens } = team.usage;
  const seconds = Math.round((performance.now() - start) / 1000);
  console.log(`${question.name}: ${verdict}, ${calls} calls, ${inputTokens + outputTokens} tokens, ${seconds} s`);
  console.log(`  expected: ${JSON.stringify(question.expected)}\n  answered: ${JSON.stringify(answer)}`);
  return verdict === "right";
}

const text = { type: "string" } as const;
const options = { practice: { type: "boolean" }, only: text, keep: text, config: text } as const;
const { only, keep, config, ...flags } = parseArgs({ options }).values;
if (config !== undefined) process.env.TROUPE_CONFIG = resolve(config);
const root = keep === undefined ? await mkdtemp(join(tmpdir(), "troupe-eval-")) : resolve(keep);
try {
  const questions = only?.split(",").map((name) => questionNamed(name.trim())) ?? (flags.practice ? practice : scored);
  let right = 0;
  for (const question of questions) if (await ask(question, join(root, question.name))) right++;
  console.log(`${right} of ${questions.length} right`);
} catch (error) {
  if (!isUsageError(error)) throw error;
  console.error((error as Error).message);
  process.exitCode = 2;
} finally {
  if (keep === undefined) await rm(root, { recursive: true, force: true });
}
