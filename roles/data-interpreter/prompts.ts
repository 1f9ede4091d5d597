import type { Cell, ToolSpec } from "../../src/index.js";
import type { Objection } from "./evidence.js";
import { roundDecimals } from "./figures.js";
import { type Attempt, isWritten } from "./notebook.js";
import { describeValues, type Value } from "./values.js";

const maxOutputChars = 3000;

export function describeTools(tools: readonly ToolSpec[]): string {
  if (tools.length === 0) return "";
  const lines = tools.map(({ name, description, parameters }) => {
    const fields = Object.entries((parameters.properties ?? {}) as Record<string, object>);
    const required = (parameters.required ?? []) as string[];
    const signature = fields.map(([field]) => field).join(", ");
    const details = fields.map(
      ([field, schema]) =>
        `\n    ${field}${required.includes(field) ? "" : " (may be left out)"}: ${JSON.stringify(schema)}`,
    );
    return `- ${name.replaceAll("-", "_")}(${signature}): ${description}${details.join("")}`;
  });
  return `These functions already exist. Call them as they are, without importing or defining them:\n${lines.join("\n")}`;
}

export function describeResult({ output, error, images }: Cell): string {
  const half = maxOutputChars / 2;
  const printed =
    output.length > maxOutputChars ? `${output.slice(0, half)}\n[... cut ...]\n${output.slice(-half)}` : output;
  const parts = [printed.trimEnd(), images.length > 0 && `Saved: ${images.join(", ")}`, error?.slice(-maxOutputChars)];
  return (
    parts
      .filter(Boolean)
      .join("\n")
      .replace(/\p{Cs}/gu, "") || "(It printed nothing.)"
  );
}

function describeCell(cell: Cell): string {
  return `\`\`\`python\n${cell.code.trimEnd()}\n\`\`\`\nOutput:\n${describeResult(cell)}`;
}

export function describeWork(attempts: readonly Attempt[]): string {
  const worked = attempts.filter((cell) => cell.error === undefined && isWritten(cell));
  return worked.length === 0
    ? ""
    : `This code has already run, and its variables still exist:\n\n${worked.map(describeCell).join("\n\n")}`;
}

export function codeRequest(task: string, mayBeDone: boolean): string {
  // A small model draws a plot if the prompt mentions plots.
  const plots = /plot|chart|graph|draw|visuali|histogram|diagram/i.test(task)
    ? " A matplotlib plot is saved for you."
    : "";
  const skip = mayBeDone ? " Do not repeat code that has run. If it has already done this task, answer only DONE." : "";
  return `Write Python for this task: ${task}\nAnswer with one fenced python block, with no comments and no explanation. Import what you use, and print each result with a label.${plots} Never overwrite a file that you read.${skip}`;
}

/** For a model that has seen examples. It ends as they do, with the task. */
export function shortCodeRequest(task: string, hint: string, mayBeDone: boolean): string {
  const skip = mayBeDone ? " If the code above has already done the task, answer only DONE." : "";
  return `Answer with one fenced python block that prints the result, and no explanation. Change no file that you read.${skip}\nTask: ${task}\n${hint}`.trim();
}

export function retryRequest(failed: Cell): string {
  // If it is only told to fix the error, a small model imports the same module on every attempt.
  const [, missing] = /^ModuleNotFoundError: No module named '([\w.]+)'/m.exec(failed.error ?? "") ?? [];
  const remedy = missing
    ? `${missing} is not installed. Write it again without ${missing}, with Python's standard library (such as csv, json and statistics) in its place`
    : "Write it again with the cause put right";
  return `That code failed:\n${describeResult(failed)}\n\n${remedy}, as one fenced python block.`;
}

export function answerRequest(
  requirement: string,
  attempts: readonly Attempt[],
  values: readonly Value[],
  mayRound: boolean,
): string {
  // Include the last attempt at a task even if it failed, so that an abandoned task is not hidden.
  const last = new Map(attempts.map((cell) => [cell.task, cell]));
  const results = attempts
    .filter((cell) => isWritten(cell) && !cell.isReplaced && (cell.error === undefined || last.get(cell.task) === cell))
    .map((cell) => `${cell.task}\n${cell.error === undefined ? "Output" : "It failed"}:\n${describeResult(cell)}`);
  if (values.length > 0) results.push(`Its variables now hold:\n${describeValues(values)}`);
  const shown = results.join("\n\n");
  return `The analysis is done. These are its steps and what they printed:\n\n${mayRound ? roundDecimals(shown) : shown}\n\nThe request was: ${requirement}\nAnswer it briefly, with no code. Copy the figures from above as digits, and do no arithmetic.`;
}

export function correctionRequest({ reason, meant }: Objection): string {
  const hint = meant === undefined ? "" : ` The nearest that code did produce: ${meant}.`;
  return `That answer cannot be used: ${reason}.${hint} Either answer again with only the results that are shown, or give one fenced python block that computes what is missing from the data and prints it.`;
}

export function missingFigures(requirement: string): string {
  return `Compute and print the final figures, and no whole table, for: ${requirement}`;
}
