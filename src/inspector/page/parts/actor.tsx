import type { CSSProperties } from "react";
import type { DiagramNode } from "../../../diagram/diagram.js";
import type { RunModel } from "../state/model.js";

/** Goes with the class "tinted", which derives the actor's colours from the hue. */
export const hueStyle = (hue: number) => ({ "--hue": hue, "--chroma": hue < 0 ? 0 : 1 }) as CSSProperties;
export const actorStyle = (model: RunModel, actor: string): CSSProperties => hueStyle(model.actor(actor).hue);
const displayName = (actor: string): string => actor || "Input";

/** A node's name without those of the groups around it, which it often repeats. */
export function shortName({ label, parent }: DiagramNode): string {
  const prefix = `${parent?.split(".").at(-1)}_`;
  return label.startsWith(prefix) && label !== prefix ? label.slice(prefix.length) : label;
}

export function Avatar({ model, actor }: { model: RunModel; actor: string }) {
  const node = model.nodes.get(actor);
  const [initial] = /[\p{L}\p{N}]/u.exec(node ? shortName(node) : displayName(actor)) ?? ["·"];
  return (
    <span className="avatar tinted" style={actorStyle(model, actor)} aria-hidden>
      {initial.toUpperCase()}
    </span>
  );
}

export function ActorName({ model, actor }: { model: RunModel; actor: string }) {
  const node = model.nodes.get(actor);
  return (
    <span className="actor-name tinted" style={actorStyle(model, actor)} title={displayName(actor)}>
      {node?.parent === undefined ? displayName(actor) : shortName(node)}
      {node?.parent !== undefined && <span className="muted"> in {node.parent}</span>}
    </span>
  );
}
