import type { z } from "zod";
import type { Actor } from "../agent/action.js";
import { StepContext } from "../agent/action-context.js";
import type { Caller } from "../agent/caller.js";
import { Memory } from "../agent/memory.js";
import type { AgentRun, AgentStep } from "../agent/services.js";
import type { ConfigInput } from "../config/config.js";
import type { ConfigScope } from "../config/precedence.js";
import { entryId } from "../diagram/diagram.js";
import { parentOf } from "../run/paths.js";
import { nodeSpan, traced } from "../run/reporting/tracing.js";
import type { StepSpec } from "../run/step.js";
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
const underWay = new WeakMap<AgentRun, Map<string, TriggeredBy>>();

type Body<T> = (ctx: StepContext, inner: GraphContext) => T | Promise<T>;

type StepOptions = Pick<StepSpec<unknown>, "readsOutside">;

/** What all parts of one graph's run have in common. */
interface Shared {
  readonly outer: ConfigScope | undefined;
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
  readonly run: AgentRun;
  readonly #step: AgentStep;
  readonly #prefix: string;
  readonly #shared: Shared;

  private constructor(step: AgentStep, prefix: string, shared: Shared) {
    this.run = step.run;
    this.#step = step;
    this.#prefix = prefix;
    this.#shared = shared;
  }

  /** `outer` has the role and action that run the graph, whose config its nodes start from. */
  static in(step: AgentStep, outer?: ConfigScope): GraphContext {
    return new GraphContext(step, "", { outer, actors: new WeakMap(), kept: new Map() });
  }

  /** For the nodes of a nested graph, or of one round of a loop. */
  within(name: string): GraphContext {
    return new GraphContext(this.#step, `${this.#prefix}${name}.`, this.#shared);
  }

  /** For a graph that never has two firings under way. */
  serial(): GraphContext {
    return new GraphContext(this.#step, this.#prefix, { ...this.#shared, isSerial: true });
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
    if (!this.run.isPause(error)) this.#shared.failure ??= { error };
  }

  /** Notes the failure of this work, if it fails. */
  watch<T>(work: Promise<T>): Promise<T> {
    work.catch((error) => this.fail(error));
    return work;
  }

  /** The path of the step that this graph runs in. */
  get path(): string {
    return this.#step.path;
  }

  /** The node that this graph runs in, if it does. */
  get enclosingNode(): string | undefined {
    return this.#step.place.node;
  }

  /** What wakes this graph's first nodes: what woke the node that it runs in, or else its input. */
  get origin(): TriggeredBy {
    const firings = underWay.get(this.run);
    for (let { path } = this; path !== ""; path = parentOf(path)) {
      const from = firings?.get(path);
      if (from) return from;
    }
    return [entryId];
  }

  /** The id of a node of this graph: its name within the outermost one, without the counts of loops. */
  idOf(name: string): string {
    const own = this.#prefix.replace(/#\d+\./g, ".") + name;
    return this.#step.place.node ? `${this.#step.place.node}.${own}` : own;
  }

  warn(message: string): void {
    this.#step.warn("GRAPH", message);
  }

  /** An error that names a node of this graph. */
  withLocation(error: unknown, name: string): unknown {
    return this.run.withLocation(error, { node: this.#nodeOf(name) });
  }

  /** Raises what is wrong with a node's config, tools or anything else that it will run, before a model is paid. */
  async check(speaker: NodeIdentity, tools?: readonly ToolChoice[]): Promise<void> {
    if (speaker.is_human) return;
    this.run.services.models.check(this.callerFor(speaker));
    if (!tools?.length) return;
    this.expectTools(speaker);
    await this.run.services.tools.select(tools);
  }

  /** Said before the first call, so that every node takes the same default model. */
  expectTools(speaker: NodeIdentity): void {
    this.run.services.models.expectTools(this.callerFor(speaker));
  }

  callerFor(speaker: NodeIdentity, step = this.#step): Caller {
    const { under, temperature } = speaker;
    const outer = under
      ? { role: { name: "", profile: "", config: under }, outer: this.#shared.outer }
      : this.#shared.outer;
    return { step, role: this.#actorOf(speaker), outer, defaultTemperature: temperature, isNode: true };
  }

  /** One firing of a node, as a step. `name` must be unique here, so one that fires again ends in `#2`. */
  node<T>(
    name: string,
    from: TriggeredBy,
    speaker: NodeIdentity,
    schema: z.ZodType<T>,
    body: Body<T>,
    { readsOutside }: StepOptions = {},
  ): Promise<T> {
    const place = { round: this.#step.place.round, role: speaker.name, node: this.#nodeOf(name) };
    const spec = {
      kind: "node",
      name: this.#prefix + name,
      schema,
      place,
      notes: () => ({ from }),
      readsOutside,
    } as const;
    return this.#child(spec, async (step) => {
      const firings = underWay.get(this.run) ?? new Map<string, TriggeredBy>();
      underWay.set(this.run, firings.set(step.path, from));
      if (this.run.reporter.listening) step.emit({ type: "nodeStart", step: step.path, from: [...from] });
      try {
        return await traced(
          step,
          () => nodeSpan(step),
          () => this.#runBody(step, speaker, body),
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
  part<T>(
    name: string,
    speaker: NodeIdentity,
    schema: z.ZodType<T>,
    body: Body<T>,
    { readsOutside }: StepOptions = {},
  ): Promise<T> {
    const place = { ...this.#step.place, role: speaker.name };
    const spec = { kind: "part", name: this.#prefix + name, schema, place, readsOutside } as const;
    return this.#child(spec, (step) => this.#runBody(step, speaker, body));
  }

  async #child<T>(spec: StepSpec<T>, body: (step: AgentStep) => Promise<T>): Promise<T> {
    let entry: number | undefined;
    const onRecorded = (n: number): void => {
      entry = n;
    };
    const value = await this.#step.child(spec, async (step) => ({ value: await body(step), onRecorded }));
    // Only where the order does not matter, since all who wait for the event loop go on in one tick.
    if (this.#shared.isSerial) await this.run.yieldToEventLoop();
    // A new result is passed on as a recorded one is: alone in its tick, and in the journal's order. What it triggers
    // is then over before the next, however deep each lies, and so is the same on a resume.
    else if (entry !== undefined) await this.run.resumeOrder.turnOf(entry);
    return value;
  }

  async #runBody<T>(step: AgentStep, speaker: NodeIdentity, body: Body<T>): Promise<T> {
    const ctx = new StepContext(this.callerFor(speaker, step), []);
    const inner = new GraphContext(step, "", { ...this.#shared, failure: undefined, isSerial: false });
    try {
      return await ctx.runUserCode(() => body(ctx, inner));
    } finally {
      if (ctx.sent.length > 0)
        step.warn("GRAPH", `${step.place.node ?? speaker.name} published a message, but a node has no bus. Return it.`);
    }
  }

  /** Drops a node's recorded result, so that a resumed run fires it again. */
  forget(name: string): void {
    void this.run.journal.append({ kind: "discard", value: [this.#step.pathOf(this.#prefix + name)] });
  }

  /** The id of the node that a step of this name is a firing of. */
  #nodeOf(name: string): string {
    return this.idOf(name.replace(/#\d+$/, ""));
  }

  #actorOf(speaker: NodeIdentity): Actor {
    const { actors } = this.#shared;
    const { name, profile = "", config, is_human = false } = speaker;
    const known = actors.get(speaker);
    if (known) return known;
    const plain = { goal: "", constraints: "", desc: "", actions: [], memory: new Memory(), state: {} };
    const actor = { ...plain, name, profile, config, is_human };
    actors.set(speaker, actor);
    return actor;
  }
}
