import type { StoredText } from "../agent/answers/prompt-log.js";
import { applyChange, type Prompts, storedTexts } from "../history/prompts.js";
import { errorMessage } from "../history/saved-step.js";
import { stepInput, stepOutput } from "./detail.js";
import type { Trace } from "./trace.js";
import type { TraceStep } from "./trace-step.js";
import type { SearchHit, SearchResult } from "./view.js";

const maxHits = 200;
const contextLength = 60;
/** How many whole prompt texts are kept, since the next is mostly a change to a recent one. */
const maxRecentTexts = 200;

type Range = readonly [from: number, to: number];

interface Searchable {
  readonly text: string | undefined;
  /** The parts that are copied from an earlier text, where a match has been found already. */
  readonly repeats?: readonly Range[];
}

/** Finds a text in any letter case. A text that many prompts repeat is found only in the first. */
export function search(trace: Trace, query: string): SearchResult {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  const hits: SearchHit[] = [];
  for (const [texts, location] of query.trim() === "" ? [] : searchableTexts(trace)) {
    const excerpt = texts.map((text) => findExcerpt(text, pattern, query.length)).find(Boolean);
    if (!excerpt) continue;
    if (hits.length === maxHits) return { hits, more: true };
    hits.push({ ...location(), excerpt });
  }
  return { hits, more: false };
}

function findExcerpt({ text = "", repeats = [] }: Searchable, pattern: RegExp, length: number) {
  // The gaps between the repeats, each widened by what a match may take from either side.
  for (let gap = 0; gap <= repeats.length; gap++) {
    const from = Math.max((repeats[gap - 1]?.[1] ?? 0) - length + 1, 0);
    const to = repeats[gap] ? (repeats[gap] as Range)[0] + length - 1 : text.length;
    const at = text.slice(from, to).search(pattern);
    if (at < 0) continue;
    const [start, end] = [from + at, from + at + length];
    const before = text.slice(Math.max(start - contextLength, 0), start);
    return [before, text.slice(start, end), text.slice(end, end + contextLength)] as const;
  }
  return undefined;
}

function* searchableTexts(trace: Trace): Generator<[Searchable[], () => Omit<SearchHit, "excerpt">]> {
  const whole = (...texts: (string | undefined)[]): Searchable[] => texts.map((text) => ({ text }));
  const promptText = promptReader(trace.history.prompts);
  for (const [id, message] of trace.conversation.messages)
    yield [
      whole(message.fields.content),
      () => ({ where: "message", message: id, step: message.view.step, actor: message.view.actor }),
    ];
  let hasFailedStep = false;
  for (const step of trace.steps.byId.values()) {
    const { kind, entry, attempt } = step;
    const at = (where: SearchHit["where"]) => () => ({ where, step: step.id, actor: step.actor });
    hasFailedStep ||= attempt.state === "failed";
    yield [whole(...errorsOf(step)), at("error")];
    if (kind === "tool") yield [whole(stepInput(trace, step), stepOutput(step), step.view.title), at("tool")];
    if (entry?.kind === "step") yield [whole(stepOutput(step)), at("result")];
    if (kind !== "call" && kind !== "answer") continue;
    yield [entry ? storedTexts(entry).filter(isPart).map(promptText) : whole(step.input), at("prompt")];
    const reply = stepOutput(step);
    const isMessage = step.parent?.messages.some(({ fields }) => fields.content === reply);
    const calls = entry?.kind === "call" ? trace.history.prompts.toolCalls(entry) : [];
    const withoutResult = calls.flatMap(([call, result]) => (result ? [] : call.arguments));
    yield [whole(isMessage ? undefined : reply, ...withoutResult), at("reply")];
  }
  if (!hasFailedStep) yield [whole(trace.progress.error), () => ({ where: "error", actor: "" })];
}

/** The descriptions of tools are stored as texts too, and the page does not show them. */
function isPart(text: StoredText): boolean {
  return "role" in text;
}

function errorsOf({ attempt }: TraceStep): (string | undefined)[] {
  const retries = attempt.annotations.flatMap(({ kind, value }) => (kind === "retry" ? value.reason : []));
  return [errorMessage(attempt), ...attempt.earlierErrors, ...retries];
}

/** Gives each stored text whole. It is quickest if they come in the order in which they were stored. */
function promptReader(prompts: Prompts): (stored: StoredText) => Searchable {
  const recent = new Map<string, string>();
  return (stored) => {
    const { id, base = "", pieces = [] } = stored;
    const text = stored.text ?? applyChange(recent.get(base) ?? prompts.text(base), stored);
    recent.set(id, text);
    if (recent.size > maxRecentTexts) recent.delete(recent.keys().next().value as string);
    const repeats: Range[] = [];
    let at = 0;
    for (const piece of pieces) {
      const end = at + (typeof piece === "string" ? piece.length : piece[1] - piece[0]);
      if (typeof piece !== "string") repeats.push([at, end]);
      at = end;
    }
    return { text, repeats };
  };
}
