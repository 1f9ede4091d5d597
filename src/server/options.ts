import { z } from "zod";
import type { RunOptions } from "../agent/run-options.js";
import type { OpenQuestion } from "../human/question.js";
import { sanitizeForTerminal } from "../human/terminal.js";
import { type Budget, budgetSchema } from "../run/budget/ledger.js";
import { checkOptions, functionOf } from "../util/validate.js";

/** Who has sent a request. */
export interface Identity {
  /** The owner of the threads that the request may use. */
  readonly user: string;
  /** The `context` of the exchanges that the request starts. */
  readonly context?: RunOptions["context"];
}

/** Something that the operator should know, and that no client is told. */
export interface LogEntry {
  /** How serious the entry is. */
  readonly level: "error" | "warn" | "info";
  readonly message: string;
  /** The user whose request it concerns. */
  readonly user?: string;
  /** The id that the client uses. */
  readonly thread?: string;
  /** The error behind it, if there is one. */
  readonly error?: unknown;
}

/** The options of `createHandler`. */
export interface HandlerOptions {
  /**
   * Identifies the user of a request. If it returns nothing or throws, the answer is 401. Without it, only loopback is
   * served.
   */
  readonly authenticate?: (request: Request) => Identity | null | undefined | Promise<Identity | null | undefined>;
  /** The names of the roles whose messages the user sees. By default all that are not people. */
  readonly roles?: readonly string[];
  /** What to hide of those roles' work. Approval requests are always shown. */
  readonly hide?: readonly ("reasoning" | "tools")[];
  /** With false, each message is sent whole once it is published, so no text is ever taken back. */
  readonly stream?: boolean;
  /** Whether the thread's user sees a question or an approval, and may answer it. By default yes, unless `roles` leaves out its role. */
  readonly mayAnswer?: (question: OpenQuestion, identity: Identity) => boolean | Promise<boolean>;
  /** The name of the model in OpenAI's API, and of the tool in MCP. By default "team". */
  readonly name?: string;
  /** What the team does, for MCP clients. */
  readonly description?: string;
  /** The budget of each exchange. By default that of the threads or the team, and else $2 and 100 calls. */
  readonly budget?: Budget;
  /** The maximum size of a request body, in bytes. By default 10 MB. */
  readonly maxBodyBytes?: number;
  /** The most exchanges that one user has running or queued in this process. By default 16. */
  readonly maxOpenExchanges?: number;
  /** Receives the log entries. By default they are written to standard error. */
  readonly log?: (entry: LogEntry) => void;
}

function writeToStandardError({ level, message, user, thread }: LogEntry): void {
  const about = user === undefined ? "" : ` ${JSON.stringify({ user, thread })}`;
  console.error(sanitizeForTerminal(`troupe: ${level}: ${message}${about}`));
}

const limitSchema = z.union([z.int().positive(), z.literal(Infinity)], "expected a whole number, 1 or more");
const optionsSchema = z.object({
  authenticate: functionOf<NonNullable<HandlerOptions["authenticate"]>>().optional(),
  roles: z.array(z.string()).min(1).optional(),
  hide: z.array(z.enum(["reasoning", "tools"])).optional(),
  stream: z.boolean().optional(),
  mayAnswer: functionOf<NonNullable<HandlerOptions["mayAnswer"]>>().optional(),
  name: z
    .string()
    .regex(/^[\w-]{1,50}$/, "expected at most 50 letters, digits, _ and -")
    .default("team"),
  description: z.string().min(1).optional(),
  budget: budgetSchema.optional(),
  maxBodyBytes: limitSchema.default(10 * 1024 ** 2),
  maxOpenExchanges: limitSchema.default(16),
  log: functionOf<(entry: LogEntry) => void>().optional(),
});

export type Settings = z.output<typeof optionsSchema> & Required<Pick<HandlerOptions, "log">>;

/** `what` names the options in an error. */
export function toSettings(options: HandlerOptions, what: string): Settings {
  const { log: given = writeToStandardError, ...settings } = checkOptions(optionsSchema, options, what);
  // A log that fails must not stop an exchange, or lose the entry.
  const log = (entry: LogEntry): void => void (async () => given(entry))().catch(() => writeToStandardError(entry));
  return { ...settings, log };
}
