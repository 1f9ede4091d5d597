import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { hasTransform, Parsed } from "../structured/parsed.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { check } from "../util/validate.js";
import { type Layout, reducerAdvice } from "./compile.js";
import type { GraphContext, TriggeredBy } from "./graph-context.js";
import { counterKeys, type Fields, type Key, pick } from "./keys.js";
import type { Outcome, Reducers, Settings } from "./node.js";
import { ParsedFields } from "./parsed-fields.js";
import { type Edge, entry, exit, terminate } from "./shape.js";

/** The attributes of one graph while it runs. */
export class Attributes {
  values: Fields;
  /** Those that its nodes have set. */
  written: Fields = {};

  constructor(values: Fields) {
    this.values = values;
  }

  seenBy({ pull, attributes }: Settings): Fields {
    return Object.freeze({
      ...attributes,
      ...(pull === "all" ? this.values : pick(this.values, [...pull.keys(), ...counterKeys])),
    });
  }

  takeFrom({ push }: Settings, { output, written }: Outcome): void {
    const known = (): Fields =>
      pick(
        output,
        Object.keys(this.values).filter((name) => !counterKeys.includes(name)),
      );
    const pushed = push === "all" ? (written ?? known()) : pick({ ...written, ...output }, push.keys());
    this.values = { ...this.values, ...pushed };
    this.written = { ...this.written, ...pushed };
  }
}

export interface Ending {
  /** What reached the exit, or undefined if every edge to it was skipped. */
  readonly output?: Fields;
  /** What reached `terminate`. */
  readonly broke?: Fields;
  /** The nodes that sent either. */
  readonly from: TriggeredBy;
  /** The switches that chose no route. */
  readonly unrouted: ReadonlyMap<string, Outcome>;
}

/** Runs a graph once, from its entry. Each node starts the moment that its own edges are settled. */
export async function pass(
  play: GraphContext,
  layout: Layout,
  source: Pick<Outcome, "output" | "from">,
  attributes: Attributes,
  exitReducers: Reducers,
): Promise<Ending> {
  const { fitted, into, outOf } = layout;
  const carried = new Map<Edge, Fields>();
  const senders = new Map<string, TriggeredBy | undefined>();
  const open = new Map([...into].map(([name, edges]) => [name, edges.length]));
  const started = new Set<string>();
  const running = new Set<Promise<void>>();
  const errors: unknown[] = [];
  const unrouted = new Map<string, Outcome>();
  const parsedFields = ParsedFields.of(play);
  let isBroken = false;

  function arrivedAt(name: string, reducers: Reducers): Fields | undefined {
    const edges = (into.get(name) ?? []).filter((edge) => carried.has(edge));
    try {
      return edges.length === 0
        ? undefined
        : joined(
            name,
            edges.map((edge) => carried.get(edge) as Fields),
            reducers,
          );
    } catch (error) {
      throw play.withLocation(error, name);
    }
  }

  function wakersOf(...names: string[]): TriggeredBy {
    const edges = names.flatMap((name) => into.get(name) ?? []).filter((edge) => carried.has(edge));
    return [...new Set(edges.flatMap(({ from }) => senders.get(from) ?? play.idOf(from)))];
  }

  function send(sender: string, outcome: Outcome): void {
    senders.set(sender, outcome.from);
    // A list and not recursion, since a skip may run down a long chain.
    const settled: [string, Outcome | undefined][] = [[sender, outcome]];
    for (const [from, sent] of settled) {
      const edges = outOf.get(from) ?? [];
      for (const edge of sent ? edges : []) {
        if (sent?.chosen && !sent.chosen.includes(edge.to) && !(edge.to === exit && sent.chosen.includes("controller")))
          continue;
        carried.set(edge, carry(edge, sent as Outcome));
        isBroken ||= edge.to === terminate;
      }
      for (const edge of edges) {
        const { to } = edge;
        open.set(to, (open.get(to) as number) - 1);
        const isReady = open.get(to) === 0 || (carried.has(edge) && fitted.get(to)?.node.settings.joinsAny);
        if (!isReady || !fitted.has(to) || started.has(to)) continue;
        started.add(to);
        if (into.get(to)?.some((each) => carried.has(each))) start(to);
        else settled.push([to, undefined]);
      }
    }
  }

  function carry({ from, keys }: Edge, { output }: Outcome): Fields {
    const gives = fitted.get(from)?.gives ?? layout.source;
    const defaults: Record<string, unknown> = {};
    const typed: Record<string, unknown> = {};
    try {
      for (const [name, { type }] of keys) {
        if (type && type !== gives.get(name)?.type && name in output)
          typed[name] = checked(name, output[name], type, gives.get(name));
        // A controller has none yet of what is fed back, and a switch only hands that on.
        if (name in output || (fitted.get(from)?.node.passesOn ?? from === entry)) continue;
        const absent = type?.safeParse(undefined);
        if (absent?.data !== undefined) {
          defaults[name] = absent.data;
          parsedFields.add(new Map([[name, { type }]]), defaults);
        }
        if (absent?.success) continue;
        if (type)
          throw new TroupeError(
            "INVALID_GRAPH",
            `It ended without its field "${name}". Give that a first value, or make its type optional.`,
          );
        play.run.reporter.warn(
          {},
          "GRAPH",
          `${from} ended without its field "${name}", so what follows goes on without it.`,
        );
      }
    } catch (error) {
      throw play.withLocation(error, from);
    }
    return { ...defaults, ...pick(output, keys.keys()), ...typed };
  }

  /** A field that its sender did not check against this type. The type transforms it only if no other has. */
  function checked(name: string, value: unknown, type: z.ZodType, sent?: Key): unknown {
    const parsed = parsedFields.addTo(new Parsed(), { [name]: value });
    const result = check(parsed.incremental(type), value, `Its field ${name}`, "INVALID_GRAPH");
    const isTransformed = parsedFields.typeOf(name, value) || (sent?.type && hasTransform(sent.type));
    if (isTransformed || !hasTransform(type) || result === undefined) return value;
    const fields = copyJson({ [name]: result }, "Its output", { freeze: true });
    parsedFields.add(new Map([[name, { type }]]), fields);
    return fields[name];
  }

  function start(name: string): void {
    if (isBroken) return;
    const work = fire(name).catch((error) => {
      play.fail(error);
      errors.push(error);
    });
    running.add(work);
    void work.then(() => running.delete(work));
  }

  /** What a node sees is read at once, so a resumed run shows it the same. */
  async function fire(name: string): Promise<void> {
    if (play.failure) throw play.failure.error;
    const { node, fire, gives } = fitted.get(name) as NonNullable<ReturnType<Layout["fitted"]["get"]>>;
    const input = arrivedAt(name, node.settings.reducers) ?? {};
    const outcome = await fire(play, {
      input,
      attributes: attributes.seenBy(node.settings),
      fallback: source.output,
      from: wakersOf(name),
    });
    // A switch and a graph only hand on what others have made.
    if (!node.passesOn && !("isLoop" in node)) parsedFields.add(gives, outcome.output);
    attributes.takeFrom(node.settings, outcome);
    for (const [inner, skipped] of outcome.unrouted ?? []) unrouted.set(`${name}.${inner}`, skipped);
    if (outcome.chosen?.length === 0 && !outcome.unrouted) unrouted.set(name, outcome);
    send(name, outcome);
  }

  try {
    send(entry, source);
  } finally {
    while (running.size > 0) await Promise.all(running);
  }
  play.run.throwMostSevere([...new Set(errors)]);
  return {
    output: arrivedAt(exit, exitReducers),
    broke: arrivedAt(terminate, exitReducers),
    from: wakersOf(exit, terminate),
    unrouted,
  };
}

function joined(name: string, messages: Fields[], reducers: Reducers): Fields {
  const gathered = new Map<string, unknown[]>();
  for (const [key, value] of messages.flatMap(Object.entries))
    (gathered.get(key) ?? (gathered.set(key, []).get(key) as unknown[])).push(value);
  const fields = [...gathered].map(([key, values]) => {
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

export function stuck(what: string, { unrouted }: Ending): TroupeError {
  for (const { reconsider } of unrouted.values()) reconsider?.();
  const why =
    unrouted.size > 0
      ? `no route was taken out of ${[...unrouted.keys()].join(" and ")}`
      : "every edge to it was skipped";
  return new TroupeError("GRAPH_STUCK", `Nothing reached ${what}: ${why}. Give the switch an "otherwise", and resume.`);
}
