import { ChartGantt, Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type CSSProperties, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import { Empty, IconButton } from "../parts/controls.js";
import { clock, date, duration } from "../parts/format.js";
import { useGestures, useKeys, useNow, useSize } from "../parts/hooks.js";
import type { RunModel } from "../state/model.js";
import { go, useRoute } from "../state/route.js";
import { Axis, endTime } from "./axis.js";
import { TRACK_HEIGHT, TrackRow } from "./track.js";
import { buildTracks, waitNames } from "./tracks.js";
import "./timeline.css";

export function Timeline({ model }: { model: RunModel }) {
  return model.steps.size > 0 ? (
    <TimelineView model={model} />
  ) : (
    <Empty icon={ChartGantt} title="No steps are on record" />
  );
}

/** The part of the axis that is in view: all of it, until the user zooms. */
function useWindow(length: number) {
  const [zoomed, setZoomed] = useState<{ left: number; span: number }>();
  const { left, span } = zoomed ?? { left: 0, span: length };
  const show = (from: number, size: number): void =>
    setZoomed(size >= length ? undefined : { left: Math.max(0, Math.min(from, length - size)), span: size });
  const zoom = (factor: number, around = 0.5): void => {
    const size = Math.max(10, span / factor);
    show(left + (span - size) * around, size);
  };
  return { left, span, show, zoom, pan: (share: number) => show(left + span * share, span) };
}

function TimelineView({ model }: { model: RunModel }) {
  const route = useRoute();
  const isLive = model.run.state === "running";
  const ticking = useNow(isLive, 250);
  const now = isLive ? ticking : model.run.updated;
  // biome-ignore lint/correctness/useExhaustiveDependencies: the model changes in place; while it runs, `now` triggers the updates
  const axis = useMemo(() => new Axis(model, now), [model, now, isLive || model.revision]);
  const tracks = useMemo(() => buildTracks(model, route.actor), [model, model.revision, route.actor]);
  const { left, span, show, zoom, pan } = useWindow(axis.length);

  const plot = useRef<HTMLDivElement>(null);
  const ruler = useRef<HTMLDivElement>(null);
  const list = useRef<VirtuosoHandle>(null);
  const { width } = useSize(ruler);
  const positionToX = (position: number): number => ((position - left) / span) * width;
  const timeToX = (time: number): number => positionToX(axis.position(time));
  useGestures(plot, {
    drag: (dx) => pan(-dx / width),
    wheel(event) {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      const x = event.clientX - (ruler.current?.getBoundingClientRect().left ?? 0);
      if (event.ctrlKey || event.metaKey) zoom(Math.exp(-event.deltaY / 200), Math.max(0, x / width));
      else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) pan(sideways / width);
      else return;
      event.preventDefault();
    },
  });

  const move = (by: number): void => {
    const steps = tracks.flatMap((track) => track.steps).sort((a, b) => a.start - b.start);
    const current = steps.findIndex(({ id }) => id === route.step);
    const next = current < 0 ? steps.find(({ start }) => timeToX(start) >= 0) : steps[current + by];
    if (next) go({ step: next.id }, current < 0 ? "push" : "replace");
  };
  const reveal = useEffectEvent((id: string | undefined) => {
    const step = model.steps.get(id ?? "");
    if (!step) return;
    if (timeToX(step.start) > width || timeToX(endTime(step, now)) < 0)
      show(axis.position(step.start) - span / 4, span);
    const index = tracks.findIndex(({ actor, steps }) => actor === step.actor && steps.includes(step));
    if (index >= 0) list.current?.scrollIntoView({ index });
  });
  useEffect(() => reveal(route.step), [route.step]);
  const [zoomIn, zoomOut, fit] = [() => zoom(2), () => zoom(0.5), () => show(0, Infinity)];
  useKeys({ j: () => move(1), k: () => move(-1), h: () => pan(-0.25), l: () => pan(0.25) });
  useKeys({ "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit });

  const { step, times } = axis.ticks(left, left + span, (span / Math.max(width, 1)) * 100);
  const fraction = (time: number): string =>
    step < 1000 ? ((time % 1000) / 1000).toFixed(step < 100 ? 3 : 1).slice(1) : "";
  return (
    <section className="timeline" aria-label="Timeline">
      <div className="toolbar">
        <Legend />
        <span className="muted">{span < axis.length && `${Math.round((axis.length / span) * 10) / 10}×`}</span>
        <IconButton icon={ZoomOut} label="Zoom out" onClick={zoomOut} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={zoomIn} />
        <IconButton icon={Maximize} label="Show the whole run" onClick={fit} />
      </div>
      <div ref={plot} className="plot">
        <div ref={ruler} className="ruler">
          {times.map((time) => (
            <span key={time} className="tick" style={{ left: timeToX(time) }}>
              {width - timeToX(time) > 70 && clock(time) + fraction(time)}
            </span>
          ))}
          {axis.folds.map(({ from, to, at, length }) => (
            <span
              key={from}
              className="fold"
              style={{ left: positionToX(at), width: positionToX(at + length) - positionToX(at) }}
              title={`Drawn short: ${date(from)} to ${date(to)}`}
            >
              {duration(to - from)}
            </span>
          ))}
        </div>
        <Virtuoso
          ref={list}
          data={tracks}
          fixedItemHeight={TRACK_HEIGHT}
          itemContent={(_, track) => <TrackRow {...{ model, track, timeToX, width, now }} selected={route.step} />}
        />
      </div>
      <footer className="muted">
        {span < axis.length ? (
          <input
            type="range"
            aria-label="Place in time"
            style={{ "--share": `${(span / axis.length) * width}px` } as CSSProperties}
            max={1000}
            value={(left / (axis.length - span)) * 1000}
            onChange={({ target }) => show((target.valueAsNumber / 1000) * (axis.length - span), span)}
          />
        ) : (
          "Ctrl + wheel to zoom, drag to move"
        )}
      </footer>
    </section>
  );
}

/** Also defines the hatchings, so that waits differ by more than colour. */
function Legend() {
  const angles: Record<string, number> = { turn: 0, endpoint: 90, retry: -45, person: 45, stopped: 45 };
  return (
    <ul className="legend" aria-label="Kinds of wait">
      <li className="muted">Waiting</li>
      {Object.entries(waitNames).map(([on, name]) => (
        <li key={on}>
          <svg width={18} height={12} aria-hidden style={{ color: `var(--wait-${on})` }}>
            <pattern
              id={on}
              width={5}
              height={5}
              patternUnits="userSpaceOnUse"
              patternTransform={`rotate(${angles[on]})`}
            >
              <rect width={5} height={5} className="ground" />
              <rect width={1.5} height={on === "stopped" ? 1.5 : 5} fill="currentColor" />
            </pattern>
            <rect width={18} height={12} rx={2} className={`paint-${on}`} />
          </svg>
          {name}
        </li>
      ))}
    </ul>
  );
}
