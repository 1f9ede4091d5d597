import { didYouMean, listOf } from "../util/validate.js";
import { counterKeys, type KeyMap } from "./keys.js";
import {
  type CompiledNode,
  type GraphNode,
  type NodeDefinition,
  type NodeSite,
  nodeKey,
  type Reducers,
} from "./node.js";
import {
  type Edge,
  edgeKeys,
  edgesBy,
  entry,
  exit,
  keysToSend,
  type Topology,
  terminate,
  withTypeHints,
} from "./topology.js";

export interface GraphMember {
  readonly definition: NodeDefinition;
  readonly compiled: CompiledNode;
}

/** What is known to hold once a node has run. */
interface Guarantees {
  readonly attributes: ReadonlySet<string>;
  readonly alwaysSends: boolean;
}

/** A graph's nodes, each fitted to its edges. It is made anew for each run, and does not change. */
export interface CompiledGraph {
  readonly members: ReadonlyMap<string, GraphMember>;
  readonly into: ReadonlyMap<string, readonly Edge[]>;
  readonly outOf: ReadonlyMap<string, readonly Edge[]>;
  /** What the entry has to send. */
  readonly source: KeyMap;
  /** The attributes that its nodes may write. */
  readonly writes: ReadonlySet<string>;
  /** Whether it may end with nothing at its exit. */
  readonly maySkip: boolean;
}

export interface CompileOptions extends Pick<NodeSite, "path" | "parents" | "findings" | "attributes" | "outputs"> {
  readonly source: KeyMap;
  readonly exitReducers: Reducers;
  readonly isLoop: boolean;
}

/** Fits the nodes in the order in which they can run, and reports every mistake that can be seen before the run. */
export function compileGraph(shape: Topology, options: CompileOptions): CompiledGraph {
  const [{ nodes }, edges] = [shape, withTypeHints(shape, options)];
  const { findings, source, isLoop } = options;
  const [into, outOf] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  const pathOf = (name: string): string => (options.path ? `${options.path}.${name}` : name);
  const port = (name: string): string => (isLoop && name !== terminate && !nodes.has(name) ? "controller" : name);
  const reporter =
    (name: string): NodeSite["report"] =>
    (code, problem, severity = "error") => {
      const node = pathOf(port(name));
      findings.push({ severity, code, node, message: `${node} ${problem}` });
    };
  const members = new Map<string, GraphMember>();
  /** For each node that has been fitted: the attributes that there are once it has run, and whether it surely sends. */
  const after = new Map<string, Guarantees>([[entry, { attributes: options.attributes, alwaysSends: true }]]);
  const writes = new Set<string>();
  const fallback = new Set(source.keys());

  function checkSending(name: string, provides: KeyMap): void {
    for (const { to, keys } of outOf.get(name) ?? []) {
      for (const key of keys === provides ? [] : keys.keys()) {
        if (provides.has(key)) continue;
        const has = `${didYouMean(key, provides.keys())} It has ${listOf(provides.keys())}.`;
        reporter(name)("MISSING_FIELD", `has no field "${key}" for its edge to ${port(to)}.${has}`);
      }
    }
  }

  /** Two edges that surely both bring a field. Where a switch may rule one out, that is only known in the run. */
  function checkJoining(name: string, reducers: Reducers): void {
    const incoming = into.get(name) ?? [];
    if (incoming.length < 2 && Object.keys(reducers).length === 0) return;
    const senders = new Map<string, string>();
    for (const { from, keys } of incoming.filter(
      (edge) => after.get(edge.from)?.alwaysSends && !nodes.get(edge.from)?.[nodeKey].forwardsInput,
    )) {
      for (const key of keys.keys()) {
        const other = senders.get(key);
        if (other !== undefined && !Object.hasOwn(reducers, key))
          reporter(name)(
            "AMBIGUOUS_FIELD",
            `gets "${key}" from both ${port(other)} and ${from}. ${reducerAdvice(name, key)}`,
          );
        senders.set(key, other === undefined ? from : other);
      }
    }
    const brought = edgeKeys(
      nodes.has(name) ? into.get(name) : [exit, terminate].flatMap((end) => into.get(end) ?? []),
    );
    for (const key of Object.keys(name === terminate ? {} : reducers).filter((each) => !brought.has(each)))
      reporter(name)(
        "MISSING_FIELD",
        `has a reducer for "${key}", which no edge brings.${didYouMean(key, brought.keys())}`,
      );
  }

  function compileNode(name: string, definition: NodeDefinition): void {
    const { settings } = definition;
    const report = reporter(name);
    const before = (into.get(name) ?? []).map(({ from }) => after.get(from) as Guarantees);
    const existing = before.reduce((names, { attributes }) => union(names, attributes), options.attributes);
    const pulled =
      settings.pull === "all"
        ? existing
        : new Set([...settings.pull.keys(), ...counterKeys].filter((key) => existing.has(key)));
    const receivers = (outOf.get(name) ?? []).map(({ to }) => port(to));
    const attributes = union(pulled, Object.keys(settings.attributes));
    const site = {
      path: pathOf(name),
      inputs: edgeKeys(into.get(name)),
      outputs: keysToSend(outOf.get(name)),
      receivers,
      attributes,
      existing,
      fallback,
      parents: options.parents,
      report,
      findings,
    };
    const result = definition.compile(site);
    members.set(name, { definition, compiled: result });

    if (before.length === 0)
      report(
        "UNREACHABLE",
        `has no edge that leads to it, so it never runs. Add one from ${port(entry)} or from a node.`,
      );
    if (receivers.length === 0)
      report(
        "DEAD_END",
        `has no edge that leads on. Add one to ${port(exit)} or to a node; [] is an edge with no fields.`,
      );
    checkSending(name, result.provides);
    if (!settings.joinsOnAny) checkJoining(name, settings.reducers);
    const pushed = settings.push === "all" ? [...(result.writes ?? [])] : [...settings.push.keys()];
    for (const key of settings.push === "all" ? [] : pushed) {
      if (counterKeys.includes(key))
        report("MISSING_FIELD", `pushes ${key}, which only a loop itself sets. Take it off pushKeys.`);
      else if (!result.provides.has(key) && !result.writes?.has(key))
        report("MISSING_FIELD", `pushes "${key}", which nothing in it makes.${didYouMean(key, result.writes ?? [])}`);
    }
    for (const key of settings.push === "all" && !result.writes ? existing : pushed) writes.add(key);
    after.set(name, {
      attributes: union(existing, pushed),
      alwaysSends: !result.maySkip && before.some(({ alwaysSends }) => alwaysSends),
    });
  }

  checkSending(entry, source);
  const waitingFor = new Map<string, number>();
  const ready = [entry];
  for (const name of nodes.keys()) {
    const count = into.get(name)?.length ?? 0;
    waitingFor.set(name, count);
    if (count === 0) ready.push(name);
  }
  for (const name of ready) {
    if (name !== entry) compileNode(name, (nodes.get(name) as GraphNode)[nodeKey]);
    for (const { to } of outOf.get(name) ?? []) {
      waitingFor.set(to, (waitingFor.get(to) ?? 0) - 1);
      if (waitingFor.get(to) === 0) ready.push(to);
    }
  }
  const blocked = [...nodes.keys()].filter((name) => !members.has(name));
  if (blocked.length > 0) {
    const cycle = findCycle(new Set(blocked), into);
    reporter(cycle[0] as string)(
      "CYCLE",
      `is in a cycle: ${cycle.join(" → ")}. Put what repeats into a Loop, whose edges go back to its controller.`,
    );
  }
  if (!into.has(exit))
    reporter(exit)(
      "DEAD_END",
      `has no edge that leads to it. Add one with ${isLoop ? "edgeToController" : "edgeToExit"}().`,
    );
  checkJoining(exit, options.exitReducers);
  checkJoining(terminate, options.exitReducers);
  for (const { definition } of members.values()) {
    const { pull, attributes } = definition.settings;
    if (pull === "all" || pull.size === 0) continue;
    const known = [...options.attributes, ...writes, ...Object.keys(attributes)];
    for (const key of [...pull.keys()].filter((each) => !known.includes(each)))
      reporter(definition.name)(
        "MISSING_FIELD",
        `pulls "${key}", which is no attribute of its graph.${didYouMean(key, known)}`,
        "warning",
      );
  }
  return {
    members,
    into,
    outOf,
    source,
    writes,
    maySkip: !into.get(exit)?.some(({ from }) => after.get(from)?.alwaysSends),
  };
}

/** It returns `names` itself if nothing is new, so that most nodes share one set. */
function union(names: ReadonlySet<string>, others: Iterable<string>): ReadonlySet<string> {
  for (const name of others) if (!names.has(name)) return new Set([...names, ...others]);
  return names;
}

export function reducerAdvice(name: string, key: string): string {
  const option = name === exit || name === terminate ? "the graph's exitReducers" : "its reducers";
  return `Say how they become one in ${option}, as in { ${key}: "list" }, or rename one.`;
}

/** Each of these nodes waits for another of them, so walking backwards must come round. */
function findCycle(blocked: Set<string>, into: CompiledGraph["into"]): string[] {
  const walked = new Set<string>();
  let name = blocked.values().next().value as string;
  while (!walked.has(name)) {
    walked.add(name);
    name = into.get(name)?.find(({ from }) => blocked.has(from))?.from as string;
  }
  const names = [...walked];
  return [name, ...names.slice(names.indexOf(name)).reverse()];
}
