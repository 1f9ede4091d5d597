import { z } from "zod";
import type { ToolSpec } from "../llm/provider.js";
import type { RunValues } from "../run/context/run-context.js";
import { toDetailedSchema, zodTypeSchema } from "../structured/json-schema.js";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import type { Execution, Program } from "./sandbox/program.js";
import type { Files } from "./workspace.js";

/** A tool's access to the run that calls it. */
export interface ToolContext extends RunValues {
  /** The same for this call after any restart, for services that take an idempotency key. */
  readonly key: string;
  /** Fires at the tool's timeout, and when the run is cancelled. */
  readonly signal: AbortSignal;
  /** The name of the calling role. */
  readonly role: string;
  /** The absolute path of the folder for the run's files. */
  readonly workspace: string;
  /** The workspace's files, by paths that cannot lead out of it. */
  readonly files: Files;
  /** Runs code or a command in the sandbox. */
  exec(program: Program): Promise<Execution>;
  /**
   * Redacts the run's secrets. Results are redacted anyway, but call this before truncating: a cut secret may be
   * missed.
   */
  redact(text: string): string;
}

/** The options of `tool()`. */
export interface ToolOptions<Args> {
  /** Up to 64 letters, digits, `_` and `-`. */
  readonly name: string;
  /** Tells the model what the tool does. */
  readonly description: string;
  /** A zod object. By default it takes no arguments. */
  readonly input?: z.ZodType<Args>;
  /** Group names. In a list of tools, a tag selects every registered tool that has it. */
  readonly tags?: readonly string[];
  /** Whether a person must approve a call first: always, or for certain arguments. */
  readonly approval?: boolean | ((args: Args) => boolean | Promise<boolean>);
  /** The time limit of one call, in seconds. By default 120. */
  readonly timeout?: number;
  /** The maximum number of characters of a result that the model gets. By default 20,000. */
  readonly maxOutput?: number;
  /** Set for polling tools, where repeating a call with the same result does not mean that the model is stuck. */
  readonly repeatable?: boolean;
  /** Text goes to the model as it is, and any other value as JSON. So does the message of an error. */
  run(args: Args, ctx: ToolContext): unknown;
}

/** Something that a model can call. Make one with `tool()`. */
export interface Tool<Args = never> extends ToolSpec {
  /** The zod schema of its arguments. */
  readonly input: z.ZodType;
  /** The group names by which it can be chosen. */
  readonly tags: readonly string[];
  /** Whether a person must approve a call first: always, or for certain arguments. */
  readonly approval: NonNullable<ToolOptions<Args>["approval"]>;
  /** The time limit of one call, in seconds. */
  readonly timeout: number;
  /** The maximum number of characters of a result that the model gets. */
  readonly maxOutput: number;
  /** Whether the model may repeat a call with the same result, as in polling, without counting as stuck. */
  readonly repeatable: boolean;
  /** @internal Its name on its MCP server. */
  readonly ownName?: string;
  /** @internal What its MCP server says of all its tools, for the model. */
  readonly instructions?: string;
  /** The tool's code. Its result goes to the model. */
  run(args: Args, ctx: ToolContext): unknown;
}

/** The part of a tool that is sent to a model. */
export function toToolSpec({ name, description, parameters }: Tool): ToolSpec {
  return { name, description, parameters };
}

/** Registered, so that a tool from another copy of this package passes too. A spread copy of a tool keeps it. */
const brand = Symbol.for("troupe.tool");

export const toolDefaults = {
  ...({ [brand]: true } as object),
  tags: [],
  approval: false,
  timeout: 120,
  maxOutput: 20_000,
  repeatable: false,
} as const;

const optionsSchema = z.object({
  name: z.string().regex(/^[a-z_][\w-]{0,63}$/i, "expected a letter and then up to 63 letters, digits, _ and -"),
  description: z.string().trim().min(1),
  input: zodTypeSchema.optional(),
  tags: z.array(z.string().min(1)).optional(),
  approval: z.union([z.boolean(), z.function()], "expected true, false or a function").optional(),
  timeout: z.union([z.number().positive().max(2_000_000), z.literal(Infinity)], "expected seconds, above 0").optional(),
  maxOutput: z.int().min(100).optional(),
  repeatable: z.boolean().optional(),
  run: z.function(),
});

/**
 * Creates a tool: a function that a model can call, with arguments that are checked against the zod schema `input`.
 * Pass it to an action or to `ctx.ask`, or register it so that it can be chosen by name or tag. Each call's result is
 * recorded, so a resume does not repeat a finished call.
 */
export function tool<Args = Record<string, never>>(options: ToolOptions<Args>): Tool<Args> {
  const what = `The tool ${options?.name ?? "with no name"}`;
  checkOptions(optionsSchema, options, what);
  const input = options.input ?? z.object({});
  const parameters = toDetailedSchema(input);
  if (parameters.type !== "object")
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${what}: input must be an object, such as z.object({ city: z.string() }).`,
    );
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  return Object.freeze({ ...toolDefaults, ...(given as unknown as ToolOptions<Args>), input, parameters });
}

export function isTool(given: unknown): given is Tool {
  return brand in Object(given);
}

export const toolSchema = z.custom<Tool>(isTool, "expected a tool made by tool()");
