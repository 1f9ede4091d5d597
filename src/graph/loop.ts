import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import {
  buildDiagram,
  chain,
  createPorts,
  type Diagram,
  entryId,
  exitId,
  type NestedNode,
} from "../diagram/diagram.js";
import { useSchema } from "../llm/middleware/types.js";
import { copyJson } from "../util/json.js";
import { check, checkOptions } from "../util/validate.js";
import { type CompiledGraph, compileGraph } from "./compile.js";
import { createDefinition, type EdgeEnd, Graph, type GraphOptions, graphOptionsSchema } from "./graph.js";
import type { GraphContext, NodeIdentity } from "./graph-context.js";
import { GraphDefinition, type GraphSite, type PreparedGraph } from "./graph-definition.js";
import { counterKeys, type Fields, fieldsSchema, type KeyMap, type Keys, mergeKeys, pick, toKeyMap } from "./keys.js";
import { type Condition, evaluateCondition } from "./nodes/switches.js";
import { Template } from "./nodes/template.js";
import { type ScheduleResult, Scheduler, stuckError } from "./scheduler.js";
import { functionSchema } from "./schemas.js";
import { edgeKeys, entry, exit, terminate } from "./topology.js";

/** The options of `new Loop()`. */
export interface LoopOptions extends GraphOptions {
  /** The maximum number of iterations. By default 10. `Infinity` needs a condition, or an edge to "terminate". */
  readonly maxIterations?: number;
  /** The controller's fields in the first iteration, in addition to the loop's input. */
  readonly initialMessages?: Fields;
  /** Evaluated between iterations, on the controller's fields. A model evaluates a condition that is a text. */
  readonly terminateCondition?: Condition | string;
  /** Settings for the model that evaluates `terminateCondition`. */
  readonly config?: ConfigInput;
}

export const loopOptionsSchema = graphOptionsSchema.extend({
  maxIterations: z
    .union([z.int().positive(), z.literal(Infinity)], "expected a whole number above 0, or Infinity")
    .optional(),
  initialMessages: fieldsSchema.optional(),
  terminateCondition: z
    .union([functionSchema, z.string().trim().min(1)], "expected a function or a sentence")
    .optional(),
  config: configInputSchema.optional(),
});
const verdictSchema = z.boolean();

/** A graph that repeats. Its controller merges each iteration's feedback into the input, and returns that at the end. */
export class Loop extends Graph {
  constructor(options: LoopOptions = {}) {
    checkOptions(loopOptionsSchema, options, `The loop ${options?.name ?? new.target.name}`, {
      extensible: new.target !== Loop,
    });
    if (new.target === Loop) check(useSchema.optional(), options.use, `The loop ${options.name ?? "Loop"}: use`);
    super(options);
  }

  /** Sends the controller's fields to a node at the start of each iteration. By default the field "message". */
  edgeFromController(to: EdgeEnd, keys?: Keys): this {
    return this.addEdge(entry, to, keys);
  }

  /** Sends a node's fields back to the controller, for the next iteration. By default the field "message". */
  edgeToController(from: EdgeEnd, keys?: Keys): this {
    return this.addEdge(from, exit, keys);
  }

  /** A message on this edge ends the loop. Nodes that are running finish, and no other starts. */
  edgeToTerminate(from: EdgeEnd, keys?: Keys): this {
    return this.addEdge(from, terminate, keys);
  }

  /** @internal */
  override [createDefinition](options: LoopOptions): GraphDefinition {
    return new LoopDefinition(this, options);
  }
}

/** @internal */
export class LoopDefinition extends GraphDefinition {
  override readonly isLoop = true;
  readonly #maxIterations: number;
  readonly #initial: Fields;
  readonly #condition: Condition | Template | undefined;
  readonly #identity: NodeIdentity;

  constructor(graph: { readonly name: string }, options: LoopOptions) {
    super(graph, options);
    const { maxIterations = 10, initialMessages = {}, terminateCondition, config } = options;
    this.#maxIterations = maxIterations;
    this.#initial = copyJson(initialMessages, "initialMessages", { freeze: true });
    this.#condition = typeof terminateCondition === "string" ? new Template(terminateCondition) : terminateCondition;
    this.#identity = { name: this.name, config };
  }

  /** The ids of its nodes start with its name, even when it is the outermost graph. */
  override diagram(): Diagram {
    const loop: NestedNode = { id: this.name, label: this.name, kind: "group", inside: super.diagram() };
    return buildDiagram([...createPorts(), loop], chain([entryId, loop.id, exitId]));
  }

  /** The controller is a step only if it has a condition to evaluate. */
  protected override get controller(): NestedNode {
    const label = "controller";
    return this.#condition ? { id: label, label, kind: "switch" } : { id: `<${label}>`, label, kind: "port" };
  }

  /** If no field is required, a text input goes to the field that is fed back. */
  override get inputKeys(): string[] {
    const needed = [...this.requiredKeys().keys()];
    return needed.length > 0 ? needed : [...super.requiredKeys().keys()].filter((name) => !(name in this.#initial));
  }

  protected override requiredKeys(): KeyMap {
    const fedBack = edgeKeys(this.topologyAt().edges.filter(({ to }) => to === exit));
    return new Map([...super.requiredKeys()].filter(([name]) => !fedBack.has(name) && !(name in this.#initial)));
  }

  protected override async checkNodes(compiled: CompiledGraph, context: GraphContext): Promise<void> {
    await super.checkNodes(compiled, context);
    if (this.#condition instanceof Template) await context.check(this.#identity);
  }

  protected override prepare(site: GraphSite): PreparedGraph {
    const { path, findings } = site;
    const condition = this.#condition;
    const topology = this.topologyAt(site);
    const source = mergeKeys([
      toKeyMap(Object.keys(this.#initial)),
      site.inputs,
      edgeKeys(topology.edges.filter(({ to }) => to === exit)),
    ]);
    const known = new Set([...site.attributes, ...counterKeys]);
    const options = {
      path,
      findings,
      attributes: known,
      parents: [...site.parents, this],
      exitReducers: this.exitReducers,
    };
    const compiled = compileGraph(topology, { ...options, outputs: site.outputs, source, isLoop: true });
    const nothing = new Set<string>();
    if (condition instanceof Template)
      condition.check({
        ...site,
        inputs: source,
        attributes: new Set([...known, ...compiled.writes]),
        existing: nothing,
        fallback: nothing,
      });
    if (this.#maxIterations === Infinity && !condition && !compiled.into.has(terminate))
      site.report("CYCLE", "never ends. Give it maxIterations, a terminateCondition or an edge to terminate.");

    const run: PreparedGraph["run"] = async (context, { input, from: first }, attributes) => {
      let from = first;
      const outer = pick(attributes.values, counterKeys);
      let message: Fields = Object.freeze({ ...this.#initial, ...input });
      const done = (): ScheduleResult => ({ output: message, from, unrouted: new Map() });
      try {
        for (let iteration = 1; ; iteration++) {
          const iterationContext = context.within(`${this.name}#${iteration}`);
          attributes.values = {
            ...attributes.values,
            current_iteration: iteration,
            max_iterations: this.#maxIterations === Infinity ? null : this.#maxIterations,
          };
          const result = await new Scheduler(iterationContext, compiled, { output: message, from }, attributes).run(
            this.exitReducers,
          );
          if (!result.output && !result.terminated)
            throw context.withLocation(stuckError(`the controller in iteration ${iteration}`, result), this.name);
          message = Object.freeze({ ...message, ...result.output, ...result.terminated });
          from = result.from;
          if (result.terminated || iteration === this.#maxIterations) return done();
          const received = { input: message, attributes: Object.freeze(attributes.values), fallback: {}, from };
          if (
            condition &&
            (await iterationContext.node("controller", from, this.#identity, verdictSchema, (ctx) =>
              evaluateCondition(ctx, condition, received),
            ))
          )
            return done();
        }
      } finally {
        const own = Object.keys(attributes.values).filter((name) => !counterKeys.includes(name));
        attributes.values = { ...pick(attributes.values, own), ...outer };
      }
    };
    return { compiled, provides: mergeKeys([source, edgeKeys(compiled.into.get(terminate))]), run };
  }
}
