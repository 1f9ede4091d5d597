import { z } from "zod";

export const extraSchema = z.record(z.string(), z.unknown()).optional();
export const toolCallSchema = z.object({ id: z.string(), name: z.string(), arguments: z.string(), extra: extraSchema });

/** A model's reply, as the journal keeps it. */
export const answerSchema = z.object({
  text: z.string(),
  model: z.string().optional(),
  cutOff: z.literal(true).optional(),
  refusal: z.string().optional(),
  reasoned: z.literal(true).optional(),
  toolCalls: z.array(toolCallSchema).optional(),
  /** The called tools that middleware did not offer to the model. They are not run. */
  notOffered: z.array(z.string()).optional(),
  extra: extraSchema,
  /** Who wrote the extra fields. */
  by: z.string().optional(),
});
export type Answer = z.infer<typeof answerSchema>;
