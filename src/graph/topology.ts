import { z } from "zod";
import { type Key, type KeyMap, mergeKeys } from "./keys.js";
import { type GraphNode, nodeKey, type Reducers } from "./node.js";

/** In a loop, the first two are its controller. */
export const [entry, exit, terminate] = ["entry", "exit", "terminate"];

export interface Edge {
  readonly from: string;
  readonly to: string;
  readonly keys: KeyMap;
}

export interface Topology {
  readonly nodes: ReadonlyMap<string, GraphNode>;
  readonly edges: readonly Edge[];
}

export function edgesBy(edges: readonly Edge[], end: "from" | "to"): Map<string, Edge[]> {
  const grouped = new Map<string, Edge[]>();
  for (const edge of edges) {
    const group = grouped.get(edge[end]);
    if (group) group.push(edge);
    else grouped.set(edge[end], [edge]);
  }
  return grouped;
}

export function edgeKeys(edges: readonly Edge[] = []): KeyMap {
  return edges.length === 1 ? (edges[0] as Edge).keys : mergeKeys(edges.map(({ keys }) => keys));
}

/**
 * Hints at the type that an untyped field must have behind a switch or the exit. Where only some values get there,
 * as past a condition or after a loop, it hints at the kind alone: a model held to the bounds would be made to pass.
 */
export function withTypeHints(
  { nodes, edges }: Topology,
  ahead: { outputs: KeyMap; exitReducers: Reducers; isLoop: boolean },
): readonly Edge[] {
  if (!hasTypes(ahead.outputs) && !edges.some(({ keys }) => hasTypes(keys))) return edges;
  const outOf = edgesBy(edges, "from");
  function typeOn({ to, keys }: Edge, name: string, visited: string[] = []): Key["type"] {
    const [own, node] = [keys.get(name)?.type, nodes.get(to)?.[nodeKey]];
    if (own || Object.hasOwn(node?.settings.reducers ?? ahead.exitReducers, name)) return own;
    if (!node) {
      const { type, hint } = ahead.outputs.get(name) ?? {};
      return ahead.isLoop ? withoutBounds(type ?? hint) : (type ?? hint);
    }
    if (!node.forwardsInput || visited.includes(to)) return undefined;
    const onward = (outOf.get(to) ?? []).map((edge) =>
      edge.keys.has(name) ? typeOn(edge, name, [...visited, to]) : undefined,
    );
    return onward.every((type) => type === onward[0]) ? onward[0] : withoutBounds(onward.find(Boolean));
  }
  return edges.map((edge) => {
    const hinted = [...edge.keys].map(([name, key]): [string, Key] => {
      const hint = key.type ? undefined : typeOn(edge, name);
      return [name, hint ? { ...key, hint } : key];
    });
    return { ...edge, keys: new Map(hinted) };
  });
}

function hasTypes(keys: KeyMap): boolean {
  for (const { type, hint } of keys.values()) if (type ?? hint) return true;
  return false;
}

function withoutBounds(type: z.ZodType | undefined): z.ZodType | undefined {
  if (type?.type === "number") return (type as z.ZodNumber).isInt ? z.int() : z.number();
  if (type?.type === "array") return z.array((type as z.ZodArray<z.ZodType>).element);
  return type?.type === "boolean" || type?.type === "object" ? type : undefined;
}

/** The keys of a node's outgoing edges. A field that several of them type must satisfy all. */
export function keysToSend(edges: readonly Edge[] = []): KeyMap {
  if (edges.length < 2) return edgeKeys(edges);
  return new Map(
    [...edgeKeys(edges)].map(([name, key]) => {
      const others = new Set(
        edges.flatMap(({ keys }) => keys.get(name)?.type ?? []).filter((type) => type !== key.type),
      );
      if (!key.type || others.size === 0) return [name, key];
      // An object drops the keys that it does not know, so the others could not check what it has left.
      const all = [...others, key.type];
      if (all.every(({ type }) => type === "object"))
        return [name, { ...key, type: z.object(Object.assign({}, ...all.map((each) => (each as z.ZodObject).shape))) }];
      const type = key.type.superRefine((value, issues) => {
        for (const other of others)
          for (const { message } of other.safeParse(value).error?.issues ?? []) issues.addIssue(message);
      });
      return [name, { ...key, type }];
    }),
  );
}
