import type { Message } from "../../agent/message.js";
import { argumentsOf } from "../../agent/tool-calls/call-tool.js";
import type { OpenQuestion } from "../../human/question.js";
import { ancestorsOf } from "../../run/paths.js";
import type { RunEvent } from "../../run/reporting/events.js";
import { tryJson } from "../../util/json.js";
import { Draft } from "./draft.js";
import { type Answered, callIdOf, replyIdOf, toUserQuestion } from "./questions.js";
import type { Outcome, Reply, ToolPart } from "./reply.js";
import { ownerOf, replyLabel, type Visibility } from "./visibility.js";

type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

export interface WriterHooks {
  /** Gives the messages of the thread's latest exchange, since no event has a message's content. */
  readMessages(): Promise<readonly Message[]>;
  /** Tells the operator how to do better. */
  advise(message: string): void;
}

/**
 * Turns the events and the messages of one exchange into its reply. The published messages are the truth. Streamed text
 * is a draft of one, which is then confirmed or taken back.
 */
export class ReplyWriter {
  readonly #reply: Reply;
  readonly #visibility: Visibility;
  readonly #hooks: WriterHooks;
  /** The id of the user's message. */
  #exchange: string | undefined;
  readonly #seenMessages = new Set<string>();
  readonly #published: string[] = [];
  #hasUnseenMessages = false;
  /** Events wait here while messages are read, so that the parts keep their order. */
  #queue: Promise<void> | undefined;
  #draft: Draft | undefined;
  /** Calls that are not streamed, since they were not from their first token. */
  readonly #silentCalls = new Set<string>();
  /** Calls of an ask whose promise its action has returned. */
  readonly #returnedCalls = new Set<string>();
  /** The latest call that a label would have streamed. */
  #unlabelled: { readonly call: string; readonly where: string; text: string } | undefined;
  /** The heard roles that are taking a turn. */
  readonly #speakers = new Set<string>();
  #isAsking = false;
  /** By its step, each call of a tool, and its part if it is shown. */
  readonly #tools = new Map<string, ToolPart | undefined>();
  readonly #answers = new Map<string, Answered>();

  constructor(reply: Reply, visibility: Visibility, hooks: WriterHooks) {
    this.#reply = reply;
    this.#visibility = visibility;
    this.#hooks = hooks;
  }

  get hasStarted(): boolean {
    return this.#reply.id !== undefined;
  }

  onEvent(event: RunEvent): void {
    const isNewTurn = event.type === "turnStart" && this.#isOwnTurn(event);
    const isBehind = (): boolean =>
      event.type === "runStart" ? !this.#exchange : isNewTurn && this.#hasUnseenMessages;
    if (!this.#queue && !isBehind()) {
      this.#apply(event);
      return;
    }
    const queue = (this.#queue ?? Promise.resolve()).then(async () => {
      if (isBehind()) await this.#catchUp();
      this.#apply(event);
      if (this.#queue === queue) this.#queue = undefined;
    });
    this.#queue = queue;
  }

  /** For an exchange that goes on after a question. The client has these messages already. */
  continueAfter(messages: readonly Message[], answers: readonly Answered[]): void {
    this.#addMessages(messages);
    this.#published.length = 0;
    this.#reply.earlierParts = this.#reply.parts.length;
    for (const answered of answers) {
      const { question, answer, isRefusal } = answered;
      const { call } = toUserQuestion(question, this.#replyId);
      if (question.step !== undefined) this.#answers.set(question.step, answered);
      else this.#reply.parts.push({ kind: "tool", ...call, state: isRefusal ? "denied" : "done", output: answer });
    }
  }

  /** Shows the exchange's messages that are new. Call it only after the events so far. */
  async show(messages: readonly Message[]): Promise<void> {
    await this.#queue;
    this.#addMessages(messages);
    if (this.#exchange) this.#reply.id = this.#replyId;
    this.#reply.notify();
  }

  async end(outcome: Omit<Outcome<OpenQuestion>, "text">): Promise<void> {
    await this.#queue;
    // A user who cancels expects to keep what they have read.
    if (outcome.status === "cancelled") this.#draft?.close();
    else this.#draft?.retract();
    if (outcome.status !== "waiting")
      for (const part of this.#tools.values()) if (part?.state === "open") part.state = "failed";
    this.#reply.outcome = { ...outcome, text: this.#published.join("\n\n") };
    this.#reply.notify();
  }

  get #replyId(): string {
    return replyIdOf(this.#exchange ?? "");
  }

  #apply(event: RunEvent): void {
    switch (event.type) {
      case "delivery":
        // A new exchange delivers the user's message before it starts, and after what the last one had left.
        if (event.round === 0) this.#exchange ??= event.messageId;
        else if (this.#exchange) this.#hasUnseenMessages = true;
        return;
      case "turnStart":
      case "turnEnd":
        this.#onTurn(event);
        return;
      case "question":
        this.#isAsking = true;
        return;
      case "callStart":
        if (event.returned) this.#returnedCalls.add(event.call ?? "");
        return;
      case "runStart":
        if (this.#exchange) this.#reply.id = this.#replyId;
        break;
      case "token":
        this.#draftFor(event)?.addText(event.text);
        if (this.#unlabelled && event.call === this.#unlabelled.call) this.#unlabelled.text += event.text;
        break;
      case "reasoning":
        if (this.#visibility.showsReasoning) this.#draftFor(event)?.addReasoning(event.text);
        break;
      case "reset":
        if (event.call === this.#draft?.call) this.#draft?.reset();
        break;
      case "toolStart":
        this.#onToolStart(event);
        break;
      case "toolEnd":
        this.#onToolEnd(event);
        break;
      default:
        return;
    }
    this.#reply.notify();
  }

  #isOwnTurn({ role = "", node }: RunEvent): boolean {
    return node === undefined && this.#visibility.isMember(role);
  }

  #onTurn(event: RunEvent): void {
    const { type, role = "" } = event;
    if (!this.#isOwnTurn(event)) return;
    if (type === "turnEnd") this.#speakers.delete(role);
    else {
      this.#isAsking = false;
      if (this.#visibility.hears(role)) this.#speakers.add(role);
    }
  }

  #draftFor(event: RunEvent): Draft | undefined {
    const { call = "" } = event;
    if (call === this.#draft?.call) return this.#draft;
    if (this.#silentCalls.has(call)) return undefined;
    const role = ownerOf(call);
    // If another role stopped the exchange for a question, this text would not be published until after the answer.
    const isAlone = this.#speakers.size <= 1 && !this.#isAsking && (this.#draft?.role ?? role) === role;
    const isInTool = ancestorsOf(call).some((step) => this.#tools.has(step));
    const verdict = isAlone && !isInTool && this.#visibility.writesReply(call, event, this.#returnedCalls.has(call));
    if (verdict === "maybe") this.#unlabelled = { call, where: event.node ?? event.action ?? role, text: "" };
    if (verdict !== "yes") {
      this.#silentCalls.add(call);
      return undefined;
    }
    // The model is asked again, as after an answer that was cut off.
    this.#draft?.retract();
    this.#draft = new Draft(call, role, this.#reply.parts);
    return this.#draft;
  }

  #onToolStart({ step, tool: name, arguments: args }: EventOf<"toolStart">): void {
    if (this.#draft && step.startsWith(`${this.#draft.call} `)) {
      this.#draft.keepAsPreamble();
      this.#draft = undefined;
    }
    // A call that waits starts again with each answer.
    if (this.#tools.has(step)) return;
    const approval = this.#answers.get(step)?.question.approval;
    const input = approval?.arguments ?? argumentsOf(args) ?? {};
    const isShown = approval || this.#visibility.showsTool(step, name);
    const part: ToolPart = { kind: "tool", id: callIdOf(this.#replyId, step), name, input, state: "open" };
    this.#tools.set(step, isShown ? part : undefined);
    if (isShown) this.#reply.parts.push(part);
  }

  #onToolEnd({ step, tool, result, failed, paused }: EventOf<"toolEnd">): void {
    const part = this.#tools.get(step);
    if (!part || paused) return;
    part.state = this.#answers.get(step)?.isRefusal ? "denied" : failed ? "failed" : "done";
    // The text of a failure may tell of the server. An approval of a hidden call shows its arguments, and no more.
    if (part.state !== "done") return;
    const value = tryJson(result);
    part.output = !this.#visibility.showsTool(step, tool)
      ? "Done."
      : typeof value === "object" && value
        ? value
        : result;
  }

  async #catchUp(): Promise<void> {
    this.#hasUnseenMessages = false;
    // If the store is down, the exchange fails and reports that. Otherwise its result has these messages too.
    this.#addMessages(await this.#hooks.readMessages().catch(() => []));
  }

  #addMessages(messages: readonly Message[]): void {
    this.#exchange ??= messages[0]?.id;
    if (messages[0]?.id !== this.#exchange) return;
    const news = messages.filter(({ id }) => !this.#seenMessages.has(id));
    for (const message of news) {
      const { id, content, sent_from: role } = message;
      this.#seenMessages.add(id);
      if (!this.#visibility.showsMessage(message) || content.trim() === "") continue;
      this.#published.push(content);
      this.#adviseLabel(message);
      if (this.#draft?.role === role && this.#draft.confirm(content)) this.#draft = undefined;
      else this.#reply.parts.push({ kind: "text", id, role, pieces: [content], state: "done" });
    }
    // Its role has ended its turn with something else.
    if (!this.#draft || !news.some(({ sent_from }) => sent_from === this.#draft?.role)) return;
    this.#draft.retract();
    this.#draft = undefined;
  }

  /** What an async function will return cannot be known while it waits, so its author has to say. */
  #adviseLabel({ content, sent_from: role }: Message): void {
    const { call = "", where, text } = this.#unlabelled ?? {};
    if (ownerOf(call) !== role || text?.trim() !== content.trim()) return;
    this.#hooks.advise(
      `The reply of ${role} was not streamed, though it was exactly what the model wrote in ${where}. If that is a ctx.ask ` +
        `of your own, and is always the reply, give it { label: "${replyLabel}" }. See "What the user hears" in docs/serving.md.`,
    );
  }
}
