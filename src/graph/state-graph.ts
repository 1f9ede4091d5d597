import { z } from "zod";
import type { RunOptions } from "../agent/run-options.js";
import type { ConfigInput } from "../config/config.js";
import { type Box, type Diagram, type DiagramEdge, diagramOf, entryId, exitId, portsOf } from "../diagram/diagram.js";
import { zodTypeSchema } from "../structured/json-schema.js";
import type { Parsed } from "../structured/parsed.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { copyJson } from "../util/json.js";
import { applyPatch } from "../util/json-patch.js";
import { check, checkOptions, didYouMean, listOf } from "../util/validate.js";
import type { Performance } from "./execution.js";
import { Flow, functionSchema, nameSchema } from "./flow.js";
import type { GraphContext, NodeIdentity } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import { type Fields, fieldsSchema } from "./keys.js";
import type { NodeContext } from "./node.js";
import { firingSchema, updatePatches, withBase } from "./node-patches.js";

export interface StateGraphOptions<State> {
  /** By default "machine". */
  readonly name?: string;
  /** A zod object. It types the state, and the input and every update are checked against it. */
  readonly state?: z.ZodType<State>;
  /** The most nodes that one run may fire. By default 25. */
  readonly maxSteps?: number;
}

export interface StateGraphRunOptions<State, Name extends string = string> extends RunOptions {
  /** In place of the graph's own. */
  readonly maxSteps?: number;
  /** Called after each node, but not for those that a resumed run had finished. */
  onNode?(name: Name, before: Readonly<State>, after: Readonly<State>): void;
}

export interface StateNodeOptions<State> {
  readonly config?: ConfigInput;
  /** The keys that it may update. They are checked against `state` before the run. */
  readonly writes?: readonly (keyof State & string)[];
}

type KeysOf<Update> = Update extends object ? keyof Update : never;
// TypeScript lets a function return more keys than its type has. This makes a mistyped one an error.
type Exact<Wrong> = [Wrong] extends [never] ? unknown : { "is no key of the state": Wrong };
// biome-ignore lint/suspicious/noConfusingVoidType: a node may simply end without returning
type Returned<State> = Partial<State> | null | undefined | void;

interface StateNode extends NodeIdentity {
  readonly run: (state: never, ctx: NodeContext) => unknown;
  readonly writes?: readonly string[];
}

interface StateEdge {
  readonly to: string;
  readonly when?: (state: never) => boolean | Promise<boolean>;
}

const maxStepsSchema = z.int().positive().optional();
const optionsSchema = z.object({
  name: z.string().optional(),
  state: zodTypeSchema.refine((schema) => "shape" in schema, "expected a z.object()").optional(),
  maxSteps: maxStepsSchema,
});
const nodeOptionsSchema = z.object({ config: z.unknown().optional(), writes: z.array(z.string()).optional() });

/** A state machine: one node at a time updates a shared state, and the first edge that matches leads on. */
export class StateGraph<State extends object, Name extends string = never> extends Flow<
  Partial<State>,
  State,
  StateGraphRunOptions<State, Name>
> {
  /** @internal */
  readonly stateSchema: z.ZodType | undefined;
  /** The whole schema, if it has checks that span its keys. */
  readonly #whole: z.ZodType | undefined;
  readonly #shape: Record<string, z.ZodType> | undefined;
  readonly #maxSteps: number;
  readonly #nodes = new Map<string, StateNode>();
  readonly #edges = new Map<string, StateEdge[]>();
  #entry: string | undefined;

  constructor(options: StateGraphOptions<State> = {}) {
    const { name = "machine", state, maxSteps = 25 } = checkOptions(optionsSchema, options, "new StateGraph()");
    super(name);
    this.#shape = (state as z.ZodObject | undefined)?.shape;
    this.stateSchema = this.#shape && z.object(this.#shape);
    // Its keys are parsed one by one, and must not be parsed twice.
    const parsed = Object.fromEntries(Object.keys(this.#shape ?? {}).map((key) => [key, z.unknown().optional()]));
    this.#whole = state?.def.checks?.length ? (state as z.ZodObject).safeExtend(parsed) : undefined;
    this.#maxSteps = maxSteps;
  }

  /** `run` returns the keys to replace; `undefined` removes one. The state that it is given is frozen. */
  addNode<
    const New extends string,
    Run extends (state: Readonly<State>, ctx: NodeContext) => Returned<State> | Promise<Returned<State>>,
  >(
    name: New,
    run: Run & Exact<Exclude<KeysOf<Awaited<ReturnType<Run>>>, keyof State>>,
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

  /** `when` sees the state after the update. An edge without it always matches. */
  addEdge(from: Name, to: Name, when?: (state: Readonly<State>) => boolean | Promise<boolean>): this {
    check(functionSchema.optional(), when, `The condition of the edge from ${from} to ${to}`);
    this.#edges.set(from, [...(this.#edges.get(from) ?? []), { to, when }]);
    return this;
  }

  setEntry(name: Name): this {
    this.#entry = name;
    return this;
  }

  /** @internal */
  diagram(): Diagram {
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
    return diagramOf(
      [...portsOf(), ...names.map((id): Box => ({ id, label: id, kind: "code" }))],
      this.#entry === undefined ? edges : [{ from: entryId, to: this.#entry }, ...edges],
    );
  }

  /** @internal */
  get inputKeys(): string[] | undefined {
    return (
      this.#shape &&
      Object.entries(this.#shape).flatMap(([key, type]) => (type.safeParse(undefined).success ? [] : key))
    );
  }

  /** @internal */
  override get takenKeys(): string[] | undefined {
    return this.outputKeys;
  }

  /** @internal */
  override get outputKeys(): string[] | undefined {
    return this.#shape && Object.keys(this.#shape);
  }

  /** @internal */
  override get ownOptions(): z.ZodRawShape {
    return { maxSteps: maxStepsSchema, onNode: functionSchema.optional() };
  }

  /** @internal */
  perform(given?: RunInput, { onNode }: StateGraphRunOptions<State, Name> = {}): Performance {
    let state = given ? this.#checkedInput(given.input) : {};
    const most = given?.maxSteps ?? this.#maxSteps;
    const play = async (outer: GraphContext): Promise<void> => {
      const play = outer.serial();
      let from = play.origin;
      const guardListener = play.run.reporter.newGuard();
      const schema = withBase(firingSchema, () => state);
      for (let [name, step] = [this.#entry, 1]; name !== undefined; step++) {
        const node = this.#nodes.get(name);
        if (!node)
          throw new TroupeError(
            "INVALID_SAVE",
            `The saved run goes on to the node "${name}", which ${this.name} no longer has. Put it back.`,
          );
        if (step > most) {
          const remedy = "If it only needs longer, raise its maxSteps and resume.";
          throw new TroupeError(
            "STEP_LIMIT",
            `${this.name} did not come to an end within ${most} steps; ${name} was next. ${remedy}`,
            { node: name },
          );
        }
        const before = state;
        let after: Fields | undefined;
        const { update, next } = await play.node(`${name}#${step}`, from, node, schema, async (ctx) => {
          const returned = await node.run(before as never, ctx);
          // Each value once, so that a new item of a list is not taken for an old one that it happens to equal.
          const parsed = ctx.parsed.add(this.stateSchema, before, 1);
          const fields = this.#checkedUpdate(node, before, returned, parsed);
          const update = updatePatches(before, fields, play.run.secrets);
          after = applyPatch(before, { fields: update }) as Fields;
          if (this.#whole) check(this.#whole, after, "The state after it", "INVALID_GRAPH");
          return { update, next: await this.#nextAfter(node.name, after) };
        });
        state = after ?? (applyPatch(before, { fields: update }) as Fields);
        if (after && onNode) guardListener(() => onNode(name as Name, before as State, after as State));
        from = [play.idOf(name)];
        name = next;
      }
    };
    const checkNodes = (play: GraphContext): Promise<unknown> =>
      Promise.all(
        [...this.#nodes.values()]
          .filter(({ config }) => config)
          .map((node) => play.check(node).catch((error) => Promise.reject(play.withLocation(error, node.name)))),
      );
    return { findings: this.#findings(), check: checkNodes, play, result: () => ({ output: state }) };
  }

  async #nextAfter(name: string, state: Fields): Promise<string | undefined> {
    for (const { to, when } of this.#edges.get(name) ?? []) if (!when || (await when(state as never))) return to;
    return undefined;
  }

  #checkedInput(input: Fields): Fields {
    if (!this.#shape) return input;
    const parsed = checkOptions(z.object(this.#shape), input, `The state of ${this.name}`);
    if (this.#whole) check(this.#whole, parsed, `The state of ${this.name}`);
    return copyJson(parsed, "state", { freeze: true });
  }

  #checkedUpdate({ writes }: StateNode, before: Fields, returned: unknown, parsed: Parsed): Fields {
    const update = check(fieldsSchema, returned ?? {}, "What it returned");
    const valid = writes ?? (this.#shape && Object.keys(this.#shape));
    for (const [key, value] of valid ? Object.entries(update) : []) {
      if (!valid?.includes(key))
        throw new TroupeError(
          "INVALID_GRAPH",
          `It updates "${key}", and may update only ${listOf(valid ?? [])}.${didYouMean(key, valid ?? [])}`,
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
