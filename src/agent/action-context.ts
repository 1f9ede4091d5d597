import { z } from "zod";
import type { OpenQuestion } from "../human/question.js";
import { type Usage, usageSchema } from "../run/budget/ledger.js";
import type { WarningCode } from "../run/reporting/events.js";
import { withPosition } from "../run/run.js";
import { ParsedValues } from "../structured/parsed.js";
import { customReader, type Reader, schemaReader } from "../structured/reader.js";
import type { Files } from "../tools/workspace.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { callAsAsync, type MaybePromise } from "../util/maybe-promise.js";
import { UnawaitedCalls } from "../util/unawaited-calls.js";
import { check, checkOptions } from "../util/validate.js";
import type { Action, ActionContext, ActionResult, Actor, AskOptions, MessageOf, Prompt } from "./action.js";
import { checkedResult, innerReplies, withValidData } from "./answers/action-result.js";
import { attachmentInputsSchema } from "./attachments/attachments.js";
import { recordedAttachments } from "./attachments/recorded.js";
import type { Caller } from "./caller.js";
import { askOptionsSchema, cellOptionsSchema } from "./effects/call-options.js";
import { currentStep, recordedEffect, recordedExec, recordedFiles } from "./effects/effect.js";
import { runInnerAction } from "./effects/inner-action.js";
import { runCell } from "./effects/python-cells.js";
import { recordedModel, recordedTools } from "./effects/recorded-reads.js";
import { ask } from "./loop.js";
import { logOf, Memory } from "./memory.js";
import {
  type Author,
  actionName,
  authorOf,
  type Message,
  type MessageInput,
  type Named,
  toMessage,
} from "./message.js";
import { asTranscript } from "./messages/transcript.js";
import { refuseContextAsText } from "./metagpt/first-guesses.js";
import { buildPrompt } from "./prompt.js";
import { actionRefSchema, protocolOf, toAction } from "./runnable.js";
import type { AgentStep } from "./services.js";
import type { CurrentTask } from "./state/task.js";
import { toolCallerOf } from "./tool-calls/approval.js";

const numberSchema = z.number();

/** The `ctx` of one action or node while it runs. What `ActionContext` lacks is for Troupe's own actions and nodes. */
export class StepContext implements ActionContext {
  readonly author: Author;
  /** What `publish` has collected. */
  readonly sent: Message[] = [];
  /** What schemas have given this action, which it may return. */
  readonly parsed = new ParsedValues();
  /** What the action's code has returned. */
  returned: ActionResult = undefined;
  readonly #caller: Caller;
  readonly #calls = new UnawaitedCalls((error) => {
    if (!this.#caller.step.run.isPause(error))
      this.warn("ALSO_FAILED", `${this.role.name} never awaited a call on ctx, and it failed: ${messageOf(error)}`);
  });
  #news: readonly Message[];
  /** What the action's code has returned, before that is awaited. */
  #unsettled: unknown;
  #ended = false;
  /** Takes the role's place once the action has failed, for any of its code that is still running. */
  #detachedRole: Actor | undefined;

  constructor(caller: Caller, news: readonly Message[]) {
    this.#caller = caller;
    this.#news = news;
    this.author = authorOf(caller.role, caller.action);
  }

  get role(): Actor {
    return this.#detachedRole ?? this.#caller.role;
  }

  get news(): readonly Message[] {
    if (!(Symbol.toPrimitive in this.#news)) this.#news = Object.freeze(asTranscript([...this.#news]));
    return this.#news;
  }

  get history(): readonly Message[] {
    return asTranscript(logOf(this.role.memory).items);
  }

  [Symbol.toPrimitive](): never {
    return refuseContextAsText();
  }

  get round(): number {
    return this.#caller.step.place.round ?? 1;
  }

  get signal(): AbortSignal {
    return this.#caller.step.cancellation.signal;
  }

  get teammates(): ActionContext["teammates"] {
    const { team, role } = this.#caller;
    const others: readonly Actor[] = team?.roles.filter(({ name }) => name !== role.name) ?? [];
    return others as ActionContext["teammates"];
  }

  get context(): ActionContext["context"] {
    return this.#caller.step.run.services.user.context;
  }

  get services(): ActionContext["services"] {
    return this.#caller.step.run.services.user.services;
  }

  get workspace(): string {
    return this.#caller.step.run.services.workspace.open();
  }

  get files(): Files {
    return recordedFiles(() => this.#step);
  }

  get usage(): Usage {
    const { usage } = this.#step.run.ledger;
    // It may still be read once the action has ended, as for a log.
    return this.#step.isLive ? { ...this.#record("usage", usageSchema, () => usage) } : usage;
  }

  get task(): CurrentTask | undefined {
    return this.#caller.task;
  }

  /** The action's own step, or that of the `ctx.step` or tool from which it is being used. */
  get #step(): AgentStep {
    const inner = currentStep.getStore();
    return inner && this.#caller.step.encloses(inner) ? inner : this.#caller.step;
  }

  get #here(): Caller {
    return { ...this.#caller, step: this.#step };
  }

  // Arrow functions, so that users can destructure `ctx`.

  readonly latest = <A extends Action>(action: Named): MessageOf<A> | undefined => {
    const cause = actionName(action);
    return this.history.findLast(({ cause_by }) => cause_by === cause) as MessageOf<A> | undefined;
  };

  readonly ask = ((prompt: Prompt, options: AskOptions = {}) => {
    const asking: Promise<unknown> = this.#watch(async () => {
      const { schema, parse, ...rest } = checkOptions(askOptionsSchema, options, "ctx.ask()");
      if (schema && parse) throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() takes a schema or parse, not both.");
      if (schema && rest.partial)
        throw new TroupeError(
          "INVALID_ARGUMENT",
          "ctx.ask() takes a schema or partial, not both: half of a JSON value is of no use.",
        );
      const reader = schema ? schemaReader(schema) : parse && customReader(parse);
      const answer = await this.askFor(prompt, reader, rest, () => !reader && this.#unsettled === asking);
      this.#noteParsed(schema, answer);
      return answer;
    });
    return asking;
  }) as ActionContext["ask"];

  readonly attach: ActionContext["attach"] = (all) =>
    this.#watch(() => recordedAttachments(this.#step, checkOptions(attachmentInputsSchema, all, "ctx.attach()")));

  readonly publish = (message: MessageInput): void => {
    if (this.#ended) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() was called after its action had ended. Await the work that calls it.",
      );
    }
    this.#send([toMessage(message, this.author)], this.#step);
  };

  readonly run = ((given: unknown, input?: MessageInput) =>
    this.#watch(async () => {
      const caller = this.#here;
      const runnable = protocolOf(given);
      // With no input, a graph runs as an action, on the news.
      if (runnable && (input !== undefined || runnable.kind !== "graph")) return runnable.runInside(caller, input);
      const action = toAction(check(actionRefSchema, given, "ctx.run()"));
      const own = input === undefined ? undefined : toMessage(input);
      const { reply, sent } = await runInnerAction(caller, {
        action,
        input: own,
        isClass: typeof given === "function",
        perform: async (inner) => {
          const ctx = new StepContext(inner, own ? [own] : this.news);
          return { reply: await ctx.perform(() => action.run(ctx)), sent: ctx.sent };
        },
      });
      this.#send(sent, caller.step);
      if (reply) innerReplies.add(reply);
      this.#noteParsed(action.output, reply?.data);
      return reply;
    })) as ActionContext["run"];

  readonly step = ((...[name, effect]: Parameters<ActionContext["step"]>) =>
    this.#watch(() => recordedEffect(this.#step, name, effect))) as ActionContext["step"];

  readonly exec: ActionContext["exec"] = (program) =>
    this.#watch(async () => ({ ...(await recordedExec(this.#step, program)) }));

  readonly runCell: ActionContext["runCell"] = (code, options = {}) =>
    this.#watch(async () =>
      runCell(
        toolCallerOf(this.#here),
        check(z.string(), code, "The code of ctx.runCell()"),
        checkOptions(cellOptionsSchema, options, "ctx.runCell()"),
      ),
    );

  readonly model: ActionContext["model"] = () => this.#watch(() => recordedModel(this.#here));

  readonly findTools: ActionContext["findTools"] = (tools, query) =>
    this.#watch(() => recordedTools(this.#step, tools, query));

  readonly redact = (text: string): string => this.#caller.step.run.secrets.scrub(text);

  readonly now = (): number => this.#record("now", numberSchema, Date.now);

  readonly random = (): number => this.#record("random", numberSchema, Math.random);

  async askFor<T>(prompt: Prompt, reader?: Reader<T>, options: AskOptions = {}, isReturned = () => false): Promise<T> {
    const caller = this.#here;
    const { step, action } = caller;
    const { label } = options;
    // A tool that asks would otherwise be offered itself, with no end.
    const inherited = step.place.tool === undefined ? action?.tools : undefined;
    const { config, tools = inherited, maxToolRounds = action?.maxToolRounds, partial = action?.partial } = options;
    const parts = await buildPrompt({ ...caller, role: this.role }, prompt, options);
    return ask(label === undefined ? caller : { ...caller, label }, parts, {
      reader,
      returned: isReturned(),
      tools: caller.handoffs?.addTo(tools, step, options) ?? tools,
      maxToolRounds,
      partial,
      config,
    });
  }

  askPerson<T = string>(content: string, reader?: Reader<T>, ofPerson: Pick<OpenQuestion, "review"> = {}): Promise<T> {
    return ask(this.#here, [{ role: "user", content }], { reader, ofPerson });
  }

  warn(code: WarningCode, message: string): void {
    this.#caller.step.warn(code, message);
  }

  /** Runs the user's code, which a cancel does not wait for. */
  runUserCode<T>(body: () => T | Promise<T>): MaybePromise<T> {
    const { step } = this.#caller;
    const { run, cancellation } = step;
    const work = withPosition({ run, step }, () => callAsAsync(body));
    const isOver = !(work instanceof Promise || this.#calls.hasCalls || cancellation.isAborted);
    if (isOver) return this.#endCalls(work);
    return cancellation.unlessAborted(Promise.resolve(work)).then((result) => this.#endCalls(result));
  }

  #endCalls<T>(result: T): T {
    this.#calls.end();
    return result;
  }

  #watch<T>(call: () => Promise<T>): Promise<T> {
    this.#caller.ownChanges?.stop();
    return this.#calls.watch(call, this.#caller.ownChanges?.resume);
  }

  /** Runs the action's code, and turns what it returns into its message. */
  async perform(body: () => ActionResult | Promise<ActionResult>): Promise<Message | undefined> {
    const { action, role } = this.#caller;
    try {
      const work = this.runUserCode(() => (this.#unsettled = body()));
      this.returned = work instanceof Promise ? await work : work;
      const result = checkedResult(this.returned, this.#caller);
      if (result === undefined) return undefined;
      return toMessage(action?.output ? await withValidData(result, action.output, this.parsed) : result, this.author);
    } catch (error) {
      this.#caller.ownChanges?.stop();
      this.#detachedRole = Object.assign(Object.create(role), { state: role.state, memory: new Memory() });
      throw error;
    } finally {
      this.#ended = true;
    }
  }

  /** Not inside `ctx.step`, which a resumed run skips: that would then give another result. */
  #noteParsed(schema: z.ZodType | undefined, value: unknown): void {
    if (this.#step === this.#caller.step) this.parsed.add(schema, value);
  }

  #send(messages: Message[], from: AgentStep): void {
    if (messages.length > 0 && from !== this.#caller.step) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() inside ctx.step() would be lost on a resume. Publish what the step returns.",
      );
    }
    for (const message of messages) this.sent.push(message);
  }

  #record<T>(kind: "usage" | "now" | "random", schema: z.ZodType<T>, read: () => T): T {
    return this.#step.recordValue({ kind, name: this.#step.numbered(kind), schema }, read);
  }
}
