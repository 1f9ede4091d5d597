import type { MouseEvent, ReactNode } from "react";
import type { StepView } from "../../view.js";
import { ActorName, Avatar, actorStyle } from "../parts/actor.js";
import { duration } from "../parts/format.js";
import { kinds } from "../parts/status.js";
import { isTurn, type RunModel, stepDuration } from "../state/model.js";
import { go } from "../state/route.js";
import { endTime } from "./axis.js";
import { type Track, waitNames } from "./tracks.js";

export const TRACK_HEIGHT = 30;
/** A narrower bar is only painted. That keeps the page small however many steps there are. */
const MIN_BUTTON_WIDTH = 24;

interface Props {
  model: RunModel;
  track: Track;
  timeToX(time: number): number;
  width: number;
  now: number;
  selected?: string;
}

function describe(step: StepView, now: number): string {
  const waits = (step.waits ?? []).map(({ on, from, to }) => `waited ${duration(to - from)} ${waitNames[on]}`);
  return [`${step.actor}: ${step.title}`, duration(stepDuration(step, now)), step.state, ...waits].join(", ");
}

/** A binary search, for a test that is true from some step on. */
function firstWhere(steps: readonly StepView[], matches: (step: StepView) => boolean): number {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (matches(steps[middle] as StepView)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The widest part of a bar that no wait covers, from the bar's left. */
function labelSpace({ waits = [] }: StepView, left: number, right: number, timeToX: Props["timeToX"]) {
  const within = (time: number): number => Math.max(left, Math.min(right, timeToX(time)));
  const covered = waits.filter(({ on }) => on !== "turn").flatMap(({ from, to }) => [within(from), within(to)]);
  const edges = [left, ...covered.sort((a, b) => a - b), right];
  let space = { left: 0, width: 0 };
  for (let index = 0; index < edges.length; index += 2) {
    const [from = 0, to = 0] = [edges[index], edges[index + 1]];
    if (to - from > space.width) space = { left: from - left, width: to - from };
  }
  return space;
}

function Label({ step, took, space }: { step: StepView; took: string; space: { left: number; width: number } }) {
  if (space.width < MIN_BUTTON_WIDTH) return null;
  const [Icon] = kinds[step.kind];
  return (
    <span style={space}>
      {!isTurn(step) && <Icon size={11} />}
      {space.width > (isTurn(step) ? 36 : 56) && step.title}
      {space.width > step.title.length * 7 + 70 && <span className="muted"> {took}</span>}
    </span>
  );
}

export function TrackRow({ model, track, timeToX, width, now, selected }: Props) {
  const paints = new Map<string, [number, number][]>([["work", []]]);
  const paint = (kind: string, from: number, to: number): void => {
    if (to < 0 || from > width) return;
    const spans = paints.get(kind) ?? [];
    const [left, right, last] = [
      Math.round(Math.max(from, -4)),
      Math.round(Math.min(Math.max(to, from + 2), width + 4)),
      spans.at(-1),
    ];
    if (last && left <= last[1] && left >= last[0]) last[1] = Math.max(last[1], right);
    else spans.push([left, right]);
    paints.set(kind, spans);
  };
  const buttons: ReactNode[] = [];
  const first = firstWhere(track.steps, (step) => timeToX(endTime(step, now)) >= 0);
  // One more, whose wait for its turn may reach back into view.
  const last = firstWhere(track.steps, ({ start }) => timeToX(start) > width);
  for (const step of track.steps.slice(first, last + 1)) {
    const [from, to] = [timeToX(step.start), timeToX(endTime(step, now))];
    for (const wait of step.waits ?? []) {
      // Thousands of very short waits would hide the work if they were widened to be visible.
      if (timeToX(wait.to) - timeToX(wait.from) >= 1 || wait.on === "retry")
        paint(wait.on, timeToX(wait.from), timeToX(wait.to));
    }
    if (step.kind === "answer" && step.end === undefined) paint("person", from, to);
    if (to < 0 || from > width) continue;
    const [left, right] = [Math.max(from, -4), Math.min(to, width + 4)];
    if (right - left < MIN_BUTTON_WIDTH && step.id !== selected) {
      paint(step.state === "failed" ? "failed" : "brief", from, Math.max(from, to - 1));
      continue;
    }
    paint("work", from, to - 1);
    buttons.push(
      <button
        key={step.id}
        type="button"
        className={`bar ${step.state}`}
        style={{ left, width: Math.max(4, right - left - 1) }}
        title={describe(step, now)}
        aria-label={describe(step, now)}
        aria-current={step.id === selected || undefined}
        onClick={() => go({ step: step.id })}
      >
        <Label step={step} took={duration(stepDuration(step, now))} space={labelSpace(step, left, right, timeToX)} />
      </button>,
    );
  }

  const openNearest = ({ clientX, currentTarget }: MouseEvent): void => {
    const x = clientX - currentTarget.getBoundingClientRect().left;
    const distance = (step: StepView): number => Math.max(timeToX(step.start) - x, x - timeToX(endTime(step, now)));
    const nearest = track.steps.reduce((best, step) => (distance(step) < distance(best) ? step : best));
    if (distance(nearest) < 8) go({ step: nearest.id });
  };
  const outline = (kind: string, spans: [number, number][]): string => {
    // A wait for a turn may lie beside the actor's last turn, so it is thinner and behind.
    const [top, height] = kind === "turn" ? [10, 10] : [4, 22];
    return spans.map(([from, to]) => `M${from} ${top}H${to}v${height}H${from}z`).join("");
  };
  const layers = ["turn", "work", "brief", "failed", "endpoint", "retry", "stopped", "person"].filter((kind) =>
    paints.has(kind),
  );
  return (
    <div
      className={`track tinted ${track.line === 0 ? "first" : ""} ${track.hasTurns ? "turns" : ""}`}
      style={actorStyle(model, track.actor)}
    >
      <div className="lane">
        {track.line === 0 && <Avatar model={model} actor={track.actor} />}
        {track.line === 0 && <ActorName model={model} actor={track.actor} />}
      </div>
      <div className="bars">
        <svg width={width} height={TRACK_HEIGHT} aria-hidden onClick={openNearest}>
          {layers.map((kind) => (
            <path key={kind} className={`paint-${kind}`} d={outline(kind, paints.get(kind) ?? [])} />
          ))}
        </svg>
        {buttons}
      </div>
    </div>
  );
}
