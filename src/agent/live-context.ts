import { AsyncLocalStorage } from "node:async_hooks";
import { z } from "zod";
import { check, checkOptions, describeIssues } from "../run/check.js";
import { blame, messageOf, TroupeError } from "../run/errors.js";
import { shortHash } from "../run/ids.js";
import { copyJson } from "../run/json.js";
import type { Scope } from "../run/scope.js";
import { type Action, type ActionResult, actionRefSchema, instantiate, zodTypeSchema } from "./action.js";
import { type Asker, ask } from "./ask.js";
import type { ActionContext, ActionRef, Actor, AskOptions, MessageOf, Prompt } from "./context.js";
import { imageUrl } from "./images.js";
import { LateAwait } from "./late-await.js";
import { Memory } from "./memory.js";
import {
  type Author,
  actionName,
  addressesOf,
  isMessage,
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
import { type Reader, readerOf, wasParsedBy } from "./structured.js";

const askOptionsSchema = z.object({
  system: z.string().optional(),
  schema: zodTypeSchema.optional(),
  images: z.array(z.union([z.string(), z.object({ data: z.instanceof(Uint8Array), type: z.string() })])).optional(),
});
const stepNameSchema = z.string().min(1);
const resultSchema = z.unknown();
const instantSchema = z.number();
const innerSchema = z.object({ reply: savedMessage.optional(), sent: z.array(savedMessage) });

// A call made inside `ctx.step` belongs to that step. Counted outside it, it would shift the others on replay.
const currentStep = new AsyncLocalStorage<Scope>();

const innerReplies = new WeakSet<Message>();
/** How long an effect gets to finish after a cancel, in milliseconds. One that finishes is not repeated. */
const effectGrace = 5000;

/** The `ctx` of one action while it runs. */
export class LiveContext implements ActionContext {
  readonly news: readonly Message[];
  /** What `publish` has collected. */
  readonly sent: Message[] = [];
  readonly #asker: Asker;
  readonly #calls = new LateAwait((error) => {
    const { runtime, role } = this.#asker;
    if (!runtime.isPause(error))
      this.warn("ALSO_FAILED", `${role.name} never awaited a call on ctx, and it failed: ${messageOf(error)}`);
  });
  #ended = false;
  /** Takes the role's place once the action has failed, for any of its code that is still running. */
  #standIn: Actor | undefined;

  constructor(asker: Asker, news: readonly Message[]) {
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

  get #scope(): Scope {
    const inner = currentStep.getStore();
    return inner && this.#asker.scope.encloses(inner) ? inner : this.#asker.scope;
  }

  // Arrow functions, so that users can destructure `ctx`.

  readonly latest = <A extends Action>(action: Named): MessageOf<A> | undefined => {
    const cause = actionName(action);
    return this.history.findLast(({ cause_by }) => cause_by === cause) as MessageOf<A> | undefined;
  };

  readonly ask = this.#calls.watch(async (prompt: Prompt, options: AskOptions = {}) => {
    const { schema, ...rest } = checkOptions(askOptionsSchema, options, "ctx.ask()");
    return this.askFor(prompt, schema && readerOf(schema), rest);
  }) as ActionContext["ask"];

  readonly publish = (message: MessageInput): void => {
    if (this.#ended) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() was called after its action had ended. Await the work that calls it.",
      );
    }
    this.#send([toMessage(message, this.author)], this.#scope);
  };

  readonly run = this.#calls.watch(async (given: ActionRef) => {
    const action = instantiate(check(actionRefSchema, given, "ctx.run()"));
    const { role, runtime } = this.#asker;
    const scope = this.#scope;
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
      name: scope.numbered(`run ${action.name}`),
      schema: innerSchema,
      recordIf: () => mark() === before,
    };
    const { reply, sent } = await scope.step(spec, async (inner) => {
      inner.place = { ...scope.place, action: action.name };
      const ctx = new LiveContext({ ...this.#asker, scope: inner, action }, this.news);
      try {
        return { reply: await ctx.perform(() => action.run(ctx)), sent: ctx.sent };
      } catch (error) {
        throw runtime.isPause(error) ? error : blame(error, inner.place);
      }
    });
    this.#send(sent, scope);
    if (reply) innerReplies.add(reply);
    return reply;
  }) as ActionContext["run"];

  readonly step = this.#calls.watch(async (...[name, effect]: Parameters<ActionContext["step"]>) => {
    const scope = this.#scope;
    const { runtime } = this.#asker;
    const label = `The result of ctx.step("${check(stepNameSchema, name, "The name of ctx.step()")}")`;
    const result = await scope.step(
      { kind: "step", name: scope.numbered(`step ${name}`), schema: resultSchema },
      async (inner) => {
        const key = shortHash(`${runtime.identity.id} ${inner.path}`, 32);
        const running = (async () => currentStep.run(inner, effect, { key, signal: runtime.signal }))();
        const value = await runtime.unlessAborted(running, effectGrace);
        return value === undefined ? undefined : copyJson(value, label);
      },
    );
    // A copy again, so that changing it cannot change the record.
    return structuredClone(result);
  }) as ActionContext["step"];

  readonly now = (): number => this.#instant("now", Date.now);

  readonly random = (): number => this.#instant("random", Math.random);

  async askFor<T = string>(prompt: Prompt, reader?: Reader<T>, { system, images }: AskOptions = {}): Promise<T> {
    const scope = this.#scope;
    const parts = partsOf(prompt, this.role);
    if (parts.every(({ content }) => content.trim() === "") && !images?.length) {
      throw new TroupeError("INVALID_ARGUMENT", "ctx.ask() was given an empty prompt.");
    }
    if (images?.length) {
      const last = parts.at(-1)?.role === "user" ? parts.pop() : undefined;
      parts.push({ role: "user", content: last?.content ?? "", images: await Promise.all(images.map(imageUrl)) });
    }
    // A list that brings its own system message is a whole conversation.
    const own = system ?? (parts.some(({ role }) => role === "system") ? "" : systemPromptOf(this.role));
    return ask({ ...this.#asker, scope }, own === "" ? parts : [{ role: "system", content: own }, ...parts], reader);
  }

  warn(...warning: Parameters<Scope["warn"]>): void {
    this.#asker.scope.warn(...warning);
  }

  /** Runs the action's code, and turns what it returns into its message. */
  async perform(body: () => ActionResult | Promise<ActionResult>): Promise<Message | undefined> {
    const { runtime, action, role } = this.#asker;
    try {
      const result = await runtime.unlessAborted((async () => body())());
      this.#calls.end();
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
      return toMessage(action?.output ? await withValidData(own, action.output) : own, this.author);
    } catch (error) {
      this.#standIn = Object.assign(Object.create(role), { state: role.state, memory: new Memory() });
      throw error;
    } finally {
      this.#ended = true;
    }
  }

  #send(messages: Message[], from: Scope): void {
    if (messages.length > 0 && from !== this.#asker.scope) {
      throw new TroupeError(
        "INVALID_ARGUMENT",
        "ctx.publish() inside ctx.step() would be lost on replay. Publish what the step returns.",
      );
    }
    for (const message of messages) this.sent.push(message);
  }

  #instant(kind: string, read: () => number): number {
    const scope = this.#scope;
    return scope.instant({ kind, name: scope.numbered(kind), schema: instantSchema }, read);
  }
}

async function withValidData(result: MessageInput, output: z.ZodType): Promise<MessageInput> {
  const fields =
    typeof result === "string" ? { content: result } : isMessage(result) ? withoutDefaults(result) : result;
  if (wasParsedBy(fields.data, output)) return fields;
  const given = fields.data === undefined ? undefined : await output.safeParseAsync(fields.data);
  if (given?.success) return { ...fields, data: given.data };
  const reading = given ? { problem: describeIssues(given.error) } : await readerOf(output).read(fields.content ?? "");
  if ("value" in reading) return { ...fields, data: reading.value };
  throw new TroupeError(
    "INVALID_ANSWER",
    `What run() returned does not match the action's output schema: ${reading.problem.replace(/\.$/, "")}. ` +
      "Ask with ctx.ask(prompt, { schema }), so that a bad answer is asked for again.",
  );
}
