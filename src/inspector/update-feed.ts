import type { Diagram } from "../diagram/diagram.js";
import type { LiveStep } from "./live.js";
import type { Trace } from "./trace.js";
import { TraceMessage, TraceStep } from "./trace-step.js";
import type { StreamChunk, Update } from "./view.js";
import type { WatchedRun } from "./watched-run.js";

/** The updates for one page. Nothing is queued: a slow page gets fewer and larger ones. */
export class UpdateFeed {
  readonly #run: WatchedRun;
  #trace: Trace | undefined | null = null;
  #position = 0;
  #diagram: Diagram | undefined;
  #header = "";
  #streamed = new WeakMap<LiveStep["reply"], [text: number, reasoning: number]>();

  constructor(run: WatchedRun) {
    this.#run = run;
  }

  /** What is new, if anything is. */
  next(): Update | undefined {
    const { trace, summary, questions, notes, outage } = this.#run;
    const reset = trace !== this.#trace || undefined;
    if (reset) [this.#trace, this.#position, this.#diagram, this.#streamed] = [trace, 0, undefined, new WeakMap()];
    const streams = trace ? this.#streams(trace) : [];
    const changed = [...new Set(trace?.steps.changes.slice(this.#position))];
    const diagram = trace?.diagram === this.#diagram ? undefined : trace?.diagram;
    const origin = trace?.fork && { run: trace.fork.value.run, at: trace.fork.value.at };
    const header = { run: summary, clock: trace?.clock, origin, outage, questions, notes };
    const isSame =
      JSON.stringify(header) === this.#header && !reset && !diagram && changed.length + streams.length === 0;
    [this.#position, this.#diagram, this.#header] = [
      trace?.steps.changes.length ?? 0,
      trace?.diagram,
      JSON.stringify(header),
    ];
    if (isSame) return undefined;
    const messages = changed.flatMap((item) => (item instanceof TraceMessage ? item.view : []));
    const steps = changed.flatMap((item) => (item instanceof TraceStep ? item.view : []));
    return { reset, ...header, diagram, messages, steps, streams };
  }

  #streams(trace: Trace): StreamChunk[] {
    return [...(this.#run.access.live?.steps ?? [])].flatMap(([path, liveStep]): StreamChunk[] => {
      const step = trace.showLiveStep(path, liveStep);
      if (step?.kind !== "call") return [];
      const { text, reasoning } = liveStep.reply;
      const sent = this.#streamed.get(liveStep.reply);
      this.#streamed.set(liveStep.reply, [text.length, reasoning.length]);
      if (!sent) return [{ step: step.id, text, reasoning, reset: true }];
      const isMore = text.length > sent[0] || reasoning.length > sent[1];
      return isMore ? [{ step: step.id, text: text.slice(sent[0]), reasoning: reasoning.slice(sent[1]) }] : [];
    });
  }
}
