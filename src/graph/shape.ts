import { type Key, type KeyMap, mergeKeys } from "./keys.js";
import type { GraphNode } from "./node.js";

/** In a loop, the first two are its controller. */
export const [entry, exit, terminate] = ["entry", "exit", "terminate"];

export interface Edge {
  readonly from: string;
  readonly to: string;
  readonly keys: KeyMap;
}

export interface Shape {
  readonly nodes: ReadonlyMap<string, GraphNode>;
  readonly edges: readonly Edge[];
}

export function edgesBy(edges: readonly Edge[], end: "from" | "to"): Map<string, Edge[]> {
  const grouped = new Map<string, Edge[]>();
  for (const edge of edges)
    (grouped.get(edge[end]) ?? (grouped.set(edge[end], []).get(edge[end]) as Edge[])).push(edge);
  return grouped;
}

export function keysOn(edges: readonly Edge[] = []): KeyMap {
  return mergeKeys(edges.map(({ keys }) => keys));
}

/** An untyped field gets the type that it must have behind a switch or the exit, so that its maker is asked for that. */
export function withTypesFromAhead({ nodes, edges }: Shape, outputs: KeyMap): Edge[] {
  const outOf = edgesBy(edges, "from");
  function typeOn({ to, keys }: Edge, name: string, passed: string[] = []): Key["type"] {
    const own = keys.get(name)?.type;
    if (own || !nodes.has(to)) return own ?? outputs.get(name)?.type;
    if (!nodes.get(to)?.passesOn || passed.includes(to)) return undefined;
    const onward = (outOf.get(to) ?? []).filter((edge) => edge.keys.has(name));
    const types = new Set(onward.flatMap((edge) => typeOn(edge, name, [...passed, to]) ?? []));
    return types.size === 1 ? [...types][0] : undefined;
  }
  return edges.map((edge) => ({
    ...edge,
    keys: mergeKeys([
      edge.keys,
      new Map(
        [...edge.keys.keys()].flatMap((name) => {
          const type = typeOn(edge, name);
          return type ? [[name, { type }] as const] : [];
        }),
      ),
    ]),
  }));
}

/** The keys of a node's outgoing edges. A field that several of them type must satisfy all. */
export function keysToSend(edges: readonly Edge[] = []): KeyMap {
  return new Map(
    [...keysOn(edges)].map(([name, key]) => {
      const others = new Set(
        edges.flatMap(({ keys }) => keys.get(name)?.type ?? []).filter((type) => type !== key.type),
      );
      if (!key.type || others.size === 0) return [name, key];
      const type = key.type.superRefine((value, issues) => {
        for (const other of others)
          for (const { message } of other.safeParse(value).error?.issues ?? []) issues.addIssue(message);
      });
      return [name, { ...key, type }];
    }),
  );
}
