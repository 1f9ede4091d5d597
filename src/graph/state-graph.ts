import { z } from "zod";
import type { StepContext } from "../agent/action-context.js";
import type { RunOptions } from "../agent/run-options.js";
import type { ConfigInput } from "../config/config.js";
import {
  buildDiagram,
  createPorts,
  type Diagram,
  type DiagramEdge,
  entryId,
  exitId,
  type NestedNode,
} from "../diagram/diagram.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import type { ParsedValues } from "../structured/parsed.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { copyJson } from "../util/json.js";
import { applyPatch } from "../util/json-patch.js";
import type { MaybePromise } from "../util/maybe-promise.js";
import { andThen } from "../util/maybe-promise.js";
import { check, checkOptions, didYouMean, listOf } from "../util/validate.js";
import type { FlowDefinition, FlowInstance } from "./definition.js";
import { flowKey, servicesKey } from "./definition.js";
import { Flow } from "./flow.js";
import type { GraphContext, NodeIdentity } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import { checkRecord, type Fields, fieldsToText } from "./keys.js";
import type { NodeContext } from "./node.js";
import { stateUpdateSchema, updatePatches, withBase } from "./node-patches.js";
import { functionSchema, nameSchema } from "./schemas.js";

/** The options of `new StateGraph()`. */
export interface StateGraphOptions<State> extends Pick<RunOptions, "use" | "services"> {
  /** The graph's name. By default "machine". */
  readonly name?: string;
  /** A zod object. It types the state, and the input and every update are checked against it. */
  readonly state?: z.ZodType<State>;
  /** The maximum number of node executions in one run. By default 25. */
  readonly maxSteps?: number;
}

/** The options of a StateGraph's `run`. */
export interface StateGraphRunOptions<State, Name extends string = string> extends RunOptions {
  /** Overrides the graph's `maxSteps`. */
  readonly maxSteps?: number;
  /** Called after each node, but not for those that a resumed run had finished. */
  onNode?(name: Name, before: Readonly<State>, after: Readonly<State>): void;
}

/** The options of a StateGraph's `addNode`. */
export interface StateNodeOptions<State> {
  /** Model settings for this node's `ctx.ask`. */
  readonly config?: ConfigInput;
  /** The keys that it may update. They are checked against `state` before the run. */
  readonly writes?: readonly (keyof State & string)[];
}

/** TypeScript lets a function return more keys than its type has. This makes a misspelled key an error. */
export type OnlyStateKeys<Update, State, Wrong = Exclude<Update extends object ? keyof Update : never, keyof State>> = [
  Wrong,
] extends [never]
  ? unknown
  : { "is no key of the state": Wrong };
/** What a node of a StateGraph returns: the keys to replace, or nothing. */
// biome-ignore lint/suspicious/noConfusingVoidType: a node may simply end without returning
export type StateUpdate<State> = Partial<State> | null | undefined | void;

interface StateNode extends NodeIdentity {
  readonly run: (state: never, ctx: NodeContext) => unknown;
  readonly writes?: readonly string[];
}

type SavedUpdate = z.infer<typeof stateUpdateSchema>;

interface StateEdge {
  readonly to: string;
  readonly when?: (state: never) => boolean | Promise<boolean>;
}

const maxStepsSchema = z.int().positive().optional();
const optionsSchema = z.object({
  use: z.unknown().optional(),
  services: z.unknown().optional(),
  name: z.string().optional(),
  state: zodTypeSchema.refine((schema) => "shape" in schema, "expected a z.object()").optional(),
  maxSteps: maxStepsSchema,
});
const ownOptions = { maxSteps: maxStepsSchema, onNode: functionSchema.optional() };
const nodeOptionsSchema = z.object({ config: z.unknown().optional(), writes: z.array(z.string()).optional() });

/**
 * A state machine: one node at a time updates a shared state, and the first matching edge selects the next node. Edges
 * may form cycles, up to `maxSteps` node executions. Each update is saved, so a resumed run continues after the last
 * finished node.
 */
export class StateGraph<State extends object, Name extends string = never> extends Flow<
  Partial<State>,
  State,
  StateGraphRunOptions<State, Name>
> {
  readonly #schema: z.ZodObject | undefined;
  /** The schema's refinements that span several keys, if it has any. */
  readonly #refinements: z.ZodType | undefined;
  readonly #shape: Record<string, z.ZodType> | undefined;
  readonly #maxSteps: number;
  readonly #nodes = new Map<string, StateNode>();
  readonly #edges = new Map<string, StateEdge[]>();
  #entry: string | undefined;

  constructor(options: StateGraphOptions<State> = {}) {
    const { name = "machine", state, maxSteps = 25 } = checkOptions(optionsSchema, options, "new StateGraph()");
    super(name, options.use);
    if (options.services) Reflect.set(this, servicesKey, options.services);
    this.#shape = (state as z.ZodObject | undefined)?.shape;
    this.#schema = this.#shape && z.object(this.#shape);
    // Its keys are parsed one by one, and must not be parsed twice.
    const parsed = Object.fromEntries(Object.keys(this.#shape ?? {}).map((key) => [key, z.unknown().optional()]));
    this.#refinements = state?.def.checks?.length ? (state as z.ZodObject).safeExtend(parsed) : undefined;
    this.#maxSteps = maxSteps;
  }

  /** Adds a node. `run` gets the frozen state and returns the keys to replace; `undefined` removes a key. */
  addNode<
    const New extends string,
    Run extends (state: Readonly<State>, ctx: NodeContext) => StateUpdate<State> | Promise<StateUpdate<State>>,
  >(
    name: New,
    run: Run & OnlyStateKeys<Awaited<ReturnType<Run>>, State>,
    options: StateNodeOptions<State> = {},
  ): StateGraph<State, Name | New> {
    check(nameSchema, name, "The name of a node");
    check(functionSchema, run, `The node ${name}`);
    checkOptions(nodeOptionsSchema, options, `The node ${name}`);
    if (this.#nodes.has(name))
      throw new TroupeError("INVALID_GRAPH", `${this.name} already has a node "${name}". Rename one.`);
    this.#nodes.set(name, { ...options, name, run });
    return this as StateGraph<State, Name | New>;
  }

  /**
   * Adds an edge, with an optional condition. `when` sees the state after the update. An edge without it always
   * matches.
   */
  addEdge(from: Name, to: Name, when?: (state: Readonly<State>) => boolean | Promise<boolean>): this {
    check(functionSchema.optional(), when, `The condition of the edge from ${from} to ${to}`);
    this.#edges.set(from, [...(this.#edges.get(from) ?? []), { to, when }]);
    return this;
  }

  /** Sets the node that runs first. */
  setEntry(name: Name): this {
    this.#entry = name;
    return this;
  }

  /** @internal */
  get [flowKey](): FlowDefinition<StateGraphRunOptions<State, Name>, State> {
    const shape = this.#shape;
    const keys = shape && Object.keys(shape);
    return {
      get inputKeys() {
        return keys?.filter((key) => !shape?.[key]?.safeParse(undefined).success);
      },
      acceptedKeys: keys,
      inputSchema: this.#schema,
      outputKeys: keys,
      outputSchema: this.#schema,
      ownOptions,
      instantiate: (given, options) => this.#instantiate(given, options),
      diagram: () => this.#diagram(),
      toText: (state) => fieldsToText(state as Fields),
    };
  }

  #diagram(): Diagram {
    const names = [...this.#nodes.keys()];
    const edges = names.flatMap((from) => {
      const own = this.#edges.get(from) ?? [];
      const drawn = own.map(
        ({ to, when }, index): DiagramEdge => ({
          from,
          to,
          ...(when && { label: `${index + 1}. ${when.name || "if"}`, style: "weak" }),
        }),
      );
      if (own.every(({ when }) => when)) drawn.push({ from, to: exitId, ...(own.length > 0 && { style: "weak" }) });
      return drawn;
    });
    return buildDiagram(
      [...createPorts(), ...names.map((id): NestedNode => ({ id, label: id, kind: "code" }))],
      this.#entry === undefined ? edges : [{ from: entryId, to: this.#entry }, ...edges],
    );
  }

  #instantiate(given?: RunInput, { onNode }: StateGraphRunOptions<State, Name> = {}): FlowInstance {
    let state = given ? this.#checkInput(given.input) : {};
    const maxSteps = given?.maxSteps ?? this.#maxSteps;
    const run = async (outer: GraphContext): Promise<void> => {
      const context = outer.serial();
      let from = context.origin;
      const guardListener = context.run.reporter.newGuard();
      const schema = withBase(stateUpdateSchema, () => state);
      let name = this.#entry;
      for (let step = 1; name !== undefined; step++) {
        const node = this.#nodeAt(name, step, maxSteps);
        const before = state;
        let after: Fields | undefined;
        const record = (returned: unknown, ctx: StepContext): MaybePromise<SavedUpdate> => {
          // Each value counts once, so that a new list item is not mistaken for an old one that it happens to equal.
          const parsed = ctx.parsed.add(this.#schema, before, 1);
          const update = updatePatches(before, this.#checkUpdate(node, before, returned, parsed), context.run.secrets);
          after = applyPatch(before, { fields: update }) as Fields;
          if (this.#refinements) check(this.#refinements, after, "The state after it", "INVALID_GRAPH");
          return andThen(nextNode(this.#edges.get(node.name) ?? [], after), (next) => ({ update, next }));
        };
        const { update, next } = await context.node(`${name}#${step}`, from, node, schema, (ctx) =>
          andThen(node.run(before as never, ctx), (returned) => record(returned, ctx)),
        );
        const yielding = context.run.yieldToEventLoop();
        if (yielding) await yielding;
        state = after ?? (applyPatch(before, { fields: update }) as Fields);
        if (after && onNode) guardListener(() => onNode(node.name as Name, before as State, after as State));
        from = [context.idOf(name)];
        name = next;
      }
    };
    const checkNodes = (context: GraphContext): Promise<unknown> =>
      Promise.all(
        [...this.#nodes.values()]
          .filter(({ config }) => config)
          .map((node) => context.check(node).catch((error) => Promise.reject(context.withLocation(error, node.name)))),
      );
    return { findings: this.#findings(), check: checkNodes, run, result: () => ({ output: state }) };
  }

  #nodeAt(name: string, step: number, maxSteps: number): StateNode {
    const node = this.#nodes.get(name);
    if (!node)
      throw new TroupeError(
        "INVALID_SAVE",
        `The saved run goes on to the node "${name}", which ${this.name} no longer has. Put it back.`,
      );
    if (step <= maxSteps) return node;
    const remedy = "If it only needs longer, raise its maxSteps and resume.";
    throw new TroupeError(
      "STEP_LIMIT",
      `${this.name} did not come to an end within ${maxSteps} steps; ${name} was next. ${remedy}`,
      { node: name },
    );
  }

  #checkInput(input: Fields): Fields {
    if (!this.#schema) return input;
    const parsed = checkOptions(this.#schema, input, `The state of ${this.name}`);
    if (this.#refinements) check(this.#refinements, parsed, `The state of ${this.name}`);
    return copyJson(parsed, "state", { freeze: true });
  }

  #checkUpdate({ writes }: StateNode, before: Fields, returned: unknown, parsed: ParsedValues): Fields {
    const update = checkRecord(returned ?? {}, "What it returned");
    const valid = writes ?? (this.#shape && Object.keys(this.#shape));
    if (!valid) return update;
    for (const [key, value] of Object.entries(update)) {
      if (!valid.includes(key))
        throw new TroupeError(
          "INVALID_GRAPH",
          `It updates "${key}", and may update only ${listOf(valid)}.${didYouMean(key, valid)}`,
        );
      const type = this.#shape?.[key];
      if (type && (value === undefined || value !== before[key]))
        update[key] = check(parsed.incremental(type), value, `Its update of ${key}`, "INVALID_GRAPH");
    }
    return update;
  }

  #findings(): Finding[] {
    const findings: Finding[] = [];
    const names = [...this.#nodes.keys()];
    const add = (code: Finding["code"], node: string | undefined, message: string): number =>
      findings.push({ severity: "error", code, node, message });
    const assertKnown = (name: string, what: string): unknown =>
      this.#nodes.has(name) ||
      add(
        "UNKNOWN_NODE",
        name,
        `${what} "${name}", which is no node.${didYouMean(name, names)} The nodes are: ${listOf(names)}.`,
      );

    if (this.#entry === undefined) add("NO_ENTRY", undefined, "It has no entry. Name the first node with setEntry().");
    else assertKnown(this.#entry, "The entry is");
    for (const [from, edges] of this.#edges) {
      assertKnown(from, "An edge leads from");
      for (const { to } of edges) assertKnown(to, `An edge from ${from} leads to`);
      const hidden = edges.find((_, index) => index > 0 && !edges[index - 1]?.when);
      if (hidden)
        add(
          "UNREACHABLE",
          from,
          `The edge from ${from} to ${hidden.to} comes after one with no condition, so it is never taken. Put that one last.`,
        );
    }
    const keys = Object.keys(this.#shape ?? {});
    for (const { name, writes = [] } of this.#shape ? this.#nodes.values() : []) {
      for (const key of writes.filter((each) => !keys.includes(each)))
        add("MISSING_FIELD", name, `${name} writes "${key}", which the state does not have.${didYouMean(key, keys)}`);
    }
    const reached = new Set([this.#entry]);
    for (const name of reached) for (const { to } of this.#edges.get(name as string) ?? []) reached.add(to);
    for (const name of findings.length > 0 ? [] : names.filter((each) => !reached.has(each)))
      findings.push({
        severity: "warning",
        code: "UNREACHABLE",
        node: name,
        message: `No edge leads to ${name} from the entry, so it never runs.`,
      });
    return findings;
  }
}

/** The target of the first edge that matches, from `index` on. */
function nextNode(edges: readonly StateEdge[], state: Fields, index = 0): MaybePromise<string | undefined> {
  const edge = edges[index];
  if (!edge?.when) return edge?.to;
  const { to, when } = edge;
  return andThen(when(state as never), (matches) => (matches ? to : nextNode(edges, state, index + 1)));
}
