import type { OpenQuestion } from "../../human/question.js";
import { escapeInvisible } from "../../human/visible.js";
import { toChat } from "../../llm/chat.js";
import { type Caller, placeOf } from "../caller.js";
import type { AgentRequest } from "../request-key.js";
import { type SavedAnswer, savedAnswerSchema } from "./cut-off.js";

/** One question to a person, as a step. */
export function askPerson(
  { step: parent, role, action, committedLength = 0, label }: Caller,
  name: string,
  request: AgentRequest,
  details: Pick<OpenQuestion, "schema" | "problem" | "approval" | "parameters" | "step" | "review">,
): Promise<SavedAnswer> {
  const { services, store } = parent.run;
  const place = placeOf({ step: parent, label });
  const spec = {
    kind: "answer",
    name,
    place,
    schema: savedAnswerSchema,
    isInterchangeable: true,
    input: request,
  } as const;
  return parent.child<SavedAnswer>(spec, async (step) => {
    const parts = request.parts.map((part) =>
      details.approval ? { ...part, content: escapeInvisible(part.content) } : part,
    );
    const question = { role: role.name, action: action?.name, prompt: parts.at(-1)?.content ?? "", ...details };
    const text = await services.questions.ask(step, question, toChat(parts));
    return { value: { text }, notes: { prompt: store && services.prompts.record(role.name, parts, committedLength) } };
  });
}
