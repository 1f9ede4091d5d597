import type { z } from "zod";
import { type ErrorCode, messageOf, ownMessage, TroupeError } from "../util/errors.js";
import type { Secrets } from "../util/secrets.js";
import { hideUserFolders, messageToSave } from "../util/user-folders.js";
import { check } from "../util/validate.js";
import { type EntryValues, type FinishedStep, failureSchema, isContainer } from "./entries.js";

/** The checked value of a finished step. If the step failed, this throws its error again. */
export function parseResult<T>({ kind, path, value }: FinishedStep, schema: z.ZodType<T>): T {
  const what = `The saved result of ${path} is damaged`;
  if (kind !== "failure") return check(schema, value, what, "INVALID_SAVE");
  const { name, message, code } = check(failureSchema, value, what, "INVALID_SAVE");
  throw name === "TroupeError"
    ? new TroupeError(code as ErrorCode, message)
    : Object.assign(new Error(message), { name, code });
}

export function describeFailure(error: unknown): EntryValues["failure"] {
  const { name = "Error", code } = Object(error);
  return { name: String(name), code: failureSchema.shape.code.safeParse(code).data, message: ownMessage(error) };
}

/** The message is shortened for people. An effect's is kept whole too, so that its error can be thrown again. */
export function errorToSave(kind: string, error: unknown, { scrub }: Secrets): Omit<EntryValues["error"], "path"> {
  const failure = describeFailure(error);
  const text = scrub(failure.message);
  const message = messageToSave(scrub(messageOf(error)));
  const whole = message === text || isContainer(kind) ? undefined : hideUserFolders(text);
  return { kind, ...failure, message, whole };
}
