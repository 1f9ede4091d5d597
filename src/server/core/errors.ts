import { causeChain, type ErrorCode, TroupeError } from "../../util/errors.js";

type Status = 400 | 401 | 403 | 404 | 409 | 413 | 415 | 422 | 429 | 500 | 503;

/** An error whose message is written for the client. No other error's message is ever sent. */
export class ClientError extends Error {
  readonly status: Status;
  readonly code: string;

  constructor(status: Status, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export function badRequest(message: string): ClientError {
  return new ClientError(400, "BAD_REQUEST", message);
}

export function notOpen(): ClientError {
  return new ClientError(409, "NOT_OPEN", "That question is not open. It may have been answered or withdrawn.");
}

export function serverError(): ClientError {
  return new ClientError(500, "SERVER_ERROR", "Something went wrong on the server.");
}

export function shuttingDown(): ClientError {
  return new ClientError(503, "UNAVAILABLE", "The server is stopping. Try again soon.");
}

export function limitReached(): ClientError {
  return new ClientError(422, "LIMIT_REACHED", "The work on this message reached its limit before it was finished.");
}

export function workFailed(): ClientError {
  return new ClientError(422, "WORK_FAILED", "The work on this message did not succeed.");
}

/** For a protocol that has no other way to say so. */
export function cancelled(): ClientError {
  return new ClientError(409, "CANCELLED", "The work on this message was cancelled.");
}

/** For a protocol that cannot take text back. */
export function textRetracted(): ClientError {
  return new ClientError(503, "TEXT_RETRACTED", "The text so far was withdrawn, and is not the answer. Try again.");
}

const refusals: readonly ErrorCode[] = ["BLOCKED", "MODEL_REFUSED"];
const outages: readonly ErrorCode[] = ["MODEL_UNAVAILABLE", "MODEL_TIMEOUT", "RATE_LIMITED"];

/** The error itself or one of its causes, if that was written for the client. */
export function findClientError(error: unknown): ClientError | undefined {
  return causeChain(error).find((cause) => cause instanceof ClientError);
}

/** What a client is told of any other error. */
export function disguise(error: unknown): ClientError {
  if (!(error instanceof TroupeError)) return serverError();
  if (refusals.includes(error.code)) return new ClientError(422, "REFUSED", "This message cannot be answered.");
  if (error.code === "CONTEXT_OVERFLOW")
    return new ClientError(413, "TOO_LARGE", "This message is too long to answer.");
  if (outages.includes(error.code))
    return new ClientError(503, "UNAVAILABLE", "The service is not available at the moment. Try again soon.");
  return serverError();
}
