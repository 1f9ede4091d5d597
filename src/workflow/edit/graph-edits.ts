// What the editor does to a graph. `graph` is the place of the file's graph, or of one that is written inside a node.
import { TroupeError } from "../../util/errors.js";
import type { Place } from "./place.js";
import type { Edit } from "./slot-change.js";
import { toValue } from "./value.js";

/** The places of a graph's nodes. */
export const nodesOf = (graph: Place): Place[] => graph.field("nodes").elements.filter(({ isMap }) => isMap);
/** The places of a graph's edges. */
export const edgesOf = (graph: Place): Place[] => graph.field("edges").elements.filter(({ isMap }) => isMap);
/** The id of a node. */
export const idOf = (node: Place): string => node.field("id").text;
/** The places of an edge's `from` and `to`. */
export const endsOf = (edge: Place): [from: Place, to: Place] => [edge.field("from"), edge.field("to")];

const removal = (places: readonly Place[]): Edit[] => places.toReversed().map(({ path }) => ({ path }));
const listed = (graph: Place, list: "start" | "end", id: string): Place[] =>
  graph.field(list).elements.filter(({ text }) => text === id);
/** If so, the edges that name the id are the other node's too. */
const sharesId = (graph: Place, node: Place): boolean =>
  nodesOf(graph).filter((other) => idOf(other) === idOf(node)).length > 1;

/** Adds a node with an id that is free. The first node of a graph is its start. */
export function addNode(graph: Place, type: string, config: object = {}): Edit[] {
  const taken = new Set(nodesOf(graph).map(idOf));
  const name = type.replace(/(?:^|_)(\w)/g, (_, letter: string) => letter.toUpperCase());
  let id = name;
  for (let number = 2; taken.has(id); number++) id = `${name}${number}`;
  const start = taken.size === 0 ? setListed(graph, "start", id, true) : [];
  return [...start, { path: graph.field("nodes").next.path, value: toValue({ id, type, config }) }];
}

/** Adds an edge, unless there is one between these nodes. */
export function connect(graph: Place, from: string, to: string): Edit[] {
  const exists = edgesOf(graph)
    .map(endsOf)
    .some((ends) => ends[0].text === from && ends[1].text === to);
  return exists ? [] : [{ path: graph.field("edges").next.path, value: toValue({ from, to }) }];
}

/** Puts a node into `start` or `end`, or takes it out. */
export function setListed(graph: Place, list: "start" | "end", id: string, isListed: boolean): Edit[] {
  const found = listed(graph, list, id);
  if (isListed) return found.length > 0 ? [] : [{ path: graph.field(list).next.path, value: id }];
  // An empty `end` is not the same as none.
  const isLast = list === "end" && found.length > 0 && found.length === graph.field(list).elements.length;
  return removal(isLast ? [graph.field(list)] : found);
}

/** Removes a node with its edges, and takes it out of `start` and `end`. */
export function removeNode(graph: Place, node: Place): Edit[] {
  if (sharesId(graph, node)) return removal([node]);
  const id = idOf(node);
  const edges = edgesOf(graph).filter((edge) => endsOf(edge).some(({ text }) => text === id));
  return [
    ...removal(edges),
    ...setListed(graph, "start", id, false),
    ...setListed(graph, "end", id, false),
    ...removal([node]),
  ];
}

/** Renames a node wherever the graph names it. */
export function renameNode(graph: Place, node: Place, id: string): Edit[] {
  const own = node.field("id");
  if (id === own.text) return [];
  if (id.trim() === "") throw new TroupeError("INVALID_ARGUMENT", "A node needs an id.");
  if (nodesOf(graph).some((other) => idOf(other) === id))
    throw new TroupeError("INVALID_ARGUMENT", `Another node has the id "${id}". Choose a different one.`);
  const names = [...edgesOf(graph).flatMap(endsOf), ...graph.field("start").elements, ...graph.field("end").elements];
  const uses = own.isEmpty || sharesId(graph, node) ? [] : names.filter(({ text }) => text === own.text);
  // An alias of the id follows it by itself.
  const isAnchor = own.pointer === `/${own.path.join("/")}`;
  return [own, ...uses.filter(({ item }) => !isAnchor || item !== own.item)].map(({ path }) => ({ path, value: id }));
}
