import { type CompiledWorkflow, type Edge, type Node, type SharedResource, workspace } from "./compiled-workflow.js";

/** What gets one turn in a pass: a node, or a whole loop. */
export interface Component {
  readonly members: readonly Node[];
  readonly isLoop: boolean;
  /** Its members, and all that they share with others. */
  readonly resources: ReadonlySet<Node | SharedResource>;
  /** ChatDev runs layer after layer. Here the layers only say who sees whose messages. */
  layer: number;
  /** The slots of earlier layers that can change what it does. Many slots may wait for one list. */
  readonly waitsFor: (readonly Component[])[];
}

/** The sets of nodes that all lead to one another, each before those that it leads to. */
export function findComponents(nodes: readonly Node[], includes: (edge: Edge) => boolean): Node[][] {
  const next = new Map(nodes.map((node) => [node, [] as Node[]]));
  const before = new Map(nodes.map((node) => [node, [] as Node[]]));
  for (const node of nodes) {
    for (const { to } of node.edges.filter((edge) => next.has(edge.to) && includes(edge))) {
      next.get(node)?.push(to);
      before.get(to)?.push(node);
    }
  }
  // Kosaraju's two searches, with a stack of our own since a chain may be thousands long.
  const finished: Node[] = [];
  const visited = new Set<Node>();
  for (const root of nodes) {
    const path = visited.has(root) ? [] : [root];
    visited.add(root);
    while (path.length > 0) {
      const child = next.get(path.at(-1) as Node)?.pop();
      if (!child) finished.push(path.pop() as Node);
      else if (!visited.has(child) && visited.add(child)) path.push(child);
    }
  }
  const position = new Map(nodes.map((node, index) => [node, index]));
  return finished.reverse().flatMap((root) => {
    if (!visited.delete(root)) return [];
    const component = [root];
    for (const node of component)
      for (const other of before.get(node) ?? []) if (visited.delete(other)) component.push(other);
    return [component.sort((a, b) => (position.get(a) as number) - (position.get(b) as number))];
  });
}

export function isCycle([first, second]: readonly Node[], includes: (edge: Edge) => boolean): boolean {
  return second !== undefined || (first as Node).edges.some((edge) => edge.to === first && includes(edge));
}

export function sharedResources({ handler, edges }: Node): SharedResource[] {
  const hasEffect = edges.some((edge) =>
    [edge.condition, edge.process].some((part) => typeof part === "object" && "recorded" in part),
  );
  return [...(handler.shares ?? []), ...(hasEffect ? [workspace] : [])];
}

/** By layer, and within one in the order of the file. `orders` says which edges the layers follow. */
function layerComponents(nodes: readonly Node[], setsOrder: (edge: Edge) => boolean): Component[] {
  const components = findComponents(nodes, setsOrder).map((members): Component => {
    const resources = new Set([...members, ...members.flatMap(sharedResources)]);
    return { members, isLoop: isCycle(members, setsOrder), resources, layer: 0, waitsFor: [] };
  });
  const componentOf = new Map(
    components.flatMap((component) => component.members.map((node) => [node, component] as const)),
  );
  const connections = components.flatMap((from) =>
    from.members.flatMap(({ edges }) => edges.map((edge) => ({ from, edge, to: componentOf.get(edge.to) }))),
  );
  for (const { from, edge, to } of connections)
    if (to && to !== from && setsOrder(edge)) to.layer = Math.max(to.layer, from.layer + 1);
  for (const { from, to } of connections) if (to && from.layer < to.layer) to.waitsFor.push([from]);

  const position = new Map(nodes.map((node, index) => [node, index]));
  const positionOf = ({ members }: Component): number => position.get(members[0] as Node) as number;
  components.sort((a, b) => a.layer - b.layer || positionOf(a) - positionOf(b));

  // An exit abandons the later layers, so those cannot start before it is known that there is none.
  const exits = new Set(connections.flatMap(({ from, edge, to }) => (!to && edge.triggers ? from : [])));
  if (exits.size > 0) waitForEarlierLayers(components, (component) => exits.has(component));
  for (const shared of new Set(nodes.flatMap(sharedResources))) {
    const users = components.filter(({ resources }) => resources.has(shared));
    waitForEarlierLayers(users, () => true);
    if (shared !== workspace) serializeWriters(users);
  }
  return components;
}

/** Has each slot wait for the leaders of the last layer before it that has any. Those wait for the earlier ones. */
function waitForEarlierLayers(components: readonly Component[], isBlocking: (component: Component) => boolean): void {
  let earlier: Component[] = [];
  let current: Component[] = [];
  for (const component of components) {
    if (current[0] && current[0].layer < component.layer) [earlier, current] = [current, []];
    if (earlier.length > 0) component.waitsFor.push(earlier);
    if (isBlocking(component)) current.push(component);
  }
}

/** A loop or subgraph writes to a store as it goes, so one beside it would read more or less by the luck of timing. */
function serializeWriters(users: readonly Component[]): void {
  const writesWhileRunning = ({ isLoop, members }: Component): boolean => isLoop || members[0]?.type === "subgraph";
  const serialLayers = new Set(users.filter(writesWhileRunning).map(({ layer }) => layer));
  for (const [index, component] of users.entries()) {
    const before = users[index - 1];
    if (before?.layer === component.layer && serialLayers.has(component.layer)) component.waitsFor.push([before]);
  }
}

const cache = new WeakMap<CompiledWorkflow | Component, Map<Node | undefined, Component[]>>();

function cached(owner: CompiledWorkflow | Component, entry: Node | undefined, make: () => Component[]): Component[] {
  const known = cache.get(owner) ?? new Map<Node | undefined, Component[]>();
  const components = known.get(entry) ?? make();
  cache.set(owner, known.set(entry, components));
  return components;
}

/** The one pass over a whole graph. Edges that only carry data count too. */
export function graphLayers(workflow: CompiledWorkflow): Component[] {
  return cached(workflow, undefined, () => layerComponents(workflow.nodes, () => true));
}

/** One round of a loop: without the edges back to its entry, what still goes round is an inner loop. */
export function loopLayers(loop: Component, entry: Node): Component[] {
  return cached(loop, entry, () => layerComponents(loop.members, ({ triggers, to }) => triggers && to !== entry));
}
