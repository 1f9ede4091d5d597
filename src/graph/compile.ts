import { didYouMean, listOf } from "../util/validate.js";
import { counterKeys, type KeyMap } from "./keys.js";
import type { Fitted, GraphNode, Reducers, Site } from "./node.js";
import {
  type Edge,
  edgesBy,
  entry,
  exit,
  keysOn,
  keysToSend,
  type Shape,
  terminate,
  withTypesFromAhead,
} from "./shape.js";

/** A graph's nodes, each fitted to its edges. It is made anew for each run, and does not change. */
export interface Layout {
  readonly fitted: ReadonlyMap<string, Fitted & { readonly node: GraphNode }>;
  readonly into: ReadonlyMap<string, readonly Edge[]>;
  readonly outOf: ReadonlyMap<string, readonly Edge[]>;
  /** What the entry has to send. */
  readonly source: KeyMap;
  /** The attributes that its nodes may write. */
  readonly writes: ReadonlySet<string>;
  /** Whether it may end with nothing at its exit. */
  readonly maySkip: boolean;
}

export interface Surroundings extends Pick<Site, "path" | "parents" | "findings" | "attributes" | "outputs"> {
  readonly source: KeyMap;
  readonly exitReducers: Reducers;
  readonly isLoop: boolean;
}

/** Fits the nodes in the order in which they can run, and reports every mistake that can be seen before the run. */
export function layOut(shape: Shape, around: Surroundings): Layout {
  const [{ nodes }, edges] = [shape, withTypesFromAhead(shape, around)];
  const { findings, source, isLoop } = around;
  const [into, outOf] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  const pathOf = (name: string): string => (around.path ? `${around.path}.${name}` : name);
  const port = (name: string): string => (isLoop && name !== terminate && !nodes.has(name) ? "controller" : name);
  const reporter =
    (name: string): Site["report"] =>
    (code, problem, severity = "error") => {
      const node = pathOf(port(name));
      findings.push({ severity, code, node, message: `${node} ${problem}` });
    };
  const fitted = new Map<string, Fitted & { node: GraphNode }>();
  /** For each node that has been fitted: the attributes that there are once it has run, and whether it surely sends. */
  const after = new Map([[entry, { attributes: around.attributes, isSure: true }]]);
  const writes = new Set<string>();

  function checkSending(name: string, gives: KeyMap): void {
    for (const { to, keys } of outOf.get(name) ?? []) {
      for (const key of [...keys.keys()].filter((each) => !gives.has(each))) {
        const has = `${didYouMean(key, gives.keys())} It has ${listOf(gives.keys())}.`;
        reporter(name)("MISSING_FIELD", `has no field "${key}" for its edge to ${port(to)}.${has}`);
      }
    }
  }

  /** Two edges that surely both bring a field. Where a switch may rule one out, that is only known in the run. */
  function checkJoining(name: string, reducers: Reducers): void {
    const senders = new Map<string, string>();
    for (const { from, keys } of (into.get(name) ?? []).filter(
      (edge) => after.get(edge.from)?.isSure && !nodes.get(edge.from)?.passesOn,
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
    const brought = keysOn(nodes.has(name) ? into.get(name) : [exit, terminate].flatMap((end) => into.get(end) ?? []));
    for (const key of Object.keys(name === terminate ? {} : reducers).filter((each) => !brought.has(each)))
      reporter(name)(
        "MISSING_FIELD",
        `has a reducer for "${key}", which no edge brings.${didYouMean(key, brought.keys())}`,
      );
  }

  function fit(node: GraphNode): void {
    const { name, settings } = node;
    const report = reporter(name);
    const before = (into.get(name) ?? []).map(
      ({ from }) => after.get(from) as { attributes: ReadonlySet<string>; isSure: boolean },
    );
    const existing = new Set(
      [around.attributes, ...before.map(({ attributes }) => attributes)].flatMap((names) => [...names]),
    );
    const pulled =
      settings.pull === "all"
        ? [...existing]
        : [...settings.pull.keys(), ...counterKeys].filter((key) => existing.has(key));
    const [inputs, outputs] = [keysOn(into.get(name)), keysToSend(outOf.get(name))];
    const receivers = (outOf.get(name) ?? []).map(({ to }) => port(to));
    const attributes = new Set([...Object.keys(settings.attributes), ...pulled]);
    const site = {
      path: pathOf(name),
      inputs,
      outputs,
      receivers,
      attributes,
      existing,
      fallback: new Set(source.keys()),
      parents: around.parents,
      report,
      findings,
    };
    const result = node.fit(site);
    fitted.set(name, { ...result, node });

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
    checkSending(name, result.gives);
    if (!settings.joinsAny) checkJoining(name, settings.reducers);
    const pushed = settings.push === "all" ? [...(result.writes ?? [])] : [...settings.push.keys()];
    for (const key of settings.push === "all" ? [] : pushed) {
      if (counterKeys.includes(key))
        report("MISSING_FIELD", `pushes ${key}, which only a loop itself sets. Take it off pushKeys.`);
      else if (!result.gives.has(key) && !result.writes?.has(key))
        report("MISSING_FIELD", `pushes "${key}", which nothing in it makes.${didYouMean(key, result.writes ?? [])}`);
    }
    for (const key of [...pushed, ...(settings.push === "all" && !result.writes ? existing : [])]) writes.add(key);
    after.set(name, {
      attributes: new Set([...existing, ...pushed]),
      isSure: !result.maySkip && before.some(({ isSure }) => isSure),
    });
  }

  checkSending(entry, source);
  const waitingFor = new Map([...nodes.keys()].map((name) => [name, (into.get(name) ?? []).length]));
  const ready = [entry, ...[...waitingFor].filter(([, count]) => count === 0).map(([name]) => name)];
  for (const name of ready) {
    if (name !== entry) fit(nodes.get(name) as GraphNode);
    for (const { to } of outOf.get(name) ?? []) {
      waitingFor.set(to, (waitingFor.get(to) ?? 0) - 1);
      if (waitingFor.get(to) === 0) ready.push(to);
    }
  }
  const stuck = [...nodes.keys()].filter((name) => !fitted.has(name));
  if (stuck.length > 0) {
    const cycle = cycleAmong(new Set(stuck), into);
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
  checkJoining(exit, around.exitReducers);
  checkJoining(terminate, around.exitReducers);
  for (const { node } of fitted.values()) {
    const known = [...around.attributes, ...writes, ...Object.keys(node.settings.attributes)];
    for (const key of node.settings.pull === "all"
      ? []
      : [...node.settings.pull.keys()].filter((each) => !known.includes(each)))
      reporter(node.name)(
        "MISSING_FIELD",
        `pulls "${key}", which is no attribute of its graph.${didYouMean(key, known)}`,
        "warning",
      );
  }
  return { fitted, into, outOf, source, writes, maySkip: !into.get(exit)?.some(({ from }) => after.get(from)?.isSure) };
}

export function reducerAdvice(name: string, key: string): string {
  const option = name === exit || name === terminate ? "the graph's exitReducers" : "its reducers";
  return `Say how they become one in ${option}, as in { ${key}: "list" }, or rename one.`;
}

/** Each of these nodes waits for another of them, so walking backwards must come round. */
function cycleAmong(stuck: Set<string>, into: Layout["into"]): string[] {
  const walked = new Set<string>();
  let name = stuck.values().next().value as string;
  while (!walked.has(name)) {
    walked.add(name);
    name = into.get(name)?.find(({ from }) => stuck.has(from))?.from as string;
  }
  const names = [...walked];
  return [name, ...names.slice(names.indexOf(name)).reverse()];
}
