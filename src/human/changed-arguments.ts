import { isDeepStrictEqual } from "node:util";
import { align } from "../structured/align.js";
import type { JsonSchema } from "../structured/json-schema.js";
import { TroupeError } from "../util/errors.js";
import { isRecord, ownField, tryJson } from "../util/json.js";
import { didYouMean, listOf, nearest } from "../util/validate.js";
import { findSchemaProblem } from "./form.js";
import type { OpenQuestion } from "./question.js";
import { findVerdictProblem, parseVerdict } from "./verdict.js";

type Approval = Pick<OpenQuestion, "approval" | "parameters">;

/** The fields that a person has added, changed or removed. */
export function changedFields(shown: unknown, given: Record<string, unknown>): string[] {
  const before = isRecord(shown) ? shown : {};
  const keys = new Set([...Object.keys(given), ...Object.keys(before)]);
  return [...keys].filter((key) => !isDeepStrictEqual(ownField(before, key), ownField(given, key)));
}

/** What is wrong with the arguments in an answer, as far as JSON Schema can tell. The tool's own schema checks the rest. */
export function findChangeProblem({ approval, parameters }: Approval, answer: string): string | undefined {
  const verdict = approval && parseVerdict(answer);
  if (!verdict?.approved) return undefined;
  const given = verdict.arguments;
  if (given === undefined) {
    // The call would run with the very arguments that the person meant to change.
    const keys = Object.keys(Object(tryJson(answer)));
    const misspelt = keys.find((key) => key !== "arguments" && (key === "args" || nearest(key, ["arguments"])));
    return misspelt && `write "arguments", and not "${misspelt}"`;
  }
  if (!isRecord(given)) return "the arguments must be one JSON object";
  if (!parameters) return undefined;
  const problems = changedFields(approval?.arguments, given).flatMap(
    (key) => findFieldProblem(key, ownField(given, key), parameters) ?? [],
  );
  return problems.join("; ") || undefined;
}

/** Refuses an answer before it closes its question. */
export function assertAnswerFits(question: Approval & Pick<OpenQuestion, "review">, answer: string): void {
  const unclear = (question.approval || question.review) && findVerdictProblem(answer);
  if (unclear)
    throw new TroupeError("INVALID_ARGUMENT", `The answer is no verdict: ${unclear}. The question is still open.`);
  const problem = findChangeProblem(question, answer);
  if (!problem) return;
  const what = `The changed arguments of ${question.approval?.tool} do not fit (${problem}).`;
  throw new TroupeError("INVALID_ARGUMENT", `${what} The question is still open.`);
}

function findFieldProblem(key: string, value: unknown, parameters: JsonSchema): string | undefined {
  const { properties, required, additionalProperties } = parameters;
  if (value === undefined)
    return Array.isArray(required) && required.includes(key)
      ? `${key} is missing. Give all the arguments, also those that stay as they are`
      : undefined;
  if (!isRecord(properties)) return undefined;
  const field = ownField(properties, key);
  if (field === undefined) {
    const names = Object.keys(properties);
    const hint = didYouMean(key, names) || ` It takes ${listOf(names)}`;
    return additionalProperties ? undefined : `there is no argument "${key}".${hint}`;
  }
  const schema = { type: "object", properties: { [key]: field } };
  try {
    return findSchemaProblem(align({ [key]: value }, schema), schema);
  } catch {
    // An MCP server's schema may use keywords that zod cannot read.
    return undefined;
  }
}
