import { isYes, parseVerdict } from "../../human/verdict.js";
import { askPerson } from "../answers/ask-person.js";
import type { Caller } from "../caller.js";
import { bindMiddleware } from "../middleware/bind.js";
import type { ToolCaller } from "./call-tool.js";
import { jsonOf } from "./inner-runs.js";

/** What a tool call needs of the one who asks. */
export function toolCallerOf(caller: Caller): Omit<ToolCaller, "tools"> {
  return {
    step: caller.step,
    label: caller.label,
    middleware: bindMiddleware(caller, "tool"),
    objectionTo: (step, tool, args) => askForApproval({ ...caller, step }, tool, args),
  };
}

/** The question is a step inside the call's, and is named by its text. So its answer holds for these arguments alone. */
async function askForApproval(caller: Caller, tool: string, args: unknown): Promise<string | undefined> {
  const { step, role } = caller;
  const shown = step.run.secrets.scrub(jsonOf(args, 2));
  const content = `${role.name} wants to call ${tool} with:\n${shown}\nAnswer "yes" to allow it. Any other answer is passed on as the reason why not.`;
  const parts = [{ role: "user", content }] as const;
  const request = { identity: { prompt: parts }, parts };
  const name = step.numbered(step.run.services.requestKey(step, request));
  const { text } = await askPerson(caller, name, request, { approval: { tool, arguments: JSON.parse(shown) } });
  if (isYes(text)) return undefined;
  const verdict = parseVerdict(text);
  return verdict ? (verdict.reason ?? "no") : text.replace(/^(false|)$/, "no");
}
