import type { z } from "zod";
import type { Parsed } from "../../structured/parsed.js";
import { readerOf } from "../../structured/reader.js";
import { TroupeError } from "../../util/errors.js";
import { describeIssues } from "../../util/validate.js";
import { isMessage, type MessageInput, withoutDefaults } from "../message.js";

/** What an action returned, with `data` that fits its output schema. `parsed` is what schemas gave it while it ran. */
export async function withValidData(result: MessageInput, output: z.ZodType, parsed: Parsed): Promise<MessageInput> {
  const fields =
    typeof result === "string" ? { content: result } : isMessage(result) ? withoutDefaults(result) : result;
  if (parsed.has(output, fields.data)) return fields;
  const given = fields.data === undefined ? undefined : await parsed.once(output).safeParseAsync(fields.data);
  if (given?.success) return { ...fields, data: given.data };
  const reading = given ? { problem: describeIssues(given.error) } : await readerOf(output).read(fields.content ?? "");
  if ("value" in reading) return { ...fields, data: reading.value };
  throw new TroupeError(
    "INVALID_ANSWER",
    `What run() returned does not match the action's output schema: ${reading.problem.replace(/\.$/, "")}. ` +
      "Ask with ctx.ask(prompt, { schema }), so that a bad answer is asked for again.",
  );
}
