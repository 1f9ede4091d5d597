import type { GraphContext } from "../graph/graph-context.js";
import { TroupeError } from "../util/errors.js";
import { listOf } from "../util/validate.js";
import type { CompiledWorkflow, Node, SharedResource } from "./compiled-workflow.js";
import { type Component, graphLayers, loopLayers } from "./layers.js";
import { emptyMessage, messageText, type NodeOutput, type WorkflowMessage } from "./message.js";
import { type Delivery, NodeState, type WorkflowRunState } from "./node-state.js";

interface PassResult {
  /** For what lies outside, in order. */
  readonly sent: readonly Delivery[];
  /** The last node that had an output. */
  readonly last?: Node;
}

const defaultMaxRounds = 100;

/**
 * One run of a graph. A slot starts as soon as those that it waits for have settled. What they sent is held back until
 * then and delivered by layer and by the order of the file, so no queue depends on which of them was faster.
 */
export class WorkflowScheduler {
  readonly states: ReadonlyMap<Node, NodeState>;
  readonly #workflow: CompiledWorkflow;
  readonly #runState: WorkflowRunState;
  #last: Node | undefined;

  constructor(workflow: CompiledWorkflow, runState: WorkflowRunState) {
    this.#workflow = workflow;
    this.#runState = runState;
    this.states = new Map(workflow.nodes.map((node) => [node, new NodeState(node, runState, runSubgraph)]));
  }

  async run(context: GraphContext, task: readonly WorkflowMessage[]): Promise<void> {
    for (const state of this.#workflow.start.map((node) => this.#stateOf(node))) {
      state.queue = [...task];
      for (const id of context.origin) state.triggeredBy.add(id);
    }
    this.#last = (await this.#runPass(context, graphLayers(this.#workflow))).last;
    const final = this.#final;
    if (this.#workflow.isVoting || this.outputs.length > 0) return;
    const why = final ? `its final node "${final.id}" gave no output` : "no node gave an output";
    const remedy = 'Check the conditions that lead there, or list more nodes under "end".';
    context.warn(`The result of ${context.enclosingNode ?? "the workflow"} is empty, because ${why}. ${remedy}`);
  }

  /** All that its final node has given so far, or the winning vote. */
  get outputs(): readonly NodeOutput[] {
    if (!this.#workflow.isVoting) return this.#final ? this.#stateOf(this.#final).history : [];
    const votes = new Map<string, number>();
    for (const { history } of this.states.values()) {
      const vote = messageText(history.at(-1) ?? emptyMessage);
      if (vote.trim() !== "") votes.set(vote, (votes.get(vote) ?? 0) + 1);
    }
    return [...votes]
      .sort((a, b) => b[1] - a[1])
      .slice(0, 1)
      .map(([text]) => ({ role: "assistant", text }));
  }

  get #final(): Node | undefined {
    const { end, nodes } = this.#workflow;
    return (
      end.find((node) => this.#stateOf(node).history.length > 0) ??
      nodes.find(({ edges }) => edges.length === 0) ??
      this.#last
    );
  }

  #stateOf(node: Node): NodeState {
    return this.states.get(node) as NodeState;
  }

  /** Gives each slot one turn. `loop` is the loop of which this is a round. */
  async #runPass(context: GraphContext, components: readonly Component[], loop?: Component): Promise<PassResult> {
    const held = new Map<Node | SharedResource, { delivery: Delivery; from: Component; order: number }[]>();
    const isOutside = ({ to }: Delivery): boolean => loop !== undefined && !loop.resources.has(to);
    const deliver = (to: Node | SharedResource, beforeLayer = Infinity): void => {
      const waiting = held.get(to) ?? [];
      held.set(
        to,
        waiting.filter(({ from }) => from.layer >= beforeLayer),
      );
      const due = waiting.filter(({ from }) => from.layer < beforeLayer).sort((a, b) => a.order - b.order);
      for (const { delivery } of due) {
        if ("write" in delivery) delivery.write();
        else {
          const state = this.#stateOf(delivery.to);
          delivery.apply(state);
          if (delivery.triggeredBy) state.triggeredBy.add(delivery.triggeredBy);
        }
      }
    };
    let exitLayer = Infinity;
    const pending = new Map<Component, Promise<PassResult>>();

    const groups = new Map<readonly Component[], Promise<unknown>>();
    const settled = (group: readonly Component[]): Promise<unknown> =>
      groups.get(group) ??
      (groups.set(group, Promise.all(group.map((component) => pending.get(component)))).get(group) as Promise<unknown>);
    const unfinished = new Set(components);

    const runComponent = async (component: Component, order: number): Promise<PassResult> => {
      if (exitLayer < component.layer) return { sent: [] };
      for (const to of component.resources) deliver(to, component.layer);
      const result = await (component.isLoop
        ? this.#runLoop(context, component)
        : this.#runNode(context, component.members[0] as Node));
      for (const delivery of result.sent) {
        if (isOutside(delivery)) exitLayer = Math.min(exitLayer, delivery.triggeredBy ? component.layer : Infinity);
        else if (held.has(delivery.to)) held.get(delivery.to)?.push({ delivery, from: component, order });
        else held.set(delivery.to, [{ delivery, from: component, order }]);
      }
      unfinished.delete(component);
      return result;
    };
    for (const [order, component] of components.entries())
      pending.set(
        component,
        Promise.all(component.waitsFor.map(settled)).then(() => context.watch(runComponent(component, order))),
      );

    const results = await context.run.settle([...pending.values()]).catch((error) => {
      // A memory keeps what was finished, as far as no node that has yet to run must be without it.
      for (const [to, [first]] of held)
        if (first && "write" in first.delivery)
          deliver(to, [...unfinished].find(({ resources }) => resources.has(to))?.layer);
      throw error;
    });
    for (const to of held.keys()) deliver(to);
    return {
      sent: results.flatMap(({ sent }) => sent.filter(isOutside)),
      last: results.findLast(({ last }) => last)?.last,
    };
  }

  async #runNode(context: GraphContext, node: Node): Promise<PassResult> {
    const state = this.#stateOf(node);
    if (!state.isTriggered) return { sent: [] };
    if (context.failure) throw context.failure.error;
    const before = state.history.length;
    const sent = await state.execute(context);
    return { sent, last: state.history.length > before ? node : undefined };
  }

  async #runLoop(context: GraphContext, loop: Component): Promise<PassResult> {
    const entries = loop.members.filter((node) => this.#stateOf(node).isTriggered);
    const [entry, secondEntry] = entries;
    if (!entry) return { sent: [] };
    if (secondEntry) {
      const what = `Its loop was entered at ${entries.map(({ id }) => `"${id}"`).join(" and at ")}, and can have only one entry.`;
      const remedy = 'Give the edges into all but one of them "trigger: false", or conditions that exclude each other.';
      throw context.withLocation(new TroupeError("GRAPH_STUCK", `${what} ${remedy}`), entry.id);
    }
    const maxRounds =
      this.#runState.n_round ?? Math.max(defaultMaxRounds, ...loop.members.map(({ handler }) => handler.rounds ?? 0));
    const sent: Delivery[] = [];
    let last: Node | undefined;
    for (let round = 1; this.#stateOf(entry).isTriggered; round++) {
      if (round > maxRounds) throw this.#outOfRounds(context, loop, maxRounds);
      const result = await this.#runPass(context, loopLayers(loop, entry), loop);
      for (const delivery of result.sent) sent.push(delivery);
      last = result.last ?? last;
      if (result.sent.some(({ triggeredBy }) => triggeredBy))
        for (const node of loop.members) this.#stateOf(node).triggeredBy.clear();
    }
    return { sent, last };
  }

  #outOfRounds(context: GraphContext, { members }: Component, maxRounds: number): unknown {
    const loop = members.map(({ id }) => id);
    const message = `The loop of ${listOf(loop)} has run ${maxRounds} rounds and has not ended. To let it go on, raise n_round (--n-round).`;
    this.#runState.limit ??= { loop, n_round: maxRounds };
    context.warn(message);
    return context.run.pause("LIMIT", message);
  }
}

/** A fresh copy of a graph, inside a firing. */
async function runSubgraph(
  workflow: CompiledWorkflow,
  task: readonly WorkflowMessage[],
  context: GraphContext,
  runState: WorkflowRunState,
): Promise<readonly NodeOutput[]> {
  const scheduler = new WorkflowScheduler(workflow, runState);
  await scheduler.run(context, task.length > 0 ? task : [emptyMessage]);
  return scheduler.outputs.length > 0 ? scheduler.outputs : [{ role: "assistant", text: "" }];
}
