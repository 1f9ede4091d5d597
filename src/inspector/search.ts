import { textsIn } from "../history/prompts.js";
import { inputOf, outputOf } from "./detail.js";
import type { Trace } from "./trace.js";
import type { SearchHit, SearchResult } from "./view.js";

const mostHits = 200;
const around = 60;

/** Finds a text in any letter case. What many prompts repeat is found in the first of them. */
export function search(trace: Trace, query: string): SearchResult {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  const hits: SearchHit[] = [];
  for (const [text, place] of query.trim() === "" ? [] : textsOf(trace)) {
    const found = pattern.exec(text ?? "");
    if (!found) continue;
    if (hits.length === mostHits) return { hits, more: true };
    const { input, index, 0: match } = found;
    const end = index + match.length;
    hits.push({
      ...place(),
      excerpt: [input.slice(Math.max(index - around, 0), index), match, input.slice(end, end + around)],
    });
  }
  return { hits, more: false };
}

function* textsOf(trace: Trace): Generator<[string | undefined, () => Omit<SearchHit, "excerpt">]> {
  for (const [message, said] of trace.messages)
    yield [said.fields.content, () => ({ where: "message", message, step: said.view.step, actor: said.view.actor })];
  for (const step of trace.steps.byId.values()) {
    const at = (where: SearchHit["where"]) => () => ({ where, step: step.id, actor: step.actor });
    if (step.kind === "tool")
      yield [`${step.view.title} ${inputOf(trace, step) ?? ""}\n${outputOf(step) ?? ""}`, at("tool")];
    if (!step.entry || (step.kind !== "call" && step.kind !== "answer")) continue;
    yield [
      textsIn(step.entry)
        .map(({ text, edit }) => text ?? edit?.[1])
        .join("\n"),
      at("prompt"),
    ];
    const reply = outputOf(step);
    if (!step.parent?.said.some(({ fields }) => fields.content === reply)) yield [reply, at("reply")];
  }
}
