import { z } from "zod";
import { chargeSchema, limitsSchema } from "./budget/ledger.js";
import { savedUserSchema } from "./context/run-context.js";
import { warningSchema } from "./reporting/warnings.js";

/**
 * Every kind of step. A container only holds other steps. An effect touches the world, and may cost money.
 * A value is read at once and costs nothing, as the time does.
 */
export const stepKinds = {
  action: "container",
  inner: "container",
  team: "container",
  graph: "container",
  node: "container",
  part: "container",
  call: "effect",
  answer: "effect",
  tool: "effect",
  exec: "effect",
  cell: "effect",
  file: "effect",
  step: "effect",
  recall: "effect",
  now: "value",
  random: "value",
  usage: "value",
  model: "value",
  specs: "value",
  image: "value",
  document: "value",
  input: "value",
  content: "value",
  order: "value",
  again: "value",
  spent: "value",
  next: "value",
  delegation: "value",
  remembered: "value",
} as const;
export type StepKind = keyof typeof stepKinds;

export function isContainer(kind: string): boolean {
  return stepKinds[kind as StepKind] === "container";
}

export function isEffect(kind: string): boolean {
  return stepKinds[kind as StepKind] === "effect";
}

export const statusSchema = z.enum(["new", "running", "failed", "done", "limit", "budget", "waiting", "aborted"]);
export type RunStatus = z.infer<typeof statusSchema>;

/** An error that the user's code caught, so that a resume throws it again. */
export const failureSchema = z.object({
  name: z.string(),
  message: z.string(),
  code: z.union([z.string(), z.number()]).optional(),
});

/** The kernel's own entries. A scheduler may extend `start` with its settings. */
export const kernelEntries = {
  start: limitsSchema.extend({ ...savedUserSchema.shape, command: z.array(z.string()).optional() }),
  stop: z.object({ reason: statusSchema, error: z.string().optional(), message: z.string().optional() }),
  workspace: z.string(),
  /** The paths of steps whose results no longer count. */
  discard: z.array(z.string()),
  warning: warningSchema,
};

const path = z.string();
/** Entries that tell people what happened to the step at `path`. A resume does not need their values. */
export const annotationEntries = {
  retry: z.object({ path, reason: z.string(), wait: z.number() }),
  queued: z.object({ path }),
  /** The step makes its first model call, in this node or action. */
  began: z.object({ path, node: z.string().optional(), action: z.string().optional() }),
  /** A request that failed or was recorded before its middleware returned, with its `usage` beside it. */
  charge: z.object({ path, model: z.string() }),
  error: failureSchema.extend({
    path,
    kind: z.string(),
    name: z.string().default("Error"),
    /** Set if `message` is shortened. It has marks for the working and home folders. */
    whole: z.string().optional(),
  }),
};

export type ValuesOf<Schemas> = { [Kind in keyof Schemas]: z.infer<Schemas[Kind]> };

/** The value of `start`. A scheduler adds its settings with `declare module`. */
export interface StartValue extends z.infer<typeof kernelEntries.start> {}

/** The value of each kind of entry. A module with entries of its own adds them with `declare module`. */
export interface EntryValues extends ValuesOf<Omit<typeof kernelEntries, "start"> & typeof annotationEntries> {
  start: StartValue;
  failure: z.infer<typeof failureSchema>;
  /** A call of a run that was started inside this one. It has only `usage`. */
  innerRun: undefined;
}

export const entrySchema = z.object({
  /** Counts from 1 through the whole run. */
  n: z.int().positive(),
  time: z.number(),
  kind: z.string(),
  /** Present if the entry is the result of a step. */
  path: z.string().optional(),
  value: z.unknown().optional(),
  usage: chargeSchema.optional(),
  /** What was asked. Like `took` and `from`, it is for people to read, and a resume does not need it. */
  prompt: z.unknown().optional(),
  /** How many milliseconds before `time` its step began. */
  took: z.number().optional(),
  /** The nodes that triggered a node. */
  from: z.array(z.string()).readonly().optional(),
  /** Of a workspace: shows that the run used that very folder, so that a fork may copy it. */
  stamp: z.string().optional(),
});

export type EntryKind = StepKind | keyof EntryValues;
type ValueOf<Kind> = Kind extends keyof EntryValues ? EntryValues[Kind] : unknown;
type EntryFields = Omit<z.infer<typeof entrySchema>, "kind" | "value">;
type KindAndValue = { [Kind in EntryKind]: { kind: Kind; value: ValueOf<Kind> } }[EntryKind];

/** One line of the journal. Test its `kind`, and `value` has that kind's type. */
export type Entry<Kind extends EntryKind = EntryKind> = EntryFields & Extract<KindAndValue, { kind: Kind }>;
export type NewEntry = Omit<EntryFields, "n" | "time" | "took"> & KindAndValue;

export const finishedStepSchema = entrySchema
  .pick({ n: true, kind: true, path: true, value: true })
  .required({ path: true });
export type FinishedStep = z.infer<typeof finishedStepSchema>;
