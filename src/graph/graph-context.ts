import type { z } from "zod";
import type { Actor } from "../agent/action.js";
import { StepContext } from "../agent/action-context.js";
import type { Caller } from "../agent/caller.js";
import { Memory } from "../agent/memory.js";
import { ownMiddleware } from "../agent/middleware/use.js";
import type { AgentRun, AgentStep } from "../agent/services.js";
import { checkDelegates } from "../agent/tool-calls/delegate.js";
import type { ConfigInput } from "../config/config.js";
import type { ConfigScope } from "../config/precedence.js";
import { entryId } from "../diagram/diagram.js";
import type { Middleware } from "../llm/middleware/types.js";
import { nodeSpan } from "../run/reporting/tracing.js";
import type { StepResult, StepSpec } from "../run/step.js";
import type { ToolChoice } from "../tools/toolbox.js";

/** How a node appears to a model or a person. `roles:` in a config matches its name. */
export interface NodeIdentity {
  readonly name: string;
  readonly profile?: string;
  readonly config?: ConfigInput;
  /** A config that `config` overrides. */
  readonly baseConfig?: ConfigInput;
  readonly is_human?: boolean;
  /** Used only if no config sets one. */
  readonly temperature?: number;
}

/** The ids of the nodes whose output triggered a node. */
export type TriggeredBy = readonly string[];

/** A graph that starts inside a node, at any depth, finds this in the chain of `outer`. */
interface NodeCaller extends Caller {
  readonly triggeredBy: TriggeredBy;
}

/** `inner` gives the context for steps inside this one. */
type Body<T> = (ctx: StepContext, inner: () => GraphContext) => T | Promise<T>;

type Execute<T> = (step: AgentStep, onRecorded?: StepResult<T>["onRecorded"]) => Promise<StepResult<T>>;

type StepOptions = Pick<StepSpec<unknown>, "readsOutside">;

/** What the contexts of one graph's run share. */
interface Shared {
  readonly outer: ConfigScope | undefined;
  readonly origin: TriggeredBy;
  readonly actors: WeakMap<NodeIdentity, Actor>;
  /** Set if the nodes run strictly one after another, so that their order need not be enforced. */
  readonly isSerial?: boolean;
  /** The run state of objects that hold none themselves, such as a HistoryMemory. */
  readonly state: Map<object, unknown>;
  /** Once a node has failed, no other starts. */
  failure?: { readonly error: unknown };
}

/**
 * Runs the nodes of a graph as steps. A graph saves no state of its own: on a resume it runs again from the start,
 * and each finished node returns its recorded result, in the original order.
 */
export class GraphContext {
  readonly run: AgentRun;
  /** The step that the graph runs in. */
  readonly step: AgentStep;
  readonly #prefix: string;
  readonly #idPrefix: string;
  readonly #shared: Shared;
  /** The middleware of this graph, after that of the graphs that it is a node of. */
  readonly #use: readonly Middleware[];

  private constructor(step: AgentStep, prefix: string, shared: Shared, use: readonly Middleware[] = []) {
    const { node } = step.place;
    this.run = step.run;
    this.step = step;
    this.#prefix = prefix;
    this.#idPrefix = (node ? `${node}.` : "") + prefix.replace(/#\d+\./g, ".");
    this.#shared = shared;
    this.#use = use;
  }

  /** `outer` has the role and action that run the graph. The nodes inherit their config. */
  static in(step: AgentStep, outer?: ConfigScope): GraphContext {
    return new GraphContext(step, "", { outer, origin: findTrigger(outer), actors: new WeakMap(), state: new Map() });
  }

  /** The context for the nodes of a nested graph, or of one iteration of a loop. */
  within(name: string): GraphContext {
    return new GraphContext(this.step, `${this.#prefix}${name}.`, this.#shared, this.#use);
  }

  /** The context with the `use` option of a graph added. */
  withMiddlewareOf(graph: { readonly name: string }): GraphContext {
    return new GraphContext(this.step, this.#prefix, this.#shared, [...this.#use, ...ownMiddleware(graph)]);
  }

  /** The context for a graph that never runs two nodes at once. That must yield to the event loop by itself. */
  serial(): GraphContext {
    return new GraphContext(this.step, this.#prefix, { ...this.#shared, isSerial: true }, this.#use);
  }

  /** The state of `owner` in this run of the graph, created on first use. */
  stateFor<T>(owner: object, create: () => T): T {
    const { state } = this.#shared;
    if (!state.has(owner)) state.set(owner, create());
    return state.get(owner) as T;
  }

  get failure(): Shared["failure"] {
    return this.#shared.failure;
  }

  fail(error: unknown): void {
    if (!this.run.isPause(error)) this.#shared.failure ??= { error };
  }

  /** Calls `fail` if the promise rejects. */
  watch<T>(work: Promise<T>): Promise<T> {
    work.catch((error) => this.fail(error));
    return work;
  }

  get path(): string {
    return this.step.path;
  }

  /** The node that the graph runs in, if there is one. */
  get enclosingNode(): string | undefined {
    return this.step.place.node;
  }

  /** What triggers the graph's first nodes: what triggered the enclosing node, or else the input. */
  get origin(): TriggeredBy {
    return this.#shared.origin;
  }

  /** A node's id is its dotted name within the outermost graph, without iteration numbers. */
  idOf(name: string): string {
    return this.#idPrefix + name;
  }

  warn(message: string): void {
    this.step.warn("GRAPH", message);
  }

  /** Adds a node of this graph to an error. */
  withLocation(error: unknown, name: string): unknown {
    return this.run.withLocation(error, { node: this.#stepNodeId(name) });
  }

  /** Throws if a node's config or tools are invalid, before any model call is paid for. */
  async check(identity: NodeIdentity, tools?: readonly ToolChoice[]): Promise<void> {
    if (identity.is_human) return;
    this.run.services.models.check(this.callerFor(identity));
    if (!tools?.length) return;
    this.expectTools(identity);
    await checkDelegates(await this.run.services.tools.select(tools), this.callerFor(identity));
  }

  /** Call it before the first model call, so that every node gets the same default model. */
  expectTools(identity: NodeIdentity): void {
    this.run.services.models.expectTools(this.callerFor(identity));
  }

  callerFor(identity: NodeIdentity, step = this.step, triggeredBy = this.origin): NodeCaller {
    const { baseConfig, temperature } = identity;
    const outer = baseConfig
      ? { role: { name: "", profile: "", config: baseConfig }, outer: this.#shared.outer }
      : this.#shared.outer;
    return {
      step,
      role: this.#actorFor(identity),
      outer,
      defaultTemperature: temperature,
      isNode: true,
      triggeredBy,
      use: this.#use,
    };
  }

  /** Runs a node once, as a step. `name` must be unique here, so a node that repeats ends in `#1`, `#2` and so on. */
  node<T>(
    name: string,
    from: TriggeredBy,
    identity: NodeIdentity,
    schema: z.ZodType<T>,
    body: Body<T>,
    options?: StepOptions,
  ): Promise<T> {
    const spec = {
      kind: "node",
      name: this.#prefix + name,
      schema,
      place: { round: this.step.place.round, role: identity.name, node: this.#stepNodeId(name) },
      notes: () => ({ from }),
      readsOutside: options?.readsOutside,
    } as const;
    return this.#child(spec, identity, from, body);
  }

  /** Runs a step that is not a node, such as one unit of a fan-out. */
  part<T>(
    name: string,
    identity: NodeIdentity,
    schema: z.ZodType<T>,
    body: Body<T>,
    options?: StepOptions,
  ): Promise<T> {
    const place = { ...this.step.place, role: identity.name };
    const spec = {
      kind: "part",
      name: this.#prefix + name,
      schema,
      place,
      readsOutside: options?.readsOutside,
    } as const;
    return this.#child(spec, identity, this.origin, body);
  }

  /** Drops a node's recorded result, so that a resume runs it again. */
  discard(name: string): void {
    void this.run.journal.append({ kind: "discard", value: [this.step.pathOf(this.#prefix + name)] });
  }

  #child<T>(spec: StepSpec<T>, identity: NodeIdentity, from: TriggeredBy, body: Body<T>): Promise<T> {
    const execute: Execute<T> = (step, onRecorded) => this.#execute(step, spec, identity, from, body, onRecorded);
    return this.#shared.isSerial ? this.step.child(spec, execute) : this.#inJournalOrder(spec, execute);
  }

  /**
   * A new result is returned like a recorded one: alone in its tick, and in journal order. So whatever it triggers has
   * started before the next result is returned, and a resume sees the same order.
   */
  async #inJournalOrder<T>(spec: StepSpec<T>, execute: Execute<T>): Promise<T> {
    let entry: number | undefined;
    const onRecorded = (n: number): void => {
      entry = n;
    };
    const value = await this.step.child(spec, (step) => execute(step, onRecorded));
    if (entry !== undefined) await this.run.resumeOrder.waitFor(entry);
    return value;
  }

  async #execute<T>(
    step: AgentStep,
    { kind }: StepSpec<T>,
    identity: NodeIdentity,
    from: TriggeredBy,
    body: Body<T>,
    onRecorded: StepResult<T>["onRecorded"],
  ): Promise<StepResult<T>> {
    const { run } = this;
    const isNode = kind === "node";
    if (isNode && run.reporter.listening) step.emit({ type: "nodeStart", step: step.path, from: [...from] });
    const ctx = new StepContext(this.callerFor(identity, step, from), []);
    const code = (): T | Promise<T> => body(ctx, () => this.#inside(step, from));
    try {
      const tracer = isNode ? run.tracer : undefined;
      const work = tracer ? tracer.span(nodeSpan(step), async () => ctx.runUserCode(code)) : ctx.runUserCode(code);
      return { value: work instanceof Promise ? await work : work, onRecorded };
    } catch (error) {
      throw isNode ? run.withLocation(error, { node: step.place.node }) : error;
    } finally {
      if (ctx.sent.length > 0)
        step.warn(
          "GRAPH",
          `${step.place.node ?? identity.name} published a message, but a node has no bus. Return it.`,
        );
      if (isNode && run.reporter.listening) step.emit({ type: "nodeEnd", step: step.path });
    }
  }

  #inside(step: AgentStep, origin: TriggeredBy): GraphContext {
    return new GraphContext(step, "", { ...this.#shared, origin, failure: undefined, isSerial: false }, this.#use);
  }

  #stepNodeId(stepName: string): string {
    return this.idOf(stepName.replace(/#\d+$/, ""));
  }

  #actorFor(identity: NodeIdentity): Actor {
    const { actors } = this.#shared;
    const known = actors.get(identity);
    if (known) return known;
    const { name, profile = "", config, is_human = false } = identity;
    const memory = new Memory();
    const actor = {
      name,
      profile,
      config,
      is_human,
      goal: "",
      constraints: "",
      desc: "",
      actions: [],
      memory,
      state: {},
    };
    actors.set(identity, actor);
    return actor;
  }
}

function findTrigger(scope: (ConfigScope & Partial<Pick<NodeCaller, "triggeredBy">>) | undefined): TriggeredBy {
  return scope ? (scope.triggeredBy ?? findTrigger(scope.outer)) : [entryId];
}
