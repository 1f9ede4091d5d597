import {
  BaseEdge,
  type Edge,
  type EdgeProps,
  getBezierPath,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import { CircleAlert, TriangleAlert } from "lucide-react";
import { hueStyle } from "../parts/actor.js";
import { clip } from "../parts/format.js";
import { Badge, stepStatus } from "../parts/status.js";
import { lookOf } from "./node-types.js";
import { type OutlineEdge, type OutlineNode, RESULT, severityOf, TASK } from "./outline.js";
import type { RunMark } from "./run-marks.js";

/** A port has no `node`. */
export type CanvasNode = Node<{ node?: OutlineNode; mark?: RunMark }>;
/** Without a `path` from the layout, it is a plain curve. */
export type CanvasEdge = Edge<{ edge: OutlineEdge; path?: string; labelAt?: { x: number; y: number } }>;

/** It covers the node, so that a new edge can be dropped anywhere on it. */
const inHandle = <Handle type="target" position={Position.Top} className="in" isConnectableStart={false} />;
const outHandle = (
  <Handle type="source" position={Position.Bottom} className="out" title="Drag to another node to connect" />
);

function NodeBox({ id, data: { node, mark } }: NodeProps<CanvasNode>) {
  if (!node)
    return (
      <div className="flow-port">
        {id} {id === RESULT && inHandle} {id === TASK && outHandle}
      </div>
    );
  const [Icon, hue] = lookOf(node.type);
  const severity = severityOf(node.findings);
  return (
    <div className={`flow-node tinted ${severity} ${mark?.state ?? ""}`} style={hueStyle(hue)} title={node.id}>
      <span className="tile">
        <Icon size={15} />
      </span>
      <b>{node.id || "(no id)"}</b>
      {mark ? <Badge status={stepStatus[mark.state]} /> : <span className="type">{node.type}</span>}
      {mark && mark.executions > 1 && <span className="executions">×{mark.executions}</span>}
      {severity && (
        <span className="flag" title={node.findings.map(({ message }) => message).join("\n")}>
          {severity === "error" ? <CircleAlert size={14} /> : <TriangleAlert size={14} />}
        </span>
      )}
      {inHandle}
      {outHandle}
    </div>
  );
}

function EdgeLine({ data, markerEnd, ...ends }: EdgeProps<CanvasEdge>) {
  const [curve, x, y] = getBezierPath(ends);
  const at = data?.path ? data.labelAt : { x, y };
  return (
    <>
      <BaseEdge path={data?.path ?? curve} markerEnd={markerEnd} interactionWidth={16} />
      {at && (
        <text x={at.x} y={at.y + 4}>
          {clip(data?.edge.label ?? "", 22)}
        </text>
      )}
    </>
  );
}

export const nodeTypes = { box: NodeBox };
export const edgeTypes = { line: EdgeLine };
