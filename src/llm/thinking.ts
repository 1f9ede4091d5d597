import type { EventBody } from "../run/reporting/events.js";
import { endsInBlock } from "../util/markdown/code-blocks.js";
import { takeStart } from "../util/text.js";

const opening = /^\s*<(think|thinking|reasoning)>/i;
const openings = ["<think>", "<thinking>", "<reasoning>"];

/** Collects a streamed reply, and keeps the reasoning at its start apart from the answer. */
export class ReplyText {
  /** Whether the model reasoned, in tags or in a field of its own. */
  reasoned = false;
  /** Whether listeners have been given anything. */
  started = false;
  /** All that the model wrote, for estimating usage. */
  characters = 0;
  #state: "start" | "thinking" | "afterThinking" | "answer" = "start";
  #closing = "";
  #buffer = "";
  #answer = "";
  readonly #emit: (event: EventBody) => void;

  constructor(emit: (event: EventBody) => void) {
    this.#emit = emit;
  }

  addReasoning(text: string): void {
    this.characters += text.length;
    this.#addThinking(text);
  }

  add(piece: string): void {
    this.characters += piece.length;
    this.#buffer += piece;
    if (this.#state === "start" && piece.trim() !== "") this.#readStart();
    if (this.#state === "thinking") this.#readThinking();
    if (this.#state === "afterThinking") {
      this.#buffer = this.#buffer.trimStart();
      if (this.#buffer !== "") this.#state = "answer";
    }
    if (this.#state === "answer") this.#addAnswer(this.#take());
  }

  finish(): string {
    if (this.#state === "thinking") this.#addThinking(this.#take());
    else this.#addAnswer(this.#take());
    const end = this.reasoned ? -1 : endOfUnopenedThinking(this.#answer);
    if (end >= 0) {
      const whole = this.#answer;
      this.#answer = "";
      this.#emit({ type: "reset" });
      this.#addThinking(whole.slice(0, end));
      this.#addAnswer(whole.slice(end + "</think>".length).trimStart());
    }
    return this.#answer;
  }

  #readStart(): void {
    const tag = opening.exec(this.#buffer);
    const soFar = this.#buffer.trimStart().toLowerCase();
    if (tag) {
      this.reasoned = true;
      this.#state = "thinking";
      this.#closing = `</${tag[1]}>`;
      this.#buffer = this.#buffer.slice(tag[0].length);
    } else if (!openings.some((candidate) => candidate.startsWith(soFar))) this.#state = "answer";
  }

  #readThinking(): void {
    const end = this.#buffer.indexOf(this.#closing);
    // The closing tag may be split over two pieces, so its possible start is held back.
    this.#addThinking(this.#take(end >= 0 ? end : Math.max(0, this.#buffer.length - this.#closing.length + 1)));
    if (end < 0) return;
    this.#take(this.#closing.length);
    this.#state = "afterThinking";
  }

  #take(length = this.#buffer.length): string {
    const taken = takeStart(this.#buffer, length);
    this.#buffer = this.#buffer.slice(taken.length);
    return taken;
  }

  #addThinking(text: string): void {
    if (text === "") return;
    this.reasoned = this.started = true;
    this.#emit({ type: "reasoning", text });
  }

  #addAnswer(text: string): void {
    if (text === "") return;
    this.started = true;
    this.#answer += text;
    this.#emit({ type: "token", text });
  }
}

/** Some templates write the opening tag themselves. A closing tag in code, in quotes or in a sentence is not theirs. */
function endOfUnopenedThinking(text: string): number {
  const end = text.indexOf("</think>");
  if (end < 0) return -1;
  const before = text.slice(0, end);
  const line = before.slice(before.lastIndexOf("\n") + 1).replace(/\\./g, "");
  const isInside = (part: string, mark: string): boolean => part.split(mark).length % 2 === 0;
  const [after = ""] = text.slice(end + "</think>".length).split("\n", 1);
  const isBetween = (mark: string): boolean =>
    isInside(line.replaceAll("```", ""), mark) && isInside(after.replace(/\\./g, ""), mark);
  // Scripts without capitals do not show where a sentence begins, only where one ends.
  const goesOn = /^([,.)，。）]| \p{Ll})/u.test(after) || (/[\p{L}\p{M}] $/u.test(line) && /^ \p{Lo}/u.test(after));
  const isMention = /['(（「『“‘«]$|(^|\s)(#|\/\/) /.test(line) || (line.endsWith(" ") && goesOn);
  const isQuoted = endsInBlock(before) || isBetween('"') || isBetween("`");
  return before.includes("<think>") || isQuoted || isMention ? -1 : end;
}
