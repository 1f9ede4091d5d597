import type { Finding } from "./finding.js";

/** Mistakes in what the user gave us: arguments, config or files. */
const usageCodes: readonly ErrorCode[] = [
  "INVALID_ARGUMENT",
  "INVALID_CONFIG",
  "MISSING_DEPENDENCY",
  "UNKNOWN_TOOL",
  "NO_SANDBOX",
  "NO_CONSENT",
  "INVALID_GRAPH",
  "INVALID_SAVE",
  "MISSING_ROLE",
  "STORAGE_IN_USE",
  "UNKNOWN_RUN",
];

/** Ways to stop that are not failures. A run turns them into the `reason` of its result. */
const pauses: Partial<Record<ErrorCode, StopReason>> = {
  BUDGET: "budget",
  WAITING: "waiting",
  ABORTED: "aborted",
  LIMIT: "limit",
};

/** The `code` of a `TroupeError`. Codes are stable, so test them and not the message. */
export type ErrorCode =
  | "INVALID_ARGUMENT"
  | "INVALID_CONFIG"
  | "MISSING_DEPENDENCY"
  | "UNKNOWN_TOOL"
  | "NO_SANDBOX"
  | "NO_CONSENT"
  | "INVALID_GRAPH"
  | "INVALID_SAVE"
  | "MISSING_ROLE"
  | "STORAGE_IN_USE"
  | "UNKNOWN_RUN"
  | "BUDGET"
  | "WAITING"
  | "ABORTED"
  | "LIMIT"
  | "ACTION_FAILED"
  | "BLOCKED"
  | "MIDDLEWARE_FAILED"
  | "NOT_JSON"
  | "STORAGE_FAILED"
  | "WORKER_LOST"
  | "DOWNLOAD_FAILED"
  | "MODEL_REFUSED"
  | "MODEL_UNAVAILABLE"
  | "MODEL_TIMEOUT"
  | "RATE_LIMITED"
  | "QUOTA_EXHAUSTED"
  | "BAD_KEY"
  | "CONTEXT_OVERFLOW"
  | "OUTPUT_CUT_OFF"
  | "EMPTY_ANSWER"
  | "INVALID_ANSWER"
  | "TOOLS_UNSUPPORTED"
  | "TOOL_FAILED"
  | "TOOL_LIMIT"
  | "MCP_FAILED"
  | "BAD_PATH"
  | "PLAN_FAILED"
  | "GRAPH_STUCK"
  | "STEP_LIMIT"
  | "PATTERN_TIMEOUT"
  | "UNEXPECTED_CALL"
  | "REPLAY_MISMATCH";

/**
 * Why a run stopped: it finished, ran out of budget, waits for a person, was cancelled, or reached a round or step
 * limit.
 */
export type StopReason = "done" | "budget" | "waiting" | "aborted" | "limit";

/** The optional fields of a new `TroupeError`. */
export interface ErrorDetails {
  /** The underlying error. */
  cause?: unknown;
  /** The name of the role in which it happened. */
  role?: string;
  /** The name of the action in which it happened. */
  action?: string;
  /** In a graph: the node, after the names of the graphs that it lies in. */
  node?: string;
  /** The HTTP status that a model server answered with. */
  status?: number;
  /** How long a server asked us to wait, in milliseconds. */
  retryAfter?: number;
  /** The last sentence of the message, if it only advises to try again. A report of a retry leaves it out. */
  advice?: string;
  /** For `CONTEXT_OVERFLOW`: the model's window and output limit and the prompt's size, in tokens, where they are known. */
  overflow?: { window?: number; outputLimit?: number; promptTokens?: number };
  /** For `INVALID_GRAPH`: every mistake that was found, warnings included. */
  findings?: readonly Finding[];
}

const brand = Symbol.for("troupe.error");

/** The one error that Troupe throws. `code` is stable; the message says what to do. */
export class TroupeError extends Error {
  override readonly name = "TroupeError";
  /** The kind of error. It is stable, unlike the message. */
  readonly code: ErrorCode;
  /** The name of the role in which it happened. */
  declare readonly role?: string;
  /** The name of the action in which it happened. */
  declare readonly action?: string;
  /** In a graph: the node, after the names of the graphs that contain it. */
  declare readonly node?: string;
  /** The HTTP status that a model server answered with. */
  declare readonly status?: number;
  /** How long the server asked to wait before a retry, in milliseconds. */
  declare readonly retryAfter?: number;
  /** The last sentence of the message, if it only advises to try again. */
  declare readonly advice?: string;
  /** For `CONTEXT_OVERFLOW`: the model's window and output limit and the prompt's size, in tokens, if known. */
  declare readonly overflow?: ErrorDetails["overflow"];
  /** For `INVALID_GRAPH`: every mistake that was found, warnings included. */
  declare readonly findings?: readonly Finding[];

  constructor(code: ErrorCode, message: string, { cause, ...details }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    Object.assign(this, details);
    Object.defineProperty(this, brand, { value: true });
  }

  /** A user's module and the command may each have their own copy of this package. */
  static override [Symbol.hasInstance](value: unknown): value is TroupeError {
    return typeof value === "object" && value !== null && brand in value;
  }
}

/** The fields in which libraries put error text. Other fields, such as a request's headers, may contain keys. */
const messageFields = [
  "message",
  "msg",
  "error_description",
  "description",
  "reason",
  "detail",
  "details",
  "title",
  "hint",
];
const codeFields = ["code", "status", "statusCode", "statusText"];
const maxReasons = 10;

/** An error's message, plus those of its causes where they add something, as for "fetch failed". */
export function messageOf(error: unknown): string {
  const reasons = [error];
  let text = "";
  for (const reason of reasons) {
    const message = extractMessage(reason);
    if (text === "") text = message;
    else if (!text.includes(message.trim().split("\n")[0] as string)) text += ` (${message})`;
    // A TroupeError's message already describes its cause.
    if (reason instanceof TroupeError || typeof reason !== "object" || reason === null) continue;
    const { cause, error: inner, errors } = reason as Record<string, unknown>;
    const more = Array.isArray(reason) ? reason : [cause, inner, errors].flat();
    for (const next of more) if (next && reasons.length < maxReasons && !reasons.includes(next)) reasons.push(next);
  }
  if (text !== "" || typeof error !== "object" || error === null) return text;
  const printed = typeof error.toString === "function" ? String(error) : "";
  const fields = Object.keys(error).slice(0, 20).join(", ") || "none";
  return printed === "" || printed.includes("[object ")
    ? `an object with no message, and the fields: ${fields}`
    : printed;
}

/** An error's message without its causes, as code that catches it would see it. */
export function ownMessage(error: unknown): string {
  const { message } = Object(error);
  return typeof message === "string" ? message : messageOf(error);
}

function extractMessage(thrown: unknown): string {
  if (typeof thrown !== "object" || thrown === null) return String(thrown);
  if (thrown instanceof Error && thrown.message) return String(thrown.message);
  const readFields = (names: string[]): unknown[] =>
    names.map((name) => Reflect.get(thrown, name)).filter((value) => value && /string|number/.test(typeof value));
  return [readFields(codeFields).join(" "), [...new Set(readFields(messageFields))].join("; ")]
    .filter(Boolean)
    .join(": ");
}

/** Any error as plain data, for a program to read. */
export function describeError(error: unknown): Pick<TroupeError, "code" | "message" | "role" | "action" | "node"> {
  const {
    code = "ACTION_FAILED",
    role,
    action,
    node,
  }: Partial<TroupeError> = error instanceof TroupeError ? error : {};
  return { code, message: messageOf(error), role, action, node };
}

export function withoutAdvice({ message, advice }: TroupeError): string {
  return advice && message.endsWith(advice) ? message.slice(0, -advice.length).trimEnd() : message;
}

/** An error and its causes, outermost first. */
export function causeChain(error: unknown): Error[] {
  const chain: Error[] = [];
  for (let link = error; link instanceof Error && !chain.includes(link); link = link.cause) chain.push(link);
  return chain;
}

export function isUsageError(error: unknown): boolean {
  return error instanceof TroupeError && usageCodes.includes(error.code);
}

export function toStopReason(error: unknown): StopReason | undefined {
  return error instanceof TroupeError ? pauses[error.code] : undefined;
}

/** Wraps an error with the role or node where it happened. If they are nested, the innermost is kept. */
export function withLocation(error: unknown, place: Pick<ErrorDetails, "role" | "action" | "node">): TroupeError {
  const known = error instanceof TroupeError ? error : undefined;
  const { role, action, node } = place;
  const isNode = role === undefined;
  if (known && (isNode ? known.node : known.role) !== undefined) return known;
  const name = isNode ? node : action === undefined ? role : `${role} (${action})`;
  const { name: _, code = "ACTION_FAILED", ...details } = { ...known };
  const here = isNode ? { node } : { role, action };
  return new TroupeError(code, `${name}: ${messageOf(error)}`, { ...details, ...here, cause: error });
}
