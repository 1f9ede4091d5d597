import type { StepView } from "../../view.js";
import type { RunModel } from "../state/model.js";

/** A long period in which nothing ran, drawn short. `at` is where it starts on the axis. */
export interface Fold {
  readonly from: number;
  readonly to: number;
  readonly at: number;
  readonly length: number;
}

const MIN_FOLD_MS = 10_000;
const TICKS = [
  1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 15e3, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 216e5,
];

export const endTime = (step: StepView, now: number): number => step.end ?? Math.max(now, step.start);

/** Maps times to positions, in milliseconds from the start but with idle periods folded. */
export class Axis {
  readonly folds: Fold[] = [];
  readonly start: number;
  readonly end: number;
  readonly length: number;

  constructor(model: RunModel, now: number) {
    const busy = busySpans(model, now);
    this.start = busy[0]?.[0] ?? now;
    this.end = busy.at(-1)?.[1] ?? now;
    const worked = busy.reduce((sum, [from, to]) => sum + to - from, 0);
    const gaps = busy
      .slice(1)
      .map(([to], index) => ({ from: busy[index]?.[1] ?? to, to }))
      .filter(({ from, to }) => to - from > Math.max(MIN_FOLD_MS, worked / 2));
    const kept = gaps.reduce((rest, { from, to }) => rest - (to - from), this.end - this.start);
    const length = Math.max(1, kept / Math.max(9, gaps.length * 2));
    for (const gap of gaps) this.folds.push({ ...gap, at: this.position(gap.from), length });
    this.length = Math.max(1, this.position(this.end));
  }

  position(time: number): number {
    const fold = this.folds.length > 0 && this.folds.findLast(({ from }) => from <= time);
    if (!fold) return time - this.start;
    if (time >= fold.to) return fold.at + fold.length + time - fold.to;
    return fold.at + (fold.length * (time - fold.from)) / (fold.to - fold.from);
  }

  /** Round times between two positions, at least `apart` from each other and clear of the folds. */
  ticks(left: number, right: number, apart: number): { step: number; times: number[] } {
    const step = TICKS.find((each) => each >= apart) ?? apart;
    const times: number[] = [];
    [this.start, ...this.folds.map(({ to }) => to)].forEach((from, index) => {
      const offset = from - this.position(from);
      const fold = this.folds[index];
      const last = Math.min(right + offset, fold ? fold.from - apart * 0.7 : Infinity);
      const first = Math.max(from, left + offset);
      for (let time = Math.ceil(first / step) * step; time <= last; time += step) times.push(time);
    });
    return { step, times };
  }
}

/** When something was being worked on, in order. A step that holds others, or waits for a person, counts at its ends. */
function busySpans(model: RunModel, now: number): [number, number][] {
  const [starts, ends]: [number[], number[]] = [[], []];
  for (const step of model.steps.values()) {
    const end = endTime(step, now);
    const isWork = step.kind !== "answer" && step.state !== "waiting" && !model.hasChildren(step.id);
    if (!isWork) ends.push(step.start);
    if (!isWork) starts.push(end);
    for (const { on, from, to } of (isWork && step.waits) || []) {
      if (on !== "stopped") continue;
      ends.push(from);
      starts.push(to);
    }
    starts.push(step.start);
    ends.push(end);
  }
  const sortedEnds = Float64Array.from(ends).sort();
  const spans: [number, number][] = [];
  Float64Array.from(starts)
    .sort()
    .forEach((start, index) => {
      const [last, end] = [spans.at(-1), sortedEnds[index] as number];
      if (last && start <= last[1]) last[1] = end;
      else spans.push([start, end]);
    });
  return spans;
}
