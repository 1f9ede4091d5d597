import { storedTexts } from "../history/prompts.js";
import { stepInput, stepOutput } from "./detail.js";
import type { Trace } from "./trace.js";
import type { SearchHit, SearchResult } from "./view.js";

const maxHits = 200;
const contextLength = 60;

/** Finds a text in any letter case. A text that many prompts repeat is found only in the first. */
export function search(trace: Trace, query: string): SearchResult {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  const hits: SearchHit[] = [];
  for (const [text, location] of query.trim() === "" ? [] : searchableTexts(trace)) {
    const found = pattern.exec(text ?? "");
    if (!found) continue;
    if (hits.length === maxHits) return { hits, more: true };
    const { input, index, 0: match } = found;
    const end = index + match.length;
    hits.push({
      ...location(),
      excerpt: [input.slice(Math.max(index - contextLength, 0), index), match, input.slice(end, end + contextLength)],
    });
  }
  return { hits, more: false };
}

function* searchableTexts(trace: Trace): Generator<[string | undefined, () => Omit<SearchHit, "excerpt">]> {
  for (const [id, message] of trace.conversation.messages)
    yield [
      message.fields.content,
      () => ({ where: "message", message: id, step: message.view.step, actor: message.view.actor }),
    ];
  for (const step of trace.steps.byId.values()) {
    const at = (where: SearchHit["where"]) => () => ({ where, step: step.id, actor: step.actor });
    if (step.kind === "tool")
      yield [`${step.view.title} ${stepInput(trace, step) ?? ""}\n${stepOutput(step) ?? ""}`, at("tool")];
    if (!step.entry || (step.kind !== "call" && step.kind !== "answer")) continue;
    yield [
      storedTexts(step.entry)
        .flatMap(({ text, pieces, edit }) => text ?? pieces?.filter((piece) => typeof piece === "string") ?? edit?.[1])
        .join("\n"),
      at("prompt"),
    ];
    const reply = stepOutput(step);
    if (!step.parent?.messages.some(({ fields }) => fields.content === reply)) yield [reply, at("reply")];
  }
}
