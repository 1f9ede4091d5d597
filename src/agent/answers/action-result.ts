import type { z } from "zod";
import type { ParsedValues } from "../../structured/parsed.js";
import { schemaReader } from "../../structured/reader.js";
import { TroupeError } from "../../util/errors.js";
import { describeIssues } from "../../util/validate.js";
import type { ActionResult } from "../action.js";
import type { Caller } from "../caller.js";
import { isMessage, type Message, type MessageInput, userRequirement, withoutDefaults } from "../message.js";

/** The messages that `ctx.run(action)` has returned. */
export const innerReplies = new WeakSet<Message>();

/** What an action returned, as the input of its message, or nothing if it has none. */
export function checkedResult(result: ActionResult, { step, role, action }: Caller): MessageInput | undefined {
  if (result === undefined || result === null) return undefined;
  if (typeof result === "string") {
    if (result.trim() !== "") return result;
    return void step.warn(
      "EMPTY_MESSAGE",
      `${role.name} (${action?.name}) returned empty text, which was not published.`,
    );
  }
  if (typeof result !== "object" || !("content" in result || "data" in result)) {
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "run() must return text, { content, data } or nothing. To send a value, return { data: value }.",
    );
  }
  // Returned as this action's own, an inner action's message is for those who watch this one.
  return innerReplies.has(result as Message)
    ? withoutDefaults({ ...(result as Message), cause_by: userRequirement })
    : result;
}

/** What an action returned, with `data` that fits its output schema. `parsed` is what schemas gave it while it ran. */
export async function withValidData(
  result: MessageInput,
  output: z.ZodType,
  parsed: ParsedValues,
): Promise<MessageInput> {
  const fields =
    typeof result === "string" ? { content: result } : isMessage(result) ? withoutDefaults(result) : result;
  if (parsed.has(output, fields.data)) return fields;
  const given = fields.data === undefined ? undefined : await parsed.once(output).safeParseAsync(fields.data);
  if (given?.success) return { ...fields, data: given.data };
  const reading = given
    ? { problem: describeIssues(given.error) }
    : await schemaReader(output).read(fields.content ?? "");
  if ("value" in reading) return { ...fields, data: reading.value };
  throw new TroupeError(
    "INVALID_ANSWER",
    `What run() returned does not match the action's output schema: ${reading.problem.replace(/\.$/, "")}. ` +
      "Ask with ctx.ask(prompt, { schema }), so that a bad answer is asked for again.",
  );
}
