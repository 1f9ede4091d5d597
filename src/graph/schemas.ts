import { z } from "zod";
import { functionOf } from "../util/validate.js";

/** Step names use "." as a separator and "#" for counts, so a name may contain neither. */
export const nameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{M}\p{N}\p{Join_Control}_-]+( [\p{L}\p{M}\p{N}\p{Join_Control}_-]+)*$/u,
    "expected a name of letters, digits, _, - and spaces",
  );
export const functionSchema = functionOf<(...args: never[]) => unknown>();
