import { z } from "zod";
import { configInputSchema } from "../config/config.js";
import { timeoutSchema } from "../config/schema.js";
import type { OpenQuestion } from "../human/question.js";
import { describeModel, modelInfoSchema } from "../llm/describe.js";
import { type Usage, usageSchema } from "../run/budget/ledger.js";
import { withPosition } from "../run/current-run.js";
import type { Step } from "../run/step.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import { Parsed } from "../structured/parsed.js";
import { type Reader, readerBy, readerOf } from "../structured/reader.js";
import { pickTools } from "../tools/pick.js";
import type { Program } from "../tools/sandbox/program.js";
import { cellSchema } from "../tools/sandbox/python-session.js";
import { specOf } from "../tools/tool.js";
import { nameOfChoice, type ToolChoice, toolChoicesSchema } from "../tools/toolbox.js";
import type { Files } from "../tools/workspace.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { UnawaitedCalls } from "../util/unawaited-calls.js";
import { check, checkOptions, functionOf } from "../util/validate.js";
import { type Action, type ActionResult, actionRefSchema, instantiate } from "./action.js";
import { withValidData } from "./answers/valid-data.js";
import type {
  ActionContext,
  ActionRef,
  Actor,
  AskOptions,
  CellOptions,
  MessageOf,
  Prompt,
  Runnable,
} from "./context.js";
import { currentStep, keyOf, recordedExec, recordedFiles, within } from "./effects/effect.js";
import { runCell } from "./effects/python-cells.js";
import { recordedImage } from "./effects/recorded-images.js";
import { ask, type Caller, toolCallerOf } from "./loop.js";
import { Memory } from "./memory.js";
import {
  type Author,
  actionName,
  addressesOf,
  type Message,
  type MessageInput,
  type Named,
  oneself,
  savedMessage,
  toMessage,
  userRequirement,
  withoutDefaults,
} from "./message.js";
import { partsOf, systemPromptOf } from "./prompt.js";
import type { CurrentTask } from "./task.js";

const askOptionsSchema = z.object({
  system: z.string().optional(),
  config: configInputSchema.optional(),
  schema: zodTypeSchema.optional(),
  parse: functionOf<(text: string) => unknown>().optional(),
  images: z.array(z.union([z.string(), z.object({ data: z.instanceof(Uint8Array), type: z.string() })])).optional(),
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  partial: z.boolean().optional(),
});
const cellOptionsSchema = z.object({
  after: z.array(cellSchema).optional(),
  tools: toolChoicesSchema.optional(),
  timeout: timeoutSchema.optional(),
});
const stepNameSchema = z.string().min(1);
const resultSchema = z.unknown();
const instantSchema = z.number();
const specsSchema = z.array(
  z.object({ name: z.string(), description: z.string(), parameters: z.record(z.string(), z.unknown()) }),
);
const innerSchema = z.object({ reply: savedMessage.optional(), sent: z.array(savedMessage) });

const innerReplies = new WeakSet<Message>();

/** The `ctx` of one action while it runs. */
export class StepContext implements ActionContext {
  readonly news: readonly Message[];
  /** What `publish` has collected. */
  readonly sent: Message[] = [];
  /** What schemas have given this action, which it may return. */
  readonly parsed = new Parsed();
  readonly #asker: Caller;
  readonly #calls = new UnawaitedCalls((error) => {
    const { runtime, role } = this.#asker;
    if (!runtime.isPause(error))
      this.warn("ALSO_FAILED", `${role.name} never awaited a call on ctx, and it failed: ${messageOf(error)}`);
  });
  #ended = false;
  /** Takes the role's place once the action has failed, for any of its code that is still running. */
  #standIn: Actor | undefined;

  constructor(asker: Caller, news: readonly Message[]) {
    this.#asker = asker;
    this.news = news;
  }

  get role(): Actor {
    return this.#standIn ?? this.#asker.role;
  }

  get history(): readonly Message[] {
    return this.role.memory.messages;
  }

  get round(): number {
    return this.#asker.scope.place.round ?? 1;
  }

  get signal(): AbortSignal {
    return this.#asker.runtime.signal;
  }

  get workspace(): string {
    return this.#asker.runtime.workspace;
  }

  get files(): Files {
    return recordedFiles(this.#asker.runtime, () => this.#scope);
  }

  get usage(): Usage {
    const { usage } = this.#asker.runtime.ledger;
    // It may still be read once the action has ended, as for a log.
    return this.#scope.isLive ? { ...this.#instant("usage", usageSchema, () => usage) } : usage;
  }

  get task(): CurrentTask | undefined {
    return this.#asker.task;
  }

  get author(): Author {
    const { role, action } = this.#asker;
    const send_to = addressesOf(action?.send_to).map((address) => (address === oneself ? role.name : address));
    return {
      name: role.name,
      profile: role.profile,
      action: action?.name ?? role.name,
      send_to: send_to.length > 0 ? send_to : undefined,
    };
  }

  get #scope(): Step {
    const inner = currentStep.getStore();
    return inner && this.#asker.scope.encloses(inner) ? inner : this.#asker.scope;
  }

  // Arrow functions, so that users can destructure `ctx`.

  readonly latest = <A extends Action>(action: Named): MessageOf<A> | undefined => {
    const cause = actionName(action);
    return this.history.findLast(({ cause_by }) => cause_by === cause) as MessageOf<A> | undefined;
  };

  readonly ask = this.#calls.watch(async (prompt: Prompt, options: AskOptions = {}) => {
    const { schema, parse, ...rest } = checkOptions(askOptionsSchema, options, "ctx.ask()");
    if (schema && parse) throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() takes a schema or parse, not both.");
    if (schema && rest.partial)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.ask() takes a schema or partial, not both: half of a JSON value is of no use.",
      );
    const answer = await this.askFor(prompt, schema ? readerOf(schema) : parse && readerBy(parse), rest);
    this.#noteParsed(schema, answer);
    return answer;
  }) as ActionContext["ask"];

  readonly model = this.#calls.watch(async () => {
    const scope = this.#scope;
    const { runtime, role, action } = this.#asker;
    if (role.is_human) return undefined;
    const spec = { kind: "model", name: scope.numbered("model"), schema: modelInfoSchema };
    const info = scope.recorded(spec) ?? (await describeModel(await runtime.models.of(role, action)));
    return structuredClone(scope.instant(spec, () => modelInfoSchema.parse(copyJson(info, "ctx.model()"))));
  });

  readonly publish = (message: MessageInput): void => {
    if (this.#ended) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() was called after its action had ended. Await the work that calls it.",
      );
    }
    this.#send([toMessage(message, this.author)], this.#scope);
  };

  readonly run = this.#calls.watch(async (given: ActionRef | Runnable<unknown, unknown>, input?: MessageInput) => {
    const scope = this.#scope;
    const isRunnable = typeof given === "object" && given !== null && "runWithin" in given;
    if (isRunnable && (input !== undefined || !("asAction" in given)))
      return given.runWithin({ ...this.#asker, scope }, input);
    const action = instantiate(check(actionRefSchema, given, "ctx.run()"));
    const { runtime } = this.#asker;
    const news = input === undefined ? this.news : [toMessage(input)];
    const apart = input === undefined ? undefined : { role: withMemoryOf(this.#asker, news, action), lasting: 0 };
    const { role } = apart ?? this.#asker;
    const mark = (): string | symbol => {
      try {
        return `${role.memory.size} ${runtime.stateTextOf(role)}`;
      } catch {
        return Symbol("state that is not JSON, which the commit will report");
      }
    };
    const before = mark();
    // Skipping an inner action that changed the role would lose that change, so such a one runs again on replay.
    const spec = {
      kind: "inner",
      name: `run ${action.name}${apart ? ` ${runtime.secrets.hashOf(news[0]?.content ?? "")}` : ""}`,
      call: `ctx.run(${action.name})`,
      remedy: "Give each its own name, or give what tells them apart as the input: ctx.run(action, input).",
      schema: innerSchema,
      recordIf: () => mark() === before,
    };
    const perform = async (inner: Step): Promise<z.infer<typeof innerSchema>> => {
      inner.place = { ...scope.place, action: action.name };
      const ctx = new StepContext({ ...this.#asker, ...apart, scope: inner, action }, news);
      try {
        return { reply: await ctx.perform(() => action.run(ctx)), sent: ctx.sent };
      } catch (error) {
        throw runtime.withLocation(error, inner.place);
      }
    };
    // Two instances of one name may do different things. Two runs of one class with one input can stand in for each other.
    const { reply, sent } = await (typeof given === "function"
      ? scope.step({ ...spec, name: scope.numbered(spec.name) }, perform)
      : scope.orderedStep(spec, perform));
    this.#send(sent, scope);
    if (reply) innerReplies.add(reply);
    this.#noteParsed(action.output, reply?.data);
    return reply;
  }) as ActionContext["run"];

  readonly step = this.#calls.watch(async (...[name, effect]: Parameters<ActionContext["step"]>) => {
    const scope = this.#scope;
    const { runtime } = this.#asker;
    const label = `The result of ctx.step("${check(stepNameSchema, name, "The name of ctx.step()")}")`;
    const remedy = `Put what tells them apart into the name, as in ctx.step(\`${name} \${id}\`, ...).`;
    const spec = { kind: "step", name: `step ${name}`, schema: resultSchema, call: `ctx.step("${name}")`, remedy };
    const result = await scope.orderedStep(spec, async (inner) => {
      const value = await within(inner, () => effect({ key: keyOf(inner), signal: runtime.signal }));
      return value === undefined ? undefined : copyJson(value, label);
    });
    // A copy again, so that changing it cannot change the record.
    return structuredClone(result);
  }) as ActionContext["step"];

  readonly exec = this.#calls.watch(async (program: Program) => ({
    ...(await recordedExec(this.#asker.runtime, this.#scope, program)),
  }));

  readonly runCell = this.#calls.watch(async (code: string, options: CellOptions = {}) => {
    const caller = toolCallerOf({ ...this.#asker, scope: this.#scope });
    return runCell(
      caller,
      check(z.string(), code, "The code of ctx.runCell()"),
      checkOptions(cellOptionsSchema, options, "ctx.runCell()"),
    );
  });

  readonly findTools = this.#calls.watch(async (tools: readonly ToolChoice[], query: string) => {
    const scope = this.#scope;
    const { runtime } = this.#asker;
    const choices = check(toolChoicesSchema, tools, "ctx.findTools()");
    const asked = [check(z.string(), query, "The query of ctx.findTools()"), ...choices.map(nameOfChoice)];
    const name = scope.numbered(`find tools ${scope.hashOf(JSON.stringify(asked))}`);
    const specs = (await pickTools(await runtime.selectTools(choices), query)).picked.map(specOf);
    // A server may have other tools by the time of a resume. A replay is there to show what today's tools change.
    return runtime.recording
      ? specs
      : structuredClone(scope.instant({ kind: "specs", name, schema: specsSchema }, () => specs));
  });

  readonly redact = (text: string): string => this.#asker.runtime.secrets.scrub(text);

  readonly now = (): number => this.#instant("now", instantSchema, Date.now);

  readonly random = (): number => this.#instant("random", instantSchema, Math.random);

  async askFor<T = string>(prompt: Prompt, reader?: Reader<T>, options: AskOptions = {}): Promise<T> {
    const { runtime, action, recalled } = this.#asker;
    const scope = this.#scope;
    // A tool that asks would otherwise be offered itself, with no end.
    const inherited = scope.place.tool === undefined ? action?.tools : undefined;
    const {
      system,
      config,
      images,
      tools = inherited,
      maxToolRounds = action?.maxToolRounds,
      partial = action?.partial,
    } = options;
    const parts = partsOf(prompt, this.role);
    if (parts.every(({ content }) => content.trim() === "") && !images?.length) {
      throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() was given an empty prompt.");
    }
    if (images?.length) {
      const last = parts.at(-1)?.role === "user" ? parts.pop() : undefined;
      const urls = await Promise.all(images.map((image) => recordedImage(runtime, scope, image)));
      parts.push({ role: "user", content: last?.content ?? "", images: urls });
    }
    // Late, so that the start of the prompt stays as a provider has cached it.
    if (recalled) parts.splice(-1, 0, recalled);
    // A list that brings its own system message is a whole conversation.
    const own =
      system ?? (this.#asker.isBare || parts.some(({ role }) => role === "system") ? "" : systemPromptOf(this.role));
    if (own !== "") parts.unshift({ role: "system", content: own });
    return ask({ ...this.#asker, scope }, parts, { reader, tools, maxToolRounds, partial, config });
  }

  askPerson<T = string>(content: string, reader?: Reader<T>, ofPerson: Pick<OpenQuestion, "review"> = {}): Promise<T> {
    return ask({ ...this.#asker, scope: this.#scope }, [{ role: "user", content }], { reader, ofPerson });
  }

  readonly scrub = (text: string): string => this.#asker.runtime.secrets.scrub(text);

  warn(...warning: Parameters<Step["warn"]>): void {
    this.#asker.scope.warn(...warning);
  }

  /** Runs the user's code, which a cancel does not wait for. */
  async guard<T>(body: () => T | Promise<T>): Promise<T> {
    const { runtime, scope } = this.#asker;
    const result = await runtime.cancellation.unlessAborted(
      withPosition({ run: runtime, step: scope }, async () => body()),
    );
    this.#calls.end();
    return result;
  }

  /** Runs the action's code, and turns what it returns into its message. */
  async perform(body: () => ActionResult | Promise<ActionResult>): Promise<Message | undefined> {
    const { action, role } = this.#asker;
    try {
      const result = await this.guard(body);
      if (result === undefined || result === null) return undefined;
      if (typeof result === "string" && result.trim() === "") {
        this.warn("EMPTY_MESSAGE", `${role.name} (${action?.name}) returned empty text, which was not published.`);
        return undefined;
      }
      if (typeof result !== "string" && (typeof result !== "object" || !("content" in result || "data" in result))) {
        throw new TroupeError(
          "INVALID_ARGUMENT",
          "run() must return text, { content, data } or nothing. To send a value, return { data: value }.",
        );
      }
      // Returned as this action's own, an inner action's message is for those who watch this one.
      const own = innerReplies.has(result as Message)
        ? withoutDefaults({ ...(result as Message), cause_by: userRequirement })
        : result;
      return toMessage(action?.output ? await withValidData(own, action.output, this.parsed) : own, this.author);
    } catch (error) {
      this.#standIn = Object.assign(Object.create(role), { state: role.state, memory: new Memory() });
      throw error;
    } finally {
      this.#ended = true;
    }
  }

  /** Not inside `ctx.step`, which a resumed run skips: that would then give another result. */
  #noteParsed(schema: z.ZodType | undefined, value: unknown): void {
    if (this.#scope === this.#asker.scope) this.parsed.add(schema, value);
  }

  #send(messages: Message[], from: Step): void {
    if (messages.length > 0 && from !== this.#asker.scope) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() inside ctx.step() would be lost on replay. Publish what the step returns.",
      );
    }
    for (const message of messages) this.sent.push(message);
  }

  #instant<T>(kind: string, schema: z.ZodType<T>, read: () => T): T {
    const scope = this.#scope;
    return scope.instant({ kind, name: scope.numbered(kind), schema }, read);
  }
}

/** The role as an action sees it that was given an input of its own. A node keeps no state from one firing to the next. */
function withMemoryOf({ role, isBare }: Caller, messages: readonly Message[], action: Action): Actor {
  const memory = new Memory();
  for (const message of messages) memory.append(message);
  return Object.assign(Object.create(role), { memory, actions: [action] }, isBare && { state: {} });
}
