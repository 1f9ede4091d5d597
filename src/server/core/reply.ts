import type { OpenQuestion } from "../../human/question.js";
import type { Usage } from "../../run/budget/ledger.js";
import type { ClientError } from "./errors.js";

export interface TextPart {
  readonly kind: "text" | "reasoning";
  readonly id: string;
  readonly role: string;
  readonly pieces: string[];
  state: "open" | "done" | "retracted";
}

/** A call of a tool. A question is shown as one too. */
export interface Call {
  readonly id: string;
  readonly name: string;
  readonly input: unknown;
}

export interface ToolPart extends Call {
  readonly kind: "tool";
  state: "open" | "done" | "failed" | "denied";
  output?: unknown;
}

export type Part = TextPart | ToolPart;

/** A question that the user may answer. */
export interface UserQuestion {
  readonly id: string;
  readonly prompt: string;
  /** Whether it takes a yes or a no, as an approval or a review does. */
  readonly isApproval: boolean;
  readonly schema?: Record<string, unknown>;
  readonly call: Call;
}

export interface Outcome<Question = UserQuestion> {
  readonly status: "done" | "waiting" | "cancelled" | "failed";
  /** Set if it has failed. */
  readonly error?: ClientError;
  /** What the roles have published for the user, as one text. */
  readonly text: string;
  /** It may be waiting with none, if they are for someone else. */
  readonly questions: readonly Question[];
  /** Of the whole exchange. It is unknown if another process ran that. */
  readonly usage?: Usage;
}

/** What a protocol has to tell its client next. */
export type Update =
  | { readonly type: "textStart" | "textEnd"; readonly part: TextPart }
  /** `error` is set if the text is void because the exchange has failed. */
  | { readonly type: "retract"; readonly part: TextPart; readonly error?: ClientError }
  | { readonly type: "textDelta"; readonly part: TextPart; readonly text: string }
  | { readonly type: "toolStart"; readonly part: ToolPart }
  | { readonly type: "toolEnd"; readonly part: ToolPart }
  | { readonly type: "end"; readonly outcome: Outcome };

/** One client's view of a reply. */
export interface ReplyView {
  /** The same for every view of one exchange, in any process. */
  readonly id: string;
  /** From the start. The last is "end". */
  readonly updates: AsyncIterable<Update>;
  /** Whether the team is still working on it. */
  isOpen(): boolean;
}

/** How far a reader has got in a part. */
interface Cursor {
  pieces: number;
  state: Part["state"];
}

/**
 * What the user sees of an exchange, while it is written. Readers share it and keep only their position, so a slow one
 * needs no buffer, and a late one gets no text that was taken back.
 */
export class Reply {
  /** Set once the user's message is saved. */
  id: string | undefined;
  outcome: Outcome<OpenQuestion> | undefined;
  readonly parts: Part[] = [];
  /** How many of the parts a client had before it answered a question. */
  earlierParts = 0;
  #version = 0;
  #waiting: (() => void)[] = [];

  /** Call it after each change. */
  notify(): void {
    this.#version++;
    for (const wake of this.#waiting.splice(0)) wake();
  }

  async until(isReady: () => unknown): Promise<void> {
    while (!isReady()) await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  /** The updates of the parts from `first` on. It returns the outcome. */
  async *read(first: number): AsyncGenerator<Update, Outcome<OpenQuestion>> {
    const cursors = new Map<Part, Cursor>();
    for (;;) {
      const version = this.#version;
      const { outcome } = this;
      // All at once, since the parts may change while the reader is busy.
      yield* this.parts.slice(first).flatMap((part) => catchUp(part, cursors, outcome?.error));
      if (outcome) return outcome;
      await this.until(() => this.#version !== version);
    }
  }
}

/** For a client that wants only the end. */
export async function outcomeOf({ updates }: ReplyView, onUpdate?: (update: Update) => unknown): Promise<Outcome> {
  for await (const update of updates) {
    if (update.type === "end") return update.outcome;
    await onUpdate?.(update);
  }
  throw new Error("A reply has no end.");
}

function catchUp(part: Part, cursors: Map<Part, Cursor>, error: ClientError | undefined): Update[] {
  const known = cursors.get(part);
  if (!known && part.state === "retracted") return [];
  const cursor = known ?? { pieces: 0, state: "open" };
  const hasEnded = part.state !== cursor.state;
  const updates: Update[] = [];
  if (part.kind === "tool") {
    if (!known) updates.push({ type: "toolStart", part });
    if (hasEnded) updates.push({ type: "toolEnd", part });
  } else if (part.state === "retracted") {
    if (cursor.state === "open") updates.push({ type: "textEnd", part });
    if (hasEnded) updates.push({ type: "retract", part, error });
  } else {
    if (!known) updates.push({ type: "textStart", part });
    if (part.pieces.length > cursor.pieces)
      updates.push({ type: "textDelta", part, text: part.pieces.slice(cursor.pieces).join("") });
    if (hasEnded) updates.push({ type: "textEnd", part });
    cursor.pieces = part.pieces.length;
  }
  cursor.state = part.state;
  cursors.set(part, cursor);
  return updates;
}
