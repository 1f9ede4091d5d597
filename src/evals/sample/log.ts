import { join } from "node:path";
import { z } from "zod";
import { chargeSchema } from "../../run/budget/ledger.js";
import { appendRecords, readRecords } from "../json-lines.js";

const answerSchema = z.object({
  type: z.literal("answer"),
  /** The hash of the request, and how often it had been made: `HASH#2`. */
  call: z.string(),
  encrypted: z.string(),
  model: z.string(),
  charge: chargeSchema,
  seconds: z.number(),
  /** The id of the eval that paid for it. */
  paidBy: z.string(),
});
export type SavedAnswer = z.infer<typeof answerSchema>;

const toolCallSchema = z.object({
  name: z.string(),
  /** As far as they could be read. */
  arguments: z.record(z.string(), z.unknown()),
  result: z.string(),
  failed: z.boolean(),
  role: z.string().optional(),
  node: z.string().optional(),
});
/** A call of a tool, as a scorer sees it. */
export type EvalToolCall = Readonly<z.infer<typeof toolCallSchema>>;

/** What happened in a run. Each record belongs to the `start` before it. */
const runSchemas = [
  /** `hash` is that of what the run was given. */
  z.object({ type: z.literal("start"), eval: z.string(), hash: z.string() }),
  z.object({ type: z.literal("used"), call: z.string(), path: z.string() }),
  /** A request that the model did not answer. */
  z.object({
    type: z.literal("unanswered"),
    hash: z.string(),
    code: z.string(),
    overflow: z.record(z.string(), z.number()).optional(),
  }),
  z.object({ type: z.literal("tool"), path: z.string(), order: z.number(), call: toolCallSchema }),
  /** `result` is a hash of what it made, if it finished. */
  z.object({ type: z.literal("stop"), seconds: z.number(), result: z.string().optional() }),
] as const;
const recordSchema = z.discriminatedUnion("type", [answerSchema, ...runSchemas]);
type LogRecord = z.infer<typeof recordSchema>;

/** The calls.jsonl of one repetition of a case: every answer that it was ever given, and what its latest run did. */
export class SampleLog {
  readonly answers = new Map<string, SavedAnswer>();
  readonly #file: string;
  #latestRun: LogRecord[] = [];

  constructor(folder: string) {
    this.#file = join(folder, "calls.jsonl");
    for (const record of readRecords(this.#file, recordSchema)) this.#apply(record);
  }

  add(...records: LogRecord[]): void {
    appendRecords(this.#file, ...records);
    for (const record of records) this.#apply(record);
  }

  /** The records of one type since the latest run started. */
  all<Type extends LogRecord["type"]>(type: Type): Extract<LogRecord, { type: Type }>[] {
    return this.#latestRun.filter((record): record is Extract<LogRecord, { type: Type }> => record.type === type);
  }

  /** The answers that the latest run has used. */
  get used(): SavedAnswer[] {
    return this.all("used").flatMap(({ call }) => this.answers.get(call) ?? []);
  }

  /** In the order in which they began. One that a resume made again is there once. */
  get toolCalls(): EvalToolCall[] {
    const byPath = new Map(this.all("tool").map((record) => [record.path, record]));
    return [...byPath.values()].sort((a, b) => a.order - b.order).map(({ call }) => call);
  }

  #apply(record: LogRecord): void {
    if (record.type === "start") this.#latestRun = [];
    if (record.type === "answer") this.answers.set(record.call, record);
    else this.#latestRun.push(record);
  }
}
