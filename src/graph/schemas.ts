import { z } from "zod";
import { functionOf } from "../util/validate.js";

/** Step names are joined by dots and counted by #, so neither may be in a name. */
export const nameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{M}\p{N}\p{Join_Control}_-]+( [\p{L}\p{M}\p{N}\p{Join_Control}_-]+)*$/u,
    "expected a name of letters, digits, _, - and spaces",
  );
export const functionSchema = functionOf<(...args: never[]) => unknown>();
