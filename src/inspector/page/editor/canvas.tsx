import { MarkerType, Panel, ReactFlow, useReactFlow, type XYPosition } from "@xyflow/react";
import "@xyflow/react/base.css";
import { Maximize, Minus, Plus } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import type { Diagram } from "../../../diagram/diagram.js";
import { smooth } from "../diagram/edge-paths.js";
import { computeLayouts, type Layout } from "../diagram/layout.js";
import { IconButton } from "../parts/controls.js";
import { pluralize } from "../parts/format.js";
import { useSize } from "../parts/hooks.js";
import { stepStatus } from "../parts/status.js";
import { type Outline, RESULT, severityOf, TASK } from "./outline.js";
import type { RunMark } from "./run-marks.js";
import { type CanvasEdge, type CanvasNode, edgeTypes, nodeTypes } from "./shapes.js";

interface CanvasProps {
  outline: Outline;
  selected: string | undefined;
  markOf(id: string): RunMark | undefined;
  onSelect(key: string | undefined): void;
  /** With the keys of two nodes or ports. */
  onConnect(from: string, to: string): void;
  onDelete(): void;
  /** Shown in the top left corner. */
  children: ReactNode;
}

const fitOptions = { padding: { top: "56px", bottom: "24px", x: "24px" }, maxZoom: 1.1 } as const;
const arrow = {
  type: MarkerType.ArrowClosed,
  width: 16,
  height: 16,
  markerUnits: "userSpaceOnUse",
  color: "var(--muted)",
};

function toDiagram({ nodes, edges }: Outline): Diagram {
  return {
    nodes: [
      ...[TASK, RESULT].map((id) => ({ id, label: id, kind: "port" as const })),
      // A short note would leave no room for the state of a run.
      ...nodes.map(({ key, id, type }) => ({ id: key, label: id.padEnd(11), note: type, kind: "code" as const })),
    ],
    edges: edges.map(({ from, to, label }) => ({ from, to, label })),
  };
}

/** The graph, laid out as in a run's diagram. The file has no positions, so a moved node goes back when the graph changes. */
export function Canvas({ outline, selected, markOf, onSelect, onConnect, onDelete, children }: CanvasProps) {
  const flow = useReactFlow();
  const frame = useRef<HTMLElement>(null);
  const { width, height } = useSize(frame);
  const shape = JSON.stringify(toDiagram(outline));
  const layout = useMemo(() => computeLayouts(JSON.parse(shape))[0] as Layout, [shape]);
  const [dragged, setDragged] = useState<{ layout?: Layout; positions: Record<string, XYPosition> }>({ positions: {} });
  const moved = dragged.layout === layout ? dragged.positions : {};
  // Once a person has zoomed or panned, the view stays where it is.
  const followsGraph = useRef(true);
  const fit = (): void => {
    followsGraph.current = true;
    void flow.fitView(fitOptions);
  };
  const zoom = (how: "zoomIn" | "zoomOut"): void => {
    followsGraph.current = false;
    void flow[how]();
  };
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are the reasons to fit again
  useEffect(() => void (followsGraph.current && fit()), [layout, width, height]);

  const byKey = new Map(outline.nodes.map((node) => [node.key, node]));
  const nodes = layout.boxes.map(({ node: { id }, x, y, width, height }): CanvasNode => {
    const node = byKey.get(id);
    const mark = node && markOf(node.id);
    const notes = [
      mark && stepStatus[mark.state][1].toLowerCase(),
      node?.findings.length && pluralize(node.findings.length, "problem"),
    ];
    return {
      ...{ id, type: "box", width, height, measured: { width, height }, data: { node, mark } },
      position: moved[id] ?? { x: x - width / 2, y: y - height / 2 },
      selected: id === selected,
      selectable: Boolean(node),
      focusable: Boolean(node),
      ariaLabel: [node ? `Node ${node.id}` : id, ...notes].filter(Boolean).join(", "),
    };
  });
  const edges = outline.edges.map((edge, index): CanvasEdge => {
    const { key, from, to, part, listed, style } = edge;
    const line = moved[from] || moved[to] ? undefined : layout.lines[index];
    const isEditable = Boolean(part ?? listed);
    return {
      ...{ id: key, type: "line", source: from, target: to, markerEnd: arrow },
      data: { edge, path: line && smooth(line.points), labelAt: line?.label },
      className: [style, severityOf(part?.findings ?? []), !isEditable && "implied"].filter(Boolean).join(" "),
      selected: key === selected,
      selectable: isEditable,
      focusable: isEditable,
      ariaLabel: `Edge from ${byKey.get(from)?.id ?? from} to ${byKey.get(to)?.id ?? to}`,
    };
  });
  const select = (changes: readonly { id: string; selected: boolean }[]): void => {
    const chosen = changes.find((change) => change.selected);
    if (chosen) onSelect(chosen.id);
  };

  return (
    <section className="canvas" aria-label="Graph" ref={frame}>
      <ReactFlow
        {...{ nodes, edges, nodeTypes, edgeTypes }}
        fitView
        fitViewOptions={fitOptions}
        minZoom={0.1}
        deleteKeyCode={null}
        multiSelectionKeyCode={null}
        selectionKeyCode={null}
        panActivationKeyCode={null}
        onKeyDown={({ key }) => (key === "Delete" || key === "Backspace") && onDelete()}
        onMoveStart={(event) => {
          if (event) followsGraph.current = false;
        }}
        onPaneClick={() => onSelect(undefined)}
        onConnect={({ source, target }) => onConnect(source, target)}
        onEdgesChange={(changes) => select(changes.getByType("select"))}
        onNodesChange={(changes) => {
          select(changes.getByType("select"));
          for (const { id, position } of changes.getByType("position"))
            if (position) setDragged({ layout, positions: { ...moved, [id]: position } });
        }}
      >
        <Panel position="top-left">{children}</Panel>
        <Panel position="bottom-left" className="segments">
          <IconButton icon={Minus} label="Zoom out" onClick={() => zoom("zoomOut")} />
          <IconButton icon={Plus} label="Zoom in" onClick={() => zoom("zoomIn")} />
          <IconButton icon={Maximize} label="Fit the graph" onClick={fit} />
        </Panel>
      </ReactFlow>
    </section>
  );
}
