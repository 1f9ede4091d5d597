import { z } from "zod";

/** The shape of a team, a graph or a workflow, as it is drawn. */
export const diagramSchema = z.object({
  nodes: z.array(
    z.object({
      /** A role's name, or a node's as events give it. A port's is in angle brackets, such as `<entry>` or `loop.<exit>`. */
      id: z.string(),
      label: z.string(),
      /** A role's profile, or the type of a workflow's node. */
      note: z.string().optional(),
      kind: z.enum(["agent", "person", "code", "switch", "port", "group"]),
      /** The id of the group that it lies in. */
      parent: z.string().optional(),
    }),
  ),
  edges: z.array(
    z.object({
      from: z.string(),
      to: z.string(),
      label: z.string().optional(),
      /** A weak edge does not always set its target off, and a wide one fans out. */
      style: z.enum(["weak", "wide"]).optional(),
    }),
  ),
});
export type Diagram = z.infer<typeof diagramSchema>;
export type DiagramNode = Diagram["nodes"][number];
export type DiagramEdge = Diagram["edges"][number];

/** The port of the idea or task. It also stands for them in a firing's `from`. */
export const entryId = "<entry>";
export const exitId = "<exit>";

export function createPorts(entry = "entry", exit = "exit"): [DiagramNode, DiagramNode] {
  return [
    { id: entryId, label: entry, kind: "port" },
    { id: exitId, label: exit, kind: "port" },
  ];
}

/** A node, with the diagram of what runs inside it if there is one. That must have an entry and an exit. */
export interface NestedNode extends DiagramNode {
  readonly inside?: Diagram;
}

/** Makes a group of each box that has an inside, and leads its edges to the group's ports. */
export function buildDiagram(boxes: readonly NestedNode[], edges: readonly DiagramEdge[]): Diagram {
  const groups = new Set(boxes.filter(({ inside }) => inside).map(({ id }) => id));
  const endAt = (id: string, port: string): string => (groups.has(id) ? `${id}.${port}` : id);
  const nodes = new Map<string, DiagramNode>();
  const all = edges.map((edge) => ({ ...edge, from: endAt(edge.from, exitId), to: endAt(edge.to, entryId) }));
  // Events cannot tell a node "a.b" from the "b" inside "a", so the two are drawn as one.
  const add = (node: DiagramNode): unknown => nodes.get(node.id)?.kind === "group" || nodes.set(node.id, node);
  for (const { inside, ...box } of boxes) {
    const within = (id: string): string => `${box.id}.${id}`;
    add(inside ? { ...box, kind: "group" } : box);
    for (const node of inside?.nodes ?? [])
      add({ ...node, id: within(node.id), parent: node.parent === undefined ? box.id : within(node.parent) });
    for (const edge of inside?.edges ?? []) all.push({ ...edge, from: within(edge.from), to: within(edge.to) });
  }
  return { nodes: [...nodes.values()], edges: all };
}

/** The edges that lead through these nodes in turn. */
export function chain(ids: readonly string[]): DiagramEdge[] {
  return ids.slice(1).map((to, index) => ({ from: ids[index] as string, to }));
}
