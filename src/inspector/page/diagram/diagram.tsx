import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type KeyboardEvent, useMemo, useRef, useState } from "react";
import { IconButton } from "../parts/controls.js";
import { useGestures, useKeys, useSize } from "../parts/hooks.js";
import { haltsByActor } from "../state/halts.js";
import { type RunModel, triggerKey } from "../state/model.js";
import { useRoute } from "../state/route.js";
import { EdgePaths } from "./edge-paths.js";
import { type Box, computeLayouts, type Layout, type Size, scaleToFit } from "./layout.js";
import { EdgeShape, NodeShape } from "./shapes.js";
import "./diagram.css";

const MIN_READABLE_SCALE = 0.55;
/** How far beyond the pane the nodes of a large diagram are still drawn. */
const MARGIN = 200;

export function DiagramPane({ model }: { model: RunModel }) {
  const ref = useRef<HTMLElement>(null);
  const pane = useSize(ref);
  const { actor } = useRoute();
  const layouts = useMemo(() => computeLayouts(model.diagram), [model.diagram]);
  const layout = layouts.reduce((best, next) => (scaleToFit(next, pane) > scaleToFit(best, pane) * 1.15 ? next : best));
  const edgePaths = useMemo(() => new EdgePaths(layout), [layout]);

  const fitScale = Math.max(0.02, scaleToFit(layout, pane));
  const [moved, setMoved] = useState<{ x: number; y: number; scale: number }>();
  const fitted = {
    x: (pane.width - layout.width * fitScale) / 2,
    y: (pane.height - 24 - layout.height * fitScale) / 2,
    scale: fitScale,
  };
  const { x, y, scale } =
    moved ?? (fitScale < MIN_READABLE_SCALE ? initialViewport(model, layout, pane, actor) : fitted);
  const zoom = (factor: number, atX = pane.width / 2, atY = pane.height / 2): void => {
    const by = Math.max(fitScale / 2, Math.min(3, scale * factor)) / scale;
    setMoved({ x: atX - (atX - x) * by, y: atY - (atY - y) * by, scale: scale * by });
  };
  useGestures(ref, {
    drag: (dx, dy) => setMoved((old) => ({ x: (old?.x ?? x) + dx, y: (old?.y ?? y) + dy, scale })),
    wheel(event) {
      event.preventDefault();
      const { left = 0, top = 0 } = ref.current?.getBoundingClientRect() ?? {};
      zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
    },
  });
  const [zoomIn, zoomOut, fit] = [
    () => zoom(1.4),
    () => zoom(1 / 1.4),
    () => setMoved(fitScale < MIN_READABLE_SCALE ? fitted : undefined),
  ];
  useKeys({ "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit });

  // In coarse steps, so that most moves redraw nothing.
  const isZoomedOut = scale < 0.3;
  const coarse = (at: number): number => (isZoomedOut ? 0 : Math.round(at / scale / MARGIN) * MARGIN);
  const [left, top, right, bottom] = [coarse(-x), coarse(-y), coarse(pane.width - x), coarse(pane.height - y)];
  const inView = useMemo(() => {
    const isNear = (box: Box): boolean =>
      Math.max(left - box.x, box.x - right) < box.width / 2 + MARGIN &&
      Math.max(top - box.y, box.y - bottom) < box.height / 2 + MARGIN;
    return isZoomedOut || layout.boxes.length < 100 ? layout.boxes : layout.boxes.filter(isNear);
  }, [layout, isZoomedOut, left, top, right, bottom]);
  // The model changes in place, so its counters say when to draw again.
  const drawing = useMemo(
    () => draw(model, inView, edgePaths, actor, isZoomedOut),
    [model, model.revision, model.run, model.messages.length, inView, edgePaths, actor, isZoomedOut],
  );
  return (
    <aside ref={ref} className="diagram" aria-label="Diagram" onKeyDown={moveFocus}>
      <svg role="presentation">
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX={7}
          refY={4}
          markerWidth={8}
          markerHeight={8}
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0 0.5L8 4L0 7.5z" />
        </marker>
        {pane.width > 0 && <g transform={`translate(${x} ${y}) scale(${scale})`}>{drawing}</g>}
      </svg>
      <div className="segments">
        <IconButton icon={ZoomOut} label="Zoom out" onClick={zoomOut} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={zoomIn} />
        <IconButton icon={Maximize} label="Fit the diagram" onClick={fit} />
      </div>
    </aside>
  );
}

/** For a diagram too large to read as a whole: the part where the work is, or else its start. */
function initialViewport(model: RunModel, { boxes, width, height }: Layout, pane: Size, selected: string | undefined) {
  const scale = Math.max(MIN_READABLE_SCALE, Math.min(0.9, (pane.width - 40) / width));
  const id = selected ?? [...haltsByActor(model).keys()].at(-1) ?? [...model.flows.values()].at(-1)?.to;
  const isFinished = selected === undefined && model.run.reason === "done";
  const focus = (!isFinished && boxes.find(({ node }) => node.id === id)) || boxes[0];
  const offset = (at: number, length: number, room: number): number =>
    length * scale < room
      ? (room - length * scale) / 2
      : Math.min(20, Math.max(room - 20 - length * scale, room / 2 - at * scale));
  return { x: offset(focus?.x ?? 0, width, pane.width), y: offset(focus?.y ?? 0, height, pane.height), scale };
}

/** The nodes are one stop for Tab, however many they are, and the arrow keys move among them. */
function moveFocus({ key, currentTarget, target }: KeyboardEvent): void {
  const by = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[key];
  const nodes = [...currentTarget.querySelectorAll<SVGElement>(".node")];
  if (by) nodes[nodes.indexOf(target as SVGElement) + by]?.focus();
}

function draw(
  model: RunModel,
  boxes: readonly Box[],
  edgePaths: EdgePaths,
  selected: string | undefined,
  isZoomedOut: boolean,
) {
  const states = new Map<string, "running" | "waiting">();
  const active = new Set<string>();
  for (const step of model.open.values()) {
    const { actor, state, kind } = step;
    if (states.get(actor) !== "waiting")
      states.set(actor, state === "waiting" || kind === "answer" ? "waiting" : "running");
    for (const trigger of model.triggers(step)) active.add(triggerKey(trigger));
  }
  const halts = haltsByActor(model);
  const first = boxes.find(({ node }) => node.kind !== "port");
  const nodeShapes = (areGroups: boolean) =>
    boxes
      .filter(({ node }) => (node.kind === "group") === areGroups)
      .map((box) => {
        const { id } = box.node;
        const { hue, messages } = model.actor(id);
        const halt = halts.get(id);
        const state = halt?.state === "failed" ? halt.state : (states.get(id) ?? halt?.state);
        const marks = {
          state,
          haltedStep: halt?.id,
          isSelected: id === selected,
          isTabStop: box === first,
          isZoomedOut,
        };
        return <NodeShape key={id} box={box} hue={hue} messages={messages.length} {...marks} />;
      });
  return (
    <>
      {nodeShapes(true)}
      {edgePaths.withFlows(model).map((edgePath) => (
        <EdgeShape
          key={edgePath.key}
          edgePath={edgePath}
          hue={edgePath.flow ? model.actor(edgePath.flow.from).hue : -1}
          isActive={
            model.run.state === "running" && edgePath.flow !== undefined && active.has(triggerKey(edgePath.flow))
          }
        />
      ))}
      {nodeShapes(false)}
    </>
  );
}
