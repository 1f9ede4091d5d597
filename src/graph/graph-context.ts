import type { z } from "zod";
import { StepContext } from "../agent/action-context.js";
import type { Actor } from "../agent/context.js";
import type { Caller } from "../agent/loop.js";
import { Memory } from "../agent/memory.js";
import type { Runtime } from "../agent/services.js";
import type { ConfigInput } from "../config/config.js";
import type { ConfiguredRole } from "../config/precedence.js";
import { entryId } from "../diagram/diagram.js";
import { parentOf } from "../run/paths.js";
import { nodeSpan, traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import type { ToolChoice } from "../tools/toolbox.js";

/** Who a node is to a model or a person. `roles:` in a config knows it by this name. */
export interface NodeIdentity {
  readonly name: string;
  readonly profile?: string;
  readonly config?: ConfigInput;
  /** A config that its own goes over. */
  readonly under?: ConfigInput;
  readonly is_human?: boolean;
  /** Used only if no config sets one. */
  readonly temperature?: number;
}

/** The ids of the nodes whose output sets a firing off. */
export type TriggeredBy = readonly string[];

/** What woke each firing that is under way in a run, by its path. A graph may start at any depth inside one. */
const underWay = new WeakMap<Runtime, Map<string, TriggeredBy>>();

type Body<T> = (ctx: StepContext, inner: GraphContext) => T | Promise<T>;

/** What all parts of one graph's run have in common. */
interface Shared {
  readonly host: ConfiguredRole["host"];
  readonly actors: WeakMap<NodeIdentity, Actor>;
  /** Set if its nodes fire strictly one after another, so that their order needs no keeping. */
  readonly isSerial?: boolean;
  /** What definitions, such as a HistoryMemory, keep for the length of a run. */
  readonly kept: Map<object, unknown>;
  /** Once a node has failed, no other starts. */
  failure?: { readonly error: unknown };
}

/**
 * A graph's place in a run. A graph keeps no record of its own: a resumed one runs again from its start, and each
 * node that had finished gives its recorded result, in the order in which they first did.
 */
export class GraphContext {
  readonly runtime: Runtime;
  readonly #scope: Step;
  readonly #prefix: string;
  readonly #shared: Shared;

  private constructor(runtime: Runtime, scope: Step, prefix: string, shared: Shared) {
    this.runtime = runtime;
    this.#scope = scope;
    this.#prefix = prefix;
    this.#shared = shared;
  }

  /** `host` is the role and action that run the graph, whose config its nodes start from. */
  static in(runtime: Runtime, scope: Step, host?: ConfiguredRole["host"]): GraphContext {
    return new GraphContext(runtime, scope, "", { host, actors: new WeakMap(), kept: new Map() });
  }

  /** For the nodes of a nested graph, or of one round of a loop. */
  within(name: string): GraphContext {
    return new GraphContext(this.runtime, this.#scope, `${this.#prefix}${name}.`, this.#shared);
  }

  /** For a graph that never has two firings under way. */
  serial(): GraphContext {
    return new GraphContext(this.runtime, this.#scope, this.#prefix, { ...this.#shared, isSerial: true });
  }

  keptFor<T>(owner: object, make: () => T): T {
    const { kept } = this.#shared;
    if (!kept.has(owner)) kept.set(owner, make());
    return kept.get(owner) as T;
  }

  get failure(): Shared["failure"] {
    return this.#shared.failure;
  }

  fail(error: unknown): void {
    if (!this.runtime.isPause(error)) this.#shared.failure ??= { error };
  }

  /** Notes the failure of this work, if it fails. */
  watch<T>(work: Promise<T>): Promise<T> {
    work.catch((error) => this.fail(error));
    return work;
  }

  /** The path of the step that this graph runs in. */
  get path(): string {
    return this.#scope.path;
  }

  /** The node that this graph runs in, if it does. */
  get enclosingNode(): string | undefined {
    return this.#scope.place.node;
  }

  /** What wakes this graph's first nodes: what woke the node that it runs in, or else its input. */
  get origin(): TriggeredBy {
    const firings = underWay.get(this.runtime);
    for (let { path } = this; path !== ""; path = parentOf(path)) {
      const from = firings?.get(path);
      if (from) return from;
    }
    return [entryId];
  }

  /** The id of a node of this graph: its name within the outermost one, without the counts of loops. */
  idOf(name: string): string {
    const own = this.#prefix.replace(/#\d+\./g, ".") + name;
    return this.#scope.place.node ? `${this.#scope.place.node}.${own}` : own;
  }

  warn(message: string): void {
    this.#scope.warn("GRAPH", message);
  }

  /** An error that names a node of this graph. */
  withLocation(error: unknown, name: string): unknown {
    return this.runtime.withLocation(error, { node: this.#nodeOf(name) });
  }

  /** Raises what is wrong with a node's config, tools or anything else that it will run, before a model is paid. */
  async check(speaker: NodeIdentity, tools?: readonly ToolChoice[]): Promise<void> {
    if (speaker.is_human) return;
    this.runtime.models.check(this.#actorOf(speaker));
    if (!tools?.length) return;
    this.expectTools(speaker);
    await this.runtime.selectTools(tools);
  }

  /** Said before the first call, so that every node takes the same default model. */
  expectTools(speaker: NodeIdentity): void {
    this.runtime.models.expectTools(this.#actorOf(speaker));
  }

  callerFor(speaker: NodeIdentity, scope = this.#scope): Caller {
    return { runtime: this.runtime, scope, role: this.#actorOf(speaker), lasting: 0, isBare: true };
  }

  /** One firing of a node, as a step. `name` must be unique here, so one that fires again ends in `#2`. */
  node<T>(name: string, from: TriggeredBy, speaker: NodeIdentity, schema: z.ZodType<T>, body: Body<T>): Promise<T> {
    return this.#step("node", name, speaker, schema, async (step, run) => {
      step.place = { round: this.#scope.place.round, role: speaker.name, node: this.#nodeOf(name) };
      step.notes = { from: from as string[] };
      const firings = underWay.get(this.runtime) ?? new Map<string, TriggeredBy>();
      underWay.set(this.runtime, firings.set(step.path, from));
      if (this.runtime.reporter.listening) step.emit({ type: "nodeStart", step: step.path, from: [...from] });
      try {
        return await traced(
          step,
          () => nodeSpan(step),
          () => run(body),
        );
      } catch (error) {
        throw this.withLocation(error, name);
      } finally {
        firings.delete(step.path);
        step.emit({ type: "nodeEnd", step: step.path });
      }
    });
  }

  /** A step that is no firing of its own, such as one unit of a fan-out. */
  part<T>(name: string, speaker: NodeIdentity, schema: z.ZodType<T>, body: Body<T>): Promise<T> {
    return this.#step("part", name, speaker, schema, (step, run) => {
      step.place = { ...step.place, role: speaker.name };
      return run(body);
    });
  }

  async #step<T>(
    kind: string,
    name: string,
    speaker: NodeIdentity,
    schema: z.ZodType<T>,
    around: (step: Step, run: (body: Body<T>) => Promise<T>) => Promise<T>,
  ): Promise<T> {
    const { runtime } = this;
    let entry: number | undefined;
    const value = await this.#scope.step({ kind, name: this.#prefix + name, schema }, (step) => {
      step.afterwards = () => {
        entry = this.#shared.isSerial ? undefined : runtime.journal.replay(step.path)?.n;
      };
      return around(step, async (body) => {
        const ctx = new StepContext(this.callerFor(speaker, step), []);
        try {
          return await ctx.guard(() =>
            body(ctx, new GraphContext(runtime, step, "", { ...this.#shared, failure: undefined, isSerial: false })),
          );
        } finally {
          if (ctx.sent.length > 0)
            step.warn(
              "GRAPH",
              `${step.place.node ?? speaker.name} published a message, but a node has no bus. Return it.`,
            );
        }
      });
    });
    // A new result is handed on as a recorded one is: alone in its tick, and in the journal's order. What it sets off
    // is then over before the next, however deep each lies, and so is the same on replay.
    if (entry !== undefined) await runtime.resumeOrder.turnOf(entry);
    // Only where order needs no keeping, since a breath lets all who wait for it go on in one tick.
    else if (this.#shared.isSerial) await runtime.yieldToEventLoop();
    return value;
  }

  /** Drops a node's recorded result, so that a resumed run fires it again. */
  forget(name: string): void {
    void this.runtime.journal.append({ kind: "discard", value: [this.#scope.pathOf(this.#prefix + name)] });
  }

  /** The id of the node that a step of this name is a firing of. */
  #nodeOf(name: string): string {
    return this.idOf(name.replace(/#\d+$/, ""));
  }

  #actorOf(speaker: NodeIdentity): Actor {
    const { actors } = this.#shared;
    const host: ConfiguredRole["host"] = speaker.under
      ? [{ name: "", profile: "", config: speaker.under, host: this.#shared.host }]
      : this.#shared.host;
    const { name, profile = "", config, is_human = false, temperature } = speaker;
    const known = actors.get(speaker);
    if (known) return known;
    const plain = { goal: "", constraints: "", desc: "", actions: [], memory: new Memory(), state: {} };
    const actor = { ...plain, name, profile, config, is_human, temperature, host };
    actors.set(speaker, actor);
    return actor;
  }
}
