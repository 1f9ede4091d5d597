import { Graph, layout as runDagre } from "@dagrejs/dagre";
import type { Diagram, DiagramEdge as Edge, DiagramNode as Node } from "../../../diagram/diagram.js";
import { shortName } from "../parts/actor.js";
import { clip } from "../parts/format.js";

type Direction = "TB" | "LR";

export interface Point {
  readonly x: number;
  readonly y: number;
}
export interface Size {
  readonly width: number;
  readonly height: number;
}
/** `x` and `y` are its centre. */
export interface Box extends Point, Size {
  readonly node: Node;
}
export interface Line {
  readonly edge: Edge;
  readonly points: readonly Point[];
  readonly label?: Point & { readonly text: string };
}
export interface Layout extends Size {
  /** A group comes before its members. */
  readonly boxes: readonly Box[];
  readonly lines: readonly Line[];
}

/** Above this dagre takes too long, and its drawing is unreadable. */
const MAX_DAGRE = { nodes: 80, edges: 160 };
const [PADDING, TITLE_HEIGHT, CHAR_WIDTH] = [14, 22, 7.2];

export const nodeLabel = (node: Node): string => clip(shortName(node), 24);
export const nodeSubtitle = (node: Node): string => clip(node.note ?? "", 26);

function nodeSize(node: Node): Size {
  if (node.kind === "port") return { width: nodeLabel(node).length * 6.2 + 22, height: 22 };
  return {
    width: Math.max(120, nodeLabel(node).length * CHAR_WIDTH + 60, nodeSubtitle(node).length * 6 + 60),
    height: 46,
  };
}

export const scaleToFit = (drawing: Size, pane: Size): number =>
  Math.min(1.1, (pane.width - 40) / drawing.width, (pane.height - 72) / drawing.height);

/** The possible layouts of a diagram, the default first. The pane takes the one that fits it best. */
export function computeLayouts(diagram: Diagram): Layout[] {
  const builder = new LayoutBuilder(diagram);
  const options: Direction[][] = diagram.nodes.some(({ parent }) => parent !== undefined)
    ? [["TB"], ["TB", "LR"], ["LR", "TB"]]
    : [["TB"], ["LR"]];
  return options.map((directions) => builder.level(undefined, directions));
}

/** Lays out each group on its own and then as one box among its neighbours, because dagre cannot point at a group. */
class LayoutBuilder {
  private readonly members = new Map<string | undefined, Node[]>();
  private readonly groupEdges = new Map<string | undefined, { from: string; to: string; edge: Edge }[]>();

  constructor({ nodes, edges }: Diagram) {
    const parents = new Map(nodes.map(({ id, parent }) => [id, parent]));
    const groupPath = (id: string | undefined): string[] =>
      id === undefined ? [] : [...groupPath(parents.get(id)), id];
    for (const node of nodes) add(this.members, node.parent, node);
    for (const edge of edges) {
      if (!parents.has(edge.from) || !parents.has(edge.to)) continue;
      const [from, to] = [groupPath(edge.from), groupPath(edge.to)];
      const depth = edge.from === edge.to ? from.length - 1 : from.findIndex((id, index) => id !== to[index]);
      if (from[depth] && to[depth]) add(this.groupEdges, from[depth - 1], { from: from[depth], to: to[depth], edge });
    }
  }

  level(group: string | undefined, directions: Direction[]): Layout {
    const inner = new Map<string, Layout>();
    const sized = (this.members.get(group) ?? []).map((node) => {
      if (!this.members.has(node.id)) return { node, ...nodeSize(node) };
      const within = this.level(node.id, directions.length > 1 ? directions.slice(1) : directions);
      inner.set(node.id, within);
      const width = Math.max(within.width, nodeLabel(node).length * CHAR_WIDTH) + 2 * PADDING;
      return { node, width, height: within.height + 2 * PADDING + TITLE_HEIGHT };
    });
    const groupEdges = this.groupEdges.get(group) ?? [];
    const isLarge =
      sized.length > MAX_DAGRE.nodes ||
      groupEdges.length > MAX_DAGRE.edges ||
      (groupEdges.length === 0 && sized.length > 4);
    const flat = isLarge ? grid(sized) : ranked(sized, groupEdges, directions[0] ?? "TB");

    const [boxes, lines] = [[...flat.boxes], [...flat.lines]];
    for (const { node, x, y } of flat.boxes) {
      const within = inner.get(node.id);
      if (!within) continue;
      const shift = <P extends Point>(point: P): P => ({
        ...point,
        x: point.x + x - within.width / 2,
        y: point.y + y - within.height / 2 + TITLE_HEIGHT / 2,
      });
      boxes.push(...within.boxes.map(shift));
      for (const { edge, points, label } of within.lines)
        lines.push({ edge, points: points.map(shift), label: label && shift(label) });
    }
    return { ...flat, boxes, lines };
  }
}

function add<K, V>(map: Map<K, V[]>, key: K, value: V): void {
  if (!map.get(key)?.push(value)) map.set(key, [value]);
}

type Sized = Size & { readonly node: Node };

function ranked(nodes: Sized[], groupEdges: { from: string; to: string; edge: Edge }[], rankdir: Direction): Layout {
  const graph = new Graph({ multigraph: true }).setGraph({ rankdir, nodesep: 26, ranksep: 34, edgesep: 16 });
  // Names of our own, since dagre keeps them as the keys of plain objects.
  const names = new Map(nodes.map(({ node }, index) => [node.id, `n${index}`]));
  const dagreName = (id: string): string => names.get(id) as string;
  for (const { node, width, height } of nodes) graph.setNode(dagreName(node.id), { width, height });
  const edges = groupEdges.map(({ from, to, edge }, index) => {
    const text = groupEdges.length > 24 ? "" : clip(edge.label ?? "", 22);
    const name = { v: dagreName(from), w: dagreName(to), name: `e${index}` };
    graph.setEdge(name, text ? { width: text.length * 5.8 + 8, height: 16, labelpos: "c" } : {});
    return { name, edge, text };
  });
  runDagre(graph);
  const boxes = nodes.map((sized) => ({ ...sized, ...graph.node(dagreName(sized.node.id)) }) as Box);
  const lines = edges.map(({ name, edge, text }): Line => {
    const { points, x, y } = graph.edge(name);
    return { edge, points, label: text ? { x, y, text } : undefined };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { boxes, lines, width, height };
}

function grid(nodes: Sized[]): Layout {
  const largest = (side: keyof Size): number => nodes.reduce((max, node) => Math.max(max, node[side]), 0) + 24;
  const [across, down] = [largest("width"), largest("height")];
  const columns = Math.max(1, Math.round(Math.sqrt((nodes.length * down * 0.75) / across)));
  const boxes = nodes.map((sized, index) => ({
    ...sized,
    x: ((index % columns) + 0.5) * across,
    y: (Math.floor(index / columns) + 0.5) * down,
  }));
  return { boxes, lines: [], width: columns * across, height: Math.ceil(nodes.length / columns) * down };
}
