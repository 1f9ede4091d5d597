import { z } from "zod";
import { type OpenQuestion, openQuestionSchema } from "../human/question.js";
import { budgetSchema, type Usage, usageSchema } from "../run/budget/ledger.js";
import type { Warning } from "../run/reporting/events.js";
import { newerFormat } from "../store/errors.js";
import type { ErrorCode, StopReason } from "../util/errors.js";
import { tryJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { capChangesSchema } from "./budget.js";

/**
 * The version of a run's keys and journal entries. A worker sets it when it opens the run, before it writes anything
 * else, so an older Troupe refuses a run that a newer one has continued.
 */
export const version = 2;
/** A run that is only submitted has no entries, so workers of version 1 can still start it. */
export const submittedVersion = 1;

export const settingsSchema = z.object({
  budget: budgetSchema.optional(),
  n_round: z.int().nonnegative().optional(),
  maxSteps: z.int().positive().optional(),
});
export const inputSchema = z.object({
  idea: z.union([z.string(), z.record(z.string(), z.json())], "expected text, or an object that is JSON"),
  send_to: z.union([z.string(), z.array(z.string())]).optional(),
  attributes: z.record(z.string(), z.json()).optional(),
  /** Set if it comes from the command line, where a graph's fields are written as JSON. */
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
  /** The submitted limits that this kind of run does not take. */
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
/** What a worker saves when a run stops: its output, warnings and error. */
export type RunOutcome = z.input<typeof outcomeSchema>;

const json = <Schema extends z.ZodType>(schema: Schema) => z.string().transform(tryJson).pipe(schema);
const count = z.coerce.number().default(0);
const flag = z.stringbool().default(false);
/** A run's Valkey hash. */
const recordSchema = z.object({
  state: z.enum(["queued", "running", "waiting", "stopped"]),
  reason: z.enum(["done", "limit", "budget", "waiting", "aborted", "failed"]).optional(),
  submitted: count,
  updated: count,
  input: json(inputSchema),
  settings: json(settingsSchema.extend({ budget: capChangesSchema.optional() })),
  /** Set until a worker has started with these settings. */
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

/** The current state of a run on a cluster. */
export interface RunStatus {
  /** The id to pass to the methods of `Cluster`. */
  readonly id: string;
  /** A run whose worker has died is queued again. */
  readonly state: "queued" | "running" | "stopped";
  /** Why it stopped. */
  readonly reason?: StopReason | "failed";
  /** The input that the run was submitted with. */
  readonly idea: string | Readonly<Record<string, unknown>>;
  /** "team", or the name of the graph, once it has started. */
  readonly name: string;
  /** The name of its folder in the workers' workspace, once it has started. Usually its id. */
  readonly folder?: string;
  /** The run's output, once it has stopped. */
  readonly output?: unknown;
  /** The error that ended the run, if it failed. */
  readonly error?: RunOutcome["error"];
  /** The calls, tokens and cost so far. */
  readonly usage: Usage;
  /** The questions that are still unanswered. */
  readonly questions: readonly OpenQuestion[];
  /** The warnings that the run has raised. */
  readonly warnings: readonly Warning[];
  /** When the run was submitted, in milliseconds since 1970, by Valkey's clock. */
  readonly submitted: number;
  /** When the status last changed, in milliseconds since 1970. */
  readonly updated: number;
}

export function refuseNewer(id: string, found: string | undefined): void {
  if (Number(found) > version) throw newerFormat(`The run ${id}`, found, version);
}

/** Parses a Valkey hash as a script returns it: a flat list of names and values. */
export function parseRecord(id: string, reply: unknown): RunRecord {
  const flat = z.array(z.string()).parse(reply);
  const fields = Object.fromEntries(flat.flatMap((name, index) => (index % 2 === 0 ? [[name, flat[index + 1]]] : [])));
  refuseNewer(id, fields.version);
  return check(recordSchema, fields, `The run ${id} is damaged`, "INVALID_SAVE");
}

export function toStatus(id: string, record: RunRecord, answered: readonly string[], hasWorker: boolean): RunStatus {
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
