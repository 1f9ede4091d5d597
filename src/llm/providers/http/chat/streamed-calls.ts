import { z } from "zod";
import { unmarkIntegers } from "../../../../structured/big-integers.js";
import { isRecord } from "../../../../util/json.js";
import type { ModelReply } from "../../../provider.js";

const text = z.string().nullish().catch(undefined);
export const callPieceSchema = z.object({
  index: z.number().nullish().catch(undefined),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: z.unknown().optional(),
});
const textFields = new Map<unknown, string>([
  ["reasoning.text", "text"],
  ["reasoning.summary", "summary"],
]);
type Piece = z.infer<typeof callPieceSchema>;

interface Delta {
  readonly tool_calls?: Piece[] | null;
  readonly reasoning_content?: string | null;
  readonly reasoning_details?: unknown[] | null;
  readonly extra_content?: unknown;
}

interface OpenCall {
  readonly id: string;
  name: string;
  arguments: string;
  extra?: { extra_content: unknown };
  readonly brackets: Brackets;
}

/** Follows JSON as it arrives, since parsing all of it again for each piece would take quadratic time. */
class Brackets {
  areClosed = false;
  #depth = 0;
  #state: "outside" | "string" | "escape" = "outside";

  add(piece: string): void {
    for (const character of piece) {
      if (this.#state === "escape") this.#state = "string";
      else if (character === '"') this.#state = this.#state === "string" ? "outside" : "string";
      else if (this.#state === "string") this.#state = character === "\\" ? "escape" : "string";
      else if ("{[]}".includes(character)) {
        this.#depth += "{[".includes(character) ? 1 : -1;
        this.areClosed = this.#depth === 0;
      }
    }
  }
}

/** Puts tool calls together from the pieces of a stream, with the fields that their server will want back. */
export class StreamedCalls {
  readonly #calls: OpenCall[] = [];
  /** The newest call for each `callKey` that fits it. */
  readonly #newest = new Map<string, OpenCall>();
  readonly #extra: { reasoning_content?: string; reasoning_details?: unknown[]; extra_content?: unknown } = {};

  take({ tool_calls, reasoning_content, reasoning_details, extra_content }: Delta): void {
    const extra = this.#extra;
    if (typeof reasoning_content === "string")
      extra.reasoning_content = (extra.reasoning_content ?? "") + reasoning_content;
    for (const detail of reasoning_details ?? []) {
      extra.reasoning_details ??= [];
      extra.reasoning_details.push(detail);
    }
    if (extra_content) extra.extra_content = extra_content;
    for (const piece of tool_calls ?? []) {
      const given = piece.function?.arguments ?? "";
      const more = typeof given === "string" ? given : unmarkIntegers(JSON.stringify(given));
      const call = this.#continuedBy(piece, more) ?? this.#open(piece);
      call.name ||= piece.function?.name ?? "";
      call.arguments += more;
      call.brackets.add(more);
      if (piece.extra_content) call.extra = { extra_content: piece.extra_content };
    }
  }

  finish(): Pick<ModelReply, "toolCalls" | "extra"> {
    const toolCalls = this.#calls.filter((call) => call.name || call.arguments).map(({ brackets: _, ...call }) => call);
    const extra = this.#extra;
    extra.reasoning_details &&= joinReasoningDetails(extra.reasoning_details);
    return { toolCalls, extra: Object.keys(extra).length > 0 ? extra : undefined };
  }

  /** Some servers give every call the index 0, or none, or no id. So the id decides first, then index, then name. */
  #continuedBy({ id, index, function: called }: Piece, more: string): OpenCall | undefined {
    const call = this.#newest.get(callKey(id, index));
    if (!call?.name) return call;
    if (called?.name && called.name !== call.name) return undefined;
    // The same tool twice: the second call opens an object where the first has closed its own.
    return /^\s*\{/.test(more) && call.brackets.areClosed ? this.#open({ id, index }, call.name) : call;
  }

  #open({ id, index }: Piece, name = ""): OpenCall {
    const call = { id: id ?? "", name, arguments: "", brackets: new Brackets() };
    this.#calls.push(call);
    for (const key of [callKey(id, index), callKey(id, null), callKey(null, index), callKey(null, null)])
      this.#newest.set(key, call);
    return call;
  }
}

/**
 * OpenRouter streams a block of reasoning as fragments, and its signature last. It takes back only the whole block.
 * Encrypted blocks are whole already.
 */
export function joinReasoningDetails(details: readonly unknown[]): unknown[] {
  const joined: unknown[] = [];
  for (const detail of details) {
    const last = joined.at(-1);
    const field = isRecord(detail) && textFields.get(detail.type);
    if (!field || !isRecord(last) || last.type !== detail.type || last.index !== detail.index || last.signature) {
      joined.push(detail);
      continue;
    }
    const given = Object.fromEntries(Object.entries(detail).filter(([, value]) => value));
    joined[joined.length - 1] = { ...last, ...given, [field]: `${last[field] ?? ""}${detail[field] ?? ""}` };
  }
  return joined;
}

function callKey(id: Piece["id"], index: Piece["index"]): string {
  return `${index ?? ""} ${id ?? ""}`;
}
