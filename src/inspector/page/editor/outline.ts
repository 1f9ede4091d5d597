// The nodes and edges of a graph, as the canvas and the forms need them.
import { edgesOf, endsOf, idOf, nodesOf } from "../../../workflow/edit/graph-edits.js";
import type { Place, PlacedFinding } from "../../../workflow/edit/place.js";

/** The canvas's ids of the two ports. Any other is the path of a node or an edge. */
export const [TASK, RESULT] = ["task", "result"];

export interface Part {
  /** Its id on the canvas. */
  readonly key: string;
  readonly place: Place;
  readonly findings: PlacedFinding[];
}

export interface OutlineNode extends Part {
  readonly id: string;
  readonly type: string;
}

export interface OutlineEdge {
  readonly key: string;
  readonly from: string;
  readonly to: string;
  readonly label?: string;
  readonly style?: "weak" | "wide";
  /** For an entry of `edges`. */
  readonly part?: Part;
  /** For an entry of `start` or `end`. An edge with neither follows from the graph's shape. */
  readonly listed?: readonly [list: "start" | "end", id: string];
}

export interface Outline {
  readonly graph: Place;
  readonly nodes: readonly OutlineNode[];
  /** All entries of `edges`, also those that name no node and are not drawn. */
  readonly edgeParts: readonly Part[];
  readonly edges: readonly OutlineEdge[];
  /** Those of no node or edge. */
  readonly findings: readonly PlacedFinding[];
}

/** As the reader takes a boolean. Undefined for other text, such as a variable. */
export function booleanOf(text: string): boolean | undefined {
  if (/^(true|yes|on|1|y|enabled)$/i.test(text.trim())) return true;
  return /^(false|no|off|0|n|disabled)$/i.test(text.trim()) ? false : undefined;
}

/** The worst of some findings, as a class. */
export const severityOf = (findings: readonly PlacedFinding[]): PlacedFinding["severity"] | "" =>
  findings.some(({ severity }) => severity === "error") ? "error" : (findings[0]?.severity ?? "");

/** The graph that is written inside a subgraph's node. */
export const innerGraph = (node: Place): Place => node.field("config").field("config");

const toPart = (place: Place): Part => ({ key: place.path.join("/"), place, findings: [] });

/** Whether a node is a subgraph whose file has this name. */
function includesFile(node: Place, file = ""): boolean {
  return innerGraph(node).field("path").text.split(/[\\/]/).at(-1) === file.split("/").at(-1);
}

function conditionLabel(edge: Place): string {
  const condition = edge.field("condition");
  const config = condition.field("config");
  const words = (key: string): string[] => config.field(key).elements.map(({ text }) => text);
  const keywords = [[...words("any"), ...words("regex")].join(" or "), ...words("none").map((word) => `not ${word}`)];
  return (condition.text || config.field("name").text || keywords.filter(Boolean).join(", ")).replace(/^true$/i, "");
}

/** Reads a graph, and gives each finding to its node or edge. */
export function outlineOf(graph: Place, findings: readonly PlacedFinding[]): Outline {
  const nodes = nodesOf(graph).map((place) => ({
    ...toPart(place),
    id: idOf(place),
    type: place.field("type").text.toLowerCase(),
  }));
  const byId = new Map(nodes.toReversed().map((node) => [node.id, node]));
  const edgeParts = edgesOf(graph).map(toPart);
  const edges = edgeParts.flatMap((part): OutlineEdge[] => {
    const { key, place } = part;
    const [from, to] = endsOf(place).map(({ text }) => byId.get(text)?.key);
    const isWeak = booleanOf(place.field("trigger").text) === false;
    const style = place.field("dynamic").isMap ? "wide" : isWeak ? "weak" : undefined;
    return from && to ? [{ key, from, to, part, style, label: conditionLabel(place) }] : [];
  });

  const byPointer = new Map([...nodes, ...edgeParts].map((part) => [part.place.pointer, part]));
  const others = findings.filter((finding) => {
    if (finding.file !== undefined)
      return !nodes.find(({ place }) => includesFile(place, finding.file))?.findings.push(finding);
    const steps = (finding.pointer ?? "").split("/");
    const around = steps.map((_, index) => byPointer.get(steps.slice(0, index + 1).join("/"))).find(Boolean);
    // What a node has through an alias is written elsewhere.
    const named = finding.message.startsWith("node ") ? byId.get(finding.node ?? "") : undefined;
    const isInner = around && innerGraph(around.place).contains(finding.pointer);
    const isOutside = graph.path.length > 1 && !graph.contains(finding.pointer);
    const owner = isInner || isOutside || (around && idOf(around.place) === finding.node) ? around : (named ?? around);
    return !owner?.findings.push(finding);
  });
  return { graph, nodes, edgeParts, edges: [...portEdges(graph, nodes, byId, edges), ...edges], findings: others };
}

function portEdges(
  graph: Place,
  nodes: readonly OutlineNode[],
  byId: ReadonlyMap<string, OutlineNode>,
  edges: readonly OutlineEdge[],
): OutlineEdge[] {
  const senders = new Set(edges.map(({ from }) => from));
  const sinks = nodes.filter(({ key }) => !senders.has(key));
  const votes = booleanOf(graph.field("is_majority_voting").text) === true;
  return (["start", "end"] as const).flatMap((list) => {
    const named = votes ? [] : graph.field(list).elements.flatMap(({ text }) => byId.get(text) ?? []);
    const implied = votes
      ? nodes
      : list === "end" && graph.field(list).elements.length === 0 && sinks.length === 1
        ? sinks
        : [];
    return [...new Set([...named, ...implied])].map(({ key, id }) => ({
      key: `${list} ${key}`,
      ...(list === "start" ? { from: TASK, to: key } : { from: key, to: RESULT }),
      listed: named.length > 0 ? ([list, id] as const) : undefined,
    }));
  });
}
