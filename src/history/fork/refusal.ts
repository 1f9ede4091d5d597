import { TroupeError } from "../../util/errors.js";

/** The error for a fork that cannot be made as it was asked for. */
export function refusal(message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", message);
}
