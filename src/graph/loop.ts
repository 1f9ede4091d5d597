import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { type Box, chain, type Diagram, diagramOf, entryId, exitId, portsOf } from "../diagram/diagram.js";
import { copyJson } from "../util/json.js";
import { checkOptions } from "../util/validate.js";
import { type Layout, layOut } from "./compile.js";
import { functionSchema } from "./flow.js";
import { type End, type Frame, Graph, type GraphOptions, graphOptionsSchema, type Prepared } from "./graph.js";
import type { GraphContext, NodeIdentity } from "./graph-context.js";
import { counterKeys, type Fields, fieldsSchema, type KeyMap, type Keys, keyMapOf, mergeKeys, pick } from "./keys.js";
import { type Ending, pass, stuck } from "./scheduler.js";
import { entry, exit, keysOn, terminate } from "./shape.js";
import { type Condition, holds } from "./switches.js";
import { Template } from "./template.js";

export interface LoopOptions extends GraphOptions {
  /** By default 10. `Infinity` needs a condition, or an edge to "terminate". */
  readonly maxIterations?: number;
  /** What the controller has for the first iteration, besides the loop's input. */
  readonly initialMessages?: Fields;
  /** Judged between iterations, on the controller's fields. One in words is judged by a model. */
  readonly terminateCondition?: Condition | string;
  /** For that model. */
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

/** A graph that repeats. Its controller keeps the loop's input, lays each iteration's feedback over it, and gives that in the end. */
export class Loop extends Graph {
  readonly #most: number;
  readonly #initial: Fields;
  readonly #condition: Condition | Template | undefined;
  readonly #judge: NodeIdentity;

  constructor(options: LoopOptions = {}) {
    checkOptions(loopOptionsSchema, options, `The loop ${options?.name ?? new.target.name}`, {
      extensible: new.target !== Loop,
    });
    super(options);
    const { maxIterations = 10, initialMessages = {}, terminateCondition, config } = options;
    this.#most = maxIterations;
    this.#initial = copyJson(initialMessages, "initialMessages", { freeze: true });
    this.#condition = typeof terminateCondition === "string" ? new Template(terminateCondition) : terminateCondition;
    this.#judge = { name: this.name, config };
  }

  edgeFromController(to: End, keys?: Keys): this {
    return this.addEdge(entry, to, keys);
  }

  edgeToController(from: End, keys?: Keys): this {
    return this.addEdge(from, exit, keys);
  }

  /** A message on this edge ends the loop. Nodes that are running finish, and no other starts. */
  edgeToTerminate(from: End, keys?: Keys): this {
    return this.addEdge(from, terminate, keys);
  }

  /** @internal */
  override get isLoop(): boolean {
    return true;
  }

  /** @internal Even when it runs alone, its nodes lie below its name. */
  override diagram(): Diagram {
    const loop: Box = { id: this.name, label: this.name, kind: "group", inside: super.diagram() };
    return diagramOf([...portsOf(), loop], chain([entryId, loop.id, exitId]));
  }

  /** @internal It fires only to judge a condition. */
  protected override get controller(): Box {
    const label = "controller";
    return this.#condition ? { id: label, label, kind: "switch" } : { id: `<${label}>`, label, kind: "port" };
  }

  /** @internal If it needs nothing, text is for what goes round in it. */
  override get inputKeys(): string[] {
    const needed = [...this.needs().keys()];
    return needed.length > 0 ? needed : [...super.needs().keys()].filter((name) => !(name in this.#initial));
  }

  /** @internal */
  protected override needs(): KeyMap {
    const fedBack = keysOn(
      this.shapeAt({ inputs: new Map(), outputs: new Map() }).edges.filter(({ to }) => to === exit),
    );
    return new Map([...super.needs()].filter(([name]) => !fedBack.has(name) && !(name in this.#initial)));
  }

  /** @internal */
  protected override async checkNodes(layout: Layout, play: GraphContext): Promise<void> {
    await super.checkNodes(layout, play);
    if (this.#condition instanceof Template) await play.check(this.#judge);
  }

  /** @internal */
  protected override prepare(site: Frame): Prepared {
    const { path, findings } = site;
    const condition = this.#condition;
    const shape = this.shapeAt(site);
    const source = mergeKeys([
      keyMapOf(Object.keys(this.#initial)),
      site.inputs,
      keysOn(shape.edges.filter(({ to }) => to === exit)),
    ]);
    const known = new Set([...site.attributes, ...counterKeys]);
    const around = {
      path,
      findings,
      attributes: known,
      parents: [...site.parents, this],
      exitReducers: this.exitReducers,
    };
    const layout = layOut(shape, { ...around, outputs: site.outputs, source, isLoop: true });
    const nothing = new Set<string>();
    if (condition instanceof Template)
      condition.check({
        ...site,
        inputs: source,
        attributes: new Set([...known, ...layout.writes]),
        existing: nothing,
        fallback: nothing,
      });
    if (this.#most === Infinity && !condition && !layout.into.has(terminate))
      site.report("CYCLE", "never ends. Give it maxIterations, a terminateCondition or an edge to terminate.");

    const run: Prepared["run"] = async (play, input, first, attributes) => {
      let from = first;
      const outer = pick(attributes.values, counterKeys);
      let message: Fields = Object.freeze({ ...this.#initial, ...input });
      const done = (): Ending => ({ output: message, from, unrouted: new Map() });
      try {
        for (let iteration = 1; ; iteration++) {
          const round = play.within(`${this.name}#${iteration}`);
          attributes.values = {
            ...attributes.values,
            current_iteration: iteration,
            max_iterations: this.#most === Infinity ? null : this.#most,
          };
          const ending = await pass(round, layout, { output: message, from }, attributes, this.exitReducers);
          if (!ending.output && !ending.broke)
            throw play.withLocation(stuck(`the controller in iteration ${iteration}`, ending), this.name);
          message = Object.freeze({ ...message, ...ending.output, ...ending.broke });
          from = ending.from;
          if (ending.broke || iteration === this.#most) return done();
          const arrival = { input: message, attributes: Object.freeze(attributes.values), fallback: {}, from };
          if (
            condition &&
            (await round.node("controller", from, this.#judge, verdictSchema, (ctx) => holds(ctx, condition, arrival)))
          )
            return done();
        }
      } finally {
        const own = Object.keys(attributes.values).filter((name) => !counterKeys.includes(name));
        attributes.values = { ...pick(attributes.values, own), ...outer };
      }
    };
    return { layout, gives: mergeKeys([source, keysOn(layout.into.get(terminate))]), run };
  }
}
