import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../../config/config.js";
import { timeoutSchema } from "../../config/schema.js";
import { zodTypeSchema } from "../../structured/json-schema.js";
import { type Cell, cellSchema } from "../../tools/sandbox/python-session.js";
import { type ToolChoice, toolChoicesSchema } from "../../tools/toolbox.js";
import { functionOf } from "../../util/validate.js";
import { type AttachmentInputs, attachmentInputsSchema } from "../attachments/attachments.js";

/** The options of `ctx.ask`. */
export interface AskOptions extends AttachmentInputs {
  /** Replaces the role's own system prompt. */
  readonly system?: string;
  /** Model settings for this call only. They override those of the action. */
  readonly config?: ConfigInput;
  /** What the model may call before it answers. By default the action's `tools`. */
  readonly tools?: readonly ToolChoice[];
  /** The most rounds of tool calls. By default the action's, or else 25. */
  readonly maxToolRounds?: number;
  /** Set to accept text that was cut off at the output limit. By default the action's `partial`. */
  readonly partial?: boolean;
  /** A tag for this call's events and middleware. It is not sent to the model. */
  readonly label?: string;
}

/** The options of `ctx.runCell`. */
export interface CellOptions {
  /** The cells whose variables this one starts with, oldest first. By default none. */
  readonly after?: readonly Cell[];
  /** Tools that the code may call as functions of their names. */
  readonly tools?: readonly ToolChoice[];
  /** The time limit, in seconds. By default `sandbox.timeout` of the config, or else 120. */
  readonly timeout?: number;
}

export const askOptionsSchema = attachmentInputsSchema.extend({
  system: z.string().optional(),
  config: configInputSchema.optional(),
  schema: zodTypeSchema.optional(),
  parse: functionOf<(text: string) => unknown>().optional(),
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  partial: z.boolean().optional(),
  label: z.string().optional(),
});

export const cellOptionsSchema = z.object({
  after: z.array(cellSchema).optional(),
  tools: toolChoicesSchema.optional(),
  timeout: timeoutSchema.optional(),
});
