import type { Diagram } from "../diagram/diagram.js";
import type { UnderWay } from "./live.js";
import { Said, Step } from "./step.js";
import type { Trace } from "./trace.js";
import type { StreamPiece, Update } from "./view.js";
import type { Watch } from "./watch.js";

/** What one page has been told of a run. A slow page is told less often, and so costs no memory. */
export class Viewer {
  readonly #watch: Watch;
  #trace: Trace | undefined | null = null;
  #changes = 0;
  #diagram: Diagram | undefined;
  #head = "";
  #streamed = new WeakMap<UnderWay["reply"], [text: number, reasoning: number]>();

  constructor(watch: Watch) {
    this.#watch = watch;
  }

  /** What is new, if anything is. */
  next(): Update | undefined {
    const { trace, summary, questions, notes } = this.#watch;
    const reset = trace !== this.#trace || undefined;
    if (reset) [this.#trace, this.#changes, this.#diagram, this.#streamed] = [trace, 0, undefined, new WeakMap()];
    const streams = trace ? this.#streams(trace) : [];
    const changed = [...new Set(trace?.steps.changes.slice(this.#changes))];
    const diagram = trace?.diagram === this.#diagram ? undefined : trace?.diagram;
    const head = { run: summary, clock: trace?.clock, questions, notes };
    const isSame = JSON.stringify(head) === this.#head && !reset && !diagram && changed.length + streams.length === 0;
    [this.#changes, this.#diagram, this.#head] = [
      trace?.steps.changes.length ?? 0,
      trace?.diagram,
      JSON.stringify(head),
    ];
    if (isSame) return undefined;
    const messages = changed.flatMap((item) => (item instanceof Said ? item.view : []));
    const steps = changed.flatMap((item) => (item instanceof Step ? item.view : []));
    return { reset, ...head, diagram, messages, steps, streams };
  }

  #streams(trace: Trace): StreamPiece[] {
    return [...(this.#watch.access.live?.underWay ?? [])].flatMap(([path, underWay]): StreamPiece[] => {
      const step = trace.takeUnderWay(path, underWay);
      if (step?.kind !== "call") return [];
      const { text, reasoning } = underWay.reply;
      const sent = this.#streamed.get(underWay.reply);
      this.#streamed.set(underWay.reply, [text.length, reasoning.length]);
      if (!sent) return [{ step: step.id, text, reasoning, reset: true }];
      const isMore = text.length > sent[0] || reasoning.length > sent[1];
      return isMore ? [{ step: step.id, text: text.slice(sent[0]), reasoning: reasoning.slice(sent[1]) }] : [];
    });
  }
}
