import { z } from "zod";
import type { StepContext } from "../agent/action-context.js";
import type { GraphContext, NodeIdentity, TriggeredBy } from "../graph/graph-context.js";
import { messageOf, TroupeError } from "../util/errors.js";
import type { Chart, Edge, Node, OnEdge, PureWork, RecordedWork, Shared } from "./chart.js";
import { fanOut } from "./fan-out.js";
import type { Inputs } from "./inputs.js";
import { mostNotes, type Note, type Output, outputsSchema, retyped, textOf, trimmed, withText } from "./note.js";

/** What all graphs of one run of a workflow have in common. */
export interface Session {
  readonly n_round?: number;
  readonly inputs: Inputs;
  /** The loop that ran out of rounds, once one has. */
  limit?: { readonly loop: readonly string[]; readonly n_round: number };
}

/** A change to a node's queue or to a store, which the scheduler makes when its turn has come. */
export type Delivery =
  | { readonly to: Node; readonly litBy?: string; apply(target: Post): void }
  | { readonly to: Shared; readonly litBy?: undefined; write(): void };

type RunSubgraph = (
  chart: Chart,
  task: readonly Note[],
  play: GraphContext,
  session: Session,
) => Promise<readonly Output[]>;

const timeSchema = z.number(retyped).optional();
const conditionSchema = z.boolean();
const textSchema = z.string().nullish();

/** In a step's name, so that after a change to the file no result is taken for that of another input. */
function hashOf(texts: readonly string[], { run }: GraphContext): string {
  return run.secrets.hashOf(JSON.stringify(texts), 8);
}

/** A node in one run of its graph. */
export class Post {
  queue: Note[] = [];
  /** The ids of the nodes that have triggered it since it last fired. */
  readonly wakers = new Set<string>();
  readonly history: Note[] = [];
  readonly #node: Node;
  readonly #speaker: NodeIdentity;
  readonly #session: Session;
  readonly #runSubgraph: RunSubgraph;
  #pure: ReturnType<PureWork["begin"]> | undefined;
  #firings = 0;
  /** So many messages at the start of the queue outlasted the last clearing, and need not be looked at by its like. */
  #cleared = { ofKept: false, upTo: 0 };

  constructor(node: Node, session: Session, runSubgraph: RunSubgraph) {
    this.#node = node;
    this.#speaker = node.work.speaker ?? { name: node.id };
    this.#session = session;
    this.#runSubgraph = runSubgraph;
  }

  /** Whether it fires when its turn comes. */
  get isLit(): boolean {
    return this.wakers.size > 0;
  }

  /** Fires once on the whole queue, and gives what that sends. */
  async fire(play: GraphContext): Promise<Delivery[]> {
    const node = this.#node;
    const name = `${node.id}#${++this.#firings}`;
    const from = [...this.wakers];
    this.wakers.clear();
    try {
      if (this.queue.length > mostNotes)
        throw new TroupeError(
          "GRAPH_STUCK",
          `Its queue is over the limit of ${mostNotes} messages. Lower its context_window, or use keep_message less.`,
        );
      const outputs = await ("run" in node.work
        ? this.#record(play, name, from, node.work)
        : this.#compute(play, name, from, node.work));
      const notes = outputs.map(({ trace: _, about: __, ...note }): Note => ({ ...note, source: node.id }));
      for (const note of notes) this.history.push(note);

      const trace = outputs[0]?.trace;
      this.queue = trimmed(trace ? [...this.queue, ...trace, notes[0] as Note] : this.queue, node.window);
      this.#cleared.upTo = 0;
      const sent: Delivery[] = [];
      for (const [index, note] of notes.entries()) {
        for (const edge of node.edges)
          sent.push(...(await this.#cross(play, edge, note, `${name} message ${index + 1}`)));
      }
      for (const note of node.window === 0 || trace ? [] : notes)
        sent.push({
          to: node,
          apply: ({ queue }) => queue.push({ ...note, role: note.pinned ? note.role : "assistant" }),
        });
      for (const store of node.work.writes ?? [])
        sent.push({ to: store.shared, write: () => store.write(play, name, outputs) });
      return sent;
    } catch (error) {
      throw play.withLocation(error, name);
    }
  }

  #clear(ofKept: boolean): void {
    const rest = this.queue.splice(this.#cleared.ofKept === ofKept ? this.#cleared.upTo : 0);
    for (const note of rest) if ((note.keep ?? false) !== ofKept) this.queue.push(note);
    this.#cleared = { ofKept, upTo: this.queue.length };
  }

  async #compute(play: GraphContext, name: string, from: TriggeredBy, work: PureWork): Promise<readonly Output[]> {
    const now = await play.node(
      name,
      from,
      this.#speaker,
      timeSchema,
      () => (work.readsClock ? Date.now() : undefined),
      { readsOutside: work.readsClock },
    );
    this.#pure ??= work.begin();
    const pure = this.#pure;
    return fanOut(this.#node, this.queue, play, async (input) => pure(input, now ?? 0));
  }

  #record(outer: GraphContext, name: string, from: TriggeredBy, work: RecordedWork): Promise<readonly Output[]> {
    const count = this.#firings > 1 ? `_run-${this.#firings}` : "";
    const execute = async (
      input: readonly Note[],
      ctx: StepContext,
      play: GraphContext,
      unit = "",
    ): Promise<Output[]> => [
      ...(await work.run(input, {
        ctx,
        play,
        suffix: count + unit,
        instance: outer.path,
        record: this.#session.inputs.of(play),
        runSubgraph: (chart, task) => this.#runSubgraph(chart, task, play, this.#session),
      })),
    ];
    return outer.node(name, from, this.#speaker, outputsSchema, (ctx, play) =>
      fanOut(this.#node, this.queue, play, (input, unit) =>
        unit === undefined
          ? execute(input, ctx, play)
          : play.part(`unit ${unit} ${hashOf(input.map(textOf), play)}`, this.#speaker, outputsSchema, (...own) =>
              execute(input, ...own, `_unit-${unit}`),
            ),
      ),
    );
  }

  async #cross(play: GraphContext, edge: Edge, note: Note, name: string): Promise<Delivery[]> {
    const text = textOf(note);
    const call = async <T>(what: string, part: OnEdge<T>, schema: z.ZodType<T>): Promise<T> => {
      try {
        if ("pure" in part) return part.pure(text);
        return await play.part(
          `${name} to "${edge.to.id}": ${what} ${hashOf([text], play)}`,
          { name: this.#node.id },
          schema,
          (...own) => part.recorded(text, ...own),
        );
      } catch (cause) {
        if (play.run.isPause(cause)) throw cause;
        const code = cause instanceof TroupeError ? cause.code : "ACTION_FAILED";
        throw new TroupeError(code, `The ${what} of ${edge.name} failed: ${messageOf(cause)}`, { cause });
      }
    };
    const { condition, process, to } = edge;
    if (!(typeof condition === "boolean" ? condition : await call("condition", condition, conditionSchema))) return [];
    const processed = process && edge.carries ? await call("processor", process, textSchema) : undefined;
    const copy: Note = {
      ...(typeof processed === "string" ? withText(note, processed) : note),
      role: note.pinned ? note.role : to === this.#node ? "assistant" : "user",
      ...(edge.keeps && { keep: true }),
      ...(edge.isDynamic && { dynamic: true }),
    };
    const apply = (target: Post): void => {
      if (edge.clears) target.#clear(false);
      if (edge.clearsKept) target.#clear(true);
      if (edge.carries && processed !== null) target.queue.push(copy);
    };
    return [{ to, apply, litBy: edge.triggers && processed !== null ? play.idOf(this.#node.id) : undefined }];
  }
}
