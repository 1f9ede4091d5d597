import { type Chart, type Edge, type Node, type Shared, workspace } from "./chart.js";

/** What gets one turn in a pass: a node, or a whole loop. */
export interface Slot {
  readonly members: readonly Node[];
  readonly isLoop: boolean;
  /** Its members, and all that they share with others. */
  readonly holds: ReadonlySet<Node | Shared>;
  /** ChatDev runs layer after layer. Here the layers only say who sees whose messages. */
  layer: number;
  /** The slots of earlier layers that can change what it does. Many slots may wait for one list. */
  readonly waitsFor: (readonly Slot[])[];
}

/** The sets of nodes that all lead to one another, each before those that it leads to. */
export function componentsOf(nodes: readonly Node[], counts: (edge: Edge) => boolean): Node[][] {
  const next = new Map(nodes.map((node) => [node, [] as Node[]]));
  const before = new Map(nodes.map((node) => [node, [] as Node[]]));
  for (const node of nodes) {
    for (const { to } of node.edges.filter((edge) => next.has(edge.to) && counts(edge))) {
      next.get(node)?.push(to);
      before.get(to)?.push(node);
    }
  }
  // Kosaraju's two searches, with a stack of our own since a chain may be thousands long.
  const finished: Node[] = [];
  const unplaced = new Set<Node>();
  for (const root of nodes) {
    const path = unplaced.has(root) ? [] : [root];
    unplaced.add(root);
    while (path.length > 0) {
      const child = next.get(path.at(-1) as Node)?.pop();
      if (!child) finished.push(path.pop() as Node);
      else if (!unplaced.has(child) && unplaced.add(child)) path.push(child);
    }
  }
  const position = new Map(nodes.map((node, index) => [node, index]));
  return finished.reverse().flatMap((root) => {
    if (!unplaced.delete(root)) return [];
    const component = [root];
    for (const node of component)
      for (const other of before.get(node) ?? []) if (unplaced.delete(other)) component.push(other);
    return [component.sort((a, b) => (position.get(a) as number) - (position.get(b) as number))];
  });
}

export function isCycle([first, second]: readonly Node[], counts: (edge: Edge) => boolean): boolean {
  return second !== undefined || (first as Node).edges.some((edge) => edge.to === first && counts(edge));
}

export function sharesOf({ work, edges }: Node): Shared[] {
  const hasEffect = edges.some((edge) =>
    [edge.condition, edge.process].some((part) => typeof part === "object" && "recorded" in part),
  );
  return [...(work.shares ?? []), ...(hasEffect ? [workspace] : [])];
}

/** By layer, and within one in the order of the file. `orders` says which edges the layers follow. */
function slotsOf(nodes: readonly Node[], orders: (edge: Edge) => boolean): Slot[] {
  const slots = componentsOf(nodes, orders).map((members): Slot => {
    const holds = new Set([...members, ...members.flatMap(sharesOf)]);
    return { members, isLoop: isCycle(members, orders), holds, layer: 0, waitsFor: [] };
  });
  const slotOf = new Map(slots.flatMap((slot) => slot.members.map((node) => [node, slot] as const)));
  const links = slots.flatMap((from) =>
    from.members.flatMap(({ edges }) => edges.map((edge) => ({ from, edge, to: slotOf.get(edge.to) }))),
  );
  for (const { from, edge, to } of links)
    if (to && to !== from && orders(edge)) to.layer = Math.max(to.layer, from.layer + 1);
  for (const { from, to } of links) if (to && from.layer < to.layer) to.waitsFor.push([from]);

  const position = new Map(nodes.map((node, index) => [node, index]));
  const placeOf = ({ members }: Slot): number => position.get(members[0] as Node) as number;
  slots.sort((a, b) => a.layer - b.layer || placeOf(a) - placeOf(b));

  // An exit abandons the later layers, so those cannot start before it is known that there is none.
  const exits = new Set(links.flatMap(({ from, edge, to }) => (!to && edge.triggers ? from : [])));
  if (exits.size > 0) follow(slots, (slot) => exits.has(slot));
  for (const shared of new Set(nodes.flatMap(sharesOf))) {
    const users = slots.filter(({ holds }) => holds.has(shared));
    follow(users, () => true);
    if (shared !== workspace) takeTurns(users);
  }
  return slots;
}

/** Has each slot wait for the leaders of the last layer before it that has any. Those wait for the earlier ones. */
function follow(slots: readonly Slot[], leads: (slot: Slot) => boolean): void {
  let earlier: Slot[] = [];
  let current: Slot[] = [];
  for (const slot of slots) {
    if (current[0] && current[0].layer < slot.layer) [earlier, current] = [current, []];
    if (earlier.length > 0) slot.waitsFor.push(earlier);
    if (leads(slot)) current.push(slot);
  }
}

/** A loop or subgraph writes to a store as it goes, so one beside it would read more or less by the luck of timing. */
function takeTurns(users: readonly Slot[]): void {
  const writesAsItGoes = ({ isLoop, members }: Slot): boolean => isLoop || members[0]?.type === "subgraph";
  const crowded = new Set(users.filter(writesAsItGoes).map(({ layer }) => layer));
  for (const [index, slot] of users.entries()) {
    const before = users[index - 1];
    if (before?.layer === slot.layer && crowded.has(slot.layer)) slot.waitsFor.push([before]);
  }
}

const layouts = new WeakMap<Chart | Slot, Map<Node | undefined, Slot[]>>();

function once(owner: Chart | Slot, entry: Node | undefined, make: () => Slot[]): Slot[] {
  const known = layouts.get(owner) ?? new Map<Node | undefined, Slot[]>();
  const slots = known.get(entry) ?? make();
  layouts.set(owner, known.set(entry, slots));
  return slots;
}

/** The one pass over a whole graph. Edges that only carry data count too. */
export function layoutOf(chart: Chart): Slot[] {
  return once(chart, undefined, () => slotsOf(chart.nodes, () => true));
}

/** One round of a loop: without the edges back to its entry, what still goes round is an inner loop. */
export function roundOf(loop: Slot, entry: Node): Slot[] {
  return once(loop, entry, () => slotsOf(loop.members, ({ triggers, to }) => triggers && to !== entry));
}
