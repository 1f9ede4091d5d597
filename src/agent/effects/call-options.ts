import { z } from "zod";
import { configInputSchema } from "../../config/config.js";
import { timeoutSchema } from "../../config/schema.js";
import { zodTypeSchema } from "../../structured/json-schema.js";
import { cellSchema } from "../../tools/sandbox/python-session.js";
import { toolChoicesSchema } from "../../tools/toolbox.js";
import { functionOf } from "../../util/validate.js";
import { attachmentInputsSchema } from "../attachments/attachments.js";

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
