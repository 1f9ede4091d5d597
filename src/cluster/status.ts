import { z } from "zod";
import { type OpenQuestion, openQuestionSchema } from "../human/question.js";
import { budgetSchema, type Usage, usageSchema } from "../run/budget/ledger.js";
import type { Warning } from "../run/reporting/events.js";
import { type ErrorCode, type StopReason, TroupeError } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { capChangesSchema } from "./budget.js";

/** Of the layout of the keys. The snapshot has a version of its own. */
export const version = 1;

export const settingsSchema = z.object({
  budget: budgetSchema.optional(),
  n_round: z.int().nonnegative().optional(),
  maxSteps: z.int().positive().optional(),
});
export const inputSchema = z.object({
  idea: z.union([z.string(), z.record(z.string(), z.json())], "expected text, or an object that is JSON"),
  send_to: z.union([z.string(), z.array(z.string())]).optional(),
  attributes: z.record(z.string(), z.json()).optional(),
  /** From the command line, where a graph's fields are written as JSON. */
  isTyped: z.boolean().optional(),
});
/** What the result of a graph or a workflow has besides its output. */
export const detailsSchema = z.object({
  failure: z.string().optional(),
  attributes: z.record(z.string(), z.unknown()).optional(),
  outputs: z.record(z.string(), z.array(z.string())).optional(),
  limit: z.object({ loop: z.array(z.string()), n_round: z.number() }).optional(),
});
const outcomeSchema = z.object({
  output: z.unknown().optional(),
  warnings: z.array(z.custom<Warning>()).default([]),
  details: detailsSchema.optional(),
  /** The limits that it was given, and that what is served does not take. */
  refused: z.array(z.string()).optional(),
  error: z
    .object({
      code: z.custom<ErrorCode>(),
      message: z.string(),
      role: z.string().optional(),
      action: z.string().optional(),
      node: z.string().optional(),
    })
    .optional(),
});
export type Outcome = z.input<typeof outcomeSchema>;

const json = <Schema extends z.ZodType>(schema: Schema) => z.string().transform(tryJson).pipe(schema);
const count = z.coerce.number().default(0);
const flag = z.stringbool().default(false);
/** A run's hash. */
const recordSchema = z.object({
  state: z.enum(["queued", "running", "waiting", "stopped"]),
  reason: z.enum(["done", "limit", "budget", "waiting", "aborted", "failed"]).optional(),
  submitted: count,
  updated: count,
  input: json(inputSchema),
  settings: json(settingsSchema.extend({ budget: capChangesSchema.optional() })),
  /** Set until a worker has begun with these settings. */
  isFresh: flag,
  cancel: flag,
  /** How often in a row its worker was lost with no step finished. */
  crashes: count,
  /** The same, with no action or node finished. */
  restarts: count,
  name: z.string().default(""),
  usage: json(usageSchema).default({ calls: 0, inputTokens: 0, outputTokens: 0, cost: 0 }),
  questions: json(z.array(openQuestionSchema)).default([]),
  outcome: json(outcomeSchema).optional(),
  /** The name of its folder in a worker's workspace, and whether there are files in it. */
  folder: z.string().optional(),
  hasFiles: flag,
  /** The ids of the questions whose answers came too late, with a space after each. */
  unused: z.string().default(""),
});
export type RunRecord = z.output<typeof recordSchema>;

export interface RunStatus {
  readonly id: string;
  /** A run whose worker has died is queued again. */
  readonly state: "queued" | "running" | "stopped";
  /** Why it stopped. */
  readonly reason?: StopReason | "failed";
  readonly idea: string | Readonly<Record<string, unknown>>;
  /** "team", or the name of the graph, once it has begun. */
  readonly name: string;
  /** The name of its folder in the workers' workspace, once it has begun. As a rule, its id. */
  readonly folder?: string;
  readonly output?: unknown;
  readonly error?: Outcome["error"];
  readonly usage: Usage;
  /** What people have yet to answer. */
  readonly questions: readonly OpenQuestion[];
  readonly warnings: readonly Warning[];
  /** In milliseconds since 1970, by Valkey's clock. */
  readonly submitted: number;
  readonly updated: number;
}

export function refuseNewer(id: string, found: string | undefined): void {
  if (!(Number(found) > version)) return;
  throw new TroupeError(
    "INVALID_SAVE",
    `The run ${id} has the newer format ${found}; this Troupe reads ${version}. Upgrade Troupe to open it.`,
  );
}

/** From a hash as a script gives it: names and values in turn. */
export function recordOf(id: string, reply: unknown): RunRecord {
  const flat = z.array(z.string()).parse(reply);
  const fields = Object.fromEntries(flat.flatMap((name, index) => (index % 2 === 0 ? [[name, flat[index + 1]]] : [])));
  refuseNewer(id, fields.version);
  return check(recordSchema, fields, `The run ${id} is damaged`, "INVALID_SAVE");
}

export function statusOf(id: string, record: RunRecord, answered: readonly string[], hasWorker: boolean): RunStatus {
  const { input, name, folder, usage, submitted, updated } = record;
  const isStopped = record.state === "stopped" || record.state === "waiting";
  const { output, error, warnings = [] } = (isStopped && record.outcome) || {};
  return {
    id,
    state: isStopped ? "stopped" : record.state === "running" && hasWorker ? "running" : "queued",
    reason: isStopped ? record.reason : undefined,
    idea: input.idea,
    name,
    folder,
    output,
    error,
    usage,
    questions: record.questions.filter((question) => !answered.includes(question.id)),
    warnings: [...warnings, ...record.unused.split(" ").filter(Boolean).map(unusedAnswer)],
    submitted,
    updated,
  };
}

function unusedAnswer(question: string): Warning {
  const message = `The answer to the question ${question} was not used, since the run no longer waited for it.`;
  return { code: "RECOVERY", message };
}
