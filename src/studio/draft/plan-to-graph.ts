import type { Step } from "./plan.js";

interface NodeDraft {
  readonly id: string;
  readonly type: string;
  context_window?: number;
  readonly config: Record<string, unknown>;
}

type EdgeDraft = { readonly from: string; readonly to: string } & Record<string, unknown>;

const keyword = (config: object) => ({ condition: { type: "keyword", config: { ...config, case_sensitive: false } } });
// Only at the start, since "I cannot accept this" has the word too.
const ifAccepted = keyword({ regex: ["^\\W*ACCEPT\\b"] });
const ifRejected = keyword({ regex: ["^(?!\\W*ACCEPT\\b)"] });
const asContext = { trigger: false, keep_message: true };
const asSignal = { carry_data: false };
const eachLine = { dynamic: { type: "map", split: { type: "regex", config: { pattern: "\\S.*" } } } };
const isCheck = ({ kind }: Step): boolean => kind === "review" || kind === "approval";

/** Turns steps into a workflow's graph, with the edges and nodes that its loops, routes and fan-outs need. */
export function planToGraph(steps: readonly Step[], maxRounds: number): object {
  return new GraphBuilder(steps, maxRounds).build();
}

class GraphBuilder {
  readonly #steps: readonly Step[];
  readonly #maxRounds: number;
  readonly #nodes = new Map<string, NodeDraft>();
  readonly #edges = new Map<string, EdgeDraft>();
  /** The node that has a step's result. For a step that is checked, that is the node after the loop. */
  readonly #results = new Map<Step | undefined, string>();

  constructor(steps: readonly Step[], maxRounds: number) {
    this.#steps = steps;
    this.#maxRounds = maxRounds;
  }

  build(): object {
    const task = this.#addHelper("Task", "passthrough");
    this.#results.set(undefined, task);
    for (const step of this.#steps) {
      this.#nodes.set(step.id, { id: step.id, ...this.#nodeOf(step) });
      this.#results.set(step, step.id);
      if (isCheck(step)) this.#addLoop(step);
      else for (const source of step.reads) this.#feed(step, source);
    }
    const end = this.#finalNodes();
    return { start: [task], end, nodes: [...this.#nodes.values()], edges: [...this.#edges.values()] };
  }

  #readers(step: Step): Step[] {
    return this.#steps.filter(({ reads }) => reads.includes(step));
  }

  /** The steps that a step chooses between. With fewer than two there is no choice. */
  #options(step: Step | undefined): Step[] {
    const readers = step?.kind === "router" ? this.#readers(step).filter((reader) => !isCheck(reader)) : [];
    // One that also reads an option comes after the choice.
    const options = readers.filter(({ reads }) => !readers.some((other) => reads.includes(other)));
    return options.length > 1 ? options : [];
  }

  #nodeOf(step: Step): Omit<NodeDraft, "id"> {
    const { kind, prompt } = step;
    if (kind === "python") return { type: "python", config: {} };
    if (kind === "person") return { type: "human", config: { description: prompt } };
    if (kind === "approval")
      return { type: "human", config: { description: `${prompt}\nType ACCEPT, or say what to change.` } };
    const options = this.#options(step).map(({ id }) => id);
    const isReadBy = (wanted: Step["kind"]): boolean => this.#readers(step).some((reader) => reader.kind === wanted);
    const lines = [
      prompt,
      kind === "review" && "If it is good, reply with the word ACCEPT alone. If not, say what to change.",
      kind === "per_item" && "Do this for the one item that you are given.",
      options.length > 0 && `Reply with exactly one of these names: ${options.join(", ")}.`,
      kind === "agent" && isReadBy("per_item") && "Write one item on each line, and nothing else.",
      kind === "agent" && isReadBy("python") && "Reply with one block of Python code that prints its result.",
    ];
    return { type: "agent", config: { role: lines.filter(Boolean).join("\n") } };
  }

  #feed(step: Step, source: Step | undefined): void {
    const options = this.#options(source);
    if (source && options.includes(step)) {
      for (const input of source.reads) this.#connect(this.#resultOf(input), step.id, { trigger: false });
      // The last option is also taken if the reply names none.
      const others = options.filter((option) => option !== step).map(({ id }) => id);
      this.#connect(source.id, step.id, {
        ...asSignal,
        ...keyword(step === options.at(-1) ? { none: others } : { any: [step.id] }),
      });
      return;
    }
    const isChosen = step.reads.some((other) => this.#options(other).includes(step));
    // These would start a step whose branch was not taken.
    const isBeforeChoice = options.length > 0 || (!source && step.reads.length > 1);
    const isMain = source === mainSource(step);
    if (step.kind === "python" && !isMain) return;
    this.#connect(this.#resultOf(source), step.id, {
      ...((isChosen || isBeforeChoice) && { trigger: false }),
      ...(step.kind === "per_item" && isMain && eachLine),
    });
  }

  /** A check sends its comments back to the author, until it accepts or its rounds are used up. */
  #addLoop(check: Step): void {
    const source = mainSource(check);
    const checked = this.#resultOf(source);
    const writer = source?.kind === "python" ? mainSource(source) : source;
    // An edge from the loop to an earlier reader would end the loop at once.
    const isFree = (step: Step | undefined, reader: Step | undefined): boolean =>
      step !== undefined && this.#resultOf(step) === step.id && this.#readers(step)[0] === reader;
    const canRewrite =
      writer?.kind === "agent" && isFree(source, check) && (writer === source || isFree(writer, source));
    const again = "After a comment, write the whole text again with that change. Reply with the text alone.";
    const author = canRewrite
      ? writer.id
      : this.#addHelper(`${check.id} reviser`, "agent", { role: "Revise the text." });
    const node = this.#nodes.get(author) as NodeDraft;
    Object.assign(node, { context_window: -1, config: { role: `${node.config.role}\n${again}` } });
    const limit =
      check.kind === "review"
        ? this.#addHelper(`${check.id} limit`, "loop_counter", { max_iterations: this.#maxRounds })
        : undefined;
    const result = this.#addHelper(`${check.id} result`, "passthrough");

    const context = check.kind === "review" ? [undefined, ...check.reads] : check.reads;
    for (const other of context) if (other !== source) this.#connect(this.#resultOf(other), check.id, asContext);
    for (const from of canRewrite ? [checked] : [checked, author]) {
      this.#connect(from, check.id);
      this.#connect(from, result, { trigger: false });
    }
    if (!canRewrite) this.#connect(checked, author, { trigger: false });
    this.#connect(check.id, result, { ...asSignal, ...ifAccepted });
    this.#connect(check.id, author, ifRejected);
    if (limit) {
      this.#connect(check.id, limit, ifRejected);
      // The edge back keeps the counter inside the loop.
      for (const to of [author, result]) this.#connect(limit, to, asSignal);
    }
    for (const step of canRewrite ? [check, source, writer] : [check]) this.#results.set(step, result);
  }

  /** A run's result is one output. So where several are made side by side, one more agent puts them together. */
  #finalNodes(): string[] {
    const senders = new Set([...this.#edges.values()].map(({ from }) => from));
    const last = [...this.#nodes.keys()].filter((id) => !senders.has(id));
    const fansOut = this.#steps.some(({ id, kind }) => kind === "per_item" && last.includes(id));
    const hasChoice = this.#steps.some((step) => this.#options(step).length > 0);
    if (!fansOut && (last.length === 1 || hasChoice)) return last;
    const joiner = this.#addHelper("Result", "agent", {
      role: "Put the texts that you are given together. Leave nothing out.",
    });
    for (const id of last) this.#connect(id, joiner);
    return [joiner];
  }

  #resultOf(step: Step | undefined): string {
    return this.#results.get(step) as string;
  }

  /** Adds a node that is no step, and gives its id. */
  #addHelper(name: string, type: string, config = {}): string {
    let id = name;
    for (let number = 2; this.#nodes.has(id) || this.#steps.some((step) => step.id === id); number++)
      id = `${name} ${number}`;
    this.#nodes.set(id, { id, type, config });
    return id;
  }

  #connect(from: string, to: string, settings = {}): void {
    this.#edges.set(JSON.stringify([from, to]), { from, to, ...settings });
  }
}

/** What a step works on. Its other reads are context. */
const mainSource = ({ reads }: Step): Step | undefined => reads.findLast(Boolean);
