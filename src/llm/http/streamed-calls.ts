import { z } from "zod";
import { tryJson } from "../../run/json.js";
import type { ModelReply } from "../provider.js";

const text = z.string().nullish().catch(undefined);
export const callPieceSchema = z.object({
  index: z.number().nullish().catch(undefined),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: z.unknown().optional(),
});
type Piece = z.infer<typeof callPieceSchema>;

interface Delta {
  readonly tool_calls?: Piece[] | null;
  readonly reasoning_content?: string | null;
  readonly reasoning_details?: unknown[] | null;
  readonly extra_content?: unknown;
}

interface OpenCall {
  readonly index: Piece["index"];
  id: string;
  name: string;
  arguments: string;
  extra?: { extra_content: unknown };
}

/** Puts tool calls together from the pieces of a stream, with the fields that their server will want back. */
export class StreamedCalls {
  readonly #calls: OpenCall[] = [];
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
      const more = typeof given === "string" ? given : JSON.stringify(given);
      const call = this.#continuedBy(piece, more) ?? this.#open(piece.index);
      call.id ||= piece.id ?? "";
      call.name ||= piece.function?.name ?? "";
      call.arguments += more;
      if (piece.extra_content) call.extra = { extra_content: piece.extra_content };
    }
  }

  finish(): Pick<ModelReply, "toolCalls" | "extra"> {
    const toolCalls = this.#calls.filter((call) => call.name || call.arguments).map(({ index: _, ...call }) => call);
    return { toolCalls, extra: Object.keys(this.#extra).length > 0 ? this.#extra : undefined };
  }

  /** Some servers give every call the index 0, or none, or no id. So the id decides first, then index, then name. */
  #continuedBy({ id, index, function: called }: Piece, more: string): OpenCall | undefined {
    const hasIndex = typeof index === "number";
    const call = this.#calls.findLast((open) => (!id || open.id === id) && (!hasIndex || open.index === index));
    if (!call?.name) return call;
    if (called?.name && called.name !== call.name) return undefined;
    // The same tool twice: the second call opens an object where the first has closed its own.
    return /^\s*\{/.test(more) && tryJson(call.arguments) !== undefined ? this.#open(index, call.name) : call;
  }

  #open(index: Piece["index"], name = ""): OpenCall {
    const call = { index, id: "", name, arguments: "" };
    this.#calls.push(call);
    return call;
  }
}
