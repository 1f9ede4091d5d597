import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { hasTransform, ParsedValues } from "../structured/parsed.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { type CompiledGraph, type GraphMember, reducerAdvice } from "./compile.js";
import type { GraphContext, TriggeredBy } from "./graph-context.js";
import { counterKeys, type Fields, type Key, pick } from "./keys.js";
import type { NodeResult, NodeSettings, Reducers } from "./node.js";
import { ParsedFields } from "./parsed-fields.js";
import { type Edge, entry, exit, terminate } from "./topology.js";

const noFields: Fields = Object.freeze({});

/** The attributes of one graph while it runs. */
export class Attributes {
  /** Replaced on every change, so that nodes can share it. */
  values: Fields;
  /** The ones that its nodes have set. */
  written: Fields = {};

  constructor(values: Fields) {
    this.values = values;
  }

  visibleTo({ pull, attributes }: NodeSettings): Fields {
    const pulled = pull === "all" ? this.values : pick(this.values, [...pull.keys(), ...counterKeys]);
    return Object.freeze(Object.keys(attributes).length === 0 ? pulled : { ...attributes, ...pulled });
  }

  update({ push }: NodeSettings, { output, written }: NodeResult): void {
    const pushed =
      push === "all" ? (written ?? this.#existingIn(output)) : pick({ ...written, ...output }, push.keys());
    if (Object.keys(pushed).length === 0) return;
    this.values = { ...this.values, ...pushed };
    this.written = { ...this.written, ...pushed };
  }

  #existingIn(output: Fields): Fields {
    return pick(
      output,
      Object.keys(this.values).filter((name) => !counterKeys.includes(name)),
    );
  }
}

export interface ScheduleResult {
  /** What reached the exit, or undefined if every edge to it was skipped. */
  readonly output?: Fields;
  /** What reached `terminate`. */
  readonly terminated?: Fields;
  /** The nodes that sent either of them. */
  readonly from: TriggeredBy;
  /** The switches that chose no route. */
  readonly unrouted: ReadonlyMap<string, NodeResult>;
}

type Source = Pick<NodeResult, "output" | "from">;

/** Runs a graph once, from its entry. A node starts as soon as each of its edges has delivered or was skipped. */
export class Scheduler {
  readonly #context: GraphContext;
  readonly #graph: CompiledGraph;
  readonly #source: Source;
  readonly #attributes: Attributes;
  readonly #parsedFields: ParsedFields;
  readonly #delivered = new Map<Edge, Fields>();
  /** For the entry and for nested graphs: the nodes that really made their output. */
  readonly #senders = new Map<string, TriggeredBy>();
  /** How many of a node's incoming edges are still open. */
  readonly #openEdges = new Map<string, number>();
  readonly #started = new Set<string>();
  readonly #errors = new Set<unknown>();
  readonly #unrouted = new Map<string, NodeResult>();
  #running = 0;
  #onIdle: (() => void) | undefined;
  #isTerminated = false;

  constructor(context: GraphContext, graph: CompiledGraph, source: Source, attributes: Attributes) {
    this.#context = context;
    this.#graph = graph;
    this.#source = source;
    this.#attributes = attributes;
    this.#parsedFields = ParsedFields.of(context);
  }

  async run(exitReducers: Reducers): Promise<ScheduleResult> {
    try {
      this.#send(entry, this.#source);
    } finally {
      if (this.#running > 0)
        await new Promise<void>((resolve) => {
          this.#onIdle = resolve;
        });
    }
    this.#context.run.throwMostSevere([...this.#errors]);
    const [toExit, toTerminate] = [this.#deliveredTo(exit), this.#deliveredTo(terminate)];
    return {
      output: toExit.length > 0 ? this.#join(exit, toExit, exitReducers) : undefined,
      terminated: toTerminate.length > 0 ? this.#join(terminate, toTerminate, exitReducers) : undefined,
      from: this.#triggeredBy([...toExit, ...toTerminate]),
      unrouted: this.#unrouted,
    };
  }

  /** It never rejects. The node's input and attributes are read before any await, so that a resume sees the same. */
  async #runNode(name: string, { definition, compiled }: GraphMember, edges: readonly Edge[]): Promise<void> {
    const context = this.#context;
    const { settings } = definition;
    this.#running++;
    try {
      if (context.failure) throw context.failure.error;
      const result = await compiled.execute(context, {
        input: this.#join(name, edges, settings.reducers),
        attributes: this.#attributes.visibleTo(settings),
        fallback: this.#source.output,
        from: this.#triggeredBy(edges),
      });
      // A switch and a nested graph only forward what other nodes have made.
      if (!definition.forwardsInput && !definition.isGraph) this.#parsedFields.add(compiled.provides, result.output);
      this.#attributes.update(settings, result);
      if (result.unrouted)
        for (const [inner, skipped] of result.unrouted) this.#unrouted.set(`${name}.${inner}`, skipped);
      else if (result.chosen?.length === 0) this.#unrouted.set(name, result);
      this.#send(name, result);
    } catch (error) {
      // Deferred, so that the nodes that became ready together with this one still start.
      await undefined;
      context.fail(error);
      this.#errors.add(error);
    } finally {
      if (--this.#running === 0) this.#onIdle?.();
    }
  }

  #send(sender: string, result: NodeResult): void {
    const { members, into, outOf } = this.#graph;
    const { chosen } = result;
    if (result.from) this.#senders.set(sender, result.from);
    for (const edge of outOf.get(sender) ?? []) {
      if (chosen && !chosen.includes(edge.to) && !(edge.to === exit && chosen.includes("controller"))) continue;
      this.#delivered.set(edge, this.#fieldsFor(edge, result.output));
      this.#isTerminated ||= edge.to === terminate;
    }
    // A list instead of recursion, because a skip can propagate down a long chain.
    const finished = [sender];
    for (const from of finished) {
      for (const edge of outOf.get(from) ?? []) {
        const { to } = edge;
        const member = members.get(to);
        if (!member || this.#started.has(to)) continue;
        const open = (this.#openEdges.get(to) ?? (into.get(to) as Edge[]).length) - 1;
        if (open > 0 && !(member.definition.settings.joinsOnAny && this.#delivered.has(edge))) {
          this.#openEdges.set(to, open);
          continue;
        }
        this.#started.add(to);
        const edges = this.#deliveredTo(to);
        if (edges.length === 0) finished.push(to);
        else if (!this.#isTerminated) void this.#runNode(to, member, edges);
      }
    }
  }

  #deliveredTo(name: string): Edge[] {
    return this.#graph.into.get(name)?.filter((edge) => this.#delivered.has(edge)) ?? [];
  }

  #triggeredBy(edges: readonly Edge[]): TriggeredBy {
    const sendersOn = ({ from }: Edge): TriggeredBy => this.#senders.get(from) ?? [this.#context.idOf(from)];
    return edges.length === 1 ? sendersOn(edges[0] as Edge) : [...new Set(edges.flatMap(sendersOn))];
  }

  #join(name: string, edges: readonly Edge[], reducers: Reducers): Fields {
    const messages = edges.map((edge) => this.#delivered.get(edge) as Fields);
    if (messages.length === 1 && Object.keys(reducers).length === 0) return Object.freeze(messages[0] as Fields);
    try {
      return reduceFields(name, messages, reducers);
    } catch (error) {
      throw this.#context.withLocation(error, name);
    }
  }

  /** The part of an output that an edge carries, checked against the edge's types. */
  #fieldsFor({ from, keys }: Edge, output: Fields): Fields {
    if (keys.size === 0) return noFields;
    const sender = this.#graph.members.get(from);
    const provides = sender?.compiled.provides ?? this.#graph.source;
    // In the first iteration a controller lacks the fields that are fed back, and so does a switch that forwards them.
    const mayLackFields = sender ? sender.definition.forwardsInput : true;
    const fields: Record<string, unknown> = pick(output, keys.keys());
    let defaults: Fields | undefined;
    try {
      for (const [name, { type }] of keys) {
        if (name in output) {
          const sent = provides.get(name);
          if (type && type !== sent?.type) fields[name] = this.#checkField(name, output[name], type, sent);
        } else if (!mayLackFields) defaults = { ...defaults, ...this.#defaultFor(from, name, type) };
      }
    } catch (error) {
      throw this.#context.withLocation(error, from);
    }
    return defaults ? { ...defaults, ...fields } : fields;
  }

  /** For a field that is missing from an output: its type's default, if there is one. */
  #defaultFor(from: string, name: string, type: z.ZodType | undefined): Fields | undefined {
    if (!type) {
      const message = `${from} ended without its field "${name}", so what follows goes on without it.`;
      return void this.#context.run.reporter.warn({}, "GRAPH", message);
    }
    const { success, data } = type.safeParse(undefined);
    if (!success)
      throw new TroupeError(
        "INVALID_GRAPH",
        `It ended without its field "${name}". Give that a first value, or make its type optional.`,
      );
    if (data === undefined) return undefined;
    this.#parsedFields.add(new Map([[name, { type }]]), { [name]: data });
    return { [name]: data };
  }

  /** Checks a field that its sender did not check against this type. The type transforms it only if no other has. */
  #checkField(name: string, value: unknown, type: z.ZodType, sent?: Key): unknown {
    const parsedFields = this.#parsedFields;
    const parsed = parsedFields.addTo(new ParsedValues(), { [name]: value });
    const result = check(parsed.incremental(type), value, `Its field ${name}`, "INVALID_GRAPH");
    const isTransformed = parsedFields.typeOf(name, value) || (sent?.type && hasTransform(sent.type));
    if (isTransformed || !hasTransform(type) || result === undefined) return value;
    const fields = copyJson({ [name]: result }, "Its output", { freeze: true });
    parsedFields.add(new Map([[name, { type }]]), fields);
    return fields[name];
  }
}

function reduceFields(name: string, messages: readonly Fields[], reducers: Reducers): Fields {
  const valuesByKey = new Map<string, unknown[]>();
  for (const message of messages) {
    for (const key of Object.keys(message)) {
      const values = valuesByKey.get(key);
      if (values) values.push(message[key]);
      else valuesByKey.set(key, [message[key]]);
    }
  }
  const fields = [...valuesByKey].map(([key, values]) => {
    const reducer = Object.hasOwn(reducers, key) ? reducers[key] : undefined;
    if (reducer === "list") return [key, Object.freeze(values)];
    if (reducer) return [key, copyJson(reducer(values as never[]), `The reduced ${key}`, { freeze: true })];
    if (values.every((value) => value === values[0] || isDeepStrictEqual(value, values[0]))) return [key, values[0]];
    throw new TroupeError(
      "INVALID_GRAPH",
      `${values.length} edges brought different values of "${key}". ${reducerAdvice(name, key)}`,
    );
  });
  return Object.freeze(Object.fromEntries(fields));
}

/** The error for a run in which nothing reached `what`. It also discards the results of the switches that caused it. */
export function stuckError(what: string, { unrouted }: ScheduleResult): TroupeError {
  for (const { discardResult } of unrouted.values()) discardResult?.();
  const why =
    unrouted.size > 0
      ? `no route was taken out of ${[...unrouted.keys()].join(" and ")}`
      : "every edge to it was skipped";
  return new TroupeError("GRAPH_STUCK", `Nothing reached ${what}: ${why}. Give the switch an "otherwise", and resume.`);
}
