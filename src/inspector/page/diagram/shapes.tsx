import { Bot, Box as BoxIcon, CirclePause, CircleX, Code, Split, User } from "lucide-react";
import { memo } from "react";
import { hueStyle } from "../parts/actor.js";
import { pluralize } from "../parts/format.js";
import { go } from "../state/route.js";
import type { EdgePath } from "./edge-paths.js";
import { type Box, nodeLabel, nodeSubtitle } from "./layout.js";

const icons = { agent: Bot, person: User, code: Code, switch: Split, group: BoxIcon, port: BoxIcon };

interface NodeProps {
  box: Box;
  hue: number;
  state?: string;
  /** The step in it that has failed or was cut short. A click opens that. */
  haltedStep?: string;
  messages: number;
  isSelected: boolean;
  isTabStop: boolean;
  /** A node is then drawn without its text. */
  isZoomedOut: boolean;
}

export const NodeShape = memo(function NodeShape({
  box,
  hue,
  state,
  haltedStep,
  messages,
  isSelected,
  isTabStop,
  isZoomedOut,
}: NodeProps) {
  const { node, width, height } = box;
  const transform = `translate(${box.x - width / 2} ${box.y - height / 2})`;
  if (node.kind === "port")
    return (
      <g className="port" transform={transform}>
        <rect width={width} height={height} rx={height / 2} />
        <text x={width / 2} y={15}>
          {nodeLabel(node)}
        </text>
      </g>
    );
  const toggle = (): void =>
    go(haltedStep ? { step: haltedStep } : { actor: isSelected ? undefined : node.id, message: undefined });
  const isGroup = node.kind === "group";
  return (
    // biome-ignore lint/a11y/useSemanticElements: SVG has no button
    <g
      className={`node tinted ${isGroup ? "group" : ""} ${isZoomedOut ? "zoomed-out" : ""} ${state ?? ""}`}
      style={hueStyle(hue)}
      transform={transform}
      role="button"
      tabIndex={isTabStop ? 0 : -1}
      aria-pressed={isSelected}
      aria-label={[node.id, node.note, state].filter(Boolean).join(", ")}
      onClick={toggle}
      onKeyDown={({ key }) => (key === "Enter" || key === " ") && toggle()}
    >
      <title>{[node.id, node.note, state, pluralize(messages, "message")].filter(Boolean).join("\n")}</title>
      {state && !isGroup && !isZoomedOut && <rect className="halo" width={width} height={height} rx={9} />}
      <rect className="frame" width={width} height={height} rx={9} />
      {!isZoomedOut && <NodeContent node={node} state={state} />}
    </g>
  );
});

function NodeContent({ node, state }: { node: Box["node"]; state?: string }) {
  const isGroup = node.kind === "group";
  const Icon = state === "failed" ? CircleX : state === "unfinished" ? CirclePause : icons[node.kind];
  return (
    <>
      {!isGroup && <rect className="tile" x={9} y={9} width={28} height={28} rx={7} />}
      {!isGroup && <Icon x={15} y={15} size={16} />}
      <text className="label" x={isGroup ? 12 : 46} y={isGroup || node.note ? 20 : 27.5}>
        {nodeLabel(node)}
      </text>
      {node.note && !isGroup && (
        <text className="subtitle" x={46} y={35}>
          {nodeSubtitle(node)}
        </text>
      )}
    </>
  );
}

/** Messages that passed longer ago than this are not animated again when the diagram comes back into view. */
const ANIMATION_MS = 2500;

export function EdgeShape({
  edgePath: { path, line, flow },
  hue,
  isActive,
}: {
  edgePath: EdgePath;
  hue: number;
  isActive: boolean;
}) {
  const isPassing = flow !== undefined && Date.now() - flow.seen < ANIMATION_MS;
  const classes = [line ? line.edge.style : "extra", flow && "used", isActive && "active"];
  return (
    <g className={`edge tinted ${classes.filter(Boolean).join(" ")}`} style={hueStyle(hue)}>
      <title>
        {[line?.edge.label, flow && `${flow.from || "Input"} to ${flow.to}: ${pluralize(flow.count, "message")}`]
          .filter(Boolean)
          .join("\n")}
      </title>
      <path d={path} markerEnd="url(#arrow)" />
      {isPassing && <path key={`${flow.from} ${flow.count}`} className="passing" d={path} pathLength={100} />}
      {line?.label && (
        <text x={line.label.x} y={line.label.y + 3}>
          {line.label.text}
        </text>
      )}
    </g>
  );
}
