import type { GraphContext } from "../graph/graph-context.js";
import { TroupeError } from "../util/errors.js";
import { listOf } from "../util/validate.js";
import type { Chart, Node, Shared } from "./chart.js";
import { type Delivery, Post, type Session } from "./firing.js";
import { layoutOf, roundOf, type Slot } from "./layout.js";
import { emptyNote, type Note, type Output, textOf } from "./note.js";

interface Outcome {
  /** For what lies outside, in order. */
  readonly sent: readonly Delivery[];
  /** The last node that had an output. */
  readonly last?: Node;
}

const usualRounds = 100;

/**
 * One run of a graph. A slot starts as soon as those that it waits for have settled. What they sent is held back until
 * then and delivered by layer and by the order of the file, so no queue depends on which of them was faster.
 */
export class ChartRun {
  readonly posts: ReadonlyMap<Node, Post>;
  readonly #chart: Chart;
  readonly #session: Session;
  #last: Node | undefined;

  constructor(chart: Chart, session: Session) {
    this.#chart = chart;
    this.#session = session;
    this.posts = new Map(chart.nodes.map((node) => [node, new Post(node, session, runSubgraph)]));
  }

  async play(play: GraphContext, task: readonly Note[]): Promise<void> {
    for (const post of this.#chart.start.map((node) => this.#post(node))) {
      post.queue = [...task];
      for (const id of play.origin) post.wakers.add(id);
    }
    this.#last = (await this.#pass(play, layoutOf(this.#chart))).last;
    const final = this.#final;
    if (this.#chart.isVoting || this.outputs.length > 0) return;
    const why = final ? `its final node "${final.id}" gave no output` : "no node gave an output";
    const remedy = 'Check the conditions that lead there, or list more nodes under "end".';
    play.warn(`The result of ${play.enclosingNode ?? "the workflow"} is empty, because ${why}. ${remedy}`);
  }

  /** All that its final node has given so far, or the winning vote. */
  get outputs(): readonly Output[] {
    if (!this.#chart.isVoting) return this.#final ? this.#post(this.#final).history : [];
    const tally = new Map<string, number>();
    for (const { history } of this.posts.values()) {
      const vote = textOf(history.at(-1) ?? emptyNote);
      if (vote.trim() !== "") tally.set(vote, (tally.get(vote) ?? 0) + 1);
    }
    return [...tally]
      .sort((a, b) => b[1] - a[1])
      .slice(0, 1)
      .map(([text]) => ({ role: "assistant", text }));
  }

  get #final(): Node | undefined {
    const { end, nodes } = this.#chart;
    return (
      end.find((node) => this.#post(node).history.length > 0) ??
      nodes.find(({ edges }) => edges.length === 0) ??
      this.#last
    );
  }

  #post(node: Node): Post {
    return this.posts.get(node) as Post;
  }

  /** Gives each slot one turn. `loop` is the loop of which this is a round. */
  async #pass(play: GraphContext, slots: readonly Slot[], loop?: Slot): Promise<Outcome> {
    const held = new Map<Node | Shared, { delivery: Delivery; from: Slot; order: number }[]>();
    const isOutside = ({ to }: Delivery): boolean => loop !== undefined && !loop.holds.has(to);
    const deliver = (to: Node | Shared, beforeLayer = Infinity): void => {
      const waiting = held.get(to) ?? [];
      held.set(
        to,
        waiting.filter(({ from }) => from.layer >= beforeLayer),
      );
      const due = waiting.filter(({ from }) => from.layer < beforeLayer).sort((a, b) => a.order - b.order);
      for (const { delivery } of due) {
        if ("write" in delivery) delivery.write();
        else {
          const post = this.#post(delivery.to);
          delivery.apply(post);
          if (delivery.litBy) post.wakers.add(delivery.litBy);
        }
      }
    };
    let exitLayer = Infinity;
    const turns = new Map<Slot, Promise<Outcome>>();

    const groups = new Map<readonly Slot[], Promise<unknown>>();
    const settled = (group: readonly Slot[]): Promise<unknown> =>
      groups.get(group) ??
      (groups.set(group, Promise.all(group.map((slot) => turns.get(slot)))).get(group) as Promise<unknown>);
    const open = new Set(slots);

    const take = async (slot: Slot, order: number): Promise<Outcome> => {
      if (exitLayer < slot.layer) return { sent: [] };
      for (const to of slot.holds) deliver(to, slot.layer);
      const outcome = await (slot.isLoop ? this.#loop(play, slot) : this.#fire(play, slot.members[0] as Node));
      for (const delivery of outcome.sent) {
        if (isOutside(delivery)) exitLayer = Math.min(exitLayer, delivery.litBy ? slot.layer : Infinity);
        else if (held.has(delivery.to)) held.get(delivery.to)?.push({ delivery, from: slot, order });
        else held.set(delivery.to, [{ delivery, from: slot, order }]);
      }
      open.delete(slot);
      return outcome;
    };
    for (const [order, slot] of slots.entries())
      turns.set(
        slot,
        Promise.all(slot.waitsFor.map(settled)).then(() => play.watch(take(slot, order))),
      );

    const outcomes = await play.run.settle([...turns.values()]).catch((error) => {
      // A memory keeps what was finished, as far as no node that has yet to run must be without it.
      for (const [to, [first]] of held)
        if (first && "write" in first.delivery) deliver(to, [...open].find(({ holds }) => holds.has(to))?.layer);
      throw error;
    });
    for (const to of held.keys()) deliver(to);
    return {
      sent: outcomes.flatMap(({ sent }) => sent.filter(isOutside)),
      last: outcomes.findLast(({ last }) => last)?.last,
    };
  }

  async #fire(play: GraphContext, node: Node): Promise<Outcome> {
    const post = this.#post(node);
    if (!post.isLit) return { sent: [] };
    if (play.failure) throw play.failure.error;
    const before = post.history.length;
    const sent = await post.fire(play);
    return { sent, last: post.history.length > before ? node : undefined };
  }

  async #loop(play: GraphContext, loop: Slot): Promise<Outcome> {
    const entries = loop.members.filter((node) => this.#post(node).isLit);
    const [entry, rival] = entries;
    if (!entry) return { sent: [] };
    if (rival) {
      const what = `Its loop was entered at ${entries.map(({ id }) => `"${id}"`).join(" and at ")}, and can have only one entry.`;
      const remedy = 'Give the edges into all but one of them "trigger: false", or conditions that exclude each other.';
      throw play.withLocation(new TroupeError("GRAPH_STUCK", `${what} ${remedy}`), entry.id);
    }
    const most = this.#session.n_round ?? Math.max(usualRounds, ...loop.members.map(({ work }) => work.rounds ?? 0));
    const sent: Delivery[] = [];
    let last: Node | undefined;
    for (let round = 1; this.#post(entry).isLit; round++) {
      if (round > most) throw this.#outOfRounds(play, loop, most);
      const outcome = await this.#pass(play, roundOf(loop, entry), loop);
      for (const delivery of outcome.sent) sent.push(delivery);
      last = outcome.last ?? last;
      if (outcome.sent.some(({ litBy }) => litBy)) for (const node of loop.members) this.#post(node).wakers.clear();
    }
    return { sent, last };
  }

  #outOfRounds(play: GraphContext, { members }: Slot, most: number): unknown {
    const loop = members.map(({ id }) => id);
    const message = `The loop of ${listOf(loop)} has played ${most} rounds and has not ended. To let it go on, raise n_round (--n-round).`;
    this.#session.limit ??= { loop, n_round: most };
    play.warn(message);
    return play.run.pause("LIMIT", message);
  }
}

/** A fresh copy of a graph, inside a firing. */
async function runSubgraph(
  chart: Chart,
  task: readonly Note[],
  play: GraphContext,
  session: Session,
): Promise<readonly Output[]> {
  const run = new ChartRun(chart, session);
  await run.play(play, task.length > 0 ? task : [emptyNote]);
  return run.outputs.length > 0 ? run.outputs : [{ role: "assistant", text: "" }];
}
