import { callTag } from "../../llm/tool-form.js";
import { newId } from "../../util/ids.js";
import type { Part, TextPart } from "./reply.js";

// A model without native tools writes its calls as text: in tags, or as JSON that is the whole answer.
const startsAsCall = /^(```\w*\s*)?(\[\s*)?(\{|<tool_call>)/;
const mayStartAsCall = /^(`{1,3}\w{0,10}\s*)?(\[\s*)?(<\w{0,9})?$/;

/** The text and reasoning of one model call, while they are streamed and before they are known to be the reply. */
export class Draft {
  readonly call: string;
  readonly role: string;
  readonly #parts: Part[];
  #text: TextPart | undefined;
  #reasoning: TextPart | undefined;
  /** Not shown yet: spaces at the end, and what may be a tool call. */
  #held = "";
  #isToolCall = false;
  #hadToolCall = false;
  /** After a reset: the text of the new attempt, while it only repeats what is shown. */
  #repeated: string | undefined;

  /** It adds its own parts to `parts`. */
  constructor(call: string, role: string, parts: Part[]) {
    this.call = call;
    this.role = role;
    this.#parts = parts;
  }

  get #shown(): string {
    return this.#text?.pieces.join("") ?? "";
  }

  addReasoning(text: string): void {
    if (text === "") return;
    this.#reasoning ??= this.#open("reasoning");
    this.#reasoning.pieces.push(text);
  }

  addText(token: string): void {
    this.#endReasoning();
    const text = this.#held + this.#withoutRepeat(token);
    if (this.#isToolCall) return;
    const pending = this.#text ? text : text.trimStart();
    this.#isToolCall = !this.#text && startsAsCall.test(pending);
    const isUndecided = this.#isToolCall || (!this.#text && mayStartAsCall.test(pending));
    const tag = pending.indexOf(callTag);
    const end = isUndecided ? 0 : tag < 0 ? startOfPartialTag(pending) : tag;
    const ready = pending.slice(0, end).trimEnd();
    this.#isToolCall ||= tag >= 0;
    this.#held = pending.slice(ready.length);
    if (ready === "") return;
    this.#text ??= this.#open("text");
    this.#text.pieces.push(ready);
  }

  /** The call starts again. What is shown is taken back only if the new attempt differs. */
  reset(): void {
    this.#endReasoning();
    this.#hadToolCall ||= this.#isToolCall;
    [this.#repeated, this.#held, this.#isToolCall] = ["", "", false];
  }

  /** Ends it as what the model said before it called a tool. */
  keepAsPreamble(): void {
    // A reset is also how a call is taken out of the text, and what came before that call still holds.
    if (this.#hadToolCall || (this.#repeated ?? this.#shown) === this.#shown) this.close();
    else this.retract();
  }

  /** Ends it with a published text, if that begins with what is shown. */
  confirm(content: string): boolean {
    const [shown, text] = [this.#shown, content.trimStart()];
    if (!this.#text || !text.startsWith(shown)) return false;
    if (text.length > shown.length) this.#text.pieces.push(text.slice(shown.length));
    this.close();
    return true;
  }

  close(): void {
    this.#endReasoning();
    if (this.#text) this.#text.state = "done";
  }

  retract(): void {
    this.#endReasoning();
    if (this.#text) this.#text.state = "retracted";
    this.#text = undefined;
  }

  #withoutRepeat(token: string): string {
    if (this.#repeated === undefined) return token;
    const [shown, text] = [this.#shown, (this.#repeated + token).trimStart()];
    this.#repeated = shown.startsWith(text) ? text : undefined;
    if (this.#repeated !== undefined) return "";
    if (text.startsWith(shown)) return text.slice(shown.length);
    this.retract();
    return text;
  }

  #open(kind: TextPart["kind"]): TextPart {
    const part: TextPart = { kind, id: newId(), role: this.role, pieces: [], state: "open" };
    this.#parts.push(part);
    return part;
  }

  #endReasoning(): void {
    if (this.#reasoning) this.#reasoning.state = "done";
    this.#reasoning = undefined;
  }
}

/** Where the text ends with the first characters of the tag, or else its length. */
function startOfPartialTag(text: string): number {
  const at = text.lastIndexOf("<");
  return at >= 0 && callTag.startsWith(text.slice(at)) ? at : text.length;
}
